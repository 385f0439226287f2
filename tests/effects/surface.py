"""The libraries' real surfaces. `python -m tests.effects.surface` rewrites the lists of methods."""

import importlib
import inspect
import textwrap
import warnings
from pathlib import Path

from cave_magic.runtime.effects import catalogue, engine_names

MODULES = """builtins collections datetime decimal fractions re random difflib string statistics
pandas pandas.api.typing pandas.arrays pandas.core.strings.accessor pandas.core.indexes.accessors
pandas.core.arrays.categorical pandas.plotting pandas.io.formats.style pandas.tseries.offsets
polars polars.dataframe.group_by polars.lazyframe.group_by polars.expr.whenthen polars.expr.string
polars.expr.datetime polars.expr.list polars.expr.array polars.expr.struct polars.expr.name
polars.expr.meta polars.expr.categorical polars.expr.binary polars.series.string
polars.series.datetime polars.series.list polars.series.struct numpy numpy.ma numpy.random
numpy.polynomial scipy.stats scipy.stats._distn_infrastructure scipy.stats._result_classes
scipy.sparse scipy.interpolate scipy.spatial matplotlib.axes matplotlib.axis matplotlib.figure
matplotlib.lines matplotlib.patches matplotlib.text matplotlib.legend matplotlib.colorbar
matplotlib.collections matplotlib.colors matplotlib.image matplotlib.ticker matplotlib.table
matplotlib.spines matplotlib.gridspec matplotlib.transforms matplotlib.projections.polar
mpl_toolkits.mplot3d seaborn seaborn.objects sklearn.cluster sklearn.compose sklearn.covariance
sklearn.decomposition sklearn.ensemble sklearn.feature_extraction.text sklearn.feature_selection
sklearn.impute sklearn.inspection sklearn.linear_model sklearn.manifold sklearn.metrics
sklearn.mixture sklearn.model_selection sklearn.naive_bayes sklearn.neighbors sklearn.pipeline
sklearn.preprocessing sklearn.svm sklearn.tree statsmodels.regression.linear_model
statsmodels.discrete.discrete_model statsmodels.tsa.arima.model statsmodels.tsa.seasonal
statsmodels.tsa.holtwinters statsmodels.iolib.summary pyarrow.lib:Table,ChunkedArray,Array,Scalar"""
# Methods that their classes make on demand, or that belong to classes with no public name.
UNLISTED = """hexdigest digest set_visible draw encode properties interactive _asdict _replace
__len__ __contains__ __getitem__ as_py nth by_key pairwise point as_hex asDict simpleString
fieldNames"""
ENGINES = """dask.dataframe:DataFrame,Series,Index dask.dataframe.dask_expr._groupby:SeriesGroupBy
dask.dataframe.dask_expr._str_accessor:StringAccessor dask.dataframe.tseries.resample:Resampler
dask.dataframe.dask_expr._datetime:DatetimeAccessor dask.dataframe.dask_expr._rolling:Rolling
dask.dataframe.dask_expr._categorical:CategoricalAccessor dask.array:Array dask.bag:Bag
pyspark.sql:DataFrame,Column,GroupedData,DataFrameNaFunctions,DataFrameStatFunctions,WindowSpec
ibis.expr.types ibis.expr.types.groupby:GroupedTable duckdb:DuckDBPyRelation,Expression
polars:LazyFrame polars.lazyframe.group_by:LazyGroupBy"""
# Those of an RDD, and of other versions.
UNLISTED_IN_ENGINES = "getNumPartitions flatMap fetchone fetchmany"
# They lead to objects that are not followed.
LEFT_OUT_OF_ENGINES = """to_delayed pandas_api observe plot op to_backend from_dict resolve
from_lazyframe_resolver"""


def classes(modules):
    for entry in modules.split():
        name, _, only = entry.partition(":")
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        for key, value in list(vars(module).items()):
            if inspect.isclass(value) and (not only or key in only.split(",")):
                path = catalogue.public(f"{value.__module__}.{value.__name__}")
                own = path.partition(".")[0] == name.partition(".")[0]
                if own and (modules is ENGINES or not catalogue.outside_kind(path)):
                    yield value


def methods(modules=MODULES):
    """Every public method, as its name and the function."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [
            (name, getattr(cls, name, None))
            for cls in set(classes(modules))
            for name in dir(cls)
            if not name.startswith("_")
        ]
    accessors = ("plot", "loc", "iloc")
    return [(name, member) for name, member in found if callable(member) or name in accessors]


def write(listing, names):
    target = Path(catalogue.__file__).with_name(f"{listing}.txt")
    target.write_text(textwrap.fill(" ".join(sorted(names)), 100) + "\n")


if __name__ == "__main__":
    names = {name for name, _ in methods()} | set(UNLISTED.split())
    write("methods", (name for name in names if not catalogue.method_kind(name)))
    names = {name for name, _ in methods(ENGINES)} | set(UNLISTED_IN_ENGINES.split())
    names -= set(LEFT_OUT_OF_ENGINES.split())
    write("engines", (name for name in names if not engine_names.leaves_memory("", name)))
