"""Which worked example a question gets. Its values are stand-ins: 17, 1999, abc, other labels."""

import numpy as np
import pandas as pd
import pytest

from cave_magic.semantic.coach import units
from cave_magic.semantic.coach.examples import likest
from cave_magic.semantic.coach.reading import read
from cave_magic.semantic.coach.sequels import follows_up
from cave_magic.semantic.history import Exchange

COUNT = 120
NAMESPACE = {
    "t": pd.DataFrame(
        {
            "parcel_id": range(COUNT),
            "label": [f"Box {n}" for n in range(COUNT)],
            "Courier": ["Ann Lee", "Bo Diaz", "Cy Moss"] * 40,
            "state": ["OH", "TX", "OH", "NY"] * 30,
            "service": ["Next day", "Economy post"] * 60,
            "weight_g": np.linspace(50, 9000, COUNT),
            "Fee (USD)": np.linspace(1, 40, COUNT),
            "cost": np.linspace(30, 2, COUNT),
            "rating": [1, 5, None] * 40,
            "damaged": [True, False, False] * 40,
            "sent": pd.date_range("2023-01-01", periods=COUNT, freq="5D"),
        }
    )
}
FEE, IN_OHIO = 't["Fee (USD)"]', 't["state"] == "OH"'


def example(question, last=None, *, sees_values=True):
    return likest(read(question, NAMESPACE, last, sees_values=sees_values), NAMESPACE, last)[0][1]


@pytest.mark.parametrize(
    ("question", "mask"),
    [
        ("How many went to Texas?", IN_OHIO),
        ("How many weigh over 2 kg?", 't["weight_g"] > 17 * 1000'),
        ("How many have no rating?", 't["rating"].isna()'),
        ("How many were not damaged?", 't["damaged"] == False'),
        ("How many have a rating of 5?", 't["rating"] == 17'),
        ("How many had a fee below the cost?", f'{FEE} < t["cost"]'),
        ("How many have an above-average fee?", f"{FEE} > {FEE}.mean()"),
        ("How many labels start with B?", 't["label"].str.startswith("abc")'),
        ("How many went by post?", 't["service"] == "Next day"'),
        ("How many were sent before 2024?", 't["sent"].dt.year < 1999'),
        ("How many were sent from June onwards?", 't["sent"].dt.month >= 10'),
        ("How many were sent at weekends?", 't["sent"].dt.dayofweek >= 5'),
    ],
)
def test_each_kind_of_condition(question, mask):
    assert example(question) == f"len(t[{mask}])"


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("What is the heaviest parcel?", 't.loc[t["weight_g"].idxmax(), "label"]'),
        ("Who carried the most parcels?", 't.groupby("Courier").size().idxmax()'),
        ("What is the fee of the lightest?", 't.loc[t["weight_g"].idxmin(), "Fee (USD)"]'),
        ("Total weight in kilograms", '(t["weight_g"] / 1000).sum()'),
        ("Mean fee minus cost by state", f'({FEE} - t["cost"]).groupby(t["state"]).mean()'),
        ("What share of TX parcels are damaged?", f'(t["damaged"] == True)[{IN_OHIO}].mean()'),
        ("Damage rate by state", '(t["damaged"] == True).groupby(t["state"]).mean()'),
        ("How many states have over 40 parcels?", '(t.groupby("state").size() > 17).sum()'),
        ("How many couriers per state?", 't.groupby("state")["Courier"].nunique()'),
        (
            "Bar chart of the 2 states with the lowest mean cost",
            't.groupby("state")["cost"].mean().nsmallest(4).plot.bar()',
        ),
        (
            "How much higher is the mean cost in TX than in NY?",
            'figures = t.groupby("state")["cost"].mean()\nfigures["OH"] - figures["abc"]',
        ),
        ("Remove rows where rating is missing", 't = t[~(t["rating"].isna())]'),
        ("Save it to parcels.csv", 't.to_csv("abc.csv", index=False)'),
        ("Min and max cost per state", 't.groupby("state")["cost"].agg(["min", "max"])'),
        ("Which state has more parcels?", 't.groupby("state").size().idxmax()'),
        ("Number of parcels by rating", 't.groupby("rating").size()'),
        ("What is the latest fee?", 't.sort_values("sent")["Fee (USD)"].iloc[-1]'),
        ("Percentage of parcels in each state", 't.groupby("state").size() / len(t) * 100'),
        ("Crosstab of state and damaged", 'pd.crosstab(t["state"], t["damaged"])'),
        ("Show only the label and cost columns", 't[["label", "cost"]]'),
    ],
)
def test_filters_figures_and_uses_combine(question, code):
    assert example(question) == code


@pytest.mark.parametrize(
    ("asked", "code", "result", "question", "expected"),
    [
        (
            "Which state has the most parcels?",
            't.groupby("state").size().idxmax()',
            "Result: 'TX'",
            "What is its mean cost?",
            f't[{IN_OHIO}]["cost"].mean()',
        ),
        (
            "What was its mean cost?",
            't[t["state"] == "TX"]["cost"].mean()',
            "Result: 3.5",
            "And how many were damaged there?",
            f'len(t[(t["damaged"] == True) & ({IN_OHIO})])',
        ),
        (
            "What is the top fee?",
            f"{FEE}.max()",
            "Result: 40.0",
            "When was that?",
            f't.loc[{FEE}.idxmax(), "sent"]',
        ),
        (
            "Top cost by state",
            't.groupby("state")["cost"].max()',
            "Result:\npandas Series, 3 rows",
            "Which is the lowest?",
            't.groupby("state")["cost"].max().idxmin()',
        ),
    ],
)
def test_a_follow_up_takes_over_what_it_points_to(asked, code, result, question, expected):
    assert follows_up(question)
    assert example(question, Exchange(asked, f"```python\n{code}\n```", result)) == expected


@pytest.mark.parametrize("question", ["How long does it take?", "How many rows are there?"])
def test_an_empty_it_or_there_points_to_nothing(question):
    assert not follows_up(question)


def test_rows_with_no_match_in_another_table():
    tables = NAMESPACE | {"claims": pd.DataFrame({"parcel_id": [1, 2], "amount": [1.5, 2.5]})}
    reading = read("How many parcels are not in claims?", tables, None, sees_values=True)
    assert likest(reading, tables, None)[0][1] == (
        'len(t[~t["parcel_id"].isin(claims["parcel_id"])])'
    )


def test_a_model_gets_its_text_inputs_encoded():
    code = example("Predict the cost from weight and service with a linear regression")
    assert 'pd.get_dummies(d[["weight_g", "service"]], drop_first=True), d["cost"]' in code


def test_a_long_task_is_not_filtered_by_the_numbers_in_its_method():
    task = "Is the fee correlated with the weight?\n" + 3 * (
        "Report the p-value, which is between 0 and 1, and call it strong if r is above 0.5. "
    )
    assert example(task).startswith('d = t[["Fee (USD)", "weight_g"]].dropna()\n')


@pytest.mark.parametrize(
    ("task", "end"),
    [
        ("Find the mean and median cost.", 'round(x.mean(), 2), "median": round(x.median(), 2)}'),
        ("Add the fee plus the cost, and correlate that with rating.", '.corr(t["rating"]), 2)'),
        ("How many missing values are in the rating column?", 'len(t[t["rating"].isna()])'),
    ],
)
def test_a_long_task_gets_no_example_of_what_it_does_not_ask(task, end):
    task += "\nUse every row, and round each figure to two decimal places. " + "Be exact. " * 15
    [(_, code)] = likest(read(task, NAMESPACE, None, sees_values=True), NAMESPACE, None)
    assert code.endswith(end)


@pytest.mark.parametrize("question", ["How many went to Texas?", "Mean cost of Economy post"])
def test_no_value_is_shown_where_values_are_withheld(question):
    assert "==" not in example(question, sees_values=False)


@pytest.mark.parametrize(
    ("have", "want", "value"),
    [("g", "kg", 0.002), ("hours", "mins", 120), ("miles", "km", 3.218688), ("c", "f", 35.6)],
)
def test_units_convert_both_ways(have, want, value):
    one, other = units.named(have), units.named(want)
    assert eval(one.into(other, "2")) == pytest.approx(value)
    assert eval(other.into(one, str(value))) == pytest.approx(2)
