"""Terminal IPython, on a real pseudo-terminal."""

import os
import sys
import time

import pexpect
import psutil
import pytest

from tests.notebook.kernel import PATIENCE, SETUP
from tests.support import answer, step


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    child = pexpect.spawn(
        sys.executable,
        ["-m", "IPython", "--simple-prompt", "--no-banner", "-i", "-c", SETUP],
        cwd=tmp_path_factory.mktemp("terminal"),
        env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        encoding="utf-8",
        timeout=PATIENCE,
    )
    child.expect_exact("In [")
    yield child
    child.close(force=True)


def enter(terminal, line, until="In ["):
    terminal.sendline(line)
    terminal.expect_exact(until)
    return terminal.before


def ask(terminal, *replies, until="Run step 1?"):
    enter(terminal, f"model = script(*{replies!a})")
    enter(terminal, "%%cave --fresh", "...:")
    return enter(terminal, "Why?\n\n", until)


def test_reject_with_a_reason_edit_and_approve(terminal):
    shown = ask(terminal, "Some **prose**.\n" + step("wrong = 1"), step("n = 4"), answer("n * 11"))
    assert "prose" in shown and "**" not in shown and "creates wrong" in shown
    enter(terminal, "n not that", "Run step 2?")
    enter(terminal, "e", "n = 4")
    terminal.send("0\x1b\r")
    terminal.expect_exact("Run step 3?")
    shown = enter(terminal, "y")
    assert "440" in shown and "data stays on this machine" in shown


def test_model_text_cannot_drive_the_terminal(terminal):
    title, clear = "\x1b]0;title\x07", "\x1b[2J"
    reply = f"{title} [red]<b>x</b>\n" + step(f"x = '{clear}\u202e'")
    shown = ask(terminal, reply) + enter(terminal, "n")
    assert not any(control in shown for control in (title, clear, "\u202e"))
    assert "[red]<b>x</b>" in shown and "U+202E" in shown


@pytest.mark.parametrize("key", ["c", "d"])
def test_interrupt_and_end_of_input_are_not_a_yes(terminal, key):
    ask(terminal, step("unasked = 1"))
    # Python misses a signal that lands between printing a prompt and reading the line.
    while psutil.Process(terminal.pid).status() != psutil.STATUS_SLEEPING:
        time.sleep(0.05)
    terminal.sendcontrol(key)
    terminal.expect_exact("In [")
    assert "Ask again" in terminal.before and "Traceback" not in terminal.before
    assert "False" in enter(terminal, "'unasked' in globals()")


def test_a_sub_agent_asks_in_the_same_terminal(terminal):
    enter(terminal, "from cave_magic import Agent, ScriptedModel")
    enter(terminal, f"clerk = Agent(model=ScriptedModel({answer('6 * 7')!a}))")
    ask(terminal, answer("clerk.run('Well?').value + 100"))
    assert "Step 1 of clerk" in enter(terminal, "y", "Run step 1?")
    assert "142" in enter(terminal, "y")
