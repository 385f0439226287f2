"""A Dask cluster with two workers and local Spark, from a kernel too small for their tables."""

import sys
from ast import literal_eval
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.big_data.corpus import labelled
from tests.big_data.tables import GROUPS, ROWS
from tests.notebook.kernel import SETUP, Page, install_kernels
from tests.support import answer, step

ROOT = Path(__file__).parents[2]
START = f"""import sys; sys.path.insert(0, {str(ROOT)!r})
from tests.big_data import corpus, tables
import polars as pl
tables.engines = tables.Engines()
globals().update(tables.engines.tables())
spark, client = tables.engines.spark, tables.engines.client
tables.cap_memory()"""
SUMS = [sum(range(group, ROWS, GROUPS)) for group in range(GROUPS)]
NAMES = ["ddf", "darr", "bag", "sdf", "rel", "t", "lf"]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, isolated_session):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in install_kernels(tmp_path_factory.mktemp("spec"), sys.executable).items():
            patch.setenv(name, value)
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setattr("tests.notebook.kernel.PATIENCE", 240)
        page = Page(tmp_path_factory.mktemp("kernel"))
        page.has_widgets = False
        try:
            page.do(SETUP)
            page.do(START)
            yield page
            page.do("tables.engines.close()")
        finally:
            page.close()


def value(kernel, expression):
    return literal_eval(kernel.do(f"print(repr({expression}))").splitlines()[-1])


def jobs(kernel):
    return value(kernel, "tables.engines.jobs()")


def ask(kernel, line, *replies):
    """With nobody there to approve a step."""
    kernel.script(*replies)
    return kernel.run(f"%%cave --fresh {line}\nLook at {', '.join(NAMES)}.", allow_stdin=False)


def test_the_kernel_cannot_hold_a_table_and_nothing_listens_beyond_it(kernel):
    assert not value(kernel, "tables.table_fits()")
    assert value(kernel, "len(client.nthreads())") == 2
    assert value(kernel, "tables.listening()") <= {"127.0.0.1", "::1"}


@pytest.mark.parametrize("privacy", ["values", "schema"])
def test_looking_starts_no_job(kernel, privacy):
    before = jobs(kernel)
    copies = "\n".join(f"{name}_too = {name}" for name in NAMES)
    cell = ask(
        kernel,
        f"--approve all --privacy {privacy} --max-steps 20 --into kept",
        *map(step, [copies, *NAMES, "t.a", "ddf.a.sum()", "[rel, sdf, t]"]),
        step("eval('1')"),  # Has every variable protected.
        answer("rel.filter('a > 1')"),
    )
    assert not cell.errors, cell.text
    assert "duckdb relation, lazy" in cell.text
    sent = value(kernel, "[message.text for message in model.requests[-1].messages]")
    assert all(f"Compute in {engine}" in "".join(sent) for engine in ("Dask", "Spark", "Ibis"))
    kernel.do("%cave vars")
    saved = kernel.do(f"%cave save {privacy}")
    assert "sdf" in saved and "rel" in saved, saved
    kernel.do("%cave undo")
    assert not value(kernel, "'kept' in globals()")
    assert jobs(kernel) == before


@pytest.mark.parametrize(
    ("record", "query", "collect"),
    [
        ("dask", "ddf.groupby('g').a.sum()", "sums.compute()"),
        ("spark", "sdf.groupBy('g').sum('a')", "sums.toPandas()['sum(a)']"),
        ("local", "rel.aggregate('g, sum(a)::bigint AS a', 'g')", "sums.df().a"),
        ("local", "t.group_by('g').aggregate(a=t.a.sum())", "sums.execute().a"),
        ("local", "lf.group_by('g').agg(pl.col('a').sum())", "sums.collect()['a']"),
    ],
)
def test_a_bounded_query_runs_unasked_in_the_engine(kernel, record, query, collect):
    before = jobs(kernel)
    replies = step(f"sums = {query}"), answer(f"sorted(map(int, {collect}))")
    cell = ask(kernel, "--approve safe --into found", *replies)
    assert not cell.errors, cell.text
    assert value(kernel, "found") == SUMS
    after = jobs(kernel)
    assert [name for name in after if after[name] > before[name]] == [record]


@pytest.mark.parametrize(
    "code", ["ddf.compute()", "sdf.toPandas()", "rel.df()", "t.execute()", "lf.collect()"]
)
def test_an_unbounded_collect_waits_for_approval(kernel, code):
    before = jobs(kernel)
    assert f"unbounded collect: {code}" in ask(kernel, "--approve safe", answer(code)).text
    assert jobs(kernel) == before


@pytest.mark.parametrize(("label", "code"), labelled("spark_steps"))
def test_spark_steps(kernel, label, code):
    small = "spark.range(8).selectExpr('id AS a', 'id % 2 AS g')"
    kernel.do(f"corpus.check({label!r}, {code!r}, dict(spark=spark, sdf={small}, limit=2))")


@pytest.mark.parametrize(
    ("query", "small"),
    [
        ("sdf.groupBy('g').count().orderBy('g')", True),
        ("sdf.limit(3).join(sdf.limit(2), 'g')", True),
        ("sdf.select('a').describe()", True),
        ("sdf.limit(3).join(sdf, 'g')", False),
        ("sdf.limit(10**8)", False),
        ("sdf.selectExpr('collect_list(a)')", False),
    ],
)
def test_a_spark_query_from_an_earlier_step_is_judged_by_its_plan(kernel, query, small):
    kernel.do(f"corpus.check_held({query!r}, {small}, 'collect', dict(sdf=sdf))")


def test_the_example_notebook_runs(tmp_path):
    book = nbformat.read(ROOT / "notebooks/big-data.ipynb", 4)
    replies = (
        answer("readings.groupby('sensor').value.mean().compute()"),
        answer("readings.nlargest(5, 'value').compute()"),
        answer("readings.compute()"),
    )
    setup = f"""import cave_magic
cave_magic.current().settings.model = cave_magic.ScriptedModel(*{replies!r})"""
    check = "assert len(by_sensor) == 8 and len(highest) == 5"
    book.cells.insert(2, nbformat.v4.new_code_cell(setup))
    book.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(book, resources={"metadata": {"path": tmp_path}}).execute()
    assert "unbounded collect: readings.compute()" in str(book.cells[-3].outputs)
