"""The JupyterLab extension, with two notebooks open, and in Notebook 7."""

import re

import pytest
from playwright.sync_api import expect

from tests.notebook.kernel import SETUP
from tests.support import answer, step

FIRST, SECOND = "first.ipynb", "second.ipynb"
FORGET = "%reset -f\n%reload_ext cave_magic\n"
# What the page has sent to the active notebook's kernel.
SPY = """() => {
    const session = jupyterapp.shell.currentWidget.sessionContext.session;
    const sent = (window.sent = []);
    session.kernel.anyMessage.connect((_, {msg: {header, content}, direction}) => {
        if (direction === "send") sent.push(content.data?.content?.action ?? header.msg_type);
    });
}"""


@pytest.fixture(scope="module")
def two_notebooks(site):
    with site.open(FIRST, width=1400, height=900) as lab:
        site.notebook(SECOND)
        lab.switch_to(SECOND)
        lab.wait_for_kernel()
        lab.do(f"{SETUP}only_in_second = 2")
        yield lab


@pytest.fixture
def lab(two_notebooks):
    lab = two_notebooks
    lab.switch_to(FIRST)
    lab.do(FORGET + SETUP)
    yield lab
    lab.switch_to(FIRST)
    lab.command("cave:stop")
    lab.command("apputils:dismiss-notification")
    close_side(lab)


def close_side(lab):
    lab.page.evaluate("jupyterapp.shell.collapseRight()")
    expect(lab.side).to_be_hidden()


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def listed(lab, name):
    return lab.side.get_by_role("list", name=name).get_by_role("listitem")


def status(lab):
    return lab.page.get_by_role("button", name="Cave is waiting for you")


def until_sources(lab, *sources):
    cells = f"{lab.NOTEBOOK}.content.model.sharedModel.cells"
    same = f"wanted => JSON.stringify({cells}.map(c => c.source)) === JSON.stringify(wanted)"
    lab.page.wait_for_function(same, arg=sources)


def test_the_side_panel_shows_both_streams_of_the_active_notebook(lab, tmp_path):
    lab.do(f"""
from cave_magic.protocols import Traits
prices, untouched = [1], '<img src=x>'
script({answer("prices.append(2)")!r}, {answer("total = 3")!r}, traits=Traits(10_000))""")
    lab.run_all("%%cave -y\nAdd a <b>price</b>", "%%cave -y\nTotal")
    lab.command("cave:show")
    expect(listed(lab, "Runs")).to_contain_text(["Total", "Add a <b>price</b>"])
    expect(listed(lab, "Runs").first).to_contain_text(re.compile(r"\d tokens · no cost"))
    expect(lab.side).to_contain_text(re.compile(r"[1-9]\d?% full: [\d,]+ of 10,000"))
    expect(listed(lab, "Variables")).to_contain_text(["prices changed", "total made", "<img src"])
    expect(lab.side.locator("img")).to_have_count(0)
    left, right = (lab.side.get_by_role("region").nth(at).bounding_box() for at in (0, 1))
    assert left["y"] == right["y"] and left["x"] < right["x"]

    press(lab.side, "Add a <b>price</b>")
    expect(lab.cells.first).to_have_class(re.compile("jp-mod-active"))
    dialog = lab.page.locator(".jp-Dialog")
    press(lab.side, "What was sent for: Add a <b>price</b>")
    expect(dialog).to_contain_text("Add a <b>price</b>")
    expect(dialog).not_to_contain_text("Total")
    press(dialog, "Close")
    press(lab.side, "Last request")
    shown = dialog.locator("pre").text_content()
    press(dialog, "Close")
    lab.do(f"assert all(m.text in {shown!r} for m in cave_magic.current().sent.messages)")

    press(lab.side, "Undo")
    expect(listed(lab, "Timeline").first).to_have_accessible_name("Undone: Total")
    expect(lab.side).not_to_contain_text("total made")
    lab.do("assert 'total' not in globals()")
    press(lab.side, "Redo")
    expect(lab.side).to_contain_text("total made")
    lab.do("total = 'mine'")
    expect(lab.side).not_to_contain_text("total made")
    press(lab.side, "Undo")
    expect(lab.page.get_by_role("alert")).to_contain_text("total was assigned")

    (folder := tmp_path / ".agents/skills/vat").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: vat\ndescription: <img src=x> Tax.\n---\nAdd it.")
    expect(lab.side).to_contain_text("None were found.")
    lab.do(f"cave_magic.current().settings.skills_home = {str(tmp_path)!r}")
    expect(listed(lab, "Skills")).to_have_text(["vat <img src=x> Tax."])
    lab.do("%cave skills activate vat")
    expect(listed(lab, "Skills")).to_contain_text(["active vat"])
    lab.do("%cave remember --pin --name fiscal <img src=x> Starts in April")
    expect(listed(lab, "Memories").first).to_have_text("pinned fiscal <img src=x> Starts in April")
    expect(lab.side.locator("img")).to_have_count(0)
    lab.do("for n in range(40): cave_magic.remember(f'Note {n}', scope='conversation')")
    expect(listed(lab, "Memories")).to_have_count(31)
    expect(listed(lab, "Memories").last).to_contain_text("more: see %cave recall")
    lab.do("%cave forget fiscal")
    expect(lab.side).not_to_contain_text("April")

    lab.switch_to(SECOND)
    expect(lab.side).to_contain_text("only_in_second")
    expect(lab.side).not_to_contain_text("Total")


def test_it_is_silent_while_closed_or_idle_and_never_looks_beside_a_cell(lab):
    lab.run_all("1")
    lab.finished()
    lab.page.evaluate(SPY)
    lab.run_all("ordinary = 1")
    lab.finished()
    lab.page.wait_for_timeout(500)
    assert "look" not in lab.page.evaluate("sent")
    lab.do("""
import asyncio
class Watched: pass
watched, looks, running = Watched(), [], True
cave_magic.register_describer(Watched, lambda *_: looks.append(running) or 'described')""")
    lab.run_all("print('began', flush=True)\nawait asyncio.sleep(1.5)\nrunning = False")
    expect(lab.output()).to_contain_text("began")
    lab.command("cave:show")
    expect(lab.side).to_contain_text("described")
    lab.page.wait_for_timeout(500)
    sent = lab.page.evaluate("sent.length")
    lab.page.wait_for_timeout(1500)
    assert lab.page.evaluate("sent.length") == sent
    lab.do("assert looks and not any(looks), looks")


def test_a_step_is_decided_from_another_notebook_the_side_panel_and_keys(lab):
    keyboard = lab.page.keyboard
    lab.script(step("a = 1"), step("a = 2"), step("a = 3"), step("a = 4"))
    lab.run_all("%%cave\nq")
    lab.waiting("a = 1")
    lab.switch_to(SECOND)
    expect(status(lab)).to_contain_text(FIRST)
    keyboard.press("Alt+Shift+Y")  # Out of sight, so this only shows it.
    expect(lab.side.locator(".cave-waiting")).to_contain_text("a = 1")
    press(lab.side, "Approve")
    expect(lab.side.locator(".cave-waiting")).to_contain_text("a = 2")
    close_side(lab)
    status(lab).click()
    expect(lab.side.get_by_role("region", name="Run in progress")).to_be_focused()
    keyboard.press("y")
    lab.waiting("a = 3")
    close_side(lab)
    lab.page.wait_for_timeout(600)
    keyboard.down("Alt")
    keyboard.down("Shift")
    keyboard.down("Y")
    lab.waiting("a = 4")
    lab.page.wait_for_timeout(600)
    keyboard.down("Y")  # Still held.
    keyboard.up("Y")
    keyboard.press("N")
    keyboard.up("Shift")
    keyboard.up("Alt")
    expect(lab.finished()).to_contain_text("Rejected")
    expect(status(lab)).to_be_hidden()
    lab.do("assert a == 3")


def test_after_a_reload_the_step_still_waits_and_its_cell_gets_the_whole_run(lab):
    lab.script(step("print('early' * 2)"), step("late = 6"), answer("late * 7"))
    lab.write("%%cave\nAcross a reload")
    lab.save()
    lab.command("notebook:run-all-cells")
    lab.waiting("early")
    lab.button("Approve").click()
    lab.waiting("late = 6")
    lab.reload()
    expect(lab.side.locator(".cave-waiting")).to_contain_text("late = 6")
    expect(status(lab)).to_be_visible()
    press(lab.side, "Approve")
    expect(lab.side.locator(".cave-waiting")).to_contain_text("late * 7")
    press(lab.side, "Approve")
    expect(listed(lab, "Runs")).to_contain_text(["Across a reload"])
    expect(lab.cells.first.get_by_role("button", name="Keep as code")).to_be_visible()
    (saved,) = lab.save().cells
    assert saved.execution_count
    text = "\n".join(each.get("text") or each.data["text/plain"] for each in saved.outputs)
    assert re.search(r"Step 1 · Ran.*earlyearly.*Step 2 · Ran.*Step 3 · Ran.*\n42\n", text, re.S)
    assert "Waiting" not in text and "side panel" not in text


def test_a_question_is_inserted_and_edited_as_prose(lab):
    keyboard = lab.page.keyboard
    lab.do("zebras = 1")
    lab.write("if x: 'python'")
    lab.page.get_by_role("button", name="Ask Cave in a new cell").click()
    editor = lab.cells.nth(1).locator(".cm-content")
    expect(editor).to_be_focused()
    keyboard.insert_text("What's in it, if not ann@example.com? " * 8)
    keyboard.type("@zeb")
    keyboard.press("Tab")
    lab.page.locator(".jp-Completer-item", has_text="zebras").click()
    expect(editor.locator(".cave-mention")).to_have_text(["@zebras"])
    expect(editor.locator(".cm-line").nth(1).locator("span")).to_have_count(1)
    assert editor.evaluate("node => node.scrollWidth <= node.parentElement.clientWidth")
    expect(lab.cells.first.locator(".cm-line span").first).to_have_text("if")
    keyboard.press("Control+a")
    keyboard.insert_text("if again: pass")
    expect(editor.locator(".cm-line span").first).to_have_text("if")
    lab.cells.nth(1).locator(".jp-InputPrompt").click()
    expect(lab.cells.nth(1)).to_be_focused()
    keyboard.press("q")
    until_sources(lab, "if x: 'python'", "if again: pass", "%%cave\n")


def test_ask_again_and_keep_as_code(lab):
    lab.script(answer("'first'"), step("1 / 0"), step("seen.append(2)"), answer("sum(seen) * 7"))
    lab.run_all("seen = [1]", "%%cave -y\nAdd up", "'after'")
    press(lab.cells.nth(1), "Ask again")
    expect(lab.output(1)).to_contain_text("21")
    # Jupyter joins changes that are less than half a second apart into one step of undo.
    lab.page.evaluate(f"{lab.NOTEBOOK}.content.model.sharedModel.undoManager.stopCapturing()")
    lab.cells.nth(1).get_by_role("button", name="Keep as code").press("Enter")
    until_sources(lab, "seen = [1]", "# Add up\nseen.append(2)", "sum(seen) * 7", "'after'")
    expect(lab.output(2)).to_contain_text("21")
    lab.do("assert seen == [1, 2]")
    lab.command("notebook:undo-cell-action")
    until_sources(lab, "seen = [1]", "%%cave -y\nAdd up", "'after'")


def test_a_question_that_was_edited_is_not_replaced_by_the_old_code(lab):
    lab.script(answer("1"))
    lab.run_all("%%cave -y\nOld")
    lab.finished()
    lab.cells.first.locator(".cm-content").fill("%%cave -y\nNew")
    press(lab.cells.first, "Keep as code")
    expect(lab.page.get_by_role("alert")).to_contain_text("question has changed")
    assert lab.sources() == ["%%cave -y\nNew"]


def test_approve_and_keep_runs_once_after_a_restart(lab):
    lab.script(answer("tally.append(1)"))
    lab.run_all("tally = []", "%%cave\nCount one")
    lab.waiting("tally.append")
    lab.button("Approve and keep").click()
    until_sources(lab, "tally = []", "# Count one\ntally.append(1)")
    lab.page.evaluate(f"{lab.NOTEBOOK}.sessionContext.restartKernel()")
    lab.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    lab.do("assert tally == [1]")
    lab.command("cave:show")
    expect(lab.side).to_contain_text("Cave is not loaded")
    lab.do("%load_ext cave_magic")
    expect(listed(lab, "Variables")).to_contain_text(["tally"])


def test_a_failed_cell_is_repaired_through_a_diff(lab):
    broken, repaired = "d = {'a': 41}\nd['b'] + 1", "d = {'a': 41}\nd['a'] + 1"
    lab.script(answer("0"), answer(repaired))
    lab.run_all(broken)
    lab.finished()
    lab.page.evaluate(
        f"{lab.NOTEBOOK}.sessionContext.session.kernel.requestExecute({{code: '1 / 0'}}).done"
    )
    press(lab.cells.first, "Fix with Cave")
    lab.waiting("0")
    lab.button("Reject").click()
    lab.button("Reject").click()
    expect(lab.output()).to_contain_text("KeyError")
    assert lab.sources() == [broken]
    press(lab.cells.first, "Fix with Cave")
    lab.waiting("d['a']")
    expect(lab.panel.locator("del")).to_have_text(["d['b'] + 1"])
    expect(lab.panel.locator("ins")).to_have_text(["d['a'] + 1"])
    lab.button("Approve").click()
    until_sources(lab, repaired)
    expect(lab.output()).to_contain_text("42")
    lab.do("assert model.requests[0].messages[-1].text.split('cell failed')[1].count('KeyError')")


def test_a_repair_that_ran_unasked_changes_the_cell_only_after_a_yes(lab):
    lab.script(answer("2 / 1"))
    lab.do("cave_magic.current().settings.approve = 'safe'")
    lab.run_all("2 / 0")
    press(lab.cells.first, "Fix with Cave")
    expect(lab.panel).to_contain_text("Replace the cell's code")
    expect(lab.panel.locator("ins")).to_have_text(["2 / 1"])
    assert lab.sources() == ["2 / 0"]
    lab.button("Yes").click()
    until_sources(lab, "2 / 1")


def test_the_palette_picks_a_model(lab):
    lab.script()
    dialog = lab.page.locator(".jp-Dialog")
    lab.command("cave:show")
    expect(lab.side).to_be_focused()
    lab.command("apputils:activate-command-palette")
    lab.page.locator(".lm-CommandPalette-input").fill("Cave's model")
    lab.page.locator(".lm-CommandPalette-item", has_text="Choose Cave's model").click()
    dialog.locator("input").fill("nosuch:model")
    dialog.locator(".jp-mod-accept").click()
    expect(lab.page.get_by_role("alert")).to_contain_text("nosuch")
    press(lab.side, "Change the model: scripted")
    dialog.locator("input").fill("ollama:tiny")
    dialog.locator(".jp-mod-accept").click()
    expect(lab.side.get_by_role("button", name="Change the model: ollama:tiny")).to_be_visible()
    lab.switch_to(SECOND)
    lab.do("assert cave_magic.current().settings.model is None")


def test_it_offers_to_load_and_is_quiet_without_a_python_kernel(lab, site):
    lab.do("%unload_ext cave_magic")
    lab.run_all("%%cave\nq")
    expect(lab.cells.first.get_by_role("button", name="Load Cave")).to_be_visible()
    lab.command("cave:insert")
    lab.page.locator(".jp-Dialog .jp-mod-reject").click()
    lab.command("cave:show")
    press(lab.side, "Load Cave")
    expect(lab.side).to_contain_text("No run has finished")
    until_sources(lab, "%load_ext cave_magic", "%%cave\nq", "%%cave\n")

    site.notebook("foreign.ipynb", "foreign")
    lab.switch_to("foreign.ipynb")
    lab.wait_for_kernel()
    lab.page.evaluate(SPY)
    lab.run_all("cave / 0")
    expect(lab.finished()).to_contain_text("NameError")
    expect(lab.side).to_contain_text("running Python kernel")
    expect(lab.cells.get_by_role("button", name="Cave")).to_have_count(0)
    assert not {"look", "recall"} & set(lab.page.evaluate("sent"))

    lab.switch_to(SECOND)
    lab.run_all("1 / 0")
    expect(lab.cells.get_by_role("button", name="Fix with Cave")).to_be_visible()
    lab.page.evaluate(f"{lab.NOTEBOOK}.sessionContext.shutdown()")
    expect(lab.side).to_contain_text("running Python kernel")
    expect(lab.cells.get_by_role("button", name="Cave")).to_have_count(0)
    assert not lab.page.evaluate("jupyterapp.commands.isEnabled('cave:insert')")
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)


def test_the_main_path_in_notebook_7(site):
    with site.open("classic.ipynb", classic=True, width=1400) as lab:
        lab.script(answer("product = 6 * 7"))
        lab.page.get_by_role("button", name="Ask Cave in a new cell").click()
        expect(lab.cells.first.locator(".cave-prompt")).to_be_focused()
        lab.page.keyboard.type("Multiply")
        lab.page.keyboard.press("Control+Enter")
        status(lab).click()
        press(lab.side, "Approve")
        expect(lab.side).to_contain_text("product made")
        expect(lab.side).to_be_in_viewport(ratio=0.99)
        press(lab.cells.first, "Keep as code")
        until_sources(lab, "# Multiply\nproduct = 6 * 7\nproduct")


def test_a_cell_offers_undo_and_redo_of_its_own_run_and_shows_which_holds(lab):
    lab.script(answer("seen.append(2)"), answer("len(seen)"), answer("seen.append(3)"))
    lab.run_all("seen = [1]", "%%cave -y\nAdd two", "%%cave -y\nCount", "%%cave -y\nAdd three")
    lab.finished(3)
    expect(lab.cells.nth(2).get_by_role("group").get_by_role("button")).to_have_count(2)
    press(lab.cells.nth(1), "Undo")
    expect(lab.page.get_by_role("alert")).to_contain_text("First undo “Add three”")
    press(lab.cells.nth(3), "Undo")
    expect(lab.output(3)).to_contain_text("Undone")
    lab.do("assert seen == [1, 2]\n%cave undo")
    expect(lab.output(1)).to_contain_text("Undone")
    expect(lab.cells.nth(1).get_by_role("button", name="Keep as code")).to_have_count(0)
    press(lab.cells.nth(1), "Redo")
    expect(lab.output(1)).not_to_contain_text("Undone")
    expect(lab.cells.nth(1).get_by_role("button", name="Keep as code")).to_be_visible()
    lab.do("assert seen == [1, 2]")
    assert ["Undone" in str(cell.outputs) for cell in lab.save().cells] == [False] * 3 + [True]


def test_code_that_the_command_has_kept_is_not_kept_a_second_time(lab):
    lab.script(answer("seen.append(2)"))
    lab.run_all("seen = []", "%%cave -y\nAdd", "%cave keep")
    until_sources(lab, "seen = []", "%%cave -y\nAdd", "# Add\nseen.append(2)")
    press(lab.cells.nth(1), "Keep as code")
    expect(lab.page.get_by_role("alert")).to_contain_text("already put this code")
    assert lab.sources()[1] == "%%cave -y\nAdd"
