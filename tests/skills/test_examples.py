"""The example skill and its notebook."""

from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from tests.skills.helpers import YES
from tests.support import Somebody, answer, scripted

EXAMPLES = Path(__file__).parents[2] / "notebooks/skills"


def test_the_quickstart_has_nothing_to_trust_and_the_example_notebook_runs(monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    assert scripted({})[0].skill_notices() == []
    book = nbformat.read(EXAMPLES / "joins.ipynb", 4)
    reply = answer("look_up(orders, customers, on='customer')")
    setup = f"""import cave_magic
_settings = cave_magic.current().settings
_settings.model, _settings.approve = cave_magic.ScriptedModel({reply!r}), lambda step: True"""
    check = """assert joined.region.fillna("").tolist() == ["North", "North", "South", ""]
assert "A merge goes wrong" in cave_magic.current().sent.messages[0].text"""
    book.cells.insert(2, nbformat.v4.new_code_cell(setup))
    book.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(book, resources={"metadata": {"path": EXAMPLES}}).execute()


def test_the_example_skill_counts_what_a_join_would_do(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    orders = pd.DataFrame({"who": ["a", "a", "b", "z", None]}, index=list("vwxyz"))
    people = pd.DataFrame({"id": ["a", "b", "b", "c", None], "age": [1, 2, 3, 4, 5]})
    agent, _ = scripted({"orders": orders, "people": people}, approve="safe")
    agent.trust()
    agent.activate_skill("check-joins", person=Somebody(YES))
    agent.model.replies.append(answer("join_report(orders, people, 'who', 'id')"))
    assert agent.run("Check").value.tolist() == [1, 1, 1, 1, 1, 1, 4]
    look_up = agent.retrieve("look_up")
    ages = look_up(orders, people.drop(index=2), "who", "id").age
    assert ages.fillna(0).to_dict() == {"v": 1, "w": 1, "x": 2, "y": 0, "z": 0}
    with pytest.raises(pd.errors.MergeError):
        look_up(orders, people, "who", "id")
