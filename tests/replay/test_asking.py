"""When a replay needs approval again."""

import pytest

from tests.replay.helpers import TOTAL, A, approve, kernel, table
from tests.support import answer, step


@pytest.mark.parametrize("code", ["df['price'] *= 2", "df = df.assign(price=df['price'] * 2)"])
@pytest.mark.parametrize("options", [{}, {"approve": "safe"}])
def test_changing_a_variable_a_second_time_asks(code, options):
    approve(kernel(answer(code))[0], "Double", **options)
    agent, _ = kernel()
    assert agent.run("Double", cell=A, **options).replayed
    assert "already changed df" in agent.run("Double", cell=A, **options).message
    assert agent.retrieve("df")["price"].tolist() == [2, 4]
    approve(agent, "Double", **options)
    assert agent.retrieve("df")["price"].tolist() == [4, 8]


@pytest.mark.parametrize(("options", "runs"), [({}, False), ({"approve": "all"}, True)])
def test_an_effect_outside_memory_asks_unless_the_cell_allows_all(tmp_path, options, runs):
    file = tmp_path / "out.csv"
    approve(kernel(answer(f"df.to_csv({str(file)!r})"))[0], "Write", **options)
    file.unlink()
    message = kernel()[0].run("Write", cell=A, **options).message
    assert (file.exists(), "or use `--approve all`" in message) == (runs, not runs)


def test_what_only_a_setting_let_through_is_not_approved_for_good():
    kernel(TOTAL, approve="all")[0].run("Total?", cell=A)
    assert kernel()[0].run("Total?", cell=A).stop_reason == "rejected"


@pytest.mark.parametrize(
    ("replies", "options"),
    [
        ([answer("df.assign(price=df['price'] * 2)")], {"into": "df"}),
        ([step("new = df.assign(price=df['price'] * 2)"), answer("df = new")], {}),
        ([step("same = df"), answer("same['price'] *= 2")], {}),
    ],
)
def test_a_second_change_asks_by_whatever_route_it_comes(replies, options):
    approve(kernel(*replies)[0], "Double", **options)
    agent, _ = kernel()
    assert agent.run("Double", cell=A, **options).stop_reason == "answered"
    assert agent.run("Double", cell=A, **options).stop_reason == "rejected"
    assert agent.retrieve("df")["price"].tolist() == [2, 4]


@pytest.mark.parametrize(
    "codes",
    [
        ["total = df['price'].sum()\ntotal"],
        ["top = df.copy()\ntop['price'] *= 2\ntop = top.head(1)\ntop"],
        ["top = df.copy()", "top['price'] *= 2\ntop"],
        ["import numpy as np\nfor city in df['city']:\n    print(city)\nnp.pi"],
    ],
)
def test_a_cell_that_changes_only_its_own_variables_runs_twice_unasked(codes):
    agent, _ = kernel(*map(step, codes[:-1]), answer(codes[-1]))
    approve(agent, "Go", into="out")
    assert agent.run("Go", cell=A, into="out").stop_reason == "answered"


def test_a_replay_that_broke_off_does_not_change_a_variable_twice():
    approve(kernel(step("df['price'] *= 2"), answer("1 / int(df['price'].min())"))[0], "Go")
    agent, _ = kernel(df=table(0.0, 1.0))
    agent.run("Go", cell=A)
    assert "already changed df" in agent.run("Go", cell=A).message
    assert agent.retrieve("df")["price"].tolist() == [0, 2]


def test_a_loaded_change_is_not_made_a_second_time():
    agent, _ = kernel(answer("df['price'] *= 2"))
    approve(agent, "Double")
    agent.save("doubled")
    agent, _ = kernel()
    agent.load("doubled")
    assert "already changed df" in agent.run("Double", cell=A).message


def test_a_step_that_can_no_longer_be_undone_asks():
    approve(kernel(answer("df = df.head(1)"))[0], "Trim")
    agent, _ = kernel(undo_memory=0)
    assert "not now" in agent.run("Trim", cell=A).message
    assert len(agent.retrieve("df")) == 2
