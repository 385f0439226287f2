"""What a checkpoint brings back, and what it leaves out."""

import os
import sqlite3
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cave_magic.store.checkpoints import pickling, rebuilding
from cave_magic.transcript import RunRecord
from tests.store.checkpointing import RUN, Counted, load, save

KEY = "sk-ant-" + "a1B2c3D4" * 4


def notebook(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace


def test_objects_come_back_exactly_writable_and_shared():
    frame = pd.DataFrame(
        {
            "mixed": [1, "a", None],
            "nested": [[1], {"a": 2}, (3,)],
            "when": pd.date_range("2020", periods=3, tz="Europe/Paris"),
            "kind": pd.Categorical(["b", "a", "b"], ordered=True),
            "count": pd.array([1, None, 3], "Int8"),
            "x": [0.5, np.nan, -0.0],
        }
    ).rename(columns={"count": "x"})
    cycle = [frame]
    cycle.append(cycle)
    polars = pl.DataFrame({"a": [1, None], "b": [["x"], []]})
    table = pa.table({"a": [1, 2]})
    variables = {"cycle": cycle, "frame": frame, "array": np.arange(4), "pl": polars, "pa": table}
    saved = save(variables, runs=[RUN], extras={"frame": frame, "notes": {"a": "b"}})
    assert (saved.names, saved.left_out) == (tuple(variables), {})
    assert saved.size == os.path.getsize(saved.location)
    back = load()
    got = back.variables
    assert list(got) == list(variables) and back.runs == (RUN,)
    pd.testing.assert_frame_equal(got["frame"], frame)
    assert got["pl"].equals(polars) and got["pa"].equals(table)
    assert got["cycle"][0] is got["frame"] is back.extras["frame"]
    assert got["cycle"][1] is got["cycle"]
    got["array"][0] = got["frame"].iloc[0, 5] = 9
    assert load().variables["array"][0] == 0


LARGE = {
    "numbers": lambda n: pd.DataFrame(np.random.default_rng(0).random((n // 4, 4))),
    "dates": lambda n: pd.DataFrame({"at": pd.date_range("2020", periods=n, freq="s", tz="UTC")}),
    "sliced": lambda n: pd.DataFrame({"a": np.arange(n), "b": np.arange(n)}).iloc[::2],
    "text": lambda n: pd.DataFrame({"a": pd.Series(np.arange(n // 2)).astype("string[pyarrow]")}),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_large_frame_is_not_copied(kind):
    frame = LARGE[kind](2_000_000)
    save({"warm": frame.head()})
    tracemalloc.start()
    try:
        size = save({"frame": frame}).size
        saving = tracemalloc.get_traced_memory()[1]
        back = load().variables["frame"]
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert back.equals(frame)
    assert saving < 0.25 * size and loading < 1.25 * size
    back.iloc[0, 0] = back.iloc[1, 0]


def test_a_large_polars_frame_goes_in_parts_and_comes_back_whole(monkeypatch):
    monkeypatch.setattr(pickling, "POLARS_PART", 100_000)
    n = pl.col("n")
    frame = pl.select(n=pl.int_range(50_000)).with_columns(
        text=pl.when(n % 7 > 0).then(pl.format("a text that is not inlined {}", n)),
        kind=(n // 999).cast(pl.String).cast(pl.Categorical),
        level=pl.lit("low", pl.Enum(["high", "low"])),
        when=n.cast(pl.Datetime("ms", "Asia/Tokyo")),
        nested=pl.struct(pair=pl.concat_list(n, n)),
    )
    objects = frame.with_columns(thing=pl.Series([object()] * frame.height, dtype=pl.Object))
    variables = {"frame": frame, "objects": objects, "same": [frame], "array": np.arange(99_999)}
    save({"warm": frame.head()})
    tracemalloc.start()
    size = save({"frame": frame}).size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4
    assert list(save(variables).left_out) == ["objects"]
    got = load().variables
    assert got["frame"].equals(frame) and got["frame"].schema == frame.schema
    assert got["same"][0] is got["frame"] and got["array"][-1] == 99_998


def test_functions_and_classes_see_the_live_namespace():
    source = """
import collections, dataclasses, enum, math, xml.dom.minidom
rate, _hidden = 2, 10
def scaled(x, *, by=1): return x * rate * by + _hidden
def counter():
    n = 0
    def up():
        nonlocal n
        n += 1
    return up, lambda: n
up, seen = counter()
Pair = collections.namedtuple("Pair", "a b")
Colour = enum.Enum("Colour", "RED")
@dataclasses.dataclass
class Box:
    size: float
    def cost(self): return self.size * rate
    def __setstate__(self, state): self.size = math.floor(state["size"])
box, pair, red = Box(3.5), Pair(1, 2), Colour.RED
"""
    assert save(notebook(source)).left_out == {}
    live = {"other": 1}
    got = load(namespace=live).variables
    assert live == {"other": 1}
    live.update(got, rate=100)
    assert (got["scaled"](1), got["box"].cost()) == (110, 300)
    got["up"]()
    assert got["seen"]() == 1
    assert got["Pair"](1, 2) == got["pair"] and got["red"] is got["Colour"].RED
    assert got["math"] is sys.modules["math"]


def test_a_function_does_not_carry_the_secret_that_it_uses():
    saved = save(notebook(f"api_key = {KEY!r}\ndef ask(): return api_key"))
    assert saved.names == ("ask",)
    assert KEY.encode() not in Path(saved.location).read_bytes()


def test_what_is_left_out_is_named_and_the_rest_survives():
    rows = [{"a": n} for n in range(1000)]
    frame = pd.DataFrame({"a": range(1000)})
    generator = (n for n in range(3))
    with sqlite3.connect(":memory:") as connection, open(__file__) as file:
        bad = {
            "connection": connection,
            "generator": generator,
            "file": file,
            "environ": os.environ,
            "deep": [frame, *rows, generator],
            "cells": pd.DataFrame({"a": [*rows, generator]}),
        }
        saved = save({"n": 1, **bad, "rows": rows, "frame": frame, "first": rows[0]})
    assert set(saved.left_out) == set(bad) and next(generator) == 0
    assert "sqlite3.Connection" in saved.left_out["connection"]
    back = load()
    assert back.left_out == saved.left_out and tuple(back.variables) == saved.names
    assert back.variables["rows"] == rows and back.variables["frame"].equals(frame)
    assert back.variables["first"] is back.variables["rows"][0]


def test_bad_variables_do_not_make_a_large_one_be_pickled_again():
    large = [*([n] for n in range(20_000)), *(Counted() for _ in range(100_000))]
    save({"large": large, "small": (n for n in ()), "deep": [*range(500), (n for n in ())]})
    assert Counted.pickled == 100_000


def test_secrets_are_left_out_but_the_data_around_them_is_not():
    users = pd.DataFrame({"name": ["a", "b"], "password": ["hunter2!x", "opensesame9"]})
    namespace = notebook(f"def ask(): return {KEY!r}") | {
        "db_password": "correct-horse",
        "alias": KEY,
        "url": "postgresql://bob:s3cr3tpw@localhost/db",
        "config": {"host": "localhost", "api_key": "0123456789abcdef"},
        "pair": ("bob", "correct-horse"),
        "column": users["password"],
        "users": users,
        "services": pl.DataFrame({"name": ["a"], "value": [KEY]}),
        "bundle": {"users": users, "api_key": KEY},
        "records": [{"id": n, "password": f"pw-{n}-xyzzy"} for n in range(3000)],
        "token_count": 3,
        "words": pd.DataFrame({"token": ["the", "cat"]}),
        "counts": {"password": 17},
    }
    asked = RunRecord("id", 0.0, "Log in with correct-horse", "model", "values", "answered")
    saved = save(namespace, runs=[asked])
    content = Path(saved.location).read_bytes()
    for secret in (KEY, "correct-horse", "s3cr3tpw", "0123456789abcdef", "hunter2!x", "xyzzy"):
        assert secret.encode() not in content
    assert set(saved.left_out) == {
        *("ask", "db_password", "alias", "url", "config", "pair", "column"),
        *("users['password']", "bundle['password']", "services['value']"),
        *("part of bundle", "part of records"),
    }
    got = load().variables
    assert got["users"].equals(users[["name"]]) and got["bundle"]["users"] is got["users"]
    assert got["records"][2999] == {"id": 2999, "password": None}
    assert "password" in users and namespace["bundle"]["api_key"] == KEY


def test_a_missing_package_costs_only_the_variables_that_need_it(tmp_path, monkeypatch):
    (tmp_path / "vanishing.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(tmp_path)
    namespace = notebook(
        "import vanishing, numpy as np\nmodel = vanishing.Model()\nmodel.weights = np.arange(3)\n"
        "models = [model]\nweights = model.weights\ndef total(): return weights.sum()"
    )
    save(namespace)
    (tmp_path / "vanishing.py").unlink()
    del sys.modules["vanishing"]
    back = load()
    assert set(back.left_out) == {"vanishing", "model", "models"}
    assert "No module named 'vanishing'" in back.left_out["models"]
    assert back.variables["weights"].tolist() == [0, 1, 2] and "total" in back.variables


def test_bytecode_of_another_python_is_not_loaded(monkeypatch):
    save(notebook("def f(): pass\nclass A:\n    def g(self): pass\na = A()\nn = [1]"))
    monkeypatch.setattr(rebuilding, "MAGIC_NUMBER", b"next")
    back = load()
    assert back.variables == {"n": [1]}
    assert "another version of Python" in back.left_out["f"]
