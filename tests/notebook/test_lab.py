"""The panel in a real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.loopback import Loopback
from tests.notebook.hostile import hostile_markdown
from tests.notebook.kernel import SETUP, WIDGET
from tests.support import answer, step


@pytest.fixture(scope="module", params=["alone", "extended"])
def shared_lab(site, request):
    with site.open(f"{request.param}.ipynb", extension=request.param == "extended") as lab:
        yield lab


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    if shared_lab.panel.count():
        shared_lab.button("Stop").click()
        expect(shared_lab.panel).to_have_count(0)


def test_approve_edit_reject_and_the_rest(lab):
    lab.script(step("a = 1"), step("b = 0"), step("c = 0"), step("c = 300"), answer("a + b + c"))
    lab.run_all("%%cave\nq")
    lab.waiting("a = 1")
    expect(lab.panel).to_contain_text("creates a")
    lab.button("Approve").click()
    lab.waiting("b = 0")
    lab.button("Edit").click()
    lab.panel.get_by_label("Code of this step").fill("b = 20")
    lab.button("Run").click()
    lab.waiting("c = 0")
    lab.button("Reject").click()
    lab.panel.get_by_label("Reason for rejecting").fill("more, please")
    lab.button("Reject").click()
    lab.waiting("c = 300")
    lab.button("Approve the rest").click()
    expect(lab.finished()).to_contain_text("321")
    lab.do("assert 'more, please' in model.requests[3].messages[-1].text")


def test_the_keyboard_alone_is_enough(lab):
    keyboard = lab.page.keyboard
    lab.script(step("k = 1"), step("k = 0"), step("k += 1"), answer("k * 101"))
    lab.run_all("%%cave\nq", "'next cell'")
    lab.waiting("k = 1")
    keyboard.press("F8")
    keyboard.press("y")
    lab.waiting("k = 0")
    keyboard.type("nadd to it, say\n")
    lab.waiting("k += 1")
    keyboard.press("e")
    keyboard.press("Control+a")
    keyboard.type("if k:\nk += 6")
    keyboard.press("Shift+Enter")
    lab.waiting("k * 101")
    keyboard.press("Tab")
    expect(lab.button("Approve")).to_be_focused()
    keyboard.press("Enter")
    expect(lab.finished()).to_contain_text("707")
    lab.do("assert 'add to it, say' in model.requests[2].messages[-1].text")
    # None of those keys reached the notebook, and it has the keyboard back.
    cells = lab.page.locator(".jp-Notebook .jp-Cell")
    expect(cells).to_have_count(2)
    keyboard.press("b")
    expect(cells).to_have_count(3)


def test_keys_typed_elsewhere_decide_nothing(lab):
    lab.script(step("typed = 1"), step("typed = 2"))
    lab.run_all("%%cave\nq", "")
    lab.waiting("typed = 1")
    lab.page.keyboard.press("F8")
    lab.page.keyboard.press("y")
    editor = lab.page.locator(".jp-Notebook .cm-content").nth(1)
    editor.click()
    lab.waiting("typed = 2")
    lab.page.keyboard.type("yeans")
    expect(editor).to_have_text("yeans")
    lab.button("Reject").click()
    lab.button("Reject").click()
    expect(lab.finished()).to_contain_text("Rejected")
    lab.do("assert typed == 1")


def test_a_double_click_or_a_held_key_approves_one_step(lab):
    lab.script(step("clicks = 1"), step("clicks = 2"), step("clicks = 3"))
    lab.run_all("%%cave\nq")
    lab.waiting("clicks = 1")
    lab.button("Approve").dblclick()
    lab.waiting("clicks = 2")
    # The second half of a slow double click, landing on the next step's button.
    lab.button("Approve").dispatch_event("click", {"detail": 2})
    lab.page.keyboard.press("F8")
    lab.page.keyboard.down("y")
    lab.waiting("clicks = 3")
    lab.page.keyboard.down("y")
    lab.page.keyboard.up("y")
    lab.page.keyboard.press("s")
    lab.finished()
    lab.do("assert clicks == 2")


def test_run_all_keeps_its_order_and_stop_ends_it(lab):
    endless = step("seen.append('lost')\nprint('started' * 2, flush=True)\nwhile True: pass")
    lab.script(answer("seen.append('step')"), endless)
    lab.run_all("seen = []", "%%cave\nq", "seen.append('cell')", "%%cave\nq", "seen.append('no')")
    lab.waiting("'step'")
    lab.button("Approve").click()
    lab.waiting("while True")
    lab.button("Approve").click()
    expect(lab.output(3)).to_contain_text("startedstarted")
    lab.button("Stop").click()
    expect(lab.finished(3)).to_contain_text("Stopped, rolled back")
    lab.do("assert seen == ['step', 'cell'], seen")


def test_stop_while_the_model_is_silent(lab):
    lab.do("script(silence)")
    lab.run_all("%%cave\nq")
    expect(lab.panel).to_contain_text("Waiting for the model")
    lab.button("Stop").click()
    expect(lab.finished()).to_contain_text("Ask again")


@pytest.mark.parametrize("loss", ["clear", "reload"])
def test_a_question_whose_panel_is_gone_does_not_block_the_kernel(lab, loss):
    lab.script(step("lost = 1"))
    lab.run_all("%%cave\nq")
    lab.waiting("lost = 1")
    if loss == "clear":
        lab.command("notebook:clear-all-cell-outputs")
    else:
        lab.reload()
        if lab.path.stem == "extended":
            lab.side.get_by_role("button", name="Stop").click()
            expect(lab.side).to_contain_text("interrupted")
            lab.command("application:toggle-right-area")
    lab.wait_for_kernel()
    lab.do("assert 'lost' not in globals()")


def test_hostile_text_fetches_nothing_live_saved_or_reopened(lab):
    with Loopback() as server:
        prose = hostile_markdown(server.url)
        code = f"value = '<img src={server.url}/code>\u202e'\nvalue"
        lab.script(f"{prose}\n\n{step(code)}", f"{prose}\n\nFrom $5 to $10, as $x^2$.")
        lab.run_all("%%cave\nq")
        lab.waiting("⟨U+202E⟩")
        expect(lab.output()).to_contain_text("<script>")
        lab.button("Approve").click()

        def check(output):
            expect(output).to_contain_text("From $5 to $10, as")
            expect(output.locator("p", has_text="From $5").locator("mjx-container")).to_have_count(
                1
            )
            expect(output.locator("img, script, iframe, .cave a, link")).to_have_count(0)

        check(lab.finished())
        saved = lab.save()
        assert "widgets" not in saved.metadata
        assert WIDGET not in lab.path.read_text()
        lab.reload()
        lab.wait_for_kernel()
        check(lab.output())

        # The Markdown form, for viewers that prefer it.
        forms = [each.data.get("text/markdown", "") for each in saved.cells[0].outputs]
        lab.run_all(f"display({{'text/markdown': {chr(10).join(forms)!r}}}, raw=True)")
        check(lab.finished())
        expect(lab.output().locator("a")).to_have_count(0)

        # Had the page fetched anything, this would show it.
        lab.run_all(f"display({{'text/markdown': '![]({server.url}/control)'}}, raw=True)")
        lab.page.wait_for_function("document.querySelector('.jp-OutputArea img')?.complete")
        assert [request.path for request in server.probes] == ["/control"]


def test_a_long_reply_streams_and_keeps_what_the_user_opened(lab):
    lab.do("""
class Endless(cave_magic.ScriptedModel):
    def stream(self, request):
        from cave_magic.events import ReasoningDelta, TextDelta
        yield ReasoningDelta("a thought")
        for number in range(100_000):
            yield TextDelta(f"word{number} " + "\\n\\n" * (number % 50 == 0))
            time.sleep(0.0005 if number < 5000 else 0.01)
cave_magic.current().settings.model = Endless()""")
    lab.run_all("%%cave\nq")
    expect(lab.panel).to_contain_text("word100 ")
    lab.panel.get_by_text("Reasoning").click()
    first = lab.panel.locator(".cave-prose p").first.element_handle()
    expect(lab.panel).to_contain_text("word5050 ")
    assert first.evaluate("paragraph => paragraph.isConnected")
    expect(lab.panel.get_by_text("a thought")).to_be_visible()


def test_a_confirmation_is_text_and_takes_a_click(lab):
    lab.run_all("""from cave_magic.notebook import extension, panel
view = panel.NotebookView(extension._loaded[get_ipython()])
answers = [view.confirm("Send <b>data</b>?"), view.confirm("Really?")]
view.close()
answers""")
    expect(lab.panel).to_contain_text("Send <b>data</b>?")
    lab.button("Yes").click()
    expect(lab.panel).to_contain_text("Really?")
    lab.button("No").click()
    expect(lab.finished()).to_contain_text("[True, False]")


def test_the_focus_key_finds_a_panel_far_below_after_a_restart(lab):
    lab.write(f"{SETUP}script({answer('6 * 7')!r});", *["pass\n" * 20] * 30, "%%cave\nq")
    lab.page.evaluate(f"{lab.NOTEBOOK}.sessionContext.restartKernel()")
    lab.command("notebook:run-all-cells")
    lab.page.wait_for_function(f"{lab.NOTEBOOK}.content.widgets[31].model.outputs.length")
    lab.page.evaluate(f"{lab.NOTEBOOK}.content.activeCellIndex = 0")
    lab.page.evaluate(f"{lab.NOTEBOOK}.content.scrollToItem(0)")
    lab.waiting("6 * 7")
    lab.page.keyboard.press("F8")
    expect(lab.panel).to_be_in_viewport()
    lab.page.keyboard.press("y")
    expect(lab.finished(31)).to_contain_text("42")


def test_a_sub_agents_steps_are_approved_in_the_same_panel(lab):
    below = step("print('looking')"), answer("sum(items)")
    lab.do(
        "from cave_magic import Agent, ScriptedModel\n"
        f"clerk = Agent(model=ScriptedModel(*{below!r}))"
    )
    lab.script(answer("clerk.inject('items', [40, 2])\nclerk.run('Add them up').value + 100"))
    lab.run_all("%%cave --check _ > 100\nDelegate")
    for code in ("clerk.inject", "looking", "sum(items)"):
        lab.waiting(code)
        expect(lab.panel.locator(".cave-nested")).to_have_count(int(code != "clerk.inject"))
        lab.button("Approve").click()
    output = lab.finished()
    expect(output.locator(".cave-nested").first).to_contain_text("Step 1 of clerk")
    expect(output).to_contain_text("142")
    expect(output.locator(".cave-step")).to_have_count(3)
    expect(output).not_to_contain_text("contents changed")
    expect(output).to_contain_text("Check passed: _ > 100")
    lab.do("assert 'Add them up' not in cave_magic.current().runs[-1].steps[0].output")
