"""Watches and async runs in a real kernel, a terminal and a browser."""

import os
import sys
from pathlib import Path

import nbformat
import pexpect
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from tests.notebook.kernel import KERNEL_NAME, PATIENCE, SETUP
from tests.support import answer

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
HOOKS = "sum(map(len, get_ipython().events.callbacks.values()))"


@pytest.fixture
def page(page):
    page.do("import asyncio, queue, threading\ninbox, total = queue.Queue(), 0")
    yield page
    page.do("%cave watch --cancel all\n%cave watch --cancel all")


def shows(page, cell, text):
    """As in a notebook, an update finds its output by id, whichever request it answers."""

    def found():
        for other in page.cells.values():
            for message in other.messages:
                content = message["content"]
                for output in cell.outputs if message["msg_type"] == "update_display_data" else ():
                    if output.get("transient") == content["transient"] and other is not cell:
                        output.update(content)
        return text in cell.text

    page.until(found)


def approve(page, cell):
    page.click(cell, "approve", id=page.question(cell)["id"])
    return page.finish(cell)


@pytest.mark.approval
def test_a_watch_is_approved_once_and_then_updates_its_own_output_between_cells(page):
    page.script(answer("print('seen', n)\ndisplay('aside')\nn * 2"))
    before = page.do(f"n = 1\n{HOOKS}")
    watch = approve(page, page.start("%cave watch --into twice n Double it", cell_id="w"))
    assert watch.static
    assert watch.text.endswith("seen 1\n'aside'\n2")
    awaiting = page.run("n = 21\nawait asyncio.sleep(0.4)\ntwice")
    shows(page, watch, "2 answered")
    shows(page, watch, "42")
    assert (awaiting.text, "seen 1" in watch.text) == ("2", False)
    again = page.run("%cave watch --into twice n Double it", cell_id="w")
    assert "Replayed with no model call" in again.text
    assert page.do("%cave watch").count("watching") == 1
    assert page.do("len(model.requests), cave_magic.current().runs") == "(1, ())"
    page.do("%cave watch --cancel all")
    shows(page, again, "Cancelled.")
    assert page.do(HOOKS) == before


@pytest.mark.approval
def test_with_nobody_to_approve_it_says_so_and_keeps_the_items(page):
    page.script(answer("total += event\ntotal"))
    watch = page.run("%cave watch inbox Keep the sum")
    assert "will then pause for your approval" in watch.text
    filling = page.run("for each in range(1, 31): inbox.put(each)")
    shows(page, watch, "It needs your approval. Run")
    assert page.do("len(model.requests), inbox.qsize()") == "(0, 29)"
    approve(page, page.start(watch.text.split("`")[1]))
    shows(page, watch, "465")
    assert "approval" not in watch.text
    assert "approval" not in page.run("%cave watch inbox Keep the sum").text
    assert "approval" not in page.run("%cave watch -y inbox Another question").text
    assert (filling.outputs, filling.prompts) == ([], [])
    assert page.do("'event' in globals()") == "False"


@pytest.mark.approval
def test_a_cell_waits_for_a_firing_and_an_interrupt_rolls_that_back(page, tmp_path):
    page.script(answer("total += 1\nevent.touch()\ntime.sleep(600)"))
    watch = page.run("%cave watch --approve all inbox Hang")
    page.do(f"import pathlib\ninbox.put(pathlib.Path({str(tmp_path / 'began')!r}))")
    page.until((tmp_path / "began").exists)
    following = page.start("total")
    page.manager.interrupt_kernel()
    assert page.finish(following).text == "0"
    shows(page, watch, "paused, 0 answered, 1 by the model, 1 unanswered")


@pytest.mark.approval
def test_an_async_source_is_read_on_the_kernels_loop_and_its_error_is_shown(page):
    page.script(answer("total += event\ntotal"))
    page.do("""async def numbers():
    for number in (1, 2):
        await asyncio.sleep(0)
        yield number
    raise SystemExit""")
    watch = page.run("w = cave_magic.current().watch(numbers(), 'Sum', approve='safe')")
    shows(page, watch, "Its source failed")
    assert page.do("total") == "3"


@pytest.mark.approval
def test_an_awaited_run_is_approved_at_a_prompt_and_shows_in_its_own_cell(page):
    page.script(*[answer("print('printed')\n6 * 7")] * 2, answer("total = 1\ntime.sleep(600)"))
    cell = page.start("result = await cave_magic.current().arun('q')")
    page.type(cell, "y")
    assert page.finish(cell).text.split()[-2:] == ["printed", "42"]
    gate = "go = asyncio.Event()\ntask = asyncio.create_task(cave_magic.current().arun('q', "
    first = page.run(gate + "approve=lambda step: go.wait()))")
    second = page.run("go.set()\nresult = await task")
    page.until(lambda: "42" in first.text and "printed" in first.text)
    assert second.outputs == []
    stopped = page.start(
        "await cave_magic.current().arun('q', approve=lambda step: print('go') is None)"
    )
    page.until(lambda: "go" in stopped.text)
    page.manager.interrupt_kernel()
    page.finish(stopped)
    page.until(lambda: page.do("cave_magic.current().runs[-1].stop_reason") == "'interrupted'")
    assert page.do("total") == "0"


@pytest.mark.approval
def test_cells_run_during_an_endless_burst_and_a_cell_that_makes_an_agent_stacks_no_watch(page):
    code = f"""model = cave_magic.ScriptedModel({answer("event + 1")!r})
w = cave_magic.Agent(model=model, approve="safe").watch(iter(int, 1), "Next")"""
    for _ in range(2):
        page.run(code, cell_id="same")
    page.until(lambda: page.do("w.answered > 5") == "True")
    assert page.do("%cave watch").count("Watch ") == 1


def test_a_display_in_a_step_within_a_step_is_shown_once_and_is_the_inner_steps(page):
    page.script(answer("print('outer')\ninner.run('q')\nNone"))
    page.do(f"""model = cave_magic.ScriptedModel({answer("display(1111 * 3)")!r})
inner = cave_magic.Agent(shell=get_ipython(), model=model, approve="all")""")
    assert page.do("result = cave_magic.current().run('q', approve='all')").count("3333") == 1
    outputs = page.do("result.steps[0].outcome.output, inner.runs[0].steps[0].output")
    assert outputs == repr(("outer\n", "3333"))


def test_mistakes_are_named_and_unloading_ends_the_watches(page):
    for line, message in {
        "total": "then ask",
        "totl What?": "Did you mean total",
        "total What is it --into x": "before the question",
        "--cancel 999": "no watch 999",
        "--undo 1 total": "nothing else",
    }.items():
        assert message in page.run(f"%cave watch {line}").text
    page.script()
    watch = page.run("%cave watch inbox -y Is it <b>big</b>?")
    page.do("%unload_ext cave_magic")
    shows(page, watch, "Cancelled.")
    page.do("%load_ext cave_magic")
    assert page.do("%cave watch").startswith("There is no watch")


def test_an_exit_in_a_callback_pauses_the_watch_and_spares_the_kernel(page):
    page.script(answer("event"))
    start = (
        "cave_magic.current().watch(inbox, 'q', approve='all', on_result=__import__('sys').exit)"
    )
    watch = page.run(f"w = {start}\ninbox.put(1)")
    shows(page, watch, "Stopped by SystemExit")
    assert page.do("w.state") == "'paused'"


def test_sources_and_numbers_are_completed(page):
    number = page.do("cave_magic.current().watch(inbox, 'q').number").split()[-1]
    for line, word in (("%cave watch -y inb", "inbox"), ("%cave watch --cancel ", number)):
        matches = f"get_ipython().complete('', {line!r}, {len(line)})[1]"
        assert page.do(matches) == repr([word])


@pytest.mark.parametrize("flags", [[], ["--simple-prompt"]])
def test_a_terminal_fires_at_its_prompt_and_is_left_as_it_was(flags, tmp_path):
    reply = answer("if n < 0:\n    os.write(1, b'ASLEEP'.lower())\n    time.sleep(600)\nn * 1111")
    setup = f"{SETUP}\nimport os, sys\nout, n = sys.stdout, 1\nscript({reply!r})"
    with pexpect.spawn(
        sys.executable,
        ["-m", "IPython", *flags, "--no-banner", "--colors=nocolor", "-i", "-c", setup],
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        encoding="utf-8",
        timeout=PATIENCE,
    ) as terminal:
        for line, shown in (
            ("", "In ["),
            ("%cave watch n Multiply it", "Run step 1?"),
            ("y", "1 answered"),
            ("n = 7", "7777"),
            *([] if flags else [("n = -1", "asleep"), ("\x03", "paused")]),
            ("print('same' * 2 if sys.stdout is out else 'other')", "samesame"),
        ):
            terminal.send(line + "\r" * (line >= " "))
            terminal.expect_exact(shown)


def test_jupyterlab_shows_the_latest_result_in_the_watchs_cell(site):
    with site.open("watch.ipynb") as lab:
        lab.script(answer("plt.bar(range(n), range(n))\nprint('<b>bars</b>', n)\nn * 1111"))
        lab.do("import matplotlib.pyplot as plt\nn = 2")
        lab.run_all("%cave watch n Plot that many bars", "n = 5")
        lab.waiting("plt.bar")
        lab.button("Approve").click()
        expect(lab.output(0)).to_contain_text("5555")
        expect(lab.output(0)).to_contain_text("<b>bars</b> 5")
        expect(lab.output(0).locator("img")).to_have_count(1)
        assert lab.save().cells[1].outputs == []


@pytest.mark.parametrize(
    ("name", "replies", "check"),
    [
        (
            "triggers",
            ["orders.groupby('region')['amount'].sum()", "takings += event['amount']\ntakings"],
            "assert (by_region.tolist(), takings, agent.watches) == ([80, 40], 60, [])",
        ),
        (
            "async",
            ["orders['amount'].sum()"] * 2 + ["orders['amount'].max()"],
            "assert (totals, largest) == ({'North': 40, 'South': 20}, 30)",
        ),
    ],
)
def test_the_example_notebooks_run(kernelspec, name, replies, check):
    setup = f"""import cave_magic.settings as _settings
from cave_magic import ScriptedModel as _Model
_model = _Model(*{[answer(reply) for reply in replies]!r})
_settings.Cave._model_from_environment.func = lambda _: _model
get_ipython().config.Cave.approve = lambda step: True"""
    book = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    book.cells = [nbformat.v4.new_code_cell(setup), *book.cells, nbformat.v4.new_code_cell(check)]
    NotebookClient(book, kernel_name=KERNEL_NAME).execute()
