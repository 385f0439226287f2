"""Clicks reach a running cell. Set KERNEL_PYTHON to try another version of ipykernel."""

import pytest

from tests.support import answer, step

pytestmark = pytest.mark.approval

STUBBORN = """\
kept.append(2)
try:
    print('busy', flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    time.sleep(600)"""


def approve(page, cell, *, after=None, **more):
    question = page.question(cell, after=after)
    page.click(cell, "approve", id=question["id"], **more)
    return question


def test_nothing_runs_before_a_click_and_the_result_is_static(page):
    page.script(answer("print('ran')\n6 * 7"))
    cell = page.start("%%cave --into total\nq")
    assert page.question(cell)["code"].strip() == "print('ran')\n6 * 7"
    assert len(cell.outputs) == 1
    approve(page, cell)
    page.finish(cell)
    card, printed, value, footer = (each.get("text") or each["data"] for each in cell.outputs)
    assert "```python\nprint('ran')\n6 * 7\n```" in card["text/markdown"]
    assert (printed.strip(), value["text/plain"]) == ("ran", "42")
    assert "scripted · data stays on this machine" in footer["text/plain"]
    assert cell.static
    assert page.do("total") == "42"


def test_an_edit_runs_in_place_of_the_code(page):
    page.script(answer("'theirs'"))
    cell = page.start("%%cave --into chosen\nq")
    approve(page, cell, code="'mine'")
    assert "Step 1, edited" in page.finish(cell).text
    assert "theirs" not in cell.text
    assert page.do("chosen") == "'mine'"


def test_an_edit_that_does_not_parse_comes_back(page):
    page.script(answer("1"))
    cell = page.start("%%cave\nq")
    first = approve(page, cell, code="1 +")
    assert page.question(cell, after=first)["code"] == "1 +"
    assert "syntax error" in cell.state["html"]
    approve(page, cell, after=first, code="1 + 2")
    assert page.finish(cell).outputs[1]["data"]["text/plain"] == "3"


def test_a_reason_goes_to_the_model_and_no_reason_ends_the_run(page):
    page.script(step("never = 1"), step("never = 2"), "unused")
    cell = page.start("%%cave\nq")
    first = page.question(cell)
    page.click(cell, "reject", id=first["id"], reason="use the median")
    page.click(cell, "reject", id=page.question(cell, after=first)["id"], reason=" ")
    assert page.finish(cell).reply["status"] == "error"
    assert "use the median" in page.do("model.requests[-1].messages[-1].text")
    assert page.do("len(model.requests), 'never' in globals()") == "(2, False)"


def test_approving_the_rest_lasts_for_one_run(page):
    page.script(step("a = 1"), answer("a + 1"), answer("3"))
    cell = page.start("%%cave\nq")
    page.click(cell, "approve_rest", id=page.question(cell)["id"])
    assert page.finish(cell).reply["status"] == "ok"
    approve(page, later := page.start("%%cave\nq"))
    assert page.finish(later).reply["status"] == "ok"


def test_a_late_or_wrongly_signed_click_approves_nothing(page):
    page.script(step("first = 1"), step("second = 1"))
    cell = page.start("%%cave\nq")
    first = approve(page, cell)
    second = page.question(cell, after=first)
    page.click(cell, "approve", id=first["id"])
    session = page.client.session
    key, session.key = session.key, b"not the kernel's key"
    page.click(cell, "approve", id=second["id"])
    session.key = key
    page.click(cell, "reject", id=second["id"])
    page.finish(cell)
    assert page.do("'first' in globals(), 'second' in globals()") == "(True, False)"


def test_queued_cells_keep_their_order_and_figures_their_cell(page):
    page.do("order = []\nimport matplotlib.pyplot as plt")
    page.script(answer("plt.plot([1, 2])\norder.append('step')"))
    cell = page.start("%%cave\nq")
    queued = [page.start(f"order.append({number})") for number in range(5)]
    approve(page, cell)
    page.finish(queued[-1])
    assert page.do("order") == "['step', 0, 1, 2, 3, 4]"
    assert sum("image/png" in each.get("data", {}) for each in cell.outputs) == 1
    assert not any(each.outputs for each in queued)


@pytest.mark.parametrize(
    ("reply", "sign"),
    [
        ("silence", "Waiting for the model"),
        (repr(step("kept.append(2)\nprint('busy', flush=True)\nwhile True: pass")), "busy"),
        (repr(step("kept.append(2)\nprint('busy', flush=True)\ntime.sleep(600)")), "busy"),
        (repr(step(STUBBORN)), "busy"),
    ],
    ids=["silent model", "busy step", "sleeping step", "stubborn step"],
)
def test_stop_ends_the_run_and_the_cells_behind_it(page, reply, sign):
    page.do(f"kept = [1]\nscript({reply})")
    cell = page.start("%%cave --approve all\nq")
    behind = page.start("kept.append(3)")
    page.until(lambda: cell.widget)
    page.until(lambda: sign == cell.state.get("activity") or sign in cell.text)
    page.click(cell, "stop")
    assert page.finish(behind).reply["status"] == "aborted"
    assert page.finish(cell).text.count("Stopped. Ask again") == 1
    assert cell.static
    assert page.do("kept") == "[1]"


def test_stop_while_a_step_waits(page):
    page.script(step("unasked = 1"))
    cell = page.start("%%cave\nq")
    page.question(cell)
    page.click(cell, "stop")
    assert page.finish(cell).reply["status"] == "error"
    assert page.do("'unasked' in globals()") == "False"


def test_without_a_widget_the_code_is_shown_and_input_asks(page):
    page.has_widgets = False
    page.script(step("x = 'first'"), answer("'second'"))
    cell = page.start("%%cave\nWith no cell id, these words would replay in any cell")
    page.until(lambda: cell.prompts)
    # A console ignores updates, so the code has to be in an output as it was first sent.
    sent = [each["content"] for each in cell.messages if each["msg_type"] == "display_data"]
    assert "x = 'first'" in sent[-1]["data"]["text/plain"]
    page.type(cell, "", "maybe", "n too vague", "e", "y = 5", "", "y * 2", ".")
    assert page.finish(cell).outputs[-2]["data"]["text/plain"] == "10"
    assert "Reason: too vague" in cell.text
    assert cell.static


def test_a_kernel_with_other_internals_falls_back_to_input(page):
    page.script(answer("1"))
    page.do("from unittest import mock")
    page.do("off = mock.patch('cave_magic.notebook.panel.channel_for', return_value=None)")
    page.do("off.start()")
    try:
        page.type(cell := page.start("%%cave\nq"), "y")
        assert page.finish(cell).reply["status"] == "ok"
        assert cell.widget is None
    finally:
        page.do("off.stop()")


def test_doctor_tries_the_panel(page):
    page.script()
    report = page.do("%cave doctor")
    assert "The panel answers" in report
    assert "Clicks reach a running cell" in report
    page.has_widgets = False
    assert "pip install anywidget" in page.do("%cave doctor")


def test_a_run_leaves_nothing_behind(page):
    census = """(
        sorted(t.name for t in threading.enumerate() if "cave" in t.name),
        signal.getsignal(signal.SIGINT),
        len(get_ipython().kernel.comm_manager.comms),
        repr(get_ipython().kernel.shell_stream._recv_callback),
    )"""
    page.do("import signal, threading")
    page.script(answer("1"))
    before = page.do(census)
    approve(page, cell := page.start("%%cave\nq"))
    page.finish(cell)
    assert page.do(census) == before
