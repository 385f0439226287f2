"""Replaying and keeping, as a notebook meets them."""

import subprocess
import sys

import nbformat
import papermill
import pytest

from tests.notebook.kernel import KERNEL_NAME, Page
from tests.support import answer, step

LOAD = "%load_ext cave_magic\nprices = [10]"
RAISE = "%%cave\nAdd a price"


def kinds(cell):
    return {message["msg_type"] for message in cell.messages}


def approved(page, source, cell_id, **more):
    cell = page.start(source, cell_id=cell_id)
    page.click(cell, "approve", id=page.question(cell)["id"], **more)
    assert page.finish(cell).reply["status"] == "ok", cell.text
    return cell


@pytest.fixture
def first(kernelspec, tmp_path):
    """A kernel in which code gets approved, with a folder and a store of its own."""
    page = Page(tmp_path)
    page.do(f"{LOAD}\nimport cave_magic")
    yield page
    page.close()


def script(page, *replies):
    page.do(f"cave_magic.current().settings.model = cave_magic.ScriptedModel(*{replies!r})")


def restart(page):
    """The new kernel's model is one that cannot be reached."""
    page.manager.restart_kernel(now=True)
    page.client.wait_for_ready(60)
    page.do(f"{LOAD}\n%config Cave.model = 'ollama:unreachable'")


def test_a_replay_says_so_and_needs_no_widget_until_it_asks(first):
    script(first, answer("prices.append(20)\nsum(prices)"))
    approved(first, RAISE, "a")
    restart(first)
    cell = first.run(RAISE, cell_id="a")
    assert "Replaying the code that was approved" in cell.text and "\n30\n" in cell.text
    footer = cell.outputs[-1]["data"]["text/plain"]
    assert "no model call" in footer and "unreachable" not in footer and "token" not in footer
    assert "comm_open" not in kinds(cell)
    heavy = {"anywidget", "ipywidgets", "openai", "anthropic", "genai_prices"}
    assert first.do(f"import sys\n{heavy} & set(sys.modules)") == "set()"
    again = approved(first, RAISE, "a")
    assert "already changed prices" in again.text and again.static
    assert first.do("prices") == "[10, 20, 20]"


def test_fresh_and_another_cell_ask_the_model_and_prose_comes_back(page):
    page.script(step("6 * 7"), "It is **42**.", answer("1"), answer("2"))
    page.run("%%cave -y\nThe product?", cell_id="product")
    replayed = page.run("%%cave -y\nThe product?", cell_id="product").text
    assert "It is **42**." in replayed and "no model call" in replayed
    assert "scripted" in page.run("%%cave -y --fresh\nThe product?", cell_id="product").text
    assert "scripted" in page.run("%%cave -y\nThe product?", cell_id="other").text
    assert page.do("len(model.requests)") == "4"


def test_a_replay_that_breaks_off_names_the_model_that_went_on(page):
    page.do("divisor = 1")
    page.script(answer("1 / divisor"), answer("0"))
    page.run("%%cave -y\nDivide", cell_id="divide")
    page.do("divisor = 0")
    cell = page.run("%%cave -y\nDivide", cell_id="divide")
    assert "now fails" in cell.text and "scripted" in cell.text
    assert "no model call" not in cell.text and cell.static


@pytest.mark.approval
def test_a_long_replay_can_be_stopped(page):
    page.do("pause = 0")
    page.script(answer("time.sleep(pause)"))
    page.run("%%cave --approve all\nWait", cell_id="wait")
    page.do("pause = 600")
    cell = page.start("%%cave --approve all\nWait", cell_id="wait")
    page.until(lambda: cell.widget)
    page.click(cell, "stop")
    assert "Stopped, rolled back" in page.finish(cell).text
    assert cell.static


def test_nbconvert_and_papermill_replay_with_no_model(first, tmp_path, monkeypatch):
    script(first, answer("sum(prices) * 2"))
    approved(first, "%%cave --into double\nDouble it", "a")
    first.do("%cave export approved code.json")
    monkeypatch.setenv("CAVE_MODEL", "ollama:unreachable")
    sources = (f"{LOAD}\nprices = [21]", "%%cave --into double\nDouble it", "print(double)")
    spec = {"name": KERNEL_NAME, "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    path = tmp_path / "report.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec}), path)

    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=markdown", "--stdout", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "no model call" in done.stdout and "    42" in done.stdout, done.stderr

    def mill():
        return papermill.execute_notebook(path, None, cwd=tmp_path, progress_bar=False)

    monkeypatch.setenv("CAVE_HOME", str(tmp_path / "a colleague"))
    with pytest.raises(papermill.PapermillExecutionError, match="Nobody can approve"):
        mill()
    monkeypatch.setenv("CAVE_APPROVED", "approved code.json")
    assert mill().cells[-1].outputs[0].text == "42\n"


def test_approve_and_keep_replaces_the_cell_so_that_the_code_runs_once(first):
    script(first, step("1 / 0"), answer("prices.append(20)"))
    cell = first.start(RAISE, cell_id="a")
    failing = first.question(cell)
    first.click(cell, "approve", id=failing["id"], keep=True)
    first.click(cell, "approve", id=first.question(cell, after=failing)["id"])
    (payload,) = first.finish(cell).reply["payload"]
    assert (payload["text"], payload["replace"]) == ("# Add a price\nprices.append(20)", True)
    assert "already" in first.do("%cave keep")
    restart(first)
    first.run(payload["text"], cell_id="a")
    assert first.do("prices") == "[10, 20]"


def test_after_the_keep_command_the_code_runs_once(first):
    script(first, answer("len(prices)"), answer("prices.append(20)"))
    approved(first, "%%cave\nCount", "z")
    approved(first, RAISE, "a")
    (payload,) = first.run("pass\n%cave keep").reply["payload"]
    assert not payload["replace"]
    restart(first)
    first.run("%%cave\nCount", cell_id="z")
    notice = first.run(RAISE, cell_id="a")
    assert notice.reply["status"] == "ok" and "comm_open" not in kinds(notice)
    assert len(notice.outputs) == 1 and notice.text.startswith("This answer was kept")
    assert not first.run("pass\n%cave keep").reply["payload"]
    first.do(payload["text"])
    assert first.do("prices") == "[10, 20]"


def test_the_keep_command_gives_up_a_cell_of_its_own(page):
    page.script(answer("1 + 1"))
    assert "nothing to keep" in page.run("%cave keep").text
    page.do("%%cave -y\nq")
    (payload,) = page.run("%cave keep").reply["payload"]
    assert (payload["text"], payload["replace"]) == ("# q\n1 + 1", True)


def test_a_cell_is_replaced_only_by_an_answer_and_only_if_it_holds_nothing_else(page):
    page.script(answer("1"), step("2"), step("3"))
    called = approved(page, "x = 1\nget_ipython().run_cell_magic('cave', '', 'q')", "c", keep=True)
    assert not called.reply["payload"]
    cell = page.start("%%cave\nq")
    page.click(cell, "approve", id=(asked := page.question(cell))["id"], keep=True)
    page.click(cell, "reject", id=page.question(cell, after=asked)["id"])
    assert not page.finish(cell).reply["payload"]


def test_keep_at_the_prompt(page):
    page.script(answer("5"))
    page.do("from unittest import mock")
    page.do("off = mock.patch('cave_magic.notebook.panel.channel_for', return_value=None)")
    page.do("off.start()")
    page.type(cell := page.start("%%cave\nq"), "k")
    page.do("off.stop()")
    assert [each["text"] for each in page.finish(cell).reply["payload"]] == ["# q\n5"]


def test_the_same_cell_in_a_copy_of_the_notebook_does_not_replay(page, tmp_path):
    page.script(answer("1"), answer("2"))
    for name in ("one", "copy"):
        (path := tmp_path / f"{name}.ipynb").touch()
        page.do(f"%env JPY_SESSION_NAME={path}")
        assert "scripted" in page.run("%%cave -y\nCopied", cell_id="copied").text
    page.do("%env JPY_SESSION_NAME=")
