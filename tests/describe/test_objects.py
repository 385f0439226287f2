import collections
import dataclasses
import functools
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy

from cave_magic.errors import UsageError
from cave_magic.privacy import Redactor
from cave_magic.runtime.describe import register_describer
from tests.describe.helpers import Conversation, described, previewed


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float32(0.1), "v: float = 0.1"),
        ([1, "a"], "v: list, 2 items = [1, 'a']"),
        ({"user": "ann", "password": "pw"}, "{'user': 'ann', 'password': [redacted]}"),
        ("x" * 10_000_000, "v: str of length 10,000,000 = 'xxx"),
        (10**5000, "bits"),
        (np.array([[1.0, np.nan, 5.0]] * 4), "shape (4, 3)\n 1 to 5, has NaN"),
        (np.arange(100_000), "0 to 99999 (from a sample)"),
        (np.zeros(2, dtype=[("x", "i4")]), "- 'x': int32"),
        ({"sales": pd.DataFrame({"a": [1]})}, "['sales']: pandas DataFrame, 1 row, columns 'a'"),
        (collections.namedtuple("Point", "x y")(1, 2), "Point instance\n- .x: 1\n- .y: 2"),
        ("postgresql://ann:" + "s3cr3t" * 30 + "@db/shop", "ann:[redacted]@db"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values(value, expected):
    text = described(value)
    assert expected in text
    assert len(text) < 300


def test_functions_and_classes():
    @functools.cache
    def refund(order: int, rate=0.5, *, api_key="abc") -> float:
        """Pays back."""

    @dataclasses.dataclass(slots=True)
    class Shop:
        name: str

        def open(self, hour=9):
            """Unlocks the door."""

    assert described(refund) == (
        "v: function(order: int, rate=0.5, *, api_key=[redacted]) -> float  # 'Pays back.'"
    )
    assert described(Shop).startswith("v: class(name: str)")
    assert described(Shop("Deli")) == (
        "v: Shop instance\n- .name: 'Deli'\n- .open(hour=9)  # 'Unlocks the door.'"
    )


def test_imports_share_a_line():
    text = Conversation(pd=pd, sqlite3=sqlite3, Counter=collections.Counter).ask()
    assert text == "Imported: pandas as pd, sqlite3, collections.Counter as Counter"


@pytest.mark.parametrize("base", [object, list, dict, str])
def test_looking_runs_none_of_the_users_code(base):
    calls = []

    def record(self, *arguments):
        calls.append(arguments)
        raise RuntimeError

    hooks = ["repr", "str", "getattribute", "getattr", "len", "iter", "eq", "bool", "getitem"]
    members = {f"__{hook}__": record for hook in hooks}
    trap = type("Trap", (base,), {**members, "balance": property(record)})()
    numbers = (number for number in range(3))
    cursor = sqlite3.connect(":memory:").execute("select 1")
    values = {"trap": trap, "held": [trap], "keyed": {"k": trap}, "g": numbers, "cursor": cursor}
    talk = Conversation(**values)
    talk.ask("@trap @held @keyed @g @cursor")
    talk.ask()
    with talk.labels.watching(values, values, ()):
        Redactor(values).refresh()
    for value in values.values():
        previewed(value)
    assert calls == []
    assert (next(numbers), cursor.fetchone()) == (0, (1,))


def test_cells_of_unknown_objects_are_not_printed():
    class Loud:
        def __repr__(self):
            raise AssertionError

    frame = pd.DataFrame({"a": [Loud()]})
    assert "e.g. <Loud>" in described(frame)
    assert "<Loud>" in previewed(frame)


def test_a_registered_describer():
    class Model:
        pass

    class Broken(Model):
        pass

    register_describer(Model)(lambda value: "trained on Oslo")
    register_describer(Broken, lambda value: 1 / 0)
    text = Conversation(bad=Broken(), good=type("Child", (Model,), {})()).ask()
    assert "could not be read: ZeroDivisionError" in text
    assert "trained on Oslo" in text
    assert "Oslo" not in described(Model(), privacy="schema")
    with pytest.raises(UsageError, match="class"):
        register_describer(Model(), str)


def test_sqlite_keeps_its_transaction_and_cursor():
    connection = sqlite3.connect(":memory:")
    connection.executescript('create table "my t"(a integer, b)')
    connection.execute('insert into "my t" values (1, 2), (3, 4)')
    cursor = connection.execute('select a from "my t"')
    connection.row_factory = lambda cursor, row: None
    assert "- table 'my t': 'a' INTEGER, 'b' any" in described(connection)
    assert connection.in_transaction
    assert cursor.fetchall() == [(1,), (3,)]
    connection.close()
    assert "could not be read" in described(connection)


def test_duckdb_keeps_its_pending_result():
    connection = duckdb.connect()
    connection.execute("create table t as select 7 as a").execute("select a from t")
    assert "- table 't': 'a' INTEGER" in described(connection)
    assert connection.fetchall() == [(7,)]


@pytest.mark.parametrize("kind", ["memory", "static", "file"])
def test_sqlalchemy_keeps_its_transaction(kind, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db" if kind == "file" else "sqlite://"
    options = {"poolclass": sqlalchemy.StaticPool} if kind == "static" else {}
    engine = sqlalchemy.create_engine(url, **options)
    assert "no tables" in described(engine)
    assert list(tmp_path.iterdir()) == []
    with engine.connect() as connection:
        connection.exec_driver_sql("create table t(a integer)")
        connection.exec_driver_sql("insert into t values (1)")
        assert "- table 't': 'a' INTEGER" in described(engine)
        assert "- table 't': 'a' INTEGER" in described(connection)
        assert connection.exec_driver_sql("select count(*) from t").scalar() == 1


def test_a_fitted_estimator():
    from sklearn.linear_model import LinearRegression

    model = LinearRegression().fit(pd.DataFrame({"size": [1, 2]}), [1, 2])
    text = described(model)
    assert text.startswith("v: sklearn LinearRegression, fitted")
    assert "features ['size']" in text
