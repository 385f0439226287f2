"""One face for the frames and series of pandas, Polars and Arrow, and for lazy frames."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from cave_magic.privacy.peek import children, column_at, column_labels, container_base, is_a
from cave_magic.runtime.describe.engines import LAZY_CLASSES
from cave_magic.runtime.describe.literals import is_scalar, plain

_DISPLAYED_ITEMS = 100
_SERIES = {
    "pandas": ("Series", "Index"),
    "polars": ("Series",),
    "pyarrow": ("Array", "ChunkedArray"),
}
_FRAMES = {"pandas": ("DataFrame",), "polars": ("DataFrame",), "pyarrow": ("Table", "RecordBatch")}

Schema = list[tuple[Hashable, object]]


class Lazy(NamedTuple):
    title: str
    schema: Callable[[], Schema]
    """Reading it starts no job."""
    advice: str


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

    def may_be_a_row(self) -> bool:
        """A row of a pandas frame is a series, and is named after a value of the index."""
        if not is_a(self.native, "pandas", "Series"):
            return False
        return type(self.native.name) is not str or self.native.index.dtype.kind not in "iuM"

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


def as_lazy(value: Any) -> Lazy | None:
    known = next((each for each in LAZY_CLASSES if is_a(value, each.module, each.name)), None)
    return known and Lazy(known.title.format(value), lambda: [*known.schema(value)], known.advice)


def holds_lazy(value: object, depth: int = 3) -> bool:
    """Whether displaying a value may run a query: its own, or that of one of its items."""
    if not container_base(value):
        return as_lazy(value) is not None
    items = islice(children(value), _DISPLAYED_ITEMS if depth else 0)
    return any(holds_lazy(item, depth - 1) for _, item in items if not is_scalar(item))


def dtype_of(column: Any) -> Any:
    return column.type if is_a(column, "pyarrow", "Array", "ChunkedArray") else column.dtype


def dtype_text(dtype: object, *, values: bool) -> str:
    """Categories, field names and fill values inside a type are data, so they can be left out."""
    text = re.sub(r"time_unit='\w+', |time_zone=", "", str(dtype)).replace("(None)", "")
    name = re.match(r"[A-Za-z0-9_ ]*", text.removeprefix("!"))[0]  # type: ignore[index]
    if name.lower() in ("enum", "categorical", "dictionary"):
        return name
    temporal = re.fullmatch(r"(?i)(?:datetime|timestamp|timedelta)\w*[\[(][\w ,=/']+[\])]", text)
    if temporal or (values and len(text) <= 80 and text.isprintable()):
        return text
    return name or "other"
