"""Runs in asyncio programs, and steps that overlap."""

import asyncio
import builtins
import contextvars
import sys
import threading
import time

import pytest

from cave_magic.errors import UsageError
from cave_magic.events import RunFinished, StepDecided, StepFinished
from tests.support import answer, scripted, step

PATIENCE = 60


def run(main):
    return asyncio.run(asyncio.wait_for(main, PATIENCE))


def test_agents_run_at_once_beside_the_loop_and_keep_their_output_and_context():
    caller, meeting = contextvars.ContextVar("caller"), threading.Barrier(4, timeout=PATIENCE)
    before = sys.stdout, sys.stderr, sys.stdin, builtins.input, time.sleep
    code = "for _ in range(3):\n    print(who())\n    meet()"

    async def ask(name):
        caller.set(name)
        namespace = {"who": lambda: caller.get(), "meet": lambda: meeting.wait()}
        return await scripted(namespace, answer(code))[0].arun("q")

    async def main():
        asking = asyncio.gather(*map(ask, "abc"))
        for _ in range(3):
            await asyncio.to_thread(meeting.wait)
        return await asking

    assert [r.steps[0].outcome.output for r in run(main())] == [f"{n}\n" * 3 for n in "abc"]
    assert (sys.stdout, sys.stderr, sys.stdin, builtins.input, time.sleep) == before


@pytest.mark.parametrize(
    "waiting", ["time.sleep(600)", "while True: pass", "await asyncio.sleep(600)"]
)
def test_cancelling_rolls_the_step_back_before_the_task_ends(waiting):
    namespace = {"rows": [1], "time": time, "asyncio": asyncio}
    agent, _ = scripted(namespace, step(f"rows.append(2)\nmade = 1\n{waiting}"), answer("rows"))

    async def main():
        task = asyncio.create_task(agent.arun("q"))
        while "made" not in namespace:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (namespace["rows"], "made" in namespace) == ([1], False)
        assert agent.runs[-1].stop_reason == "interrupted"
        return await agent.arun("Again")

    assert run(main()).value == [1]


def test_a_run_cancelled_at_any_moment_leaves_the_agent_free():
    async def main():
        for turns in range(12):
            agent, _ = scripted({}, answer("1"), answer("1"))
            task = asyncio.create_task(agent.arun("q"))
            for _ in range(turns):
                await asyncio.sleep(0.001 * (turns > 3))
            task.cancel()
            await asyncio.wait([task])
            assert agent.run("Again").value == 1

    run(main())


def test_the_stream_has_the_same_events_and_leaving_it_ends_the_run_at_once():
    async def main():
        agent, _ = scripted({}, answer("1"), answer("1"), answer("ran = 1"), answer("2"))
        kinds = [type(event) for event in agent.stream("q")]
        assert [type(event) async for event in agent.astream("q")] == kinds
        assert kinds[-1] is RunFinished
        stream = agent.astream("q")
        async for event in stream:
            if isinstance(event, StepDecided):
                break
        assert (agent.runs[-1].stop_reason, agent.namespace) == ("interrupted", {})
        assert agent.run("q").value == 2

    run(main())


def test_an_async_function_approves_on_the_loop_and_is_cancelled_with_the_run():
    async def main():
        asked, withdrawn, loop = asyncio.Event(), asyncio.Event(), asyncio.get_running_loop()

        async def approve(step):
            assert asyncio.get_running_loop() is loop
            if step.code == "3":
                try:
                    asked.set()
                    await asyncio.sleep(600)
                finally:
                    withdrawn.set()
            return step.code == "1"

        agent, _ = scripted({}, *map(answer, "123"), approve=approve)
        assert (await agent.arun("q")).value == 1
        assert (await agent.arun("q")).stop_reason == "rejected"
        task = asyncio.create_task(agent.arun("q"))
        await asked.wait()
        task.cancel()
        await asyncio.wait([task])
        await withdrawn.wait()
        assert agent.runs[-1].stop_reason == "interrupted"

    run(main())


def test_bad_input_and_a_busy_agent_raise_and_disturb_nothing():
    async def main():
        go = asyncio.Event()

        async def approve(step):
            return await go.wait()

        agent, _ = scripted({}, answer("1"), approve=approve)
        with pytest.raises(UsageError, match="no variable @gone"):
            await agent.arun("@gone")
        both = [asyncio.create_task(agent.arun("q")) for _ in range(2)]
        [refused], [running] = await asyncio.wait(both, return_when="FIRST_COMPLETED")
        assert "middle of a run" in str(refused.exception())
        go.set()
        assert (await running).value == 1

    run(main())


def test_a_step_within_a_step_keeps_its_output_even_under_a_redirection():
    inner, _ = scripted({}, answer("print('inner')"))
    outputs = []
    inner.subscribe(lambda e: isinstance(e, StepFinished) and outputs.append(e.step.outcome.output))
    code = """import contextlib, io
print('before')
with contextlib.redirect_stdout(io.StringIO()):
    inner.run('q')
print('after')"""
    result = scripted({"inner": inner}, answer(code))[0].run("q")
    assert (result.steps[0].outcome.output, outputs) == ("before\nafter\n", ["inner\n"])
