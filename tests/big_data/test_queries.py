"""Which steps on a lazy table run unasked. Spark's are in test_clusters.py, with its session."""

import dask
import dask.array
import dask.bag
import dask.dataframe
import duckdb
import ibis
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

from cave_magic.console import cautions
from cave_magic.runtime.effects import sql
from cave_magic.runtime.policy import Rule
from cave_magic.steps import Decision
from tests.big_data.corpus import check, check_held, findings, labelled
from tests.describe.helpers import Conversation, described
from tests.support import Somebody, answer, scripted, step


@pytest.fixture
def namespace():
    matplotlib.use("agg")
    pdf = pd.DataFrame({"a": range(8), "b": 1.5, "g": list("xy") * 4})
    pdf["day"] = pd.date_range("2024-01-01", periods=8)
    backend = ibis.polars.connect({"t": pl.from_pandas(pdf)})
    with dask.config.set(scheduler="synchronous"), duckdb.connect() as con:
        yield {
            "np": np,
            "pd": pd,
            "pl": pl,
            "plt": plt,
            "pdf": pdf,
            "limit": 3,
            "ddf": dask.dataframe.from_pandas(pdf, npartitions=2),
            "darr": dask.array.ones((400_000, 3)),
            "bag": dask.bag.from_sequence(range(8), npartitions=2),
            "lf": pl.from_pandas(pdf).lazy(),
            "rel": duckdb.from_df(pdf),
            "con": con,
            "backend": backend,
            "t": backend.table("t"),
        }
    plt.close("all")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("label", "code"), labelled("steps"))
def test_steps(label, code, namespace):
    check(label, code, namespace)


HELD = {
    "compute": (
        """ddf.groupby("g").a.mean().reset_index(); ddf.groupby("g").agg({"a": "sum"}); ddf.a.sum()
        ddf.g.value_counts().nlargest(2); ddf.describe(); ddf.head(2, compute=False); darr.sum(0)
        ddf.groupby("g").a.median(); bag.frequencies(); bag.sum()""",
        """ddf.a - ddf.a.mean(); ddf.drop_duplicates(); ddf.groupby("g").a.cumsum(); ddf.persist()
        ddf.groupby("g").a.agg(list); ddf.groupby("g").a.shift(1, meta=("a", "f8")); darr + 1
        ddf.sort_values("a"); bag.map(abs)""",
    ),
    "collect": (
        """lf.group_by("g").agg(pl.col("a").sum()).filter(pl.col("a") > 1).with_columns(z=1)
        lf.head(2).join(lf.head(2), on="g"); lf.select(pl.len(), pl.col("a").mean() * 2); lf.sum()
        lf.select((pl.col("a") * pl.col("b")).sum())""",
        """lf.join(lf.head(2), on="g"); pl.concat([lf.head(), lf]); lf.slice(5); lf.select("a")
        lf.group_by("g").agg("a"); lf.select(pl.col("a") - pl.col("a").mean()); lf.head(10**8)
        lf.select(pl.col("a").sum().over("g")); lf.select(pl.col("a"), pl.col("b").sum())
        lf.select(pl.col("a").cum_sum()); lf.select(pl.col("g").str.len_chars())""",
    ),
    "df": (
        """rel.limit(2).order("a").filter("a > 1"); rel.sum("a"); rel.value_counts("g")
        rel.aggregate("g, sum(a)").project("*")""",
        """rel.order("a"); rel.project("sum(a) over ()"); rel.limit(1).union(rel)
        rel.distinct()""",
    ),
    "execute": (
        """t.group_by("g").agg(s=t.a.sum()).order_by("s").s; t.limit(2).mutate(z=1)
        t.a.sum() + 1""",
        """t.a - t.a.mean(); t.limit(2).join(t, "g"); t.limit(2).union(t); t.a.collect()""",
    ),
}


@pytest.mark.parametrize(
    ("query", "small", "collect"),
    [
        (query.strip(), small, collect)
        for collect, groups in HELD.items()
        for small, group in zip((True, False), groups, strict=True)
        for query in group.replace("\n", ";").split(";")
    ],
)
def test_a_query_from_an_earlier_step_is_judged_by_its_plan(query, small, collect, namespace):
    check_held(query, small, collect, namespace)


@pytest.mark.parametrize(
    ("text", "tables", "small"),
    [
        ("SELECT round(avg(a), 2) FROM t -- from u", "t", True),
        ("select a from t, u as v where a is distinct from b", "t u", False),
        ("select * from t left join (u cross join v) on f(a, b), w limit 5;", "t u v w", True),
        ("select 'limit 5', count(*) filter (where a) over () from t", "t", False),
        ("with s as (select * from s) select * from s limit 10 percent", "s", False),
        ("select a from t where a in (select max(a) from u limit 1)", "t u", False),
        ("select 1 from t group by g union all select max(a) from u", "t u", True),
        ("select * from (select * from t limit 9) join u using (a)", "t u", False),
        ("select trim(both 'x' from g) from t limit 99999999", "t", False),
        ('from t, "x.csv"', "t x.csv", False),
        ("select * from t, glob('*'), parquet.`x`", "t ?", False),
        ("select 1; drop table t", None, True),
        ("with s as (select 1) delete from t", None, False),
        ("select '\\' from u --' from t", None, False),
    ],
)
def test_sql(text, tables, small):
    assert sql.tables_read(text) == (tables and set(tables.split()))
    assert sql.is_small(text) == small


def test_a_reader_and_the_collect_after_it_are_both_named(namespace):
    assert findings("pl.scan_csv('x').collect()", namespace) == {"files", "collects"}
    assert findings("con.execute('from sales').df()", namespace) == {"database", "collects"}


def test_the_person_is_told_of_the_collect_before_it_runs(namespace):
    agent, _ = scripted(
        namespace,
        step("big = lf.filter(pl.col('a') > 1)\nsums = big.group_by('g').agg(pl.sum('a'))"),
        step("big.collect()"),
        answer("sums.collect()['a'].sum()"),
        approve="safe",
    )
    person = Somebody(Decision("reject", reason="Too much."))
    assert agent.run("Total?", person=person).value == 27
    (asked,) = person.shown
    assert cautions(asked) == [("Unbounded collect, which may not fit in memory", "big.collect()")]


def test_a_rule_can_vouch_for_a_collect(namespace):
    rules = [Rule("allow", function="polars.LazyFrame.collect")]
    agent, _ = scripted(namespace, answer("len(lf.collect())"), approve="safe", rules=rules)
    assert agent.run("Rows?").value == 8


def test_a_column_added_to_a_dask_frame_is_told_and_undone(namespace):
    agent, _ = scripted(
        namespace, step("ddf['c'] = ddf.a * 2"), answer("ddf.c.sum().compute()"), approve="safe"
    )
    assert agent.run("Add c to ddf").value == 56
    agent.undo()
    assert "c" not in namespace["ddf"].columns
    talk = Conversation(ddf=namespace["ddf"])
    talk.ask()
    namespace["ddf"]["d"] = 1
    assert "- 'd': int64" in talk.ask()


@pytest.mark.parametrize("privacy", ["values", "schema"])
@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("ddf", ["dask DataFrame", "'a': int64", "in Dask", ".compute()"]),
        ("darr", ["dask array of float64, shape (400000, 3)", ".compute()"]),
        ("bag", ["dask Bag", ".frequencies()"]),
        ("lf", ["'a': Int64", "in Polars", ".collect("]),
        ("rel", ["'a': BIGINT", "in DuckDB", ".df()"]),
        ("t", ["'a': int64", "in Ibis", ".execute()"]),
    ],
)
def test_the_description_speaks_the_engines_words(name, facts, privacy, namespace):
    text = described(namespace[name], privacy=privacy)
    assert [fact for fact in [*facts, "small result"] if fact not in text] == []


@pytest.fixture
def from_file(namespace, tmp_path):
    namespace["pdf"].to_parquet(path := tmp_path / "table.parquet")
    return {"ddf": dask.dataframe.read_parquet(path), "lf": pl.scan_parquet(path)}


def test_a_dask_frame_from_a_file_takes_a_column_unasked(from_file):
    agent, _ = scripted(from_file, answer("ddf['c'] = 2\nddf.c.sum().compute()"), approve="safe")
    assert agent.run("Add c").value == 16
    agent.undo()
    assert "c" not in from_file["ddf"].columns


def test_a_checkpoint_keeps_queries_that_need_no_session(namespace, from_file):
    held = from_file | {name: namespace[name] for name in ("darr", "rel")}
    assert list(scripted(held)[0].save("queries").left_out) == ["rel"]
    scripted(loaded := {})[0].load("queries")
    assert loaded["ddf"].a.sum().compute() == loaded["lf"].collect()["a"].sum() == 28
