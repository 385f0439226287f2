"""The state of a pandas DataFrame or Series.

A frame is recorded as the very arrays and indexes that it is made of, each with a state of its own.
Putting those back, not copies of them, is what keeps views and lazy copies in step with it.
"""

import sys
import weakref
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from cave_magic.runtime.transactions.arrays import ArrayState, is_array, same_values
from cave_magic.runtime.transactions.states import (
    SCALARS,
    Attributes,
    Bulk,
    DictItems,
    Items,
    State,
    all_same,
    instance_dict,
)

Once = Callable[..., Any]
"""`once(cls, target, *args)` makes a state, or finds the one already made for that object."""

_CACHES = frozenset({"_cache", "_item_cache", "_has_sorted_indices", "_has_canonical_format"})
_PLUMBING = frozenset({"_mgr", "_flags", "_is_copy", "_cacher", "_id", "_references"})


def copy_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return not pandas.__version__.startswith(("1.", "2.")) or (
        pandas.options.mode.copy_on_write is True
    )


def _is_part(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and issubclass(
        type(value), pandas.Index | pandas.api.extensions.ExtensionArray
    )


def _is_arrow(value: object) -> bool:
    return type(value).__module__ == "pyarrow.lib" and hasattr(value, "get_total_buffer_size")


class Cached(Attributes):
    """The attributes of a library object that fills caches when it is merely read."""

    __slots__ = ()

    def _is_cache(self, name: str) -> bool:
        # pandas 2 stores accessors such as `.str` on the instance.
        return name in _CACHES or name in getattr(type(self.target), "_accessors", ())

    def read(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in super().read().items()
            if name not in _PLUMBING and name != "plot" and not self._is_cache(name)
        }

    def restore(self) -> None:
        super().restore()
        attributes = instance_dict(self.target)
        for name in [name for name in attributes if self._is_cache(name)]:
            if type(attributes[name]) is dict:
                attributes[name].clear()
            else:
                del attributes[name]


class Composite(Cached):
    """An index, extension array or sparse matrix. Its caches go stale when any part changes."""

    __slots__ = ("parts",)

    def __init__(self, target: Any, once: Once) -> None:
        super().__init__(target)
        inner = [getattr(target, "_ndarray", None), *self._attributes.values()]
        self.parts: list[State] = [part for value in inner for part in parts_of(value, once)]

    def changed(self) -> bool:
        return super().changed() or any(part.changed() for part in self.parts)

    def holds(self) -> Sequence[object]:
        return ()


class _PartList(Items):
    __slots__ = ()

    def holds(self) -> Sequence[object]:
        """Nothing for the walk to follow, since its items are parts already."""
        return ()


def parts_of(value: Any, once: Once) -> list[State]:
    """The states of an array, index or extension array, and of all that it is made of."""
    if is_array(value):
        return [once(ArrayState, value)]
    if _is_part(value):
        whole = once(Composite, value, once)
        return [whole, *whole.parts]
    if _is_arrow(value):
        return [once(Bulk, value, value.get_total_buffer_size())]
    if issubclass(type(value), list | tuple):  # Such as a MultiIndex's names, levels and codes.
        inner = [part for item in value for part in parts_of(item, once)]
        return [once(_PartList, value, list), *inner] if isinstance(value, list) else inner
    if type(value) is dict:
        return [once(DictItems, value, dict)]
    return []


@dataclass(frozen=True)
class _Block:
    """Columns that share an array."""

    cls: Any
    values: Any
    dtype: Any
    positions: Any
    refs: Any
    parts: list[State]

    def column(self, row: int) -> list[Any]:
        """The arrays behind one column."""
        arrays = [part.values() for part in self.parts if isinstance(part, ArrayState)]
        arrow = [part.target for part in self.parts if isinstance(part, Bulk)]
        return [array[row] if array.ndim == 2 else array for array in arrays] + arrow


def _blocks(frame: Any, once: Once) -> list[_Block]:
    return [
        _Block(
            type(block),
            block.values,
            block.dtype,
            block.mgr_locs.as_array.copy() if frame.ndim == 2 else sys.modules["numpy"].arange(1),
            block.refs,
            parts_of(block.values, once),
        )
        for block in frame._mgr.blocks
    ]


def _same_column(old: _Block, old_row: int, new: _Block, new_row: int) -> bool:
    before, after = old.column(old_row), new.column(new_row)
    if old.dtype != new.dtype or len(before) != len(after):
        return False
    # Unordered categorical dtypes are equal in any order, yet the order gives codes their meaning.
    if old.dtype.name == "category" and not old.dtype.categories.equals(new.dtype.categories):
        return False
    if not before or getattr(old.values, "sp_index", None) is not None:
        # The arrays alone do not tell what such a column holds.
        return old.values is new.values and not any(part.changed() for part in old.parts)
    return all(
        same_values(a, b) if is_array(a) else a is b or a.equals(b)
        for a, b in zip(before, after, strict=True)
    )


def label_text(label: object) -> str:
    if type(label) is tuple:
        return f"({', '.join(map(label_text, label))})"
    known = type(label).__module__.partition(".")[0] in ("numpy", "pandas")
    if known or type(label) in SCALARS or type(label) is date:
        return str(label)
    return f"<{type(label).__name__}>"


@dataclass(frozen=True)
class TableDiff:
    """How a table of any library differs from its recorded state."""

    rows: tuple[int, int]
    added: Sequence[str] = ()
    removed: Sequence[str] = ()
    retyped: Sequence[str] = ()
    edited: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __bool__(self) -> bool:
        lists = self.added, self.removed, self.retyped, self.edited, self.notes
        return self.rows[0] != self.rows[1] or any(lists)


def _labels(frame: Any) -> dict[str, int]:
    """Each column's position under its label's text, with a number for a repeated one."""
    labels = frame.columns.tolist() if frame.ndim == 2 else [""]
    texts = labels if set(map(type, labels)) == {str} else list(map(label_text, labels))
    positions = dict(zip(texts, range(len(texts)), strict=True))
    if len(positions) == len(texts):
        return positions
    positions, seen = {}, Counter[str]()
    for position, text in enumerate(texts):
        name = text
        while name in positions:
            seen[text] += 1
            name = f"{text} ({seen[text] + 1})"
        positions[name] = position
    return positions


class FrameState(Cached):
    __slots__ = (
        "__weakref__",
        "_axes",
        "_axis_parts",
        "_blocks",
        "_duplicates",
        "_labels",
        "_rows",
        "_sharers",
    )

    def __init__(self, target: Any, once: Once) -> None:
        super().__init__(target)
        self._axes = list(target._mgr.axes)
        self._axis_parts = [parts_of(axis, once) for axis in self._axes]
        self._blocks = _blocks(target, once)
        self._labels = _labels(target)
        self._rows = len(self._axes[-1])
        self._duplicates = target.flags.allows_duplicate_labels
        self._sharers: list[weakref.ref[Any]] = []
        if copy_on_write():
            for block in self._blocks:
                self._sharers += block.refs.referenced_blocks
                # While this state lives, pandas copies the array before it writes to it.
                block.refs.add_index_reference(self)

    @property
    def parts(self) -> list[State]:
        groups = [*self._axis_parts, *(block.parts for block in self._blocks)]
        return [part for group in groups for part in group]

    def changed(self) -> bool:
        resized = (len(self.target), self._width()) != (self._rows, len(self._labels))
        return resized or bool(self.diff(self.target))

    def _width(self) -> int:
        return len(self.target.columns) if self.target.ndim == 2 else 1

    def diff(self, frame: Any) -> TableDiff:
        """By value, since pandas regroups a frame's arrays even when it only reads them."""
        labels, rows = _labels(frame), len(frame.index)
        common = [label for label in self._labels if label in labels]
        retyped, edited = [], []
        for text, old, new in self._suspects(frame, labels):
            if old[0].dtype != new[0].dtype:
                retyped.append(text)
            elif rows == self._rows and not _same_column(*old, *new):
                edited.append(text)
        notes = []
        if common != [label for label in labels if label in self._labels]:
            notes.append("columns reordered")
        if rows == self._rows and self._axis_changed(-1, frame.index):
            notes.append("index changed")
        if frame.ndim == 2 and labels == self._labels and self._axis_changed(0, frame.columns):
            notes.append("column index changed")
        if frame is self.target and (
            super().changed() or frame.flags.allows_duplicate_labels != self._duplicates
        ):
            notes.append("metadata changed")
        return TableDiff(
            (self._rows, rows),
            added=[label for label in labels if label not in self._labels],
            removed=[label for label in self._labels if label not in labels],
            retyped=retyped,
            edited=edited,
            notes=notes,
        )

    def _suspects(
        self, frame: Any, labels: dict[str, int]
    ) -> Iterator[tuple[str, tuple[_Block, int], tuple[_Block, int]]]:
        """The columns, then and now, that are not plainly in an untouched array."""
        texts = list(self._labels)
        blocks = _blocks(frame, lambda cls, *args: cls(*args))
        positions = {id(block.values): block.positions.tolist() for block in blocks}
        then: dict[int, tuple[_Block, int]] = {}
        for block in self._blocks:
            moved_to = [labels.get(texts[at]) for at in block.positions.tolist()]
            if moved_to != positions.get(id(block.values)) or any(p.changed() for p in block.parts):
                then |= _places([block])
        now = _places(blocks) if then else {}
        for position in sorted(then):
            if (text := texts[position]) in labels:
                yield text, then[position], now[labels[text]]

    def _axis_changed(self, number: int, axis: Any) -> bool:
        old = self._axes[number]
        if any(part.changed() for part in self._axis_parts[number]):
            return True
        return old is not axis and not (
            all_same(old.names, axis.names) and old.dtype == axis.dtype and old.identical(axis)
        )

    def spare_lazy_copies(self, rewritten: Container[tuple[int, type]]) -> None:
        """Give copies taken since, which still share memory that is to be rewritten, their own."""
        known = {id(ref()) for ref in self._sharers} | set(map(id, self.target._mgr.blocks))
        for block in self._blocks if copy_on_write() else ():
            if any(part.key in rewritten for part in block.parts):
                for other in [ref() for ref in block.refs.referenced_blocks]:
                    if isinstance(other, block.cls) and id(other) not in known:
                        other.values = other.values.copy()

    def restore(self) -> None:
        frame = self.target
        placement = sys.modules["pandas._libs.internals"].BlockPlacement
        shared = copy_on_write()
        blocks = [
            block.cls(
                block.values,
                placement(block.positions.copy() if frame.ndim == 2 else slice(0, self._rows)),
                frame.ndim,
                block.refs if shared else None,
            )
            for block in self._blocks
        ]
        manager = type(frame._mgr).from_blocks(blocks, list(self._axes))
        object.__setattr__(frame, "_mgr", manager)
        frame.flags._allows_duplicate_labels = self._duplicates
        super().restore()


def forget_parent(frame: object, replaced: object) -> None:
    """pandas 2 warns on writes to a slice while its parent lives, as it would only in history."""
    attributes = instance_dict(frame)
    if type(parent := attributes.get("_is_copy")) is weakref.ref and parent() is replaced:
        attributes["_is_copy"] = None


def _places(blocks: list[_Block]) -> dict[int, tuple[_Block, int]]:
    return {int(at): (block, row) for block in blocks for row, at in enumerate(block.positions)}
