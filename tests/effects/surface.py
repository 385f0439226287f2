"""The libraries' real surfaces. `python -m tests.effects.surface` rewrites methods.txt."""

import importlib
import inspect
import textwrap
import warnings
from pathlib import Path

from cave_magic.runtime.effects import catalogue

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
__len__ __contains__ __getitem__ as_py nth by_key pairwise point as_hex"""


def classes():
    for entry in MODULES.split():
        name, _, only = entry.partition(":")
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        for key, value in list(vars(module).items()):
            if inspect.isclass(value) and (not only or key in only.split(",")):
                path = catalogue.public(f"{value.__module__}.{value.__name__}")
                own = path.partition(".")[0] == name.partition(".")[0]
                if own and not catalogue.outside_kind(path):
                    yield value


def methods():
    """Every public method, as its name and the function."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [
            (name, getattr(cls, name, None))
            for cls in set(classes())
            for name in dir(cls)
            if not name.startswith("_")
        ]
    accessors = ("plot", "loc", "iloc")
    return [(name, member) for name, member in found if callable(member) or name in accessors]


if __name__ == "__main__":
    target = Path(catalogue.__file__).with_name("methods.txt")
    names = {name for name, _ in methods()} | set(UNLISTED.split())
    kept = sorted(name for name in names if not catalogue.method_kind(name))
    target.write_text(textwrap.fill(" ".join(kept), 100) + "\n")
