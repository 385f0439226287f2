"""The state of a Polars DataFrame or Series. A clone shares memory until either side writes."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

from cave_magic.runtime.transactions.pandas_frames import TableDiff
from cave_magic.runtime.transactions.states import State, all_same


def _is_series(table: Any) -> bool:
    return isinstance(table, sys.modules["polars"].Series)


def _columns(table: Any) -> dict[str, Any]:
    return {"": table} if _is_series(table) else {c.name: c for c in table.get_columns()}


def _holds_objects(column: Any) -> bool:
    return bool(column.dtype == sys.modules["polars"].Object)


def _same_column(old: Any, new: Any) -> bool:
    if _holds_objects(old):
        return all_same(old.to_list(), new.to_list())
    return bool(old.equals(new))


class PolarsState(State):
    __slots__ = ("_saved",)

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self._saved = target.clone()

    def changed(self) -> bool:
        return bool(self._saved.shape != self.target.shape or self.diff(self.target))

    def diff(self, table: Any) -> TableDiff:
        old, new = _columns(self._saved), _columns(table)
        common = [name for name in old if name in new]
        alike = [name for name in common if old[name].dtype == new[name].dtype]
        rows = len(self._saved), len(table)
        notes = []
        if common != [name for name in new if name in old]:
            notes.append("columns reordered")
        if _is_series(table) and table.name != self._saved.name:
            notes.append("metadata changed")
        return TableDiff(
            rows,
            added=[name for name in new if name not in old],
            removed=[name for name in old if name not in new],
            retyped=[name for name in common if old[name].dtype != new[name].dtype],
            edited=[n for n in alike if rows[0] == rows[1] and not _same_column(old[n], new[n])],
            notes=notes,
        )

    def restore(self) -> None:
        handle = "_s" if _is_series(self.target) else "_df"
        setattr(self.target, handle, getattr(self._saved, handle).clone())

    def holds(self) -> Collection[object]:
        columns = filter(_holds_objects, _columns(self._saved).values())
        return [cell for column in columns for cell in column.to_list()]

    def buffers(self) -> Mapping[int, int]:
        # Polars does not say which memory clones share, so each counts in full.
        return {id(self): int(self._saved.estimated_size())}
