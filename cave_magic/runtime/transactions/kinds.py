"""Which way an object's state is captured, told from its class alone."""

import array
import random
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace

from cave_magic.privacy.peek import MAPPINGS
from cave_magic.runtime.transactions.states import CONTAINERS, SCALARS


class Kind(Enum):
    INERT = auto()
    """Immutable, or deliberately left as it is."""
    OPAQUE = auto()
    """Has state that cannot be captured."""
    PYTHON = auto()
    """Nothing but attributes, on top of a built-in type that is understood."""
    CODE = auto()
    ARRAY = auto()
    ARROW = auto()
    COMPOSITE = auto()
    PANDAS = auto()
    POLARS = auto()
    RANDOM = auto()


@dataclass(frozen=True)
class Layout:
    kind: Kind
    base: type = object
    slots: tuple[MemberDescriptorType, ...] = ()
    has_attributes: bool = False


# By the top package and name of a class, or of any of its bases.
_CLASSES = {
    Kind.PANDAS: "pandas.NDFrame",
    Kind.COMPOSITE: "pandas.Index pandas.ExtensionArray scipy._spbase",
    Kind.POLARS: "polars.DataFrame polars.Series",
    Kind.ARROW: "pyarrow.Table pyarrow.RecordBatch pyarrow.Array pyarrow.ChunkedArray",
    Kind.RANDOM: "numpy.Generator numpy.RandomState numpy.BitGenerator",
    Kind.INERT: """
        builtins.module builtins.range builtins.slice builtins.ellipsis builtins.property
        builtins.BaseException builtins.method_descriptor builtins.wrapper_descriptor
        builtins.member_descriptor builtins.getset_descriptor builtins.staticmethod
        builtins.classmethod builtins.NotImplementedType builtins.code builtins.traceback
        builtins.mappingproxy builtins.dict_keys builtins.dict_values builtins.dict_items
        decimal.Decimal fractions.Fraction uuid.UUID enum.Enum re.Pattern re.Match
        pathlib.PurePath _thread.lock _thread.RLock weakref.ReferenceType _abc._abc_data
        types.GenericAlias types.UnionType functools._lru_cache_wrapper
        numpy.generic numpy.dtype numpy.ufunc numpy._ArrayFunctionDispatcher numpy.MaskedConstant
        pyarrow.DataType pyarrow.Schema pyarrow.Field pyarrow.Scalar
        dask.Expr dask.HighLevelGraph
    """,
}
_KINDS = {name: kind for kind, names in _CLASSES.items() for name in names.split()}

_DRAWING = frozenset({"matplotlib", "mpl_toolkits", "seaborn", "plotly", "bokeh"})
_VALUES = frozenset({"datetime", "zoneinfo", "dateutil", "pytz", "operator", "logging"})
# Putting back the Python half of such an object would set it at odds with its other half.
_LIVE = frozenset(
    {"sqlalchemy", "threading", "asyncio", "concurrent", "multiprocessing", "subprocess"}
    | {"traitlets", "pyspark", "cave_magic"}
)
_IMMUTABLE_TYPE = 1 << 8
_BASES = frozenset(
    {object, tuple, frozenset, array.array, SimpleNamespace, random.Random, defaultdict}
    | {*CONTAINERS, *MAPPINGS, *SCALARS}
)


def package(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def is_users(cls: type) -> bool:
    """Defined in the notebook or by a step, and not in a module that was imported."""
    if cls.__module__ == "builtins":  # Also what `exec` gives where there is no `__name__`.
        return not cls.__flags__ & _IMMUTABLE_TYPE
    return cls.__module__ == "__main__" or cls.__module__ not in sys.modules


def layout_of(cls: type) -> Layout:
    packages = {package(base) for base in cls.__mro__}
    if issubclass(cls, type | FunctionType | MethodType | BuiltinMethodType | partial):
        return Layout(Kind.CODE)
    for ancestor in cls.__mro__:
        if kind := _KINDS.get(f"{package(ancestor)}.{ancestor.__name__}"):
            return Layout(kind)
    if "numpy" in packages and issubclass(cls, sys.modules["numpy"].ndarray):
        return Layout(Kind.ARRAY, has_attributes=bool(cls.__dictoffset__))
    if packages & (_DRAWING | _VALUES) or package(cls) == "typing":
        return Layout(Kind.INERT)
    if packages & _LIVE or any(map(_is_resource, cls.__mro__)):
        return Layout(Kind.OPAQUE)
    if package(cls) in ("pandas", "polars") or cls.__name__ == "cython_function_or_method":
        return Layout(Kind.INERT)  # Scalars, dtypes, expressions, lazy frames, groupings, styles.
    base = next(base for base in cls.__mro__ if base in _BASES)
    slots = tuple(_slots(cls))
    if _has_native_state(cls, base, len(slots)):
        # A fit replaces scikit-learn's compiled trees and losses; it does not edit them.
        return Layout(Kind.INERT if "sklearn" in packages else Kind.OPAQUE)
    if issubclass(cls, defaultdict):
        base, slots = dict, (*slots, vars(defaultdict)["default_factory"])
    return Layout(Kind.PYTHON, base, slots, bool(slots or cls.__dictoffset__))


def _is_resource(cls: type) -> bool:
    return callable(vars(cls).get("close")) and not is_users(cls)


def _slots(cls: type) -> Iterator[MemberDescriptorType]:
    for base in cls.__mro__:
        if "__slots__" in vars(base):
            yield from (m for m in vars(base).values() if type(m) is MemberDescriptorType)


def _has_native_state(cls: type, base: type, slots: int) -> bool:
    """Whether instances are larger than their base, slots, dict and weak references explain."""
    pointers = (
        slots
        + (cls.__weakrefoffset__ > 0 and not base.__weakrefoffset__)
        + (bool(cls.__dictoffset__) and not base.__dictoffset__)
        * (cls.__dictoffset__ > 0 or bool(base.__itemsize__))
    )
    return cls.__basicsize__ > base.__basicsize__ + pointers * struct.calcsize("P")
