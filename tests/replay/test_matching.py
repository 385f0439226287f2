"""When a cell's approved code still holds."""

import pytest

from cave_magic.transcript import CellAddress
from tests.replay.helpers import HEADLESS, NO, TOTAL, YES, A, B, approve, kernel, refusal, table
from tests.support import Somebody, answer, step, whole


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
    assert "its run was undone.\nNobody can approve" in refusal(kernel()[0], "Set")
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


def test_code_that_quotes_an_error_never_replays():
    approve(kernel(step("int(df['city'].max())"), answer("'Oslo'"))[0], "Last city?")
    refusal(kernel()[0], "Last city?")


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


def test_an_undone_question_is_not_the_question_before():
    agent, _ = kernel(TOTAL, answer("df['tax'] = 1"), answer("len(df)"))
    approve(agent, "Total?")
    approve(agent, "Add tax", B)
    agent.undo()
    approve(agent, "Rows?", CellAddress("c"))
    again, _ = kernel()
    again.run("Total?", cell=HEADLESS)
    assert again.run("Rows?", cell=HEADLESS).replayed
