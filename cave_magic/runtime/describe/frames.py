"""One face for the frames and series of pandas, Polars and Arrow, and for lazy frames."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from cave_magic.privacy.peek import column_at, column_labels, is_a
from cave_magic.runtime.describe.literals import plain

_SERIES = {
    "pandas": ("Series", "Index"),
    "polars": ("Series",),
    "pyarrow": ("Array", "ChunkedArray"),
}
_FRAMES = {"pandas": ("DataFrame",), "polars": ("DataFrame",), "pyarrow": ("Table", "RecordBatch")}

Schema = list[tuple[Hashable, object]]
_LAZY: tuple[tuple[str, str, str, Callable[[Any], Any]], ...] = (
    ("polars", "LazyFrame", "polars LazyFrame", lambda frame: frame.collect_schema().items()),
    (
        "duckdb",
        "DuckDBPyRelation",
        "duckdb relation",
        lambda relation: zip(relation.columns, relation.types, strict=True),
    ),
    ("dask.dataframe", "DataFrame", "dask DataFrame", lambda frame: frame.dtypes.items()),
    ("dask.dataframe", "Series", "dask Series", lambda series: [(series.name, series.dtype)]),
    ("ibis.expr.types", "Table", "ibis Table", lambda table: table.schema().items()),
    ("pyspark.sql", "DataFrame", "pyspark DataFrame", lambda frame: frame.dtypes),
    ("pyspark.sql.connect.dataframe", "DataFrame", "pyspark DataFrame", lambda frame: frame.dtypes),
    (
        "pyarrow.dataset",
        "Dataset",
        "pyarrow Dataset",
        lambda dataset: zip(dataset.schema.names, dataset.schema.types, strict=True),
    ),
)


@dataclass(frozen=True)
class Frame:
    """Data held in memory. A series is a frame of one column."""

    native: Any
    library: str
    class_name: str
    is_series: bool

    @property
    def rows(self) -> int:
        return len(self.native)

    def labels(self) -> Sequence[Hashable]:
        if self.is_series:
            return [plain(getattr(self.native, "name", None))]
        return listed(column_labels(self.native))

    def column(self, position: int) -> Any:
        return self.native if self.is_series else column_at(self.native, position)

    def index(self) -> Any:
        """The pandas index, unless it only numbers the rows."""
        if not is_a(self.native, "pandas", "DataFrame", "Series"):
            return None
        index = self.native.index
        numbering = is_a(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1)
        return None if numbering and index.name is None else index


def listed(labels: Any) -> list[Hashable]:
    return labels if type(labels) is list else list(labels.tolist())


def as_frame(value: object) -> Frame | None:
    for classes in (_FRAMES, _SERIES):
        for library, names in classes.items():
            for name in names:
                if is_a(value, library, name):
                    return Frame(value, library, name, classes is _SERIES)
    return None


def as_lazy(value: object) -> tuple[str, Callable[[], Schema]] | None:
    """A lazy frame's title, and how to get its schema without starting a job."""
    for module, name, title, schema in _LAZY:
        if is_a(value, module, name):
            return title, partial(_read, schema, value)
    return None


def _read(schema: Callable[[Any], Any], value: object) -> Schema:
    return list(schema(value))


def dtype_of(column: Any) -> Any:
    return column.type if is_a(column, "pyarrow", "Array", "ChunkedArray") else column.dtype


def dtype_text(dtype: object, *, values: bool) -> str:
    """Categories, field names and fill values inside a type are data, so they can be left out."""
    text = re.sub(r"time_unit='\w+', |time_zone=", "", str(dtype)).replace("(None)", "")
    name = re.match(r"[A-Za-z0-9_ ]*", text)[0]  # type: ignore[index]
    if name.lower() in ("enum", "categorical", "dictionary"):
        return name
    temporal = re.fullmatch(r"(?i)(?:datetime|timestamp|timedelta)\w*[\[(][\w ,=/']+[\])]", text)
    if temporal or (values and len(text) <= 80 and text.isprintable()):
        return text
    return name or "other"
