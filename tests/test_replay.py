import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from cave_magic import Decision
from cave_magic.errors import UsageError
from cave_magic.events import Notice
from cave_magic.settings import home
from cave_magic.transcript import CellAddress
from tests.support import Somebody, answer, scripted, step, whole

YES, NO = Decision("approve"), Decision("reject")
A, B, HEADLESS = CellAddress("a"), CellAddress("b"), CellAddress()
TOTAL = answer("df['price'].sum()")


def table(*prices):
    prices = prices or (1.0, 2.0)
    return pd.DataFrame({"city": ["Oslo", "Lima"], "price": prices})


def kernel(*replies, df=None, **settings):
    """A new kernel in the same folder. Nobody can approve in it unless a person is passed."""
    namespace = {"df": table() if df is None else df}
    return scripted(namespace, *replies, **{"approve": "ask", **settings})


def approve(agent, question, cell=A, **options):
    return agent.run(question, cell=cell, person=Somebody(*[YES] * 5), **options)


def refusal(agent, question, cell=A, **options):
    with pytest.raises(UsageError) as error:
        agent.run(question, cell=cell, **options)
    return str(error.value)


@pytest.mark.parametrize("cell", [A, HEADLESS])
def test_approved_code_runs_again_on_todays_data_with_nobody_and_no_model(cell):
    approve(kernel(answer("df['prise']"), TOTAL)[0], "Total?", into="total")
    agent, _ = kernel(df=table(10.0, 20.0).assign(unrelated=1), model="compatible:unset")
    result = agent.run("Total?", cell=cell, into="total")
    assert (result.value, result.replayed, result.usage.calls) == (30.0, True, 0)
    assert agent.retrieve("total") == 30.0 and len(result.steps) == 1


def test_a_replay_joins_the_conversation_and_can_be_undone():
    approve(kernel(answer("total = df['price'].sum()"))[0], "Total?")
    agent, model = kernel("Three.")
    agent.run("Total?", cell=A)
    approve(agent, "Say it", B)
    assert "df['price'].sum()" in whole(model.requests[0])
    agent.undo()
    assert "total" not in agent.namespace


@pytest.mark.parametrize(
    ("df", "options", "cause"),
    [
        (table().rename(columns={"price": "cost"}), {}, "df['price'] is gone"),
        (table("1", "2"), {}, "df['price'] is now"),
        ([1, 2], {}, "df is now builtins list"),
        (None, {"privacy": "schema"}, "options have changed"),
        (None, {"into": "x"}, "options have changed"),
    ],
)
def test_a_changed_schema_or_option_goes_back_to_the_model(df, options, cause):
    approve(kernel(TOTAL)[0], "Total?")
    agent, _ = kernel(answer("7"), df=df)
    assert cause in refusal(agent, "Total?", **options)
    assert approve(agent, "Total?", **options).value == 7


def test_fresh_asks_again_and_replaces_the_record():
    approve(kernel(TOTAL)[0], "Total?")
    assert approve(kernel(answer("7"))[0], "Total?", fresh=True).value == 7
    assert kernel()[0].run("Total?", cell=HEADLESS).value == 7


def test_code_that_now_fails_goes_back_to_the_model_or_fails_clearly():
    approve(kernel(answer("1 / int(df['price'].min())"))[0], "Invert")
    agent, model = kernel(answer("None"), df=table(0.0, 1.0))
    assert "now fails" in agent.run("Invert", cell=A).message
    result = approve(agent, "Invert")
    assert (result.stop_reason, result.replayed) == ("answered", False)
    assert "ZeroDivisionError" in whole(model.requests[0])


@pytest.mark.parametrize(
    "look", ["df['price'].max()", "print(df['price'].max())", "top = df['price'].max()"]
)
def test_a_step_written_from_an_observation_never_runs_on_another(look):
    approve(kernel(step(look), answer("share = df['price'] / 2.0"))[0], "Scale")
    assert kernel()[0].run("Scale", cell=A).replayed
    agent, _ = kernel(df=table(1.0, 8.0))
    assert "another result" in agent.run("Scale", cell=A).message
    assert "share" not in agent.namespace


def test_code_that_quotes_an_earlier_answer_never_outlives_it():
    which = answer("df.loc[df['price'].idxmax(), 'city']")
    agent, _ = kernel(which, answer("df[df['city'] == 'Lima']['price'].sum()"))
    approve(agent, "Dearest?", A)
    approve(agent, "Its total?", B)
    agent, _ = kernel(df=table(1.0, 5.0))
    assert [agent.run("Dearest?", cell=A).value, agent.run("Its total?", cell=B).value] == [
        "Lima",
        5,
    ]
    agent, _ = kernel(df=table(9.0, 5.0))
    assert agent.run("Dearest?", cell=A).value == "Oslo"
    assert "earlier answer" in refusal(agent, "Its total?", B)


def test_prose_is_shown_only_while_its_figures_hold():
    approve(kernel(step("df['price'].sum()"), "The total is 3.")[0], "Explain")
    assert kernel()[0].run("Explain", cell=A).text == "The total is 3."
    result = kernel(df=table(5.0, 5.0))[0].run("Explain", cell=A)
    assert (result.text, result.value) == ("10.0", 10.0)


@pytest.mark.parametrize(
    ("replies", "decisions"),
    [
        (["About 3."], []),
        ([TOTAL], [NO]),
        ([step("x = 1"), step("1 / 0"), "I give up."], [YES, YES]),
        ([step("print(df['price'].max())\n1 / 0"), answer("2.0")], [YES, YES]),
        ([answer("len('sk-ant-api03-' + 'x')\n'postgres://ann:Zq8v3LmP0x@db/sales'")], [YES]),
    ],
)
def test_runs_without_sound_code_never_replay(replies, decisions):
    kernel(*replies)[0].run("Go", cell=A, person=Somebody(*decisions))
    assert "Nobody can approve" in refusal(kernel()[0], "Go")


def test_an_undone_run_replays_only_after_redo():
    agent, _ = kernel(answer("x = 1"))
    approve(agent, "Set")
    agent.undo()
    assert "Nobody can approve" in refusal(kernel()[0], "Set")
    agent.redo()
    assert kernel()[0].run("Set", cell=A).replayed


def test_the_same_words_elsewhere_never_replay(tmp_path, monkeypatch):
    (first := tmp_path / "first.ipynb").touch()
    agent, _ = kernel(TOTAL, answer("'plot of totals'"))
    approve(agent, "Total?", A)
    approve(agent, "Now plot it", CellAddress("b", str(first)))

    def after_total():
        agent, _ = kernel()
        agent.run("Total?", cell=HEADLESS)
        return agent

    refusal(kernel()[0], "Now plot it", HEADLESS)
    refusal(after_total(), "Now plot it", CellAddress("other"))
    refusal(after_total(), "Now plot it", CellAddress("b", str(tmp_path / "copy.ipynb")))
    first.rename(tmp_path / "renamed.ipynb")
    assert after_total().run("Now plot it", cell=CellAddress("b", "renamed.ipynb")).replayed
    assert after_total().run("Now plot it", cell=HEADLESS).replayed
    monkeypatch.chdir(tmp_path)
    refusal(kernel()[0], "Total?", A)


def test_cells_run_again_in_any_order_until_the_question_before_changes():
    agent, _ = kernel(TOTAL, answer("2"), answer("3"))
    approve(agent, "One", A)
    approve(agent, "Two", B)
    assert [agent.run(q, cell=c).value for q, c in [("One", A), ("Two", B), ("Two", B)]] == [
        3,
        2,
        2,
    ]
    approve(agent, "One, reworded", A)
    assert "question before it" in refusal(agent, "Two", B)


def test_ambiguous_records_never_replay():
    approve(kernel(answer("1"))[0], "Go", A)
    approve(kernel(answer("2"))[0], "Go", B)
    assert "several cells" in refusal(kernel()[0], "Go", HEADLESS)
    assert kernel()[0].run("Go", cell=B).value == 2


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
    kernel()[0].run("Write", cell=A, **options)
    assert file.exists() == runs


def test_what_only_a_setting_let_through_is_not_approved_for_good():
    kernel(TOTAL, approve="all")[0].run("Total?", cell=A)
    assert kernel()[0].run("Total?", cell=A).stop_reason == "rejected"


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


def test_code_that_quotes_an_error_never_replays():
    approve(kernel(step("int(df['city'].max())"), answer("'Oslo'"))[0], "Last city?")
    refusal(kernel()[0], "Last city?")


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


FIXTURES = Path(__file__).parent / "store" / "fixtures"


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


def test_a_cell_with_a_scope_runs_twice_and_shows_the_model_nothing_outside_it():
    agent, model = kernel(step("n = len(df)"), answer("n"), "Hi.")
    approve(agent, "Count", only=["df"])
    assert agent.run("Count", cell=A, only=["df"]).value == 2
    agent.namespace["n"] = 987654
    approve(agent, "Hello", B, only=["df"])
    assert model.requests[-1].messages[-1].text.endswith("\n\nHello")
    assert "Deleted" not in whole(model.requests[-1]) and "987654" not in whole(model.requests[-1])


def test_code_that_retypes_the_cells_own_last_answer_never_replays():
    agent, _ = kernel(TOTAL, answer("3.0"))
    approve(agent, "Total?")
    approve(agent, "Total?", fresh=True)
    refusal(kernel(df=table(5.0, 5.0))[0], "Total?")


@pytest.mark.parametrize(("prices", "shown"), [((1.0, 2.5), True), ((5.0, 5.0), False)])
def test_prose_never_outlives_an_earlier_answer_that_it_quotes(prices, shown):
    agent, _ = kernel(TOTAL, step("6 * 7"), "The total of 3.5 is below 42.", df=table(1.0, 2.5))
    approve(agent, "Total?", A)
    approve(agent, "Compare", B)
    agent, _ = kernel(df=table(*prices))
    agent.run("Total?", cell=A)
    result = agent.run("Compare", cell=B)
    assert result.replayed and ("3.5" in result.text) == shown


def test_keeping_an_earlier_cell_does_not_unsettle_the_next():
    agent, _ = kernel(answer("x = 1"), TOTAL)
    approve(agent, "Set", A)
    approve(agent, "Total?", B)
    agent.keep(agent.runs[0].id)
    assert agent.run("Total?", cell=B).replayed
    agent, _ = kernel()
    agent.run("Set", cell=A)
    assert agent.run("Total?", cell=B).replayed
