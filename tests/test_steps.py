import builtins
import signal
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from cave_magic.events import StepDecided
from tests.support import answer, last_turn, scripted, step

ENDLESS = [
    "while True: pass",
    "import time\nwhile True: time.sleep(0.01)",
    "import asyncio\nawait asyncio.sleep(1000)",
]


def on_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


both_threads = pytest.mark.parametrize("call", [lambda work: work(), on_thread])


def test_a_failed_step_leaves_every_name_for_a_frame_as_it_was():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    before = frame.copy()
    code = "df.set_index('a', inplace=True)\nnew = 1\ndel other\n1 / 0"
    agent, _ = scripted({"df": frame, "other": [frame]}, step(code), "No.")
    agent.run("Go")
    pd.testing.assert_frame_equal(frame, before)
    assert set(agent.namespace) == {"df", "other"} and agent.retrieve("df") is frame


@both_threads
@pytest.mark.parametrize("code", ENDLESS)
def test_the_timeout_ends_a_step_and_rolls_it_back(code, call):
    agent, model = scripted({"items": []}, step(f"items.append(1)\n{code}"), answer("items"))
    result = call(lambda: agent.run("Go", timeout=0.3))
    assert [each.outcome.status for each in result.steps] == ["timed_out", "ok"]
    assert result.value == []
    assert "out of time" in last_turn(model)


@both_threads
@pytest.mark.parametrize("code", ENDLESS)
def test_stop_ends_a_step_and_rolls_it_back(code, call):
    agent, _ = scripted({"items": []}, step(f"items.append(1)\n{code}"))

    def stop_soon(event):
        if isinstance(event, StepDecided):
            threading.Timer(0.2, agent.stop).start()

    assert call(lambda: agent.run("Go", listen=stop_soon)).stop_reason == "interrupted"
    assert agent.namespace == {"items": []}


def test_a_step_that_swallows_the_interrupt_is_still_rolled_back():
    code = "items.append(1)\ntry:\n    while True: pass\nexcept BaseException:\n    pass"
    agent, _ = scripted({"items": []}, answer(code), "No.")
    assert agent.run("Go", timeout=0.2).steps[0].outcome.status == "timed_out"
    assert agent.namespace == {"items": []}


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit()",
        "exit()",
        "raise SystemExit(1)",
        "input('?')",
        "import getpass; getpass.getpass()",
        "raise GeneratorExit",
    ],
)
def test_leaving_or_waiting_for_input_is_an_error_of_the_step(code):
    agent, _ = scripted({}, step(code), answer("1"))
    before = sys.stdin, sys.stdout, sys.stderr, builtins.input, signal.getsignal(signal.SIGINT)
    result = agent.run("Go")
    assert [each.outcome.status for each in result.steps] == ["failed", "ok"]
    assert before == (sys.stdin, sys.stdout, sys.stderr, input, signal.getsignal(signal.SIGINT))


def test_printing_100_mb_keeps_only_its_head_and_tail():
    code = "print('first')\nfor _ in range(1000): print('x' * 100_000)\nprint('last')"
    agent, model = scripted({}, step("1"), "Warm.", step(code), "Done.")
    agent.run("Warm up")
    tracemalloc.start()
    output = agent.run("Go").steps[0].outcome.output
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000 and len(output) < 30_000 and len(last_turn(model)) < 3_000
    assert "first" in last_turn(model) and "last" in last_turn(model)


def test_agents_in_two_threads_keep_their_output_apart():
    together, stdout = threading.Barrier(2), sys.stdout

    def say(word):
        code = f"together.wait()\nprint({word!r})\ntogether.wait()\nNone"
        return scripted({"together": together}, answer(code))[0].run("Go").text

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(say, ["left", "right"])) == ["left", "right"]
    assert sys.stdout is stdout


def test_a_step_may_await():
    agent, _ = scripted({}, answer("import asyncio\nprint('hi')\nawait asyncio.sleep(0, 7)"))
    result = agent.run("Go")
    assert (result.value, result.steps[0].outcome.output) == (7, "hi\n")


def silent(first, then):
    """A block as libraries have them, which stays open until it is told to end."""
    with warnings.catch_warnings(action="ignore"):
        first.set()
        assert then.wait(60)


def test_steps_that_silence_warnings_in_two_threads_leave_the_filters_as_they_were():
    before, began = list(warnings.filters), [threading.Event() for _ in range(3)]

    def run(number):
        variables = {"silent": silent, "events": began[number : number + 2]}
        return scripted(variables, answer("silent(*events)"))[0].run("Go").stop_reason

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, 0)
        assert began[0].wait(60)
        second = pool.submit(run, 1)
        assert first.result() == "answered"
        began[2].set()
        assert second.result() == "answered"
    assert warnings.filters == before


def test_the_users_own_block_may_end_during_a_steps():
    before, events = list(warnings.filters), (threading.Event(), threading.Event())
    agent, _ = scripted({"silent": silent, "events": events}, answer("silent(*events)"))
    with ThreadPoolExecutor(1) as pool:
        with warnings.catch_warnings(action="ignore"):
            run = pool.submit(agent.run, "Go")
            assert events[0].wait(60)
        events[1].set()
        assert run.result().stop_reason == "answered"
    assert warnings.filters == before


def test_a_filter_that_a_step_sets_stays():
    code = "import warnings\nwarnings.filterwarnings('ignore', 'noisy')"
    scripted({}, answer(code))[0].run("Go")
    assert warnings.filters[0][1].pattern == "noisy"
