import signal
import subprocess
import sys
from itertools import pairwise

import pandas as pd
import pytest

from cave_magic import Agent, CaveError, Decision, Rule, ScriptedModel
from cave_magic.errors import ContextOverflow, ProviderError, UsageError
from cave_magic.events import (
    RunFinished,
    StepFinished,
    StepProposed,
    StepWithheld,
    StreamEnded,
    TextDelta,
)
from cave_magic.messages import Usage, estimate_tokens
from cave_magic.protocols import Traits
from cave_magic.runtime.transactions.transaction import Transaction
from tests.loopback import Loopback
from tests.support import Somebody, answer, extends, last_turn, scripted, step, whole

YES = Decision("approve")


@pytest.fixture
def orders():
    return pd.DataFrame({"region": ["N", "S", "N"], "total": [1.0, 2.0, 4.0]})


def test_a_simple_question_takes_one_call_and_returns_the_object(orders):
    agent, model = scripted({"orders": orders}, answer("orders.groupby('region').total.sum()"))
    result = agent.run("Total by region", into="by_region")
    assert result.stop_reason == "answered" and result.computed
    assert result.value.to_dict() == {"N": 5.0, "S": 2.0}
    assert agent.retrieve("by_region") is result.value
    assert result.usage.calls == 1
    assert "'region'" in last_turn(model)
    assert set(agent.namespace) == {"orders", "by_region"}


def test_an_error_goes_back_to_the_model(orders):
    agent, model = scripted({"orders": orders}, answer("orders['totl']"), answer("len(orders)"))
    result = agent.run("How many?")
    assert result.value == 3
    assert [each.outcome.status for each in result.steps] == ["failed", "ok"]
    assert "KeyError at line 1: 'totl'" in last_turn(model)


def test_prose_with_no_step_is_not_computed_and_binds_nothing():
    agent, _ = scripted({"kept": 1}, "About 7.")
    result = agent.run("Guess", into="kept")
    assert (result.text, result.computed, agent.retrieve("kept")) == ("About 7.", False, 1)


def test_a_last_step_that_assigns_answers_with_that_value():
    agent, _ = scripted({}, answer("total = 6 * 7"))
    assert agent.run("Work it out").value == 42


@pytest.mark.parametrize(
    "question",
    [
        'Use {k: v for k, v in d.items()} and {"a": 1} for $total',
        "Mail ann@example.com about a @ b and `@cache`",
        "Fix this:\n@dataclass\nclass A: ...",
        "Count the rows that end in '@gmail.com'",
    ],
)
def test_the_question_is_sent_as_typed(question):
    agent, model = scripted({}, "Yes.")
    agent.run(question)
    assert last_turn(model).endswith(question)


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        (" \n", {}, "no question"),
        pytest.param("x" * 1_000_001, {}, "the limit is 1,000,000", id="a pasted table"),
        ("Sum @ordres", {}, "Did you mean @orders?"),
        ("Sum", {"only": ["ordres"]}, "Did you mean orders?"),
        ("Sum @orders", {"only": []}, "not among"),
        ("Sum", {"into": "a b"}, "cannot be the name"),
        ("Sum", {"max_steps": 0}, "max_steps"),
        ("Sum", {"aprove": "all"}, "Did you mean approve?"),
        ("Sum", {"approve": "ask"}, "Nobody can approve"),
    ],
)
def test_bad_input_costs_no_model_call(orders, question, options, cause):
    agent, model = scripted({"orders": orders})
    with pytest.raises(UsageError) as error:
        agent.run(question, **options)
    assert cause in str(error.value)
    assert not model.requests


def test_a_syntax_error_is_never_shown_for_approval():
    agent, model = scripted({}, answer("x = ("), answer("return 1"), answer("1"), approve="ask")
    person, events = Somebody(YES), []
    assert agent.run("One", person=person, listen=events.append).value == 1
    assert [each.code for each in person.shown] == ["1"]
    assert sum(isinstance(event, StepWithheld) for event in events) == 2
    assert "SyntaxError" in last_turn(model)


def test_invented_output_is_dropped_from_history():
    agent, model = scripted({}, step("x = 2") + "\nOutput: 999\n" + step("y = 999"), "Done.")
    agent.run("Go")
    assert "999" not in whole(model.requests[-1])
    assert agent.namespace == {"x": 2}


def test_a_model_that_runs_on_is_cut_short():
    agent, _ = scripted({}, answer("1") + "\nand so on" * 100_000)
    result = agent.run("Go")
    assert result.value == 1
    assert result.usage.output_tokens < 1_000


def test_a_cut_reply_is_asked_for_again_and_no_part_runs():
    agent, model = scripted({}, "```python\nlost = 1\nx = (", answer("2"))
    assert agent.run("Go").value == 2
    assert "cut off" in last_turn(model)
    assert "lost" not in agent.namespace


class Ending(ScriptedModel):
    def __init__(self, reason):
        super().__init__()
        self.reason = reason

    def stream(self, request):
        yield TextDelta("The total is 12")
        yield StreamEnded(self.reason, Usage(1, 10, 0, 10))


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        (lambda: ScriptedModel(*[step("1")] * 3), {"max_steps": 2}, "step_limit"),
        (lambda: ScriptedModel(*[step("1")] * 3), {"max_tokens": 10}, "budget"),
        (lambda: ScriptedModel("", "  ", "", "late"), {}, "provider_error"),
        (lambda: ScriptedModel(ProviderError("Down.")), {}, "provider_error"),
        (lambda: ScriptedModel(KeyboardInterrupt()), {}, "interrupted"),
        (lambda: ScriptedModel(step("1")), {"approve": lambda step: False}, "rejected"),
        (lambda: ScriptedModel(step("open('x', 'w')")), {"approve": "safe"}, "rejected"),
        (lambda: Ending("refusal"), {}, "refusal"),
        (lambda: Ending("length"), {}, "step_limit"),
    ],
)
def test_every_ending_has_a_name_and_the_conversation_goes_on(model, settings, reason):
    agent = Agent(model=model(), **{"approve": "all", **settings})
    result = agent.run("Go")
    assert result.stop_reason == reason
    assert result.message
    assert agent.run("Again", model=ScriptedModel(answer("5")), approve="all").value == 5
    roles = [message.role for message in agent.sent.messages]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


def test_every_request_extends_the_last_whatever_happens(orders):
    agent, model = scripted(
        {"orders": orders},
        step("n = len(orders)"),
        answer("n"),
        ProviderError("Down."),
        KeyboardInterrupt(),
        answer("1 / 0"),
        "Cannot.",
        "Fine.",
    )
    agent.run("Count")
    agent.undo()
    agent.run("Fails")
    agent.redo()
    agent.namespace["orders"] = orders.head(1)
    agent.run("Stopped")
    agent.settings.instructions = "Use euros."
    agent.inject("rate", 1.1, "dollars to the euro")
    agent.run("Divide")
    agent.run("Thanks")
    assert len(model.requests) == 7
    assert all(extends(later, earlier) for earlier, later in pairwise(model.requests))
    for told in ("undid", "redid", "Use euros.", "dollars to the euro", "stopped"):
        assert whole(model.requests[-1]).count(told) == 1


def test_the_model_is_told_only_what_changed_between_questions(orders):
    agent, model = scripted({"orders": orders, "old": [1]}, "A.", "B.", "C.")
    agent.run("One")
    agent.run("Two")
    assert last_turn(model) == "Two"
    orders.loc[0, "total"] = 777.0
    del agent.namespace["old"]
    agent.run("Three")
    assert "orders" in last_turn(model) and "old" in last_turn(model)


def test_reset_clears_the_conversation_and_no_variable():
    agent, model = scripted({}, answer("x = 1"), "Hello.")
    agent.run("A first question")
    agent.reset()
    agent.run("Hi")
    assert "A first question" not in whole(model.requests[-1])
    assert agent.namespace == {"x": 1}


@pytest.mark.parametrize("announced", [True, False])
def test_a_long_conversation_fits_a_small_window(orders, announced):
    def reply(request):
        if estimate_tokens(whole(request)) > 4096:
            assert not announced
            raise ContextOverflow("Too long.", 4096)
        assert "'region'" in whole(request)
        return answer("print('x y ' * 500)\nlen(orders)")

    traits = Traits(context_window=4096 if announced else None)
    brief = ScriptedModel(*["Rows were counted."] * 20)
    agent, model = scripted({"orders": orders}, *[reply] * 200, traits=traits, summary_model=brief)
    assert [agent.run(f"Question {n}").value for n in range(60)] == [3] * 60
    breaks = sum(not extends(later, earlier) for earlier, later in pairwise(model.requests))
    assert 0 < breaks <= 10


def test_a_question_larger_than_the_window_is_refused_and_forgotten():
    agent, model = scripted({}, "Hi.", traits=Traits(context_window=1024))
    assert "window of 1,024" in agent.run("word " * 2000).message
    assert agent.run("Hello").text == "Hi."
    assert "word word" not in whole(model.requests[0])


def test_an_edit_is_what_runs_and_the_model_is_told():
    agent, model = scripted({}, step("x = 1"), "Done.", approve="ask")
    person = Somebody(Decision("approve", "x = ("), YES, Decision("approve", "x = 2"))
    result = agent.run("Set x", person=person)
    assert agent.namespace == {"x": 2}
    assert [each.code for each in person.shown] == ["x = 1", "x = (", "x = ("]
    assert len({each.id for each in person.shown}) == 3
    assert result.steps[0].edited
    assert "edited your code to:\n```python\nx = 2" in last_turn(model)


def test_a_rejection_with_a_reason_tries_again():
    agent, model = scripted({}, step("x = 1"), answer("y = 2"), approve="ask")
    agent.run("Go", person=Somebody(Decision("reject", reason="Call it y"), YES))
    assert agent.namespace == {"y": 2}
    assert "Call it y" in last_turn(model)


def test_approving_the_rest_lasts_for_one_run():
    agent, _ = scripted({}, step("a = 1"), answer("b = 2"), answer("c = 3"), approve="ask")
    person = Somebody(Decision("approve_rest"), KeyboardInterrupt())
    agent.run("Go", person=person)
    assert agent.run("More", person=person).stop_reason == "interrupted"
    assert agent.namespace == {"a": 1, "b": 2}


def test_only_a_plain_yes_approves():
    agent, _ = scripted({}, step("x = 1"), approve=lambda step: "no")
    with pytest.raises(CaveError, match="must return a bool"):
        agent.run("Go")
    assert agent.namespace == {}


def test_safe_mode_asks_only_about_what_leaves_memory(tmp_path):
    write = f"open({str(tmp_path / 'out')!r}, 'w').close()"
    agent, _ = scripted({}, step("x = 1"), step(write), approve="safe")
    person = Somebody(Decision("reject"))
    assert agent.run("Go", person=person).stop_reason == "rejected"
    assert [each.code for each in person.shown] == [write]
    assert agent.namespace == {"x": 1} and not list(tmp_path.iterdir())


def test_a_denied_step_never_runs_even_as_an_edit():
    rules = [Rule("deny", imports="json")]
    agent, model = scripted(
        {}, step("import json"), step("1"), "Sorry.", rules=rules, approve="ask"
    )
    result = agent.run("Go", person=Somebody(Decision("approve", "import json")))
    assert [each.state for each in result.steps] == ["denied", "denied"]
    assert agent.namespace == {}
    assert "denied" in last_turn(model) and "json" in last_turn(model)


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


def test_undo_takes_back_a_whole_run_with_its_into(orders):
    agent, _ = scripted({"orders": orders}, step("orders['big'] = orders.total > 1"), answer("5"))
    agent.run("Flag", into="five")
    agent.undo()
    assert list(orders) == ["region", "total"] and list(agent.namespace) == ["orders"]
    agent.redo()
    assert "big" in orders and agent.retrieve("five") == 5


def test_a_scripted_run_imports_no_sdk_widget_or_shell():
    code = (
        "import sys, cave_magic as c\n"
        "c.Agent(model=c.ScriptedModel('Hi.'), approve='all').run('Hi')\n"
        "print([m for m in ('openai', 'anthropic', 'anywidget', 'IPython', 'pandas')"
        " if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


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


def test_an_edit_emptied_after_a_syntax_error_is_judged():
    agent, _ = scripted({}, step("x = 1"), "Done.", approve="ask")
    agent.run("Go", person=Somebody(Decision("approve", "x = ("), Decision("approve", "")))
    assert agent.namespace == {}


def test_a_full_window_keeps_the_latest_instructions_and_the_need_for_an_object():
    replies = [answer("print('x y ' * 500)\n1")] * 30
    agent, model = scripted({}, *replies, traits=Traits(context_window=1024))
    agent.run("First")
    agent.settings.instructions = "Use euros."
    for number in range(20):
        agent.run(f"Question {number}", into="n")
        assert "Use euros." in whole(model.requests[-1]) and "as an object" in last_turn(model)
    assert "First" not in whole(model.requests[-1])


def test_a_corrected_key_is_used_with_no_restart(monkeypatch):
    with Loopback() as server:
        server.default = "Hi."
        agent = Agent(model="openai:x", approve="all")
        for key in ("mistyped-key", "corrected-key"):
            for name, value in (server.environment | {"OPENAI_API_KEY": key}).items():
                monkeypatch.setenv(name, value)
            agent.run("Hello")
        agent.close()
    assert "corrected-key" in str(server.requests[-1].headers)
