import gc
import sqlite3
import types
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cave_magic.messages import estimate_tokens
from cave_magic.runtime.describe import frame_text
from tests.describe.helpers import Conversation


def orders():
    return pd.DataFrame({"region": ["N", "S", "S"], "price": [1.0, 2.0, 3.0], "n": [1, 2, 3]})


def test_nothing_is_said_or_profiled_twice(monkeypatch):
    talk = Conversation(df=orders(), x=1, pd=pd, items=[1, [2]], p=pl.DataFrame({"a": [np.nan]}))
    talk.ask()
    profiled = []
    monkeypatch.setattr(frame_text, "profile", lambda *arguments: profiled.append(arguments))
    assert talk.ask("price in @df", touched=["df", "items", "p"]) == ""
    assert profiled == []


def test_new_rebound_and_deleted():
    talk = Conversation(df=orders(), x=1, old=2)
    talk.ask()
    talk.namespace.update(df=pd.DataFrame({"z": [5]}), x=2, y="a")
    del talk.namespace["old"]
    assert talk.ask().splitlines() == [
        "Deleted: old",
        "df (rebound): pandas DataFrame, 1 row",
        "- 'z': int64, always 5",
        "x (rebound): int = 2",
        "y (new): str = 'a'",
    ]


def test_a_change_in_place_gives_only_the_difference():
    talk = Conversation(df=(frame := orders()))
    talk.ask()
    frame["margin"] = frame.pop("price") / 2
    assert talk.ask().splitlines() == [
        "df (changed in place): pandas DataFrame, 3 rows",
        "- 'margin': float64, 0.5 to 1.5",
        " columns removed: 'price'",
        " other columns as before",
    ]


@pytest.mark.parametrize(
    ("make", "change"),
    [
        ("pd.DataFrame({'a': range(20_000)})", "v.loc[12_345, 'a'] = 7"),
        ("pd.DataFrame({'a': ['x', 'y', None]})", "v.loc[0, 'a'] = 'y'"),
        ("pd.DataFrame({'a': pd.array([0, None], dtype='Int64')})", "v.loc[1, 'a'] = 0"),
        ("pd.DataFrame({'a': pd.Categorical(['x', 'y'])})", "v.loc[1, 'a'] = 'x'"),
        ("pd.DataFrame({'a': pd.to_datetime([1, 2], utc=True)})", "v.loc[1, 'a'] = v.a[0]"),
        ("pd.DataFrame({'a': [[1], [2]]})", "v.a[0].append(3)"),
        ("pd.DataFrame({'a': [-1.0, 'x']})", "v.loc[0, 'a'] = -2.0"),
        ("pd.DataFrame({'a': [2, 1]})", "v.sort_values('a', inplace=True)"),
        ("pd.DataFrame({'a': [2, 1]})", "v.index = ['x', 'y']"),
        ("pl.DataFrame({'a': [1, 2]})", "v[0, 'a'] = 2"),
        ("np.zeros((50, 50))", "v[20, 20] = 1"),
        ("list(range(3000))", "v[2500] = 0"),
        ("{'a': {'b': [-1]}}", "v['a']['b'][0] = -2"),
        ("types.SimpleNamespace(a=[1])", "v.a.append(2)"),
        ("sqlite3.connect(':memory:')", "v.execute('create table t(a)')"),
    ],
)
def test_small_values_are_fingerprinted_exactly(make, change):
    modules = {"pd": pd, "pl": pl, "np": np, "types": types, "sqlite3": sqlite3}
    talk = Conversation(v=eval(make, modules))
    talk.ask()
    assert talk.ask() == ""
    exec(change, {"v": talk.namespace["v"]})
    assert "v (changed in place)" in talk.ask()


def test_touched_covers_what_a_sample_misses():
    talk = Conversation(big=pd.DataFrame({"a": np.zeros(200_000)}))
    talk.ask()
    assert "big (may have changed)" in talk.ask(touched=["big"])


def test_five_hundred_frames():
    frames = {f"t{i}": pd.DataFrame({"id": [i], f"c{i}x": [1]}) for i in range(500)}
    talk = Conversation(**frames)
    text = talk.ask("Join @t7 with whatever has c123x")
    assert estimate_tokens(text) <= talk.budget
    assert "- 'c7x'" in text
    assert "- 'c123x'" in text
    assert "more variables not shown" in text
    assert talk.ask("Go on") == ""
    assert talk.ask("Now t200").splitlines()[0] == "t200: pandas DataFrame, 1 row"


def test_a_wide_frame_leaves_room_for_the_others():
    wide = pd.DataFrame(np.zeros((1, 500))).add_prefix("c")
    assert "- 'price'" in Conversation(budget=600, small=orders(), wide=wide).ask("wide")


def test_wider_privacy_adds_the_values():
    talk = Conversation("schema", df=orders(), x=41)
    assert "'S'" not in talk.ask()
    talk.privacy = "values"
    text = talk.ask()
    assert "values 'S', 'N'" in text
    assert "x: int = 41" in text


def test_what_was_told_keeps_nothing_alive():
    talk = Conversation(df=orders())
    talk.ask()
    alive = weakref.ref(talk.namespace.pop("df"))
    gc.collect()
    assert alive() is None


values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@given(st.lists(values, max_size=6), st.text(), st.integers(0, 400))
def test_any_values_fit_any_budget(items, question, budget):
    talk = Conversation(budget=budget, df=orders(), **{f"v{i}": v for i, v in enumerate(items)})
    assert estimate_tokens(talk.ask(question)) <= budget
    assert talk.ask() == ""


def test_a_lookup_table_gives_the_key_that_is_asked_for():
    rates = {f"code{i}": i for i in range(500)}
    assert "- ['code321']: 321" in Conversation(rates=rates).ask("Use the rate for code321")
