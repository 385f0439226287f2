"""Runs in a kernel: starts the engines on loopback, and makes tables larger than its memory."""

import os
import resource

import dask.array
import dask.bag
import dask.dataframe
import ibis
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster

ROWS, COLUMNS, GROUPS = 4_000_000, 250, 4
TABLE_BYTES = ROWS * COLUMNS * 8
PARTITIONS = 40
HEADROOM = 1_500_000_000
WIDE = [f"x{number}" for number in range(COLUMNS - 2)]


def start_dask():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    return Client(cluster)


def start_spark(folder):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": folder,
        "spark.sql.repl.eagerEval.enabled": "true",  # Showing a table would start a job.
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


class Engines:
    def __init__(self):
        self.client, self.spark = start_dask(), start_spark(os.getcwd())
        self.backend = ibis.duckdb.connect(threads=2)
        self.calls = []
        ibis.options.interactive = True

    def tables(self):
        """Each has a = 0, 1, 2..., g = a % GROUPS, and many more columns."""

        def partition(number, columns=None):
            import numpy as np
            import pandas as pd

            rows = size * (number >= 0)
            a = np.arange(rows) + number * size
            made = {name: a % groups if name == "g" else a for name in columns or names}
            return pd.DataFrame(made)

        size, groups, names = ROWS // PARTITIONS, GROUPS, ["a", "g", *WIDE]
        columns = ["id AS a", f"id % {GROUPS} AS g", *(f"id AS {name}" for name in WIDE)]
        self.con = self.backend.con
        self.con.create_function("seen", self._seen, ["BIGINT"], "BIGINT", type="arrow")
        source = f"(SELECT seen(range) AS id FROM range({ROWS}))"
        self.con.execute(f"CREATE VIEW wide AS SELECT {', '.join(columns)} FROM {source}")
        numbers = pl.LazyFrame().select(a=pl.int_range(ROWS))
        watched = pl.col("a").map_batches(self._seen, pl.Int64, is_elementwise=True)
        return {
            "ddf": dask.dataframe.from_map(partition, range(PARTITIONS), meta=partition(-1)),
            "darr": dask.array.ones((ROWS, COLUMNS), chunks=(size, COLUMNS)),
            "bag": dask.bag.range(ROWS, npartitions=4),
            "sdf": self.spark.range(ROWS).selectExpr(*columns),
            "rel": self.con.sql("FROM wide"),
            "t": self.backend.table("wide"),
            "lf": numbers.with_columns(watched).with_columns(
                g=pl.col("a") % GROUPS, **dict.fromkeys(WIDE, pl.col("a"))
            ),
        }

    def _seen(self, values):
        self.calls.append(len(values))
        return values

    def jobs(self):
        """As the scheduler and Spark record them, and the batches read by the other engines."""
        context = self.spark.sparkContext
        context._jsc.sc().listenerBus().waitUntilEmpty()
        return {
            "dask": self.client.cluster.scheduler.n_tasks,
            "spark": len(context.statusTracker().getJobIdsForGroup()),
            "local": len(self.calls),
        }

    def close(self):
        self.client.shutdown()
        gateway = self.spark.sparkContext._gateway
        self.spark.stop()
        gateway.proc.kill()


def cap_memory():
    """The workers and the JVM have started already, so the cap is this process's alone."""
    cap = psutil.Process().memory_info().data + HEADROOM
    assert cap < TABLE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))


def table_fits():
    try:
        np.empty(TABLE_BYTES, "uint8")
    except MemoryError:
        return False
    return True


def listening():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = (each for process in family for each in process.net_connections())
    return {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"}
