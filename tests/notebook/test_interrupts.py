"""A real kernel, interrupted at every phase of a run."""

import random
import time
from collections import Counter

import pytest

from tests.support import answer, step

pytestmark = pytest.mark.approval

SETUP = """\
import signal
import pandas as pd
frame = alias = pd.DataFrame({"a": range(1000)})
items, label = [1], "mine"

class Slow(cave_magic.ScriptedModel):
    def prepare(self):
        time.sleep(0.01)
        return (yield from super().prepare())
    def stream(self, request):
        for event in super().stream(request):
            time.sleep(0.002)
            yield event

def check():
    "Every step changes all three or none, and the run is then taken back."
    done = len(items) - 1
    assert alias is frame and label == "mine"
    assert frame.a.tolist() == list(range(done, 1000 + done)), done
    assert globals().get("steps", 0) == done
    if done:
        cave_magic.current().undo()
    assert items == [1] and frame.a.tolist() == list(range(1000)) and "steps" not in globals()
    cave_magic.current().settings.model = Slow(*REPLIES)
    return done
"""
# An interrupt after the magic has returned would land in ipykernel, which then loses its reply.
CELL = """\
signal.signal(signal.SIGINT, signal.SIG_IGN)
get_ipython().run_cell_magic("cave", "--approve {}", "q")"""
CHANGE = "frame['a'] += 1\nprint('half')\ntime.sleep(0.015)\nitems.append(0)\nsteps = {}"
REPLIES = [
    "<think>Some thought.</think>Some prose.\n" + step(CHANGE.format(1)),
    step("frame['a'] *= 0\ndel label\nitems.clear()\n1 / 0"),
    answer(CHANGE.format(2) + "\nsteps"),
]


def printed(cell, count):
    return sum("half" in each.get("text", "") for each in cell.outputs) >= count


# What the page sees as each phase begins. The interrupt follows after a random delay.
PHASES = {
    "starting": lambda cell: cell.widget,
    "replying": lambda cell: cell.state.get("activity") not in (None, "Getting ready"),
    "waiting": lambda cell: cell.state.get("asking"),
    "running": lambda cell: cell.state.get("activity") == "Running",
    "failing": lambda cell: "Step 1 · Ran" in cell.text,
    "rolling back": lambda cell: "ZeroDivisionError" in cell.text,
    "last step": lambda cell: "Step 2 · Failed" in cell.text,
    "finishing": lambda cell: printed(cell, 2),
}


def test_two_hundred_interrupts(page):
    page.do(f"script()\nREPLIES = {REPLIES!r}\n{SETUP}\ncheck()")
    chance, endings = random.Random(7), Counter()
    for number in range(200):
        phase, begun = list(PHASES.items())[number % len(PHASES)]
        cell = page.start(CELL.format("ask" if phase == "waiting" else "all"))
        page.until(lambda: begun(cell) or cell.done)  # noqa: B023
        time.sleep(chance.uniform(0, 0.02) * chance.random())
        if chance.random() < 0.5:
            page.click(cell, "stop")
        else:
            page.manager.interrupt_kernel()
        page.finish(cell)
        assert cell.static, (number, phase)
        assert [error["ename"] for error in cell.errors] in ([], ["NoAnswer"]), cell.errors
        assert "Running" not in cell.text and "Waiting for you" not in cell.text, cell.text
        endings[cell.reply["status"], page.do("check()")] += 1
        page.cells.clear()
    assert endings["error", "0"] and endings["error", "1"], endings
    assert {done for status, done in endings if status == "ok"} <= {"2"}, endings


# Cython, as in pyzmq, also hands what a finaliser raised to sys.excepthook.
FINALISER = """\
import signal, sys
class Doomed:
    def __del__(self):
        try:
            signal.raise_signal(signal.SIGINT)
            time.sleep(1)
        except KeyboardInterrupt:
            sys.excepthook(*sys.exc_info())
            raise
"""


def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_step(page):
    page.do(FINALISER)
    page.script(answer("Doomed()\ntime.sleep(5)\nwent_on = True"))
    cell = page.run("%%cave --approve all\nq")
    assert [error["ename"] for error in cell.errors] == ["NoAnswer"]
    assert "KeyboardInterrupt" not in cell.text
    assert page.do("'went_on' in globals()") == "False"
