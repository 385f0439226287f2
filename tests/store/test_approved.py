"""What `forget` does to approved code."""

import pytest

from cave_magic.settings import home
from cave_magic.transcript import CellAddress
from tests.support import answer, scripted

CLIENT = "Zanzibar Ltd"
A, B = CellAddress("a"), CellAddress("b")


def forget_everywhere(agent):
    assert b"Zanzibar" in b"".join(file.read_bytes() for file in home().glob("approved.db*"))
    agent.forget(agent.remember(CLIENT).id)
    assert not [file for file in home().glob("*.db*") if b"Zanzibar" in file.read_bytes()]


@pytest.mark.parametrize(
    ("question", "code"), [(f"Orders of {CLIENT}?", "n = 1"), ("Whose?", f"n = {CLIENT!r}")]
)
def test_a_cell_that_quotes_the_text_asks_again_and_others_still_replay(question, code):
    agent, _ = scripted({}, answer("other = 2"), answer(code))
    agent.run("Another", cell=A)
    agent.run(question, cell=B)
    forget_everywhere(agent)
    agent, _ = scripted({}, answer("n = 3"))
    assert agent.run("Another", cell=A).replayed
    assert not agent.run(question, cell=B).replayed and agent.retrieve("n") == 3


def test_the_next_cell_does_not_keep_the_question_before_it():
    agent, _ = scripted({}, "Hello.", answer("n = 1"))
    agent.run(f"Greet {CLIENT}", cell=A)
    agent.run("Count", cell=B)
    forget_everywhere(agent)


def test_a_kept_cell_stays_silent():
    agent, _ = scripted({}, answer("n = 1"))
    agent.run(f"Orders of {CLIENT}?", cell=A)
    agent.keep()
    forget_everywhere(agent)
    agent, model = scripted({})
    assert agent.run(f"Orders of {CLIENT}?", cell=A).stop_reason == "kept"
    assert not model.requests


def test_an_export_leaves_out_a_cell_that_quotes_the_text(tmp_path):
    agent, _ = scripted({}, answer("other = 2"), answer(f"n = {CLIENT!r}"), answer("m = 1"))
    agent.run("Another", cell=A)
    agent.run(f"Orders of {CLIENT}?", cell=B)
    agent.run("The next one", cell=CellAddress("c"))
    forget_everywhere(agent)
    exported = agent.export(tmp_path / "approved.json").read_text()
    assert "other = 2" in exported and "Zanzibar" not in exported


@pytest.mark.parametrize("go_on", [lambda a: a.run("Count", cell=B), lambda a: a.keep()])
def test_what_comes_next_does_not_store_the_text_again(go_on):
    agent, _ = scripted({}, answer("n = 1"), answer("m = 1"))
    agent.run(f"Orders of {CLIENT}?", cell=A)
    forget_everywhere(agent)
    go_on(agent)
    assert not [file for file in home().glob("*.db*") if b"Zanzibar" in file.read_bytes()]
