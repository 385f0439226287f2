"""Notices changes made in place: always in a small value, by a sample in a large one."""

import marshal
import sys
import zlib
from dataclasses import dataclass
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from cave_magic.privacy.peek import children, container_base, is_a
from cave_magic.privacy.sampling import EXACT_ROWS, positions, sample
from cave_magic.protocols import Teammate
from cave_magic.runtime.describe.catalogs import as_database
from cave_magic.runtime.describe.definitions import is_opaque
from cave_magic.runtime.describe.frame_text import index_levels
from cave_magic.runtime.describe.frames import Frame, as_frame, as_lazy
from cave_magic.runtime.describe.literals import is_scalar

_OBJECTS = 5000
_COLUMN_COST = 25
_LONG_COLUMN_COST = 100
_DEPTH = 8
_WITHOUT_REFERENCES = 2
"""The last marshal format whose bytes depend on the values alone."""


@dataclass(frozen=True)
class Fingerprint:
    digest: int
    exact: bool
    """Whether an equal digest proves that nothing changed."""


def fingerprint(value: object) -> Fingerprint:
    reader = _Reader()
    try:
        return Fingerprint(reader.digest(value, _DEPTH), reader.exact)
    except Exception:
        return Fingerprint(0, exact=False)


class _Reader:
    def __init__(self) -> None:
        self.exact = True
        self._room = _OBJECTS

    def digest(self, value: Any, depth: int) -> int:
        cls = type(value)
        if cls in (str, bytes):
            return hash(value)
        if is_scalar(value):
            return hash(hex(value) if cls is int else repr(value))
        if issubclass(cls, Teammate):
            return hash(value.introduce())
        if depth == 0 or self._room <= 0:
            self.exact = False
            return 0
        if base := container_base(value):
            return hash((base.__len__(value), self._items(children(value), depth)))
        if frame := as_frame(value):
            return self._frame(frame, depth)
        if is_a(value, "numpy", "ndarray"):
            return self._array(value, depth)
        if database := as_database(value):
            self.exact = False
            # A server is not asked before every question, only when a cell has used it.
            on_a_server = (
                is_a(value, "sqlalchemy.engine", "Engine", "Connection")
                and value.dialect.name != "sqlite"
            )
            return 0 if on_a_server else hash(repr(database[1]()))
        if lazy := as_lazy(value):
            # Dask adds a column in place.
            return hash((id(value), repr(lazy.schema())))
        if issubclass(cls, (type, FunctionType, ModuleType)):
            return id(value)
        if is_opaque(value):
            # Its caches change as it is used, so only what it has learnt or been given counts.
            self.exact = False
            public = ((key, item) for key, item in children(value) if str(key)[0] != "_")
            return self._items(public, 1)
        return self._items(children(value), depth)

    def _items(self, items: Any, depth: int) -> int:
        room = max(self._room, 0)
        taken = list(islice(items, room + 1))
        self.exact &= len(taken) <= room
        self._room -= len(taken) // 2 if len(taken) > room else len(taken)
        digest = self.digest
        return hash(tuple((digest(key, 1), digest(item, depth - 1)) for key, item in taken))

    def _array(self, array: Any, depth: int) -> int:
        shape = array.shape
        if array.size > EXACT_ROWS:
            self.exact = False
            array = array.flat[positions(array.size)]
        if not array.dtype.hasobject:
            return hash((shape, array.dtype.str, zlib.crc32(array.tobytes())))
        cells = array.ravel().tolist()
        kinds = set(map(type, cells))
        if kinds <= {str, float, bool, type(None)}:
            # Not hash(), for which NaN is its identity and -1.0 is -2.0.
            return hash((shape, zlib.crc32(marshal.dumps(cells, _WITHOUT_REFERENCES))))
        return hash((shape, self._items(((None, cell) for cell in cells), depth)))

    def _frame(self, frame: Frame, depth: int) -> int:
        if frame.library == "pyarrow":
            return id(frame.native)
        labels = frame.labels()
        cost = _COLUMN_COST if frame.rows <= 1000 else _LONG_COLUMN_COST
        read = min(len(labels), max(self._room // cost, 1))
        self._room -= read * cost
        self.exact &= read == len(labels) and frame.rows <= EXACT_ROWS
        columns = [frame.column(position) for position in range(read)]
        if (index := frame.index()) is not None:
            columns += index_levels(index)
            labels = [*labels, *index.names]
        digests = tuple(self._column(sample(column), depth) for column in columns)
        return hash((frame.rows, tuple(labels), digests))

    def _column(self, column: Any, depth: int) -> int:
        if is_a(column, "polars", "Series"):
            if column.dtype.is_object():
                return self.digest(column.to_list(), depth)
            return hash((str(column.dtype), column.hash().implode().hash()[0]))
        import numpy

        array = column.array
        if is_a(array, "pandas", "Categorical"):
            arrays = [array.codes, numpy.asarray(array.categories[:1000])]
        elif is_a(array, "pandas.arrays", "DatetimeArray", "PeriodArray"):
            arrays = [array.asi8]
        elif column.dtype.kind in "iufb" and not isinstance(column.dtype, numpy.dtype):
            arrays = [array.isna(), array.to_numpy(column.dtype.type, na_value=0)]
        elif is_a(array, "pandas.arrays", "ArrowStringArray") and len(array):
            _, *buffers = (
                sys.modules["pyarrow"].concat_arrays(array.__arrow_array__().chunks).buffers()
            )
            return hash(tuple(map(zlib.crc32, [array.isna(), *buffers])))
        else:
            arrays = [array.to_numpy(na_value=None) if column.dtype == "string" else array]
        digests = (self._array(numpy.asarray(part), depth) for part in arrays)
        return hash((column.dtype.name, *digests))
