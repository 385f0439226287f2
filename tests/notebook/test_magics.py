"""The magics in a real kernel."""

import ast
import re
from pathlib import Path

import pytest

from cave_magic.notebook.commands import COMMANDS
from cave_magic.notebook.options import BY_FLAG
from tests.loopback import Loopback, Reply, Status
from tests.support import answer, step


def failure(page, code, **options):
    """The message of a cell that must fail, which has to be all of its traceback."""
    cell = page.run(code, **options)
    (error,) = cell.errors
    assert cell.reply["status"] == "error"
    assert error["traceback"] == [error["evalue"]]
    assert cell.text.count(error["evalue"]) == 1
    assert cell.static
    return error["evalue"]


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("", 'Is {k: v for k, v in d.items()} like {"a": 1}, {1 + 1} or $total?'),
        ("", "    indented\n  less so\n\t\nand why??"),
        ("", ">>> total\n3\n... why?"),
        ("", "In [1]: total\n!ls\n%time total"),
        ("what's $total or {total}?", ""),
        ("first line", "second line"),
    ],
)
def test_text_is_sent_as_typed(page, line, body):
    page.do("total = 3")
    page.script("Prose.")
    page.do(f"%%cave -y {line}\n{body}")
    sent = ast.literal_eval(page.do("model.requests[0].messages[-1].text"))
    assert sent.endswith(f"{line}\n{body}".strip("\n"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%%cave", "The cell is empty"),
        ("%%cave -y\n  \n", "The cell is empty"),
        ("%%cave --int x\nq", "Did you mean --into?"),
        ("%%cave\nSum @ordrs", "Did you mean @orders?"),
        ("%%cave undo", "Did you mean %cave undo?"),
        ("%cave undoo", "Did you mean undo?"),
        ("%cave what is orders?", "A question goes in a %%cave cell"),
        ("%cave undo all", "takes no arguments"),
    ],
)
def test_bad_input_calls_no_model(page, code, message):
    page.do("orders = [1]")
    page.script("unused")
    assert message in failure(page, code)
    assert page.do("model.requests") == "[]"


def test_options_reach_the_agent(page):
    page.do("shown, hidden_name = 'value-1', 'value-2'")
    page.script(answer("len(shown)"), step("time.sleep(600)"))
    assert "schema only" in page.do("%%cave -y --with shown --privacy schema --into size\nq")
    sent = page.do("%cave sent")
    assert "shown" in sent and "hidden_name" not in sent and "value-1" not in sent
    assert page.do("size") == "7"
    cell = page.run("%%cave --approve all --timeout 0.1 --max-steps 1\nq")
    assert "Timed out" in cell.text and "--max-steps" in cell.errors[0]["evalue"]


def test_only_prose_without_a_step_is_marked_not_computed(page):
    page.script("About 12.", step("1 + 1"), "It is 2.")
    assert "Not computed" in page.do("%%cave -y\nq")
    assert "Not computed" not in page.do("%%cave -y\nq")


def test_code_that_was_withheld_or_void_is_never_shown(page):
    page.script("Draft prose.\n" + step("draft = = 1"), answer("2"))
    assert "raft" not in page.do("%%cave -y\nq")


def test_cautions_come_before_approval_and_changes_after(page):
    page.do("rows = [1, 2]")
    page.script(answer("rows.append(3)\nopen('out.txt', 'w').close()"))
    cell = page.start("%%cave -y\nq")
    question = page.question(cell)
    assert "changes rows in place" in cell.state["html"]
    assert "Outside memory (files)" in cell.state["html"]
    page.click(cell, "approve", id=question["id"])
    assert re.search(r"rows: .*2.*3", page.finish(cell).text)


def test_where_nobody_can_approve_it_fails_at_once_and_opens_no_widget(page):
    page.script(answer("1"))
    assert "--approve" in failure(page, "%%cave\nq", allow_stdin=False)
    cell = page.run("%%cave -y\nq", allow_stdin=False)
    assert cell.reply["status"] == "ok"
    assert "comm_open" not in {message["msg_type"] for message in cell.messages}


def test_undo_redo_reset_vars_and_state(page):
    page.do("prices = [1]")
    page.script(answer("prices.append(2)"))
    assert page.do("%cave sent") == "Nothing has been sent."
    page.do("%%cave -y\nAdd a price")
    assert re.search(
        r"Model +scripted\n.*this machine\n.*ask\n.*\n.* in 1 call\n", page.do("%cave")
    )
    assert "Add a price" in page.do("%cave undo")
    assert page.do("prices") == "[1]"
    assert "prices" in page.do("%cave redo")
    assert "redo" in failure(page, "%cave redo")
    page.do("%cave reset")
    assert "0 tokens" in page.do("%cave")
    assert "prices" in page.do("%cave vars")
    assert page.do("prices") == "[1, 2]"


def test_the_state_names_a_summary_model_and_where_its_data_goes(page):
    page.script()
    assert "Summary" not in page.do("%cave")
    page.do("_apart = cave_magic.ScriptedModel()")
    page.do("_apart.name, _apart.destination = 'brief', 'elsewhere'")
    page.do("cave_magic.current().settings.summary_model = _apart")
    state = page.do("%cave")
    page.do("%config Cave.summary_model = None")
    assert re.search(r"this machine\nSummary model +brief\nIts data goes to +elsewhere\n", state)


def test_fix_offers_the_code_that_worked(page):
    page.script(step("{'a': 1}['c']"), answer("{'a': 1}['a']"))
    page.run("{'a': 1}['b']")
    cell = page.run("%cave fix -y is it the key?")
    assert [each["text"] for each in cell.reply["payload"]] == ["{'a': 1}['a']"]
    sent = page.do("%cave sent")
    assert "{'a': 1}['b']" in sent and "is it the key?" in sent


def test_retries_show_and_a_wrong_key_is_one_message(page):
    busy = Status(429, "Slow down.", {"retry-after": "0"})
    with Loopback(busy, Reply("Fine.", reasoning="Hmm."), Status(401, "Bad key.")) as server:
        page.script()
        page.do(f"%config Cave.base_url = '{server.url}/v1'")
        shown = page.do("%%cave -y -m compatible:tiny\nq")
        assert "Retry" in shown and "Fine." in shown and "120 tokens" in shown
        assert len(failure(page, "%%cave -y -m compatible:tiny\nq").splitlines()) <= 2


@pytest.mark.parametrize("action", ["reject", "stop", "approve"])
def test_a_found_provider_is_confirmed_in_the_panel(page, action):
    with Loopback("Hello.") as server:
        found = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "test-key"}
        page.do("import os\nscript()\ncave_magic.current().close()")
        page.do(f"os.environ.update({found})\n%config Cave.model = None")
        cell = page.start("%%cave\nq")
        question = page.question(cell)
        assert question["kind"] == "confirm" and not server.requests
        page.click(cell, action, id=question["id"])
        assert page.finish(cell).static
        page.do("del os.environ['ANTHROPIC_API_KEY']")
        assert len(server.requests) == ("Hello." in cell.text) == (action == "approve")


@pytest.mark.parametrize("watched", [True, False])
def test_a_download_shows_its_progress(page, watched):
    page.do("""
class Fetching(cave_magic.ScriptedModel):
    def prepare(self):
        from cave_magic.events import Notice, Progress
        yield Notice("Using tiny, 1 GB.")
        for done in range(0, 5001):
            yield Progress("Downloading", done, 10_000)
        while True:
            time.sleep(0.05)
cave_magic.current().settings.model = Fetching()""")
    cell = page.start("%%cave -y\nq", allow_stdin=watched)
    page.until(lambda: "Downloading 50%" in cell.state.get("html", cell.text))
    page.manager.interrupt_kernel()
    assert "Using tiny" in page.finish(cell).text and "Downloading" not in cell.text
    assert len(cell.messages) < 200


def test_streaming_is_throttled(page):
    page.do("script('word ' * 5000, chunk_size=5)")
    cell = page.run("%%cave -y\nq")
    assert cell.text.count("word") == 5000
    assert len(cell.messages) < 500


@pytest.mark.parametrize(
    ("code", "completed"),
    [
        ("%cave un", ["%cave undo"]),
        ("%%cave --ma", ["%%cave --max-steps"]),
        ("%cave fix --pr", ["%cave fix --privacy"]),
        ("%%cave -y --approve a", ["%%cave -y --approve all", "%%cave -y --approve ask"]),
        ("%%cave --privacy=s", ["%%cave --privacy=schema"]),
        ("%%cave --with x,zeb", ["%%cave --with x,zebras"]),
        ("%%cave\nWhat's in (@zeb", ["%%cave\nWhat's in (@zebras"]),
        ("# %cave\n%unload_e", ["# %cave\n%unload_ext"]),
    ],
)
def test_completion(page, code, completed):
    page.do("zebras = 1")
    reply = page.client.complete(code, reply=True, timeout=60)["content"]
    assert sorted(code[: reply["cursor_start"]] + each for each in reply["matches"]) == completed


def test_help_and_the_manual_list_everything(page):
    manual = (Path(__file__).parents[2] / "docs" / "magics.md").read_text(encoding="utf-8")
    for text in (page.do("%cave help"), manual):
        assert all(flag in text for flag in BY_FLAG)
        assert all(f"%cave {name}" in text for name in COMMANDS)


@pytest.mark.parametrize(
    ("before", "code", "ahead"),
    [
        ("globals().pop('best', None)", "7.5", "its answer goes into best"),
        ("best = [1]", "7.5", "its answer replaces best"),
        ("globals().pop('best', None)", "best = [7.5]\nbest[0]", "its answer replaces best"),
    ],
)
def test_into_is_announced_before_approval_and_confirmed_afterwards(page, before, code, ahead):
    page.do(before)
    page.script(answer(code))
    cell = page.start("%%cave --fresh --into best\nWhich is best?")
    asked = page.question(cell)
    assert ahead in cell.states[-1]["html"]
    page.click(cell, "approve", id=asked["id"])
    assert "best now holds the answer (float)." in page.finish(cell).text


def test_into_is_not_confirmed_when_nothing_was_bound(page):
    page.script("Only words.")
    assert "now holds" not in page.run("%%cave -y --into best\nSay something").text


@pytest.mark.parametrize(
    ("last", "told"), [("got", "got: new int"), ("got / 0", "Step 1 · Failed, rolled back")]
)
def test_a_step_that_called_a_sub_agent_ends_with_only_what_is_news(page, last, told):
    page.do(f"""globals().pop("got", None)
model = cave_magic.ScriptedModel({answer("42")!r})
aide = cave_magic.Agent(model=model, role=cave_magic.Role("clerk"))""")
    page.script(answer(f"got = aide.run('Well?').value\n{last}"), "It failed.")
    text = page.run("%%cave --fresh --approve all\nDelegate").text
    assert told in text and "contents changed" not in text and "Step 1 · Ran" not in text


@pytest.mark.parametrize(
    ("code", "shown"), [("np.float64(7) / 2", "3.5"), ("{'n': [np.int64(8) + 1]}", "{'n': [9]}")]
)
def test_numpy_figures_are_shown_as_plain_ones(page, code, shown):
    page.do("import numpy as np")
    page.script(answer(code))
    assert shown in page.run("%%cave --approve all\nFigure?").text.splitlines()
    assert page.do("np.int64(1)") == "np.int64(1)"
