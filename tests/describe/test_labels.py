import collections
import dataclasses
import enum
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cave_magic.runtime.describe import labels as labels_module
from tests.describe.helpers import Conversation, described

MARKERS = ("Zq", "zq", "7351")


def conversation(privacy="schema"):
    frame = pd.DataFrame({"city": ["Zqa", "Zqb"], "pay": [7351, 73510], "team": ["Zqc"] * 2})
    modules = {"pd": pd, "pl": pl, "pa": pa, "np": np, "enum": enum}
    modules |= {"collections": collections, "dataclasses": dataclasses}
    return Conversation(privacy, 3000, df=frame, db=sqlite3.connect(":memory:"), **modules)


def assert_private(*texts):
    assert not [marker for marker in MARKERS if marker in "".join(texts)], texts


@pytest.mark.parametrize("level", ["schema", "values"])
@pytest.mark.parametrize(
    "expression",
    [
        "df.pivot_table(index='team', columns='city', values=['pay'])",
        "df.pivot(columns='pay', values='city')",
        "pd.get_dummies(df)",
        "df.set_index('city').T",
        "df.set_index('city').iloc[0]",
        "df.city.value_counts().rename_axis(df.city[0])",
        "df.city.astype('category')",
        "df.pay.astype(pd.SparseDtype(int, df.pay[0]))",
        "dict(zip(df.city, df.pay))",
        "{'all': [pd.get_dummies(df)]}",
        "set(df.city)",
        "df.pay.max()",
        "collections.namedtuple(df.team[0], df.city)(1, 2)",
        "dataclasses.make_dataclass(df.team[0], df.city)",
        "dataclasses.make_dataclass(df.team[0], df.city)(1, 2)",
        "[type(df.team[0], (), {})()]",
        "type(df.team[0], (dict,), {'__doc__': df.city[0]})()",
        "enum.Enum(df.team[0], list(df.city))(1)",
        "enum.Enum(df.team[0], list(df.city))",
        "eval(f'lambda {df.city[0]}, b={df.pay[0]}: 0')",
        "np.zeros(1, dtype=[(df.city[0], 'i4')])",
        "pl.DataFrame({'s': [{df.city[0]: 1}]})",
        "pl.Series(list(df.city), dtype=pl.Enum(list(df.city)))",
        "pl.from_pandas(df).to_dummies().lazy()",
        "pa.table({'s': [{df.city[0]: 1}], df.city[1]: [1]})",
        "pd.get_dummies(df).to_sql(df.team[0], db)",
        "df.__setitem__(df.city[0], 1)",
        "globals().update({df.city[0]: 1})",
    ],
)
def test_values_turned_into_labels_stay_private(expression, level):
    talk = conversation(level)
    unbound = talk.step(expression)
    talk = conversation(level)
    bound = talk.step(f"made = {expression}\nmade")
    talk.privacy = "schema"
    talk.namespace["renamed"] = talk.namespace.pop("made")
    text = talk.ask("@renamed @db @df")
    assert_private(text, *((unbound, bound) if level == "schema" else ()))
    assert "- 'city'" in text
    assert "renamed: " in text


def test_a_copy_with_flattened_labels_stays_private():
    talk = conversation()
    talk.step("wide = df.pivot(index='team', columns='city')\nwide")
    mine = talk.namespace.pop("wide").copy()
    mine.columns = ["_".join(levels).lower() for levels in mine.columns]
    mine["bonus"] = 1
    talk.namespace["mine"] = mine
    text = talk.ask()
    assert_private(text)
    assert "- 'bonus'" in text
    assert "2 columns with private labels" in text


def test_labels_that_the_model_wrote_are_shown():
    talk = conversation()
    text = talk.step("out = df.groupby('city').agg(total=('pay', 'sum'))\nout")
    assert "index 'city'" in text
    assert "- 'total': int64" in text
    assert "out: pandas DataFrame" in talk.ask()


def test_what_a_model_wrote_after_seeing_values_is_withheld():
    talk = conversation("values")
    talk.step("zqa_pay = df.assign(is_Zqa=True)\n1")
    talk.privacy = "schema"
    assert_private(talk.ask())
    talk.namespace["zqa_pay"] = 5
    assert "zqa_pay (new): int" in talk.ask()


def test_a_change_through_a_function_is_seen():
    talk = conversation()
    frame = talk.namespace["df"]
    talk.namespace["widen"] = lambda: frame.insert(0, frame.city[0], 1)
    talk.step("widen()")
    assert_private(talk.ask())


def test_an_interrupt_while_taking_stock_loses_nothing(monkeypatch):
    talk = conversation()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), talk.labels.watching(talk.namespace, ["df"], ()):
        talk.namespace["wide"] = pd.get_dummies(talk.namespace["df"])
        monkeypatch.setattr(labels_module, "_labels_in", interrupt)
    monkeypatch.undo()
    assert_private(talk.ask("@wide"))


def test_the_users_own_values_stay_private():
    def pay(rate=7351):
        """For Zqa."""

    frame = conversation().namespace["df"].set_index("city")
    for value in (pay, frame, frame.index, frame.to_numpy(), {"Zqa": frame}, "Zqa", range(7351)):
        assert_private(described(value, privacy="schema"))


@pytest.mark.parametrize("index", [["Zelda"], [987654]])
def test_a_row_is_not_named_after_its_value_in_the_index(index):
    people = pd.DataFrame({"age": [30]}, index=index)
    talk = Conversation("schema", row=people.iloc[0], ages=people.age.reset_index(drop=True))
    said = [talk.ask("row, ages"), talk.step("row"), talk.step("t = row.to_frame()\nt"), talk.ask()]
    assert str(index[0]) not in "".join(said)
    assert "named 'age'" in said[0]


def test_an_ibis_column_is_not_named_after_its_expression():
    import ibis

    people = ibis.table({"name": "!string"})
    said = Conversation("schema", chosen=people.name == "Zelda", people=people).ask()
    assert "Zelda" not in said
    assert "'name': string" in said
