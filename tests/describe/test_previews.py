import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cave_magic.messages import estimate_tokens
from tests.describe.helpers import previewed


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float64(2.5), "2.5"),
        (np.True_, "True"),
        (None, "None"),
        ("a\nb", r"'a\nb'"),
        (pd.Timestamp("2024-03-01"), "2024-03-01"),
        ((np.int64(1), [np.float32(0.5)]), "(1, [0.5])"),
        ({"n": np.int64(3), "api_key": "abc"}, "{'n': 3, 'api_key': [redacted]}"),
        ({"a": 1}.keys(), "['a']"),
        (pa.scalar(3), "3"),
        (np.eye(2, dtype="int64"), "numpy array of int64, shape (2, 2)\n[[1, 0], [0, 1]]"),
        (
            pd.DataFrame({"a": [1.0]}).dtypes,
            "pandas Series, 1 row\nindex, value\n'a', float64",
        ),
        (
            pd.Series([4, 5], pd.Index(["N", "S"], name="region"), name="total"),
            "pandas Series, 2 rows\nindex 'region', 'total'\n'N', 4\n'S', 5",
        ),
    ],
)
def test_small_values_are_whole(value, expected):
    assert previewed(value) == expected


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_long_frame_gives_head_tail_and_shape(make):
    lines = previewed(make({"n": range(1000), "password": ["hunter2"] * 1000})).splitlines()
    assert lines[0].endswith("1,000 rows, 2 columns")
    assert (lines[2], lines[-1]) == ("0, [redacted]", "999, [redacted]")
    assert "..." in lines


def test_a_row_keeps_its_secret():
    frame = pd.DataFrame({"user": ["ann"], "password": ["abc"]})
    for value in (frame.iloc[0], frame.T, frame.to_dict("records"), frame.to_dict("list")):
        text = previewed(value)
        assert "ann" in text
        assert "abc" not in text


@pytest.mark.parametrize(
    "value",
    [
        list(range(100_000)),
        dict.fromkeys(range(100_000)),
        np.arange(100_000),
        " ".join(map(str, range(100_000))),
        pd.Index(range(100_000)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_large_values_keep_both_ends_within_the_budget(value):
    text = previewed(value, budget=120)
    assert estimate_tokens(text) <= 120
    assert "99999" in text


@pytest.mark.parametrize(
    ("value", "expected"), [(True, "bool"), (np.int64(7), "int"), ({"k": 1}, "dict, 1 item of int")]
)
def test_schema_gives_the_type(value, expected):
    assert previewed(value, "schema") == expected
