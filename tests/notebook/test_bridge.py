"""The kernel's end of the JupyterLab extension, spoken to as the page does."""

import pytest

from cave_magic.notebook.bridge import COMM_ID
from tests.support import answer, step


def send(page, **content):
    page.send("comm_msg", {"comm_id": COMM_ID, "data": {"content": content}})


def ask(page, action, **details):
    ticket = f"{action} {len(page.heard)}"
    send(page, action=action, ticket=ticket, **details)
    page.until(lambda: any(each.get("ticket") == ticket for each in page.heard))
    return next(each for each in page.heard if each.get("ticket") == ticket)


@pytest.mark.approval
def test_a_blocked_kernel_gives_its_run_and_takes_a_decision_but_changes_nothing_else(page):
    page.script(answer("earlier = 1"), step("print('so far')"), answer("2"))
    page.do("%%cave -y\nEarlier")
    cell = page.start("%%cave\nq", cell_id="blocked")
    first = page.question(cell)
    send(page, action="approve", id=first["id"])
    second = page.question(cell, after=first)
    recalled = ask(page, "recall")["result"]
    assert (recalled["live"]["asking"], recalled["live"]["cell"]) == (second, "blocked")
    assert recalled["outputs"][1]["text"].strip() == "so far"
    overview = ask(page, "look")["result"]
    assert [run["question"] for run in overview["runs"]] == ["Earlier"]
    assert overview["variables"] is None
    assert "A cell is running" in ask(page, "undo")["error"]
    send(page, action="approve", id=second["id"])
    assert page.finish(cell).reply["status"] == "ok"
    assert ask(page, "recall")["result"] is None
    assert page.do("earlier") == "1"


def test_a_question_always_comes_with_the_card_of_its_own_step(page):
    padding = "Words to make a card slow to draw. " * 300
    page.script(*(f"{padding}\n{step(f'turn = {number}')}" for number in range(6)), "Done.")
    page.heard.clear()
    cell, asked = page.start("%%cave\nq"), None
    for _ in range(6):
        asked = page.question(cell, after=asked)
        send(page, action="approve", id=asked["id"])
    page.finish(cell)
    first_shown = {}
    for live in (each["live"] for each in page.heard if each["live"] and each["live"]["asking"]):
        first_shown.setdefault(live["asking"]["id"], live["html"])
    assert len(first_shown) == 6
    for number, html in enumerate(first_shown.values(), 1):
        assert f"Step {number}<" in html and "Waiting for you" in html


def test_variables_are_those_of_the_vars_command_with_secrets_held_back(page):
    page.script()
    page.do("import pandas as pd\nframe = pd.DataFrame({'a': [1], 'b: c': ['x']})")
    page.do("api_key = 'sk-ant-api03-' + 'Zx9' * 20")
    found = {each["name"]: each for each in ask(page, "look")["result"]["variables"]}
    assert "b: c" in found["frame"]["detail"]
    assert "Zx9Zx9" not in str(found)
    lines = [f"{v['name']}: {v['head']}\n{v['detail']}".strip("\n") for v in found.values()]
    assert sorted(page.do("%cave vars").split("\n")) == sorted("\n".join(lines).split("\n"))


def test_an_ordinary_cell_hears_nothing_from_it(page):
    ask(page, "look")
    heard = len(page.heard)
    page.do("ordinary = 1")
    assert len(page.heard) == heard
    assert "cave" not in page.do("get_ipython().events.callbacks")


def test_a_fix_from_a_button_respects_schema_privacy(page):
    page.script("unused")
    page.do("%config Cave.privacy = 'schema'")
    wish = {"fix": {"source": "d['Ann']", "error": "KeyError: 'Ann'"}}
    cell = page.finish(page.start("%cave fix", cave=wish))
    page.do("%config Cave.privacy = 'values'")
    assert "schema privacy holds back" in cell.text
    assert page.do("model.requests") == "[]"


def test_memories_are_capped_and_not_read_again_for_an_ordinary_cell(page, tmp_path):
    def memories(**details):
        return ask(page, "look", **details)["result"]["known"]["memories"]

    page.script()
    page.do(f"""
from cave_magic.store.memory.sqlite import SqliteStore
import pathlib
class Counted(SqliteStore):
    reads, broken = 0, False
    def entries(self, view):
        if self.broken: raise cave_magic.errors.StoreError("It is damaged.")
        self.reads += 1
        return super().entries(view)
_agent = cave_magic.current()
_agent.settings.memory_store = _store = Counted(pathlib.Path({str(tmp_path / "m.db")!r}))
_agent.remember("first\\x1b " + "long " * 100, pinned=True)
for _n in range(34): _agent.remember(f"note {{_n}}")""")
    try:
        found = memories()
        first = found["rows"][0]
        assert (len(found["rows"]), found["total"], first["mark"]) == (30, 35, "pinned")
        assert "\x1b" not in first["text"] and len(first["text"]) < 220
        reads = page.do("_store.reads")
        assert memories() == found and page.do("_store.reads") == reads
        page.do("_agent.forget('note 3')")
        assert memories()["total"] == 34
        page.do("_store.broken = True")
        assert memories(afresh=True)["problem"] == "It is damaged."
    finally:
        page.do("_agent.settings.memory_store = None")


def test_a_request_that_it_does_not_know_gets_an_error(page):
    assert "different versions" in ask(page, "from the future")["error"]
    assert "Run it" in ask(page, "keep", cell="none", source="%%cave\nq")["error"]
