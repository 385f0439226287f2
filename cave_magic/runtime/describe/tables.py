"""The figures behind a frame's description: exact for a small frame, from a sample otherwise."""

import re
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

from cave_magic.privacy.names import is_secret_column, looks_secret
from cave_magic.privacy.peek import is_a, to_list
from cave_magic.privacy.sampling import EXACT_ROWS, sample
from cave_magic.runtime.describe.frames import as_frame, as_lazy, dtype_of, dtype_text
from cave_magic.runtime.describe.literals import is_scalar, plain

Kind = Literal["integer", "float", "boolean", "datetime", "text", "other"]

MOST_VALUES = 30
_MOST_COLUMNS = 100
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("boolean", r"bool"),
    ("integer", r"(?:u|big|small|tiny|huge)*int(?:eger|\d+)?\b"),
    ("float", r"float|double|halffloat|decimal"),
    ("datetime", r"date|timestamp"),
    (
        "text",
        r"(?:large_)?(?:str|string|utf8|string_view)\b|object|varchar|categor|enum|dictionary",
    ),
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)(?:\d{4}[-/]\d\d?[-/]\d\d?|\d{4}-(?:0\d|1[012])|\d\d?[-/]\d\d?[-/](?:\d\d){1,2}"
    rf"|\d\d?\.\d\d?\.\d{{4}}|(?:\d\d?[ -])?{_MONTH}[ -](?:\d\d?,? )?\d{{2,4}})"
    r"(?:[T ]\d\d?:\d\d.{0,20})?"
)
_NUMBER = r"[-+(]?[$€£¥]? ?-?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)? ?[%€)]?"


@dataclass(frozen=True)
class Column:
    """In a sampled table, every figure is the sample's."""

    label: Hashable
    dtype: str
    kind: Kind
    nulls: int = 0
    distinct: int | None = None
    values: tuple[Any, ...] = ()
    """Most frequent first. Floats and dates have a range instead."""
    low: Any = None
    high: Any = None
    looks_like: Literal["date", "number"] | None = None
    secret: bool = False


@dataclass(frozen=True)
class Table:
    library: str
    rows: int | None
    """None for a lazy frame, whose columns have only labels and types."""
    sampled: bool
    columns: tuple[Column, ...]


def table_profile(
    value: object, labels: Collection[Hashable] | None = None, *, name: str = ""
) -> Table | None:
    """Profiles the columns in `labels`, or the first hundred. `name` is the variable's."""

    asked = set(labels or ())

    def wanted(present: Collection[Hashable]) -> list[tuple[int, Hashable]]:
        chosen = [pair for pair in enumerate(present) if labels is None or pair[1] in asked]
        return chosen[:_MOST_COLUMNS] if labels is None else chosen

    if (frame := as_frame(value)) and not frame.is_series:
        columns = [profile(label, frame.column(i), name) for i, label in wanted(frame.labels())]
        return Table(frame.library, frame.rows, frame.rows > EXACT_ROWS, tuple(columns))
    if (lazy := as_lazy(value)) and (schema := lazy.schema()):
        columns = [_typed(label, schema[i][1]) for i, label in wanted([n for n, _ in schema])]
        return Table(lazy.title.split()[0], None, False, tuple(columns))
    return None


def profile(label: Hashable, column: Any, variable: str = "") -> Column:
    """A column that cannot be read still gives its label and type."""
    typed = _typed(label, dtype_of(column))
    try:
        measured = _measure(typed, sample(column))
    except Exception:
        return typed
    names = (label, variable)
    if typed.kind != "boolean" and any(is_secret_column(name, measured.values) for name in names):
        return replace(typed, nulls=measured.nulls, secret=True)
    if len(column) > EXACT_ROWS:
        measured = _with_rare_categories(measured, dtype_of(column))
    return replace(measured, secret=False, looks_like=_looks_like(measured))


def _with_rare_categories(column: Column, dtype: Any) -> Column:
    """A sample can miss a category, but the type knows them all."""
    declares = is_a(dtype, "pandas", "CategoricalDtype") or is_a(dtype, "polars", "Enum")
    if not declares or len(dtype.categories) > MOST_VALUES:
        return column
    values = tuple(dict.fromkeys([*column.values, *to_list(dtype.categories)]))
    return replace(column, values=values, distinct=len(values))


def _typed(label: Hashable, dtype: object) -> Column:
    text = dtype_text(dtype, values=True)
    kind = next((kind for kind, pattern in _KINDS if re.match(pattern, text.lower())), None)
    return Column(label, text, kind or "other", secret=looks_secret(label))


def _measure(typed: Column, data: Any) -> Column:
    if is_a(data, "pandas", "Series", "Index"):
        if typed.dtype == "object":
            return _measure_objects(typed, data)
        return _measure_pandas(typed, data)
    if is_a(data, "polars", "Series"):
        return _measure_polars(typed, data)
    return _measure_arrow(typed, data)


def _measure_pandas(typed: Column, data: Any) -> Column:
    array = data.array
    missing = array.isna()
    column = replace(typed, nulls=int(missing.sum()))
    if column.nulls == len(array):
        return column
    if typed.kind in ("integer", "float", "datetime") or data.dtype.kind == "m":
        column = replace(column, low=plain(data.min()), high=plain(data.max()))
    if typed.kind == "other":
        return replace(column, values=tuple(array[~missing][:2]))
    if typed.kind in ("float", "datetime"):
        return column
    import numpy

    codes, uniques = array.factorize()
    order = numpy.argsort(-numpy.bincount(codes[codes >= 0]), kind="stable")[:MOST_VALUES]
    values = tuple(map(plain, uniques.take(order).tolist()))
    return replace(column, distinct=len(uniques), values=values)


def _measure_objects(typed: Column, data: Any) -> Column:
    """Cells may be anything, so they are hashed and compared only if their types are known."""
    array = data.to_numpy()
    cells = array[~data.array.isna()].tolist()
    column = replace(typed, nulls=len(array) - len(cells))
    examples = dict(zip(map(type, reversed(cells)), reversed(cells), strict=True))
    if examples.keys() <= {str} or examples.keys() == {bool}:
        kind: Kind = "boolean" if bool in examples else "text"
        counts = Counter(cells)
        values = tuple(value for value, _ in counts.most_common(MOST_VALUES))
        return replace(column, kind=kind, distinct=len(counts), values=values)
    held = " and ".join(sorted(cls.__name__ for cls in examples)[:4])
    column = replace(column, kind="other", dtype=f"object holding {held}")
    if len(examples) == 1 and is_scalar(cells[0]) and type(cells[0]) not in (bytes, complex):
        return replace(column, low=plain(min(cells)), high=plain(max(cells)))
    return replace(column, values=tuple(map(plain, reversed(examples.values())))[:4])


def _measure_polars(typed: Column, data: Any) -> Column:
    present = data.drop_nulls()
    column = replace(typed, nulls=data.null_count())
    if typed.kind in ("integer", "float", "datetime"):
        column = replace(column, low=present.min(), high=present.max())
    if typed.kind == "other" or typed.dtype == "Object":
        return replace(column, kind="other", values=tuple(to_list(present[:2])))
    if typed.kind in ("float", "datetime"):
        return column
    counts = present.unique_counts() if len(present) else present.cast(int)
    top = counts.to_frame("n").with_row_index().sort("n", descending=True, maintain_order=True)
    values = present.unique(maintain_order=True).gather(top["index"][:MOST_VALUES])
    return replace(column, distinct=len(counts), values=tuple(to_list(values)))


def _measure_arrow(typed: Column, data: Any) -> Column:
    import pyarrow.compute

    present = data.drop_null()
    column = replace(typed, nulls=data.null_count)
    if typed.kind in ("integer", "float", "datetime"):
        extremes = pyarrow.compute.min_max(present).as_py()
        column = replace(column, low=extremes["min"], high=extremes["max"])
    if typed.kind == "other":
        return replace(column, values=tuple(to_list(present[:2])))
    if typed.kind in ("float", "datetime"):
        return column
    counts = present.value_counts()
    order = pyarrow.compute.array_sort_indices(counts.field("counts"), order="descending")
    values = counts.field("values").take(order[:MOST_VALUES])
    return replace(column, distinct=len(counts), values=tuple(to_list(values)))


def _looks_like(column: Column) -> Literal["date", "number"] | None:
    """Allows for a few placeholders, such as 'n/a', which are often why a column is text."""
    texts = [value[:60].strip() for value in column.values if type(value) is str]

    def mostly(pattern: str) -> bool:
        return 4 * sum(bool(re.fullmatch(pattern, text)) for text in texts) >= 3 * len(texts)

    if column.kind != "text" or not texts:
        return None
    return "date" if mostly(_DATE) else "number" if mostly(_NUMBER) else None
