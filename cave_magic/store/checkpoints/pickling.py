"""Pickles entries one after another with one memo, so that they share objects as they did."""

import io
import marshal
import os
import pickle
import sys
import time
from collections.abc import Iterator, Mapping
from importlib.util import MAGIC_NUMBER
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeAliasType

import cloudpickle  # type: ignore[import-untyped]

from cave_magic.privacy import Redactor
from cave_magic.privacy.peek import is_a
from cave_magic.store.checkpoints import rebuilding
from cave_magic.store.checkpoints.columns import SecretColumns
from cave_magic.store.checkpoints.container import CHUNK, Pieces, WriteFailed, Writer

Entry = tuple[str, str]
"""`variable` or `extra`, and a name."""

_FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__", "__dict__"),
    *("__defaults__", "__kwdefaults__", "__type_params__"),
)
_WORK_PER_BACKUP = 5
POLARS_PART = 1 << 25
"""Large enough that the allocator gives each part's memory back as soon as it is freed."""


class Unsavable(Exception):
    """Its message is the reason that the user reads."""


def reason(error: BaseException) -> str:
    if isinstance(error, Unsavable):
        return str(error)
    return f"it cannot be pickled ({str(error)[:200] or type(error).__name__})"


class Rules:
    """What the picklers of one save have in common."""

    def __init__(self, namespace: Mapping[str, object], redactor: Redactor) -> None:
        self.redactor = redactor
        self.columns = SecretColumns(redactor)
        self._namespace = namespace

    def is_namespace(self, scope: dict[str, Any]) -> bool:
        """Whether these globals are where the variables came from."""
        return scope is self._namespace


class _LiveNamespace:
    def __reduce__(self) -> tuple[Any, ...]:
        return rebuilding.live_namespace, ()


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Any, rules: Rules) -> None:
        # The callback must not refer to the pickler, or the memo would outlive the save.
        buffers: list[Pieces] = []
        streamed: list[Pieces] = []
        super().__init__(
            file, 5, lambda buffer: buffers.append(streamed.pop() if streamed else [buffer.raw()])
        )
        self.rules, self.buffers, self._streamed = rules, buffers, streamed

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is CodeType:
            return rebuilding.code, (MAGIC_NUMBER, marshal.dumps(value))
        if kind is TypeAliasType and value.__module__ in ("__main__", rebuilding.__name__):
            return rebuilding.alias, (value.__name__, value.__value__, value.__type_params__)
        if kind is CellType:
            return _cell(value)
        if kind is FunctionType and self.rules.is_namespace(value.__globals__):
            # Annotations stay unevaluated, since they may name what is not defined.
            annotations = "__annotate__" if value.__annotate__ else "__annotations__"
            state = {name: getattr(value, name) for name in (*_FUNCTION_ATTRIBUTES, annotations)}
            parts = value.__code__, _LiveNamespace(), value.__closure__
            return rebuilding.function, parts, state, None, None, rebuilding.set_attributes
        if issubclass(kind, ModuleType) and id(sys.modules.get(value.__name__)) == id(value):
            return rebuilding.module, (value.__name__, _submodules(value))
        if value is os.environ:
            raise Unsavable("it holds the environment, where secrets are kept")
        if issubclass(kind, io.IOBase) and not issubclass(kind, io.StringIO | io.BytesIO):
            raise Unsavable("it is, or holds, a file handle")
        if is_a(value, "pandas._libs.internals", "Block"):
            return value.__reduce__()  # Its `__reduce_ex__` copies an array that has gaps.
        if _would_be_copied(value):
            # The empty buffer keeps a place, which the array's own bytes then take.
            self._streamed.append(_pieces(value))
            return kind, (value.shape, value.dtype, pickle.PickleBuffer(bytearray()))
        if (cleared := self.rules.columns.without_secrets(value)) is not value:
            return rebuilding.same, (cleared,)
        if slices := _polars_parts(value):
            self._streamed += map(_serialized, reversed(slices))
            return rebuilding.polars_frame, tuple(pickle.PickleBuffer(bytearray()) for _ in slices)
        return super().reducer_override(value)


def _cell(cell: CellType) -> tuple[Any, ...]:
    """Filled after it is made, so that closures can share it and refer to themselves."""
    try:
        state = {"cell_contents": cell.cell_contents}
    except ValueError:
        state = {}
    return rebuilding.cell, (), state, None, None, rebuilding.set_attributes


def _submodules(module: ModuleType) -> list[str]:
    """After `import xml.dom`, the variable `xml` alone would not bring `xml.dom` back."""
    found = []
    for name, item in list(vars(module).items()):
        inside = type(item) is ModuleType and item.__name__ == f"{module.__name__}.{name}"
        if inside and not name.startswith("_"):
            found += [item.__name__, *_submodules(item)]
    return found


def _would_be_copied(value: Any) -> bool:
    """NumPy hands over no buffer for dates, or for an array with gaps."""
    if not is_a(value, "numpy", "ndarray") or type(value) is not sys.modules["numpy"].ndarray:
        return False
    kind = value.dtype.kind
    return bool(
        value.nbytes > CHUNK and (kind in "mM" or (kind in "biufc" and not value.flags.forc))
    )


def _pieces(array: Any) -> Iterator[Any]:
    numpy = sys.modules["numpy"]
    flags = ["external_loop", "buffered"]
    for piece in numpy.nditer(array, flags, order="C", buffersize=CHUNK // array.itemsize):
        yield numpy.ascontiguousarray(piece).view(numpy.uint8)


def _polars_parts(value: Any) -> list[Any]:
    """Polars pickles a frame as one copy of it all, so a large one goes in runs of rows."""
    if not is_a(value, "polars", "DataFrame") or type(value) is not sys.modules["polars"].DataFrame:
        return []
    if (count := value.estimated_size() // POLARS_PART) < 2:
        return []
    value.head(1).serialize()  # A column of objects must fail now, as this variable's fault.
    return list(value.iter_slices(-(-value.height // count)))


def _serialized(part: Any) -> Iterator[bytes]:
    yield part.serialize()


def dump_all(
    entries: Mapping[Entry, object], writer: Writer, rules: Rules
) -> tuple[list[Pieces], dict[Entry, str]]:
    """The buffers that are still to be written, and why any entry could not be pickled.

    A failed entry leaves objects in the memo that are not in the file, so both go back to a backup.
    Copying the memo takes time, so it is done only once enough work has gathered to be worth it.
    """
    failures: dict[Entry, str] = {}
    order, position = list(entries), 0
    pickler = Pickler(writer, rules)
    backup, mark, resume, due = Pickler(writer, rules), writer.mark(), 0, 0.0
    while position < len(order):
        entry = order[position]
        if (now := time.perf_counter()) > due:
            backup, mark, resume = _copy(pickler, writer), writer.mark(), position
            due = now + (time.perf_counter() - now) * _WORK_PER_BACKUP
        position += 1
        try:
            if entry not in failures:
                pickler.dump(entries[entry])
        except WriteFailed:
            raise
        except Exception as error:
            failures[entry] = reason(error)
            writer.rewind(mark)
            pickler, position = _copy(backup, writer), resume
    return pickler.buffers, failures


def _copy(pickler: Pickler, writer: Writer) -> Pickler:
    copy = Pickler(writer, pickler.rules)
    copy.memo, copy.globals_ref = pickler.memo, pickler.globals_ref
    copy.buffers.extend(pickler.buffers)
    return copy
