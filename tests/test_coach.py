"""The help for small models, with scripted drafts of the kinds that such models write."""

import ast

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cave_magic import Decision
from cave_magic.events import Notice
from cave_magic.protocols import Traits
from cave_magic.semantic.coach import shapes
from cave_magic.semantic.coach.examples import likest
from cave_magic.semantic.coach.parts import parts_of
from cave_magic.semantic.coach.reading import read
from cave_magic.semantic.coach.recipes import recipes
from cave_magic.semantic.coach.slots import fill
from cave_magic.semantic.coach.source import source_for
from tests.support import Somebody, extends, last_turn, scripted, step, whole

matplotlib.use("agg")
SMALL = Traits(small=True, takes_grammar=True)


def sales():
    count = 120
    return pd.DataFrame(
        {
            "sale_id": range(count),
            "item": [f"thing {n}" for n in range(count)],
            "country": ["Austria", *["Australia", "Peru", "Japan"] * 40][:count],
            "channel": ["web", "shop"] * 60,
            "Unit Price": np.linspace(1, 99, count),
            "qty": [1, 2, 3] * 40,
            "sold_on": pd.date_range("2023-01-01", periods=count, freq="5D").astype(str),
        }
    )


def ask(question, *drafts, namespace=None, **options):
    agent, model = scripted(namespace or {"sales": sales()}, *map(step, drafts), traits=SMALL)
    return agent.run(question, **options), model, agent


def best_example(question, namespace):
    return likest(read(question, namespace, None, sees_values=True), namespace, None)[0][1]


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("Mean price per channel", 'sales.groupby("channel")["Unit Price"].mean()'),
        ("Which item is the cheapest?", 'sales.loc[sales["Unit Price"].idxmin(), "item"]'),
        ("How many sales had a quantity over 2?", 'len(sales[sales["qty"] > 17])'),
        ("How many were web sales?", 'len(sales[sales["channel"] == "shop"])'),
        ("Histogram of the prices", 'sales["Unit Price"].plot.hist()'),
    ],
)
def test_examples_use_the_questions_columns_but_not_its_values(question, code):
    assert best_example(question, {"sales": sales()}) == code


def test_scratch_tables_do_not_crowd_out_the_one_that_is_meant():
    scratch = {f"part{n}": pd.DataFrame({"a": [n]}) for n in range(9)}
    example = best_example("Total qty by channel", {"sales": sales()} | scratch)
    assert example == 'sales.groupby("channel")["qty"].sum()'


def test_a_question_about_two_tables_gets_their_join():
    regions = pd.DataFrame({"country": ["Peru", "Japan"], "region": ["America", "Asia"]})
    example = best_example("Total qty by region", {"sales": sales(), "regions": regions})
    assert example.startswith('joined = sales.merge(regions, on="country")')


BLANKS = {
    "last": 'sales.groupby("channel")["qty"].sum()',
    "merge": "sales.merge(sales)",
    "calc": 'sales["qty"] * 2',
    "test": "> 2",
    "part": 'sales["sold_on"].str[:4]',
    "c": '"qty"',
    "other_c": '"item"',
    "g": '"channel"',
    "by": 'sales.groupby("channel")["qty"]',
    "pair": 'sales["sale_id"].lt(60).map({True: "web", False: "shop"})',
    "one": '"web"',
    "other": '"shop"',
    "yes": '"web"',
    "no": '"shop"',
    "aggs": '["min", "max"]',
    "cols": '["qty", "Unit Price"]',
    "target": '"sale_id"',
    "used": '["sale_id", "Unit Price"]',
    "inputs": 'd[["Unit Price"]]',
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_every_recipe_runs(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imports = "import matplotlib.pyplot as plt\nfrom scipy import stats\n"
    imports += "from sklearn.linear_model import LinearRegression, LogisticRegression\n"
    imports += "from sklearn.metrics import mean_squared_error\n"
    imports += "from sklearn.model_selection import train_test_split\n"
    question = "unit price and qty by channel and item for Peru"
    table, ran = sales() if library == "pandas" else pl.from_pandas(sales()), 0
    reading = read(question, {"sales": table}, None, sees_values=True)
    source = source_for(reading, {"sales": table})
    slots = fill(reading, source, parts_of(reading, source))
    for blank, code in BLANKS.items():
        slots.put(blank, "", code)
    for recipe in recipes():
        if library in recipe.code:
            fresh = table.copy() if library == "pandas" else table.clone()
            _, code = recipe.filled(slots, source)
            exec(imports + code, {"pd": pd, "np": np, "pl": pl, "sales": fresh})
            matplotlib.pyplot.close("all")
            ran += 1
    assert ran > 25


WORDS = (
    "how many which the of by per no not over 3 2024 March between and web Peru qty price 温度 "
    "plot who oldest share kg minus add column each than with _ most"
)
AWKWARD = [
    pd.DataFrame(),
    pd.DataFrame({"qty": pd.Series(dtype=float)}),
    pd.DataFrame([[1, 2, "a", None]], columns=[0, ("x", "y"), "温度", ""]),
    pd.DataFrame([[1, "web"]], columns=["qty", "qty"]),
    pd.DataFrame({"price": [[1], {"a": 2}], "qty": [np.nan, np.nan]}),
    pl.DataFrame({"qty": [1, None], "web": [True, False]}),
    pl.LazyFrame({"qty": [1]}),
    sales(),
]


@given(st.lists(st.sampled_from([*WORDS.split(), "?", "("]), min_size=1), st.sampled_from(AWKWARD))
def test_any_question_on_any_table_gets_valid_examples(words, table):
    namespace = {"t": table, "other": sales().head(2)}
    result, model, _ = ask(
        " ".join(words), *["t[t['qty'] == 'x']", "1", "2"], namespace=namespace, max_steps=3
    )
    assert result.stop_reason in ("answered", "step_limit")
    for message in model.requests[0].messages:
        if message.role == "assistant":
            ast.parse(message.text.strip("`").removeprefix("python"))


@pytest.mark.parametrize(
    ("question", "draft", "value"),
    [
        ("Total qty", 'print("Total:", df["QTY"].sum())', 240),
        ("Total qty", 'data = pd.read_csv("sales.csv")\ndata["qty"].sum()', 240),
        ("Highest price", 'np.max(sales["unit_price"])', 99),
        ("How many from Peru?", 'len(sales[sales["country"] == "peru"])', 40),
        ("How many in 2023?", 'len(sales[sales["sold_on"].dt.year == 2023])', 73),
    ],
)
def test_slips_of_form_are_mended_before_approval(question, draft, value):
    person = Somebody(Decision("approve"))
    result, _, _ = ask(question, draft, approve="ask", person=person)
    assert (result.value, result.usage.calls) == (value, 1)
    assert person.shown[0].code == result.steps[0].code != draft


def test_a_scratch_name_never_replaces_the_users_variable():
    namespace = {"sales": sales(), "x": "mine"}
    draft = 'sales = sales[sales["channel"] == "web"]\nx = sales["qty"]\nlen(x)'
    assert ask("How many web sales?", draft, namespace=namespace)[0].value == 60
    assert (len(namespace["sales"]), namespace["x"]) == (120, "mine")


def test_a_change_that_was_asked_for_is_made():
    _, _, agent = ask("Remove the web sales", 'sales = sales[sales["channel"] != "web"]')
    assert len(agent.retrieve("sales")) == 60


@pytest.mark.parametrize(("rows", "count"), [(slice(None), 1), (slice(1, None), 0)])
def test_a_rare_or_absent_value_is_never_taken_for_its_look_alike(rows, count):
    events, draft = [], 'len(sales[sales["country"] == "Austria"])'
    namespace = {"sales": sales()[rows]}
    result, _, _ = ask("How many from Austria?", draft, namespace=namespace, listen=events.append)
    assert (result.value, result.usage.calls) == (count, 1)
    warned = any("does not occur" in event.text for event in events if isinstance(event, Notice))
    assert warned == (count == 0)


def test_a_draft_that_omits_the_filter_goes_back_unseen():
    right = 'sales[sales["country"] == "Peru"]["qty"].sum()'
    result, model, _ = ask("Total qty in Peru", 'sales["qty"].sum()', right)
    assert [each.code for each in result.steps] == [right]
    assert '"country" == "Peru"' in last_turn(model)
    assert extends(*model.requests[::-1]) and model.requests[0].grammar != model.requests[1].grammar


def test_a_second_draft_that_is_no_better_gives_way_and_is_not_passed_off_as_checked():
    events = []
    result, _, _ = ask("Total qty in Peru", 'sales["qty"].sum()', "0", listen=events.append)
    assert result.value == 240
    assert any("may not fit" in event.text for event in events if isinstance(event, Notice))


def test_a_result_of_the_wrong_kind_is_asked_for_again_once():
    table = 'sales.groupby("channel")["qty"].mean()'
    result, model, _ = ask("What is the average qty?", table, table)
    assert result.usage.calls == 2 and "Give one value" in last_turn(model)


def test_repeating_failed_code_ends_the_run():
    result, _, _ = ask("Total qty", *['sales["qty"].summ()'] * 5)
    assert (result.stop_reason, len(result.steps)) == ("step_limit", 1)


def test_a_request_for_an_explanation_may_be_answered_in_words():
    agent, model = scripted({"sales": sales()}, "It is a table.", traits=SMALL)
    assert agent.run("Explain the qty column").text == "It is a table."
    assert model.requests[0].grammar is None


def test_a_capable_model_gets_none_of_it():
    agent, model = scripted({"sales": sales()}, "Fine.")
    agent.run("Mean price per channel")
    assert len(model.requests[0].messages) == 1 and "groupby" not in whole(model.requests[0])


def test_a_word_that_names_a_column_is_not_taken_for_a_value():
    scores = pd.DataFrame({"Ann": [1, 2], "Bob": [3, 0], "winner": ["Bob", "Ann"]})
    assert best_example("Total for Ann", {"scores": scores}) == 'scores["Ann"].sum()'


def test_a_new_column_goes_on_the_users_table_and_not_on_a_join():
    regions = pd.DataFrame({"country": ["Peru", "Japan"], "region": ["America", "Asia"]})
    question = "In sales, add a column with qty times unit price, for all regions"
    assert best_example(question, {"sales": sales(), "regions": regions}).startswith('sales["')


@pytest.mark.parametrize(
    ("question", "draft", "value"),
    [
        ("Total fee", 'bills["fee"].sum()', 1261.5),
        ("Highest fee", 'bills["fee"].max()', 1061.5),
        ("Skewness of size", 'stats.skew(bills["size"])', 0),
        ("Correlation of size and n", 'np.corrcoef(bills["size"], bills["n"])[0, 1]', 1),
        ("n", 'print("Low:", bills["n"].min())\nprint(f"Top: {4}")', {"Low": 1, "Top": 4}),
    ],
)
def test_text_figures_gaps_and_prints_are_mended_on_a_copy(question, draft, value):
    bills = pd.DataFrame(
        {"fee": ["$1,061.50", "$90", "$10", "$100"], "size": [1, 2, 3, None], "n": [1, 2, 3, 4]}
    )
    namespace = {"bills": bills.copy()}
    assert ask(question, draft, namespace=namespace)[0].value == pytest.approx(value)
    assert namespace["bills"].equals(bills)


def test_a_decimal_comma_is_never_read_as_thousands():
    bills = pd.DataFrame({"fee": ["1,5", "2,25"]})
    result, _, _ = ask("Total fee", 'bills["fee"].sum()', namespace={"bills": bills})
    assert "to_numeric" not in result.steps[0].code


def test_figures_for_groups_keep_their_labels():
    result, _, _ = ask("Total qty by channel", 'sales.groupby("channel")["qty"].sum().tolist()')
    assert result.value.to_dict() == {"shop": 120, "web": 120}


def test_a_draft_that_takes_the_examples_join_for_granted_gets_it():
    regions = pd.DataFrame({"country": ["Peru", "Japan"], "region": ["America", "Asia"]})
    namespace = {"sales": sales(), "regions": regions}
    result, _, _ = ask(
        "Total qty by region", 'joined.groupby("region")["qty"].sum()', namespace=namespace
    )
    assert result.value.to_dict() == {"America": 120, "Asia": 39}


def test_a_threshold_in_the_wrong_unit_goes_back():
    parcels = pd.DataFrame({"weight_g": [900, 2500, 4000]})
    drafts = [f'len(parcels[parcels["weight_g"] > {limit}])' for limit in ("2", "2 * 1000")]
    result, model, _ = ask("How many are over 2 kg?", *drafts, namespace={"parcels": parcels})
    assert result.value == 2 and "convert the kg" in last_turn(model)


def test_a_second_try_is_not_held_to_an_example_that_lacks_a_named_column():
    right = 'len(sales[sales["qty"] % 2 == 1])'
    _, model, _ = ask("How many sales have an odd qty?", "len(sales)", right)
    assert model.requests[0].grammar == model.requests[1].grammar


def test_the_users_reason_overrules_the_questions_wording():
    drafts = [step(f'sales["qty"].{method}()') for method in ("mean", "median")]
    agent, _ = scripted({"sales": sales()}, *drafts, traits=SMALL, approve="ask")
    events, person = [], Somebody(Decision("reject", reason="Use the median"), Decision("approve"))
    assert agent.run("What is the typical qty?", person=person, listen=events.append).value == 2
    assert not [event for event in events if isinstance(event, Notice)]


def test_a_doubted_step_that_the_model_repeats_does_not_run_again():
    result, model, _ = ask("What is the mean qty?", *['sales.groupby("item")["qty"].mean()'] * 2)
    assert (len(model.requests), len(result.steps), len(result.value)) == (2, 1, 120)


def test_a_follow_up_is_shown_the_model_that_was_fitted():
    fit = 'X, y = sales[["sale_id"]], sales["qty"]\nline = LinearRegression().fit(X, y)'
    weights = "pd.Series(line.coef_.ravel(), X.columns)"
    _, model, agent = ask("Predict qty from sale_id with a regression", fit, weights)
    assert agent.run("Show its coefficients.").value.index.tolist() == ["sale_id"]
    assert weights in whole(model.requests[-1])


def test_a_table_that_is_assigned_is_not_also_previewed():
    _, model, agent = ask("Keep only the web sales", 'sales = sales[sales.channel == "web"]', "1")
    agent.run("How many are left?")
    assert "Result: the variable sales" in whole(model.requests[-1])


def test_a_long_task_may_import_only_once_a_name_was_missing():
    task = "Find the mean qty.\n" + "Use every row of the table, and be exact. " * 5
    _, model, _ = ask(task, "1 / 0", "fmean(sales.qty)", "2")
    assert [each.grammar for each in model.requests[::2]] == [shapes.NO_IMPORTS, shapes.CODE_ONLY]


@pytest.mark.parametrize(
    ("question", "draft", "expected"),
    [
        ("How many have a qty above 2?", 'big = sales["qty"] > 2\nlen(big)', 40),
        ("What share has a qty above 2?", 'big = sales["qty"] > 2\nbig.sum()/len(big)', 1 / 3),
        ("How many have no qty above 2?", 'big = sales["qty"] > 2\nlen(big) - big.sum()', 80),
    ],
)
def test_a_mask_is_counted_by_its_true_values(question, draft, expected):
    assert ask(question, draft)[0].value == expected


def test_dates_held_as_text_can_be_subtracted():
    stays = pd.DataFrame({"came": ["2024-01-01"] * 9, "left": ["2024-01-04"] * 9})
    draft = '(stays["left"] - stays["came"]).dt.days.mean()'
    assert ask("Mean days from came to left?", draft, namespace={"stays": stays})[0].value == 3


@pytest.mark.parametrize(
    "change", ['sales["qty"] = sales["qty"] + 1', 'sales.replace({"qty": {3: 6}}, inplace=True)']
)
def test_a_plain_question_leaves_the_table_as_it_was(change):
    result, _, agent = ask("What is the mean qty?", f'{change}\nsales["qty"].mean()')
    assert result.value == 3
    assert agent.retrieve("sales").equals(sales())


def test_a_polite_request_still_changes_the_table():
    _, _, agent = ask("Can you double qty?", 'sales["qty"] = sales["qty"] * 2')
    assert agent.retrieve("sales")["qty"].mean() == 4


@pytest.mark.parametrize(
    ("draft", "value"),
    [
        ('games["margin"].isna().sum()', 1),
        ('{"margin": games["margin"].isna().sum()}', {"margin": 1}),
        ('"margin" if games["margin"].isna().sum() else "none"', "margin"),
    ],
)
def test_figures_held_as_text_are_not_parsed_only_to_count_their_gaps(draft, value):
    games = pd.DataFrame({"margin": [*map(str, range(60)), "TIE", None]})
    result, _, _ = ask("How many are missing a margin?", draft, namespace={"games": games})
    assert (result.value, result.steps[0].code) == (value, draft)
