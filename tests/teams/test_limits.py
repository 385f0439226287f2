"""Depth, budget, time and Stop across a team."""

import signal
import threading
from functools import partial
from types import SimpleNamespace

import pytest

from cave_magic import Agent, ScriptedModel
from cave_magic.events import Delegated, RunStarted
from cave_magic.runtime import interrupts
from tests.support import answer, last_turn, scripted, step, whole
from tests.teams.helpers import ASK, member, orders


def test_depth_is_bounded():
    model = ScriptedModel(*[answer("Agent({'Agent': Agent}).run('Down').text")] * 3, *["Up."] * 3)
    events = list(Agent({"Agent": Agent}, model=model, approve="all", max_depth=2).stream("Down"))
    below = [e for e in events if isinstance(e, Delegated)]
    assert [len(e.path) for e in below if isinstance(e.event, RunStarted)] == [1, 2]
    assert "at most 2 deep" in whole(model.requests[3])


def test_an_agent_cannot_call_itself():
    boss, _ = scripted({}, answer("me.run('Again')"), "Sorry.")
    boss.inject("me", boss)
    assert "middle of a run" in boss.run("Go").steps[0].outcome.failure.message


def test_the_budget_is_the_whole_teams():
    helper = member(*[answer("1")] * 200)
    code = "for _ in range(200): helper.run('One?')"
    boss, _ = scripted({"helper": helper}, answer(code), max_tokens=3_000)
    result = boss.run("Go")
    assert result.stop_reason == "budget" and 3_000 <= result.usage.total_tokens < 4_000


def test_a_sub_agent_with_no_answer_fails_the_step_and_gives_no_none():
    helper = member(step("1"), max_steps=1)
    boss, model = scripted({"orders": orders(), "helper": helper}, ASK, "Sorry.")
    boss.run("Go")
    assert "helper gave no answer (step_limit)" in last_turn(model)


@pytest.mark.parametrize(
    "call",
    [
        "helper.run('Spin')",
        "while True:\n  try: helper.run('Spin')\n  except KeyboardInterrupt: pass",
        "import threading\nt = threading.Thread(target=spin, args=[helper])\nt.start()\nt.join()",
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "with Pool(2) as pool: list(pool.map(helper.run, ['Spin'] * 4))",
    ],
)
@pytest.mark.parametrize("by_signal", [False, True])
def test_stop_stops_them_all(call, by_signal):
    def spin(agent):
        with pytest.raises(KeyboardInterrupt):
            agent.run("Spin")

    spinning = threading.Event()
    helper = member(answer("x = 1\nspinning.set()\nwhile True: pass"), namespace={})
    helper.inject("spinning", spinning)
    boss, _ = scripted({"helper": helper, "spin": spin}, answer(f"y = 1\n{call}"))
    stop = partial(signal.pthread_kill, threading.get_ident(), signal.SIGINT)
    threading.Thread(
        target=lambda: spinning.wait() and (stop if by_signal else boss.stop)(), daemon=True
    ).start()
    assert boss.run("Go").stop_reason == helper.runs[0].stop_reason == "interrupted"
    assert "x" not in helper.namespace and "y" not in boss.namespace
    assert len(helper.model.requests) == 1


def test_a_step_that_leaves_one_sub_agent_half_way_gets_an_error_and_no_deadlock():
    code = "events = first.stream('One?')\nnext(events)\nsecond.run('Two?')"
    boss, _ = scripted({"first": member(), "second": member()}, answer(code), "Sorry.")
    assert "still at work" in boss.run("Go").steps[0].outcome.failure.message


def test_waiting_for_approval_below_is_not_the_steps_time(monkeypatch):
    def slowly(step):
        if step.agent:
            clock[0] += 10_000
            looked.clear()
            assert looked.wait(60)
        return True

    def watch(deadline):
        """As eager as the real watchdog could ever be, on a clock that only the person moves."""
        while not deadline._cancelled.wait(0.001):
            deadline._look()
            looked.set()

    clock, looked = [0.0], threading.Event()
    monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(interrupts.Deadline, "_watch", watch)
    namespace = {"orders": orders(), "helper": member(answer("1"))}
    boss, _ = scripted(namespace, ASK, approve=slowly, timeout=2)
    assert boss.run("Go").value == 1
