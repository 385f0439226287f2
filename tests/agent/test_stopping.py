"""A run ends cleanly wherever it is stopped."""

import signal

import pytest

from cave_magic import ScriptedModel
from cave_magic.errors import UsageError
from cave_magic.events import (
    RunFinished,
    StepFinished,
    StepProposed,
)
from cave_magic.runtime.transactions.transaction import Transaction
from tests.support import answer, last_turn, scripted, step


def test_closing_a_stream_runs_nothing_further():
    agent, _ = scripted({}, step("x = 1"), answer("2"))
    events = agent.stream("Go")
    next(event for event in events if isinstance(event, StepProposed))
    with pytest.raises(UsageError, match="middle of a run"):
        agent.run("Meanwhile")
    events.close()
    last = list(agent.stream("Again"))[-1]
    assert isinstance(last, RunFinished) and last.result.value == 2
    assert agent.namespace == {}


def test_stopping_an_abandoned_stream_frees_the_agent_and_interrupts_nobody():
    agent, _ = scripted({}, step("x = 1"), answer("2"))
    events = agent.stream("Go")
    next(event for event in events if isinstance(event, StepProposed))
    try:
        agent.stop()
    except KeyboardInterrupt:
        pytest.fail("The interrupt hit the caller's own code.")
    assert agent.run("Again").value == 2
    assert (agent.namespace, agent.runs[0].stop_reason) == ({}, "interrupted")


def test_a_stop_between_any_two_events_ends_the_run_with_a_result():
    replies = step("x = 1"), answer("x")
    count = len(list(scripted({}, *replies)[0].stream("Go")))
    for moment in range(count - 1):
        agent, _ = scripted({}, *replies)
        for number, event in enumerate(agent.stream("Go")):  # noqa: B007
            if number == moment:
                agent.stop()
        assert event.result.stop_reason == "interrupted"
        assert agent.runs[0].wrote == ("x" in agent.namespace)


def test_an_interrupt_during_a_commit_keeps_the_step_and_ends_the_run(monkeypatch):
    def commit(self, original=Transaction.commit):
        signal.raise_signal(signal.SIGINT)
        return original(self)

    monkeypatch.setattr(Transaction, "commit", commit)
    agent, model = scripted({}, step("x = 1"), "Hi.")
    result = agent.run("Go")
    assert (result.stop_reason, result.steps[0].outcome.status) == ("interrupted", "ok")
    agent.run("Hello")
    assert agent.namespace == {"x": 1} and "did not take effect" not in last_turn(model)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("at", [object, StepProposed, StepFinished, RunFinished])
def test_a_listener_that_raises_leaves_a_record_and_a_usable_agent(at, error):
    def listen(event):
        if isinstance(event, at):
            raise error

    agent, _ = scripted({}, answer("x = 1"))
    seen = []
    agent.subscribe(seen.append)
    if error is ValueError:
        with pytest.raises(ValueError):
            agent.run("Go", listen=listen)
    else:
        agent.run("Go", listen=listen)
    assert sum(isinstance(event, RunFinished) for event in seen) == len(agent.runs) == 1
    assert agent.run("Again", model=ScriptedModel(answer("5"))).value == 5


def test_a_run_stopped_before_its_question_casts_no_doubt_on_the_last():
    agent, model = scripted({}, "One.", "Two.")
    agent.run("First")
    agent.run("Never asked", listen=lambda event: agent.stop())
    agent.run("Second")
    assert last_turn(model) == "Second"
