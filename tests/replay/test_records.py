"""Where approved code is kept, replaced and shared."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cave_magic.errors import UsageError
from cave_magic.events import Notice
from cave_magic.settings import home
from cave_magic.transcript import CellAddress
from tests.replay.helpers import HEADLESS, TOTAL, A, B, approve, kernel, refusal, table
from tests.support import answer, step


def test_a_colleague_replays_only_from_a_file_that_they_name(tmp_path, monkeypatch):
    agent, _ = kernel(step("total = df['price'].sum()\ntotal"), "The total is 3.")
    approve(agent, "Total in €?")
    file = agent.export(tmp_path / "approved code.json")
    assert "total is 3" not in file.read_text()
    assert json.loads(file.read_text())["cells"][0]["steps"][0]["code"][1] == "total"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("CAVE_HOME", str(tmp_path / "colleague"))
    monkeypatch.chdir(tmp_path)
    refusal(kernel()[0], "Total in €?")
    monkeypatch.setenv("CAVE_APPROVED", str(file))
    assert kernel()[0].run("Total in €?", cell=HEADLESS).value == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"kind": "cave_magic approved code", "version": 2}', "newer cave_magic"),
        ('{"name": "a package"}', "not a file of approved code"),
        ("<<<<<<< HEAD", "not a file of approved code"),
    ],
)
def test_a_bad_file_is_refused_and_never_overwritten(tmp_path, content, cause):
    (file := tmp_path / "approved.json").write_text(content)
    agent, _ = kernel(approved_file=str(file))
    assert cause in refusal(agent, "Total?")
    with pytest.raises(UsageError):
        agent.export(file)
    assert file.read_text() == content


@pytest.mark.parametrize("cell", [A, HEADLESS])
def test_a_kept_cell_runs_nothing(cell):
    agent, _ = kernel(answer("df['price'] *= 2"), TOTAL)
    approve(agent, "Double")
    agent.keep()
    approve(agent, "Total?", B)
    agent, _ = kernel()
    assert agent.run("Double", cell=cell).stop_reason == "kept"
    assert agent.run("Total?", cell=B).value == 3


def test_damaged_stores_never_block_an_answer_and_are_left_alone():
    agent, _ = kernel(TOTAL)
    approve(agent, "Total?")
    agent.close()
    stores = list(home().rglob("*.db")) + list(home().rglob("*.sqlite*"))
    for store in stores:
        store.write_bytes(b"not a database" * 100)
    events = []
    assert approve(kernel(TOTAL)[0], "Total?", listen=events.append).value == 3
    assert sum("damaged" in e.text for e in events if isinstance(e, Notice)) >= len(stores) == 3
    assert all(store.read_bytes() == b"not a database" * 100 for store in stores)


def test_fresh_replaces_the_record_of_a_cell_that_has_no_id():
    agent, _ = kernel(TOTAL, answer("7"))
    approve(agent, "Total?", HEADLESS)
    approve(agent, "Total?", HEADLESS, fresh=True)
    assert kernel()[0].run("Total?", cell=HEADLESS).value == 7


def test_a_run_undone_after_a_reset_never_replays():
    agent, _ = kernel(answer("x = 1"))
    approve(agent, "Set")
    agent.reset()
    agent.undo()
    refusal(kernel()[0], "Set")


def test_a_kept_cell_stays_silent_after_undo():
    agent, _ = kernel(answer("x = 1"))
    approve(agent, "Set")
    agent.keep()
    agent.undo()
    assert kernel()[0].run("Set", cell=A).stop_reason == "kept"


FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"


def replays_version_1(**settings):
    agent, _ = kernel(df=table(1.0, 5.0), **settings)
    assert agent.run("Total?", cell=A, into="total").value == 6
    assert agent.run("Dearest?", cell=B).value == "Lima"
    assert agent.run("Double", cell=CellAddress("c")).stop_reason == "kept"


def test_a_store_of_version_1_replays():
    home().mkdir(parents=True)
    store = shutil.copy(FIXTURES / "approved-v1.db", home() / "approved.db")
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE approved SET project = ?", [kernel()[0].project])
    replays_version_1()


def test_a_file_of_version_1_replays():
    replays_version_1(approved_file=str(FIXTURES / "approved-v1.json"))
