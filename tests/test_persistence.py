"""Saving, loading, resuming, playing, exporting and keeping, through `Agent` alone."""

import json
import runpy
import sqlite3

import numpy as np
import pandas as pd
import pytest

from cave_magic import Decision
from cave_magic.errors import CaveError, ProviderError, UsageError
from cave_magic.events import RunFinished, RunStarted, StateChanged
from cave_magic.protocols import Traits
from cave_magic.transcript import CellAddress
from tests.support import Somebody, answer, last_turn, scripted, step, whole

YES = Decision("approve")


def questions(agent):
    return [run.question for run in agent.runs]


def test_a_checkpoint_brings_variables_notes_and_conversation_to_a_new_kernel():
    frame = pd.DataFrame({"a": [1, 2]})
    namespace = {"df": frame, "held": [frame], "db": sqlite3.connect(":memory:")}
    first, _ = scripted(namespace, answer("n = db.execute('select 2').fetchone()[0]"))
    first.inject("rate", 1.1, "dollars to the euro")
    first.run("Count")
    assert list(first.save("monday").left_out) == ["db"]
    agent, model = scripted({}, "Hi.")
    agent.load("monday")
    assert agent.retrieve("held")[0] is agent.retrieve("df") and agent.retrieve("n") == 2
    assert agent.usage == first.usage
    agent.run("Go on")
    for told in ("Count", "select 2", "dollars to the euro", "are gone: db."):
        assert told in whole(model.requests[0])


def test_a_load_leaves_alone_the_variables_that_it_does_not_hold():
    agent, model = scripted({"x": [1]}, "Hi.")
    agent.save("early")
    agent.namespace.update(x=[2], later=[3])
    agent.load("early")
    assert agent.namespace == {"x": [1], "later": [3]}
    agent.run("Hello")
    assert "later" in last_turn(model)


def test_two_loads_and_a_run_are_undone_and_redone_in_order():
    agent, _ = scripted({}, *(answer(f"x = [{n}]") for n in (1, 2, 3)))
    for name in ("one", "two", "three"):
        agent.run(name)
        agent.save(name)

    def state():
        return agent.retrieve("x"), [run.question for run in agent.runs if not run.undone]

    agent.load("one")
    agent.load("two")
    one, two, three = ([1], ["one"]), ([2], ["one", "two"]), ([3], ["one", "two", "three"])
    for _ in range(2):
        assert [(agent.undo(), state())[1] for _ in range(3)] == [one, three, two]
        assert [(agent.redo(), state())[1] for _ in range(3)] == [three, one, two]


def test_loading_an_earlier_checkpoint_branches():
    agent, model = scripted({}, answer("x = [1]"), answer("x.append(2)"), answer("x.append(3)"))
    agent.run("Trunk")
    agent.save("fork")
    agent.run("Left")
    agent.load("fork")
    agent.run("Right")
    assert "Trunk" in whole(model.requests[-1]) and "Left" not in whole(model.requests[-1])
    assert agent.retrieve("x") == [1, 3]
    agent.undo()
    agent.undo()
    assert (agent.retrieve("x"), questions(agent)) == ([1, 2], ["Trunk", "Left"])


def test_a_note_goes_and_comes_back_with_its_variable():
    agent, model = scripted({"rate": [110]}, "Hi.", "Hi.")
    agent.save("cents")
    agent.inject("rate", [1.1], "in dollars")
    agent.load("cents")
    agent.run("Hello")
    assert "in dollars" not in whole(model.requests[-1])
    agent.undo()
    agent.run("Hello")
    assert "in dollars" in whole(model.requests[-1])


def test_a_load_that_could_not_be_undone_changes_nothing():
    agent, _ = scripted({"x": np.zeros(10)}, undo_memory=10_000)
    agent.save("small")
    agent.namespace["x"] = precious = np.ones(100_000)
    with pytest.raises(UsageError, match="could not be undone: x"):
        agent.load("small")
    assert agent.retrieve("x") is precious


def test_a_checkpoint_of_somebody_else_needs_a_word_of_trust(tmp_path, monkeypatch):
    location = scripted({"x": [1]})[0].save(str(tmp_path / "theirs.cave")).location
    monkeypatch.setenv("CAVE_HOME", str(tmp_path / "mine"))
    agent, _ = scripted({})
    with pytest.raises(CaveError, match="trust"):
        agent.load(location)
    assert agent.namespace == {}
    agent.load(location, trust=True)
    assert agent.namespace == {"x": [1]}


def test_undo_marks_the_run_that_it_moved_among_runs_with_the_same_words():
    agent, _ = scripted({}, answer("x = 1"), answer("x = 2\nx = 1"), answer("y = 1"))
    for _ in range(3):
        agent.run("%cave load is only a word here")
    agent.undo()
    agent.undo()
    agent.redo()
    assert [run.undone for run in agent.runs] == [False, False, True]


def test_after_a_crash_the_model_is_told_which_variables_are_gone():
    with pytest.raises(UsageError, match="no earlier conversation"):
        scripted({})[0].resume()
    scripted({"df": [1]}, answer("n = len(df)"))[0].run("Count")
    agent, model = scripted({"df": [1]}, "Hi.")
    agent.resume()
    agent.run("Go on")
    assert "Count" in whole(model.requests[0]) and "are gone: n." in last_turn(model)


def test_a_conversation_is_whole_after_a_second_crash():
    scripted({}, "One.")[0].run("First")
    agent, _ = scripted({}, "Two.")
    agent.resume()
    agent.run("Second")
    assert [run.question for run in scripted({})[0].resume()] == ["First", "Second"]


def test_a_resumed_model_reads_what_it_read_before():
    replies = [answer("x = 1"), ProviderError("Down."), step("y = 2"), "Hi."]
    first, model = scripted({}, *replies, approve="ask")
    first.run("Set", person=Somebody(Decision("approve", "3")))
    first.run("Fails", person=Somebody())
    first.run("Rejected", person=Somebody(Decision("reject")))
    agent, resumed = scripted({}, "Hi.")
    agent.resume()
    for each in (first, agent):
        each.run("Go on", approve="all")
    assert resumed.requests[0].messages == model.requests[-1].messages


def test_a_resumed_model_reads_the_repaired_code_that_ran():
    first, _ = scripted({}, step("np.sqrt(4)"), traits=Traits(small=True))
    ran = first.run("Root of four?").steps[0].code
    agent, model = scripted({}, "Hi.")
    agent.resume()
    agent.run("Go on")
    assert "import numpy" in ran and ran in whole(model.requests[0])


@pytest.mark.parametrize(("rows", "diverges"), [([1, 2], False), ([5], True)])
def test_a_past_run_plays_offline_and_says_where_it_diverges(rows, diverges):
    first, _ = scripted({"rows": [1, 2]}, step("print(len(rows))"), answer("sum(rows)"))
    first.run("Sum", into="total")
    agent, model = scripted({"rows": rows})
    result, divergence = agent.play(first.runs[0].id[:8])
    assert result.value == agent.retrieve("total") == sum(rows) and not model.requests
    assert ("Step 1's output" in (divergence or "")) == diverges == bool(divergence)


def test_an_exported_script_gives_the_same_variables(tmp_path):
    replies = step("1 / 0"), answer("x = 2"), answer("x = 99"), answer("x * 3")
    agent, _ = scripted({}, *replies)
    agent.run("Set")
    agent.run("Spoil")
    agent.undo()
    agent.run("Triple", into="y")
    made = runpy.run_path(str(agent.export(tmp_path / "work.py")))
    assert (made["x"], made["y"]) == (2, 6)
    with pytest.raises(CaveError):
        agent.export(tmp_path / "work.py")


@pytest.mark.parametrize("suffix", ["py", "ipynb", "md", "jsonl", "json"])
def test_an_export_leaves_out_what_has_since_become_a_secret(tmp_path, suffix):
    agent, _ = scripted({}, answer("1"), answer("word = 'Hs62nWqe9Rt4'"))
    agent.run("One", cell=CellAddress("a"))
    agent.run("Two", cell=CellAddress("b"))
    agent.inject("password", "Hs62nWqe9Rt4")
    text = agent.export(tmp_path / f"work.{suffix}").read_text()
    assert "One" in text and "Hs62nWqe9Rt4" not in text


def test_exported_code_replaces_that_of_other_cells_only_on_request(tmp_path):
    file = tmp_path / "approved.json"
    first, second = (scripted({}, answer("1"))[0] for _ in range(2))
    with pytest.raises(UsageError, match="No cell"):
        first.export(file)
    first.run("One", cell=CellAddress("a"))
    second.run("Two", cell=CellAddress("b"))
    first.export(file)
    first.export(file)
    with pytest.raises(UsageError, match="would be lost"):
        second.export(file)
    second.export(file, overwrite=True)
    assert [cell["question"] for cell in json.loads(file.read_text())["cells"]] == ["Two"]


def test_a_resumed_run_can_be_kept():
    scripted({}, answer("x = 1"))[0].run("Set", cell=CellAddress("a"))
    agent, _ = scripted({})
    agent.resume()
    assert agent.keep().steps[0].code == "x = 1"
    assert agent.run("Set", cell=CellAddress("a")).stop_reason == "kept"


def test_a_subscriber_follows_everything_and_cannot_block_an_answer(caplog):
    agent, _ = scripted({}, answer("x = [1]"), "Hi.")
    seen = []
    agent.subscribe(lambda event: 1 / 0)
    unsubscribe = agent.subscribe(seen.append)
    assert agent.run("Set").value == [1] and "subscriber" in caplog.text
    assert isinstance(seen[0], RunStarted) and isinstance(seen[-1], RunFinished)
    agent.save("here")
    for action in (agent.undo, agent.redo, agent.keep, agent.reset):
        action()
    agent.load("here")
    kinds = [event.kind for event in seen if isinstance(event, StateChanged)]
    assert kinds == ["undo", "redo", "keep", "reset", "load"]
    unsubscribe()
    agent.run("Hello")
    assert seen[-1].kind == "load"
