"""The classes whose rows an engine holds: how to read a schema, and how a model should use them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple


class LazyClass(NamedTuple):
    module: str
    name: str
    title: str
    """A format, which is given the value."""
    schema: Callable[[Any], Iterable[tuple[Hashable, object]]]
    advice: str


def _advice(engine: str, reduce: str, collect: str) -> str:
    return (
        f"May not fit in memory. Compute in {engine} ({reduce}), "
        f"then call {collect} on the small result only."
    )


def _ibis_column(column: Any) -> list[tuple[str, object]]:
    """One that was not given a name is named after its expression, values and all."""
    name = column.get_name()
    return [("value" if "(" in name else name, column.type())]


_DASK_FRAME = _advice("Dask", "a mask, .groupby().agg(), .nlargest()", ".compute()")
_DASK_ARRAY = _advice("Dask", ".sum(), .mean(axis=0), a slice", ".compute()")
_DASK_BAG = _advice("Dask", ".filter(), .map(), .frequencies(), .topk()", ".compute()")
_DASK_SCALAR = "Call .compute() for its value."
_SPARK = _advice("Spark", ".filter(), .groupBy().agg(), .limit()", ".toPandas()")
_IBIS = _advice("Ibis", ".filter(), .group_by().aggregate(), .limit()", ".execute()")
_DUCKDB = _advice("DuckDB", '.filter("SQL"), .aggregate("key, sum(x)", "key"), .limit(n)', ".df()")
_POLARS = _advice("Polars", ".filter(), .group_by().agg(), .head()", '.collect(engine="streaming")')
_ARROW = _advice("Arrow", ".filter(), .count_rows(), .head(n)", ".to_table()")

_ARRAY_TITLE = "dask array of {0.dtype.name}, shape {0.shape}"

LAZY_CLASSES = (
    LazyClass(
        "polars", "LazyFrame", "polars LazyFrame", lambda v: v.collect_schema().items(), _POLARS
    ),
    LazyClass(
        "duckdb",
        "DuckDBPyRelation",
        "duckdb relation",
        lambda v: zip(v.columns, v.types, strict=True),
        _DUCKDB,
    ),
    LazyClass(
        "dask.dataframe", "DataFrame", "dask DataFrame", lambda v: v.dtypes.items(), _DASK_FRAME
    ),
    LazyClass(
        "dask.dataframe", "Series", "dask Series", lambda v: [(v.name, v.dtype)], _DASK_FRAME
    ),
    LazyClass(
        "dask.dataframe.dask_expr._collection", "Scalar", "dask scalar", lambda v: (), _DASK_SCALAR
    ),
    LazyClass(
        "dask.array",
        "Array",
        _ARRAY_TITLE,
        lambda v: [(name, v.dtype[name]) for name in v.dtype.names or ()],
        _DASK_ARRAY,
    ),
    LazyClass("dask.bag", "Bag", "dask Bag", lambda v: (), _DASK_BAG),
    LazyClass("dask.bag", "Item", "dask scalar", lambda v: (), _DASK_SCALAR),
    LazyClass("ibis.expr.types", "Table", "ibis Table", lambda v: v.schema().items(), _IBIS),
    LazyClass("ibis.expr.types", "Column", "ibis Column", _ibis_column, _IBIS),
    LazyClass(
        "ibis.expr.types", "Scalar", "ibis scalar", lambda v: (), "Call .execute() for its value."
    ),
    LazyClass("pyspark.sql", "DataFrame", "pyspark DataFrame", lambda v: v.dtypes, _SPARK),
    LazyClass(
        "pyspark.sql.connect.dataframe",
        "DataFrame",
        "pyspark DataFrame",
        lambda v: v.dtypes,
        _SPARK,
    ),
    LazyClass(
        "pyarrow.dataset",
        "Dataset",
        "pyarrow Dataset",
        lambda v: zip(v.schema.names, v.schema.types, strict=True),
        _ARROW,
    ),
)
