"""What the methods and functions of Dask, Spark, Ibis, DuckDB and lazy Polars do, by name.

A method that is in none of these lists only builds a query, provided that it is in engines.txt.
"""

import re

from cave_magic.runtime.effects.catalogue import method_kind, words
from cave_magic.runtime.effects.values import Query
from cave_magic.steps import OutsideKind

MOST_ROWS = 1_000_000
"""A larger limit bounds nothing."""

PACKAGES = ("dask", "pyspark", "ibis", "duckdb")
CLASSES = {
    "dask.FrameBase": Query("dask"),
    "dask.GroupBy": Query("dask", role="grouped"),
    "dask.Array": Query("dask.array"),
    "dask.Bag": Query("dask"),
    "dask.Item": Query("dask", small=True),
    "pyspark.DataFrame": Query("pyspark"),
    "pyspark.GroupedData": Query("pyspark", role="grouped"),
    "pyspark.Column": Query("pyspark", small=True),
    "pyspark.WindowSpec": Query("pyspark", small=True),
    "pyspark.SparkSession": Query("pyspark", role="session"),
    "ibis.Expr": Query("ibis"),
    "ibis.GroupedTable": Query("ibis", role="grouped"),
    "ibis.Deferred": Query("ibis", small=True),
    "ibis.BaseBackend": Query("ibis", role="session"),
    "duckdb.DuckDBPyRelation": Query("duckdb"),
    "duckdb.GroupedRelation": Query("duckdb", role="grouped"),
    "duckdb.DuckDBPyConnection": Query("duckdb", role="session"),
    "polars.LazyFrame": Query("polars"),
    "polars.LazyGroupBy": Query("polars", role="grouped"),
}

COLLECTS = words(
    """compute collect collect_async collect_batches collect_all execute df to_df fetchdf fetch_df
    fetchall fetchnumpy fetch_arrow_table fetch_arrow_reader fetch_record_batch pl arrow torch tf
    to_arrow_table to_arrow_reader to_dicts iter_rows toPandas toArrow toLocalIterator to_pandas
    to_pandas_batches to_polars to_pyarrow to_pyarrow_batches to_torch to_list iterrows itertuples
    items"""
)
KEEPS = words("persist cache materialize")
"""These hold every row in the engine's memory, which may be this machine's."""
REDUCES = words(
    """sum mean avg min max count size len std var stddev stddev_pop stddev_samp variance var_pop
    var_samp sem prod product median median_approximate quantile quantile_cont quantile_disc mode
    skew skewness kurt kurtosis corr cov any all first last idxmax idxmin argmax argmin arg_max
    arg_min max_by min_by nunique n_unique nunique_approx null_count approx_nunique approx_median
    approx_quantile approx_n_unique approx_count_distinct countDistinct count_distinct count_if
    count_star percentile percentile_approx any_value bool_and bool_or fsum favg nansum nanmean
    nanmin nanmax nanstd nanvar average count_nonzero histogram describe summary info
    value_counts frequencies fold foldby crosstab pivot_table agg aggregate"""
)
NUMPY_ON_FRAMES = words("sum mean min max std var prod any all")
NUMPY_ON_ARRAYS = NUMPY_ON_FRAMES | words(
    "argmin argmax nansum nanmean nanmin nanmax nanstd nanvar average count_nonzero where"
)
"""numpy's functions that Dask works out piece by piece. Any other gets the whole of the data."""
TABLES = words("DataFrame LazyFrame Table DuckDBPyRelation")
GATHERS = words(
    """list set tuple collect collect_list collect_set array_agg string_agg listagg group_concat
    implode unique"""
)
"""Aggregates that keep every value."""
LIMITS = words("head tail limit take nlargest nsmallest topk top_k bottom_k slice fetchmany show")
GROUPS = words("groupby groupBy group_by group_by_dynamic resample rollup cube")
WINDOWS = words("rolling over window_by")
KEEPS_GROUPS = words("pivot having order_by")
EAGER = {
    "dask": words("head tail take"),
    "pyspark": words("head tail take first count corr cov approxQuantile isEmpty show"),
    "duckdb": words("fetchone fetchmany preview show"),
    "ibis": words("preview"),
    "polars": words("describe show"),
}
"""These give a small result in memory, and not a query."""
SCHEMA = words(
    """columns dtypes dtype schema types collect_schema printSchema explain sql_query npartitions
    getNumPartitions ndim chunks chunksize numblocks divisions"""
)
ACCESSORS = words("str dt cat list struct")
SPARK_ROLES = {
    **dict.fromkeys(("write", "writeStream"), Query("pyspark", role="writer")),
    **dict.fromkeys(("sparkSession", "sql_ctx"), Query("pyspark", role="session")),
}
WRITER_OPTIONS = words("mode option options format partitionBy bucketBy sortBy")
FILE_FORMATS = words("parquet csv json orc text xml load save")

_WRITES: tuple[tuple[OutsideKind, re.Pattern[str]], ...] = (
    (
        "database",
        re.compile(
            r"(create|insert|register|truncate|upsert).*"
            r"|to_table|to_view|saveAsTable|writeTo|mergeInto|unpersist"
        ),
    ),
    (
        "files",
        re.compile(
            r"to_(avro|delta|geo|hdf5|npy_stack|parquet_dir|textfiles|tiledb|xlsx|zarr)"
            r"|from_(npy_stack|tiledb|zarr|parquet|csv_auto)"
            r"|saveAs.*|store|visualize|analyze|checkpoint|localCheckpoint"
        ),
    ),
)
_ENGINES_OWN: dict[tuple[str, str], OutsideKind] = {
    ("dask", "explain"): "files",
    ("duckdb", "update"): "database",
    ("duckdb", "apply"): "database",
    ("duckdb", "close"): "database",
    ("ibis", "cache"): "database",
    ("ibis", "alias"): "database",
    ("ibis", "get_backend"): "database",
    ("pyspark", "pipe"): "shell",
}

MODULES = words(
    """dask dask.array dask.bag dask.dataframe ibis ibis.selectors pyspark.sql pyspark.sql.functions
    pyspark.sql.types pyspark.sql.window"""
)
"""Importing these, or from them, starts nothing."""
FROM_MEMORY = words("from_pandas from_sequence from_dict memtable createDataFrame")
_BUILDERS = re.compile(
    r"pyspark\.sql\.(functions|types|window|Window|Row)\b"
    r"(?!.*\.(reflect|try_reflect|java_method|call_function|call_udf)$).*"
    r"|dask\.array\.(?!image).*"
    r"|dask\.(.*\.)?(compute|persist|concat|merge|merge_asof|melt|pivot_table|get_dummies|isna"
    r"|to_datetime|to_numeric|to_timedelta|map_partitions|from_pandas|from_sequence|from_dict)"
    r"|ibis\.selectors\..*"
    r"|ibis\.(.*\.)?(asc|desc|literal|null|ifelse|cases|coalesce|greatest|least|and_|or_|date|time"
    r"|timestamp|interval|now|today|window|cumulative_window|trailing_window|range_window|rank"
    r"|dense_rank|percent_rank|row_number|ntile|union|intersect|difference|struct|array|memtable)"
    r"|duckdb\.(.*\.)?(col|lit|when|coalesce|count_all|star|(Column|Constant|Case|Star)Expression)"
)


def leaves_memory(engine: str, name: str) -> OutsideKind | None:
    if name in COLLECTS:
        return None
    written = (kind for kind, pattern in _WRITES if pattern.fullmatch(name))
    return _ENGINES_OWN.get((engine, name)) or next(written, None) or method_kind(name)


def builds_query(path: str) -> bool:
    """Whether an engine's function is known to stay in memory."""
    return bool(_BUILDERS.fullmatch(path)) and not leaves_memory("", path.rpartition(".")[2])
