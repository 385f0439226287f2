"""`%cave export`, `save`, `load` and `log`, in a real kernel."""

import re
import sqlite3

import pytest

from tests.notebook.kernel import SETUP, Page
from tests.notebook.test_magics import failure
from tests.support import answer


def test_export_takes_a_path_as_typed_and_replaces_only_on_request(page, tmp_path):
    path = tmp_path / "Ann's $x {y} report.py"
    page.script(answer("6 * 7"))
    assert "no run yet" in failure(page, f"%cave export {path}")
    page.do("%%cave -y\nThe product")
    assert page.do(f"%cave export {path}") == f"Wrote {path}"
    path.write_text("mine")
    assert "add --overwrite" in failure(page, f'%cave export "{path}"')
    assert path.read_text() == "mine"
    page.do(f"%cave export {path} --overwrite")
    assert "print(6 * 7)" in path.read_text()
    code = f"%cave export {tmp_path}/Ann's $x {{y}} re"
    reply = page.client.complete(code, reply=True, timeout=60)["content"]
    assert code[: reply["cursor_start"]] + reply["matches"][0] == f"%cave export {path}"


def test_save_list_load_and_undo(page):
    page.script()
    page.do("level, pending = 1, (n for n in [1])")
    assert re.search(r"Left out:\n(.*\n)*  pending", page.do("%cave save before merge"))
    page.do("level = 2")
    assert re.match(r"before merge  \d{4}-.* [kM]B", page.do("%cave load"))
    reply = page.client.complete("%cave load bef", reply=True, timeout=60)["content"]
    assert reply["matches"] == ["before merge"]
    assert "pending" in page.do("%cave load before merge")
    assert page.do("level") == "1"
    page.do("%cave undo")
    assert page.do("level") == "2"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export", "Name a file"),
        ("export a.txt", ".json"),
        ("save", "Give the checkpoint a name"),
        ("save a --trust", "Unknown option --trust"),
        ("load nosuch", "no checkpoint nosuch"),
        ("load a --trsut", "Did you mean --trust?"),
        ("load 'a' b", "left over"),
        ("load --trust", "needs the checkpoint"),
        ("load --last a", "stands alone"),
        ("log --play", "needs a run's id"),
        ("log --play zzz", "no run 'zzz'"),
        ("log --verify --cost", "does not go with"),
        ("log -y", "only goes with --play"),
        ("log --limit 0", "above 0"),
    ],
)
def test_bad_input_names_the_cause(page, line, message):
    assert message in failure(page, f"%cave {line}")


def test_log_lists_searches_shows_and_plays(page):
    page.do("base = 1")
    page.script(answer("print('\\x1b[2J')\nbase + 1"), answer("0"))
    page.do("%%cave -y\nAbout \x1b[31m walruses\nand more")
    page.do("%%cave -y\nAbout seals")
    assert "older ones" in page.do("%cave log --limit 1")
    listing = page.do("%cave log WALRUSES about")
    assert "answered" in listing and "seals" not in listing
    whole = page.do(f"%cave log {listing[:8]}")
    for part in ("walruses", "Sent 1 message", "Step 1, allowed", "base + 1", "Ending: answered"):
        assert part in whole
    assert "\x1b" not in listing + whole
    assert "no run" in page.do("%cave log decade")
    assert re.search(r"scripted +\d+ calls .*\n(.*\n)*Total", page.do("%cave log --cost"))
    assert page.do(f"%cave log --play {listing[:8]} -y").endswith("It played as recorded.")
    page.do("base = 5")
    assert re.search("It diverged.*6", page.do(f"%cave log --play {listing[:8]} -y"))


def test_after_a_crash_and_with_a_strangers_files(kernelspec, tmp_path):
    page = Page(tmp_path)
    try:
        page.do(SETUP)
        page.script(answer("total = 3"))
        assert "--last" not in page.do("%cave")
        page.do("%%cave -y\nMake a total")
        page.do("%cave save ./my state.cave")
        page.manager.restart_kernel(now=True)
        page.client.wait_for_ready(60)
        page.do(SETUP)
        page.script("Prose.")
        assert "%cave load --last" in page.do("%cave")
        assert re.search("Make a total\n.*gone: total", page.do("%cave load --last"))
        page.do("%%cave -y\nAnd now?")
        assert "Make a total" in page.do("%cave sent")

        journal = page.do("print(cave_magic.current().journal.path)")
        page.do("%cave log --verify")
        with sqlite3.connect(journal) as connection:
            connection.execute("UPDATE entries SET time = time + 1 WHERE id = 2")
        assert "2" in failure(page, "%cave log --verify")

        page.do(f"%env CAVE_HOME={tmp_path / 'a colleague'}")
        assert "--trust" in failure(page, "%cave load ./my state.cave")
        page.do("%cave load --trust ./my state.cave")
        assert page.do("total") == "3"
    finally:
        page.close()
