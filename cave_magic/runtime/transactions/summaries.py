"""A change in a few words: types, shapes and column labels, but never a value."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cave_magic.runtime.transactions.arrays import ArrayState
from cave_magic.runtime.transactions.kinds import Kind, layout_of
from cave_magic.runtime.transactions.pandas_frames import FrameState, TableDiff
from cave_magic.runtime.transactions.polars_frames import PolarsState
from cave_magic.runtime.transactions.snapshot import Graph
from cave_magic.runtime.transactions.states import CONTAINERS, MISSING, Items, Position
from cave_magic.steps import Change

_LABELS = 5
_LABEL_LENGTH = 40


def change_of(name: str, before: Graph, after: object) -> Change:
    """What became of a variable that is known to differ from its recorded graph."""
    if after is MISSING:
        return Change(name, "deleted")
    outline, difference = type(after).__name__, ""
    with suppress(Exception):  # A broken object is no reason to lose the step's history.
        outline = _outline(after)
        if type(before.root) is type(after):
            difference = _difference(before, after)
    if before.root is MISSING:
        return Change(name, "created", f"new {outline}")
    if before.root is after:
        return Change(name, "changed", difference or "contents changed")
    return Change(name, "rebound", difference or f"now {outline}")


def _outline(value: Any) -> str:
    if issubclass(type(value), type):
        return "class"
    layout, name = layout_of(type(value)), type(value).__name__
    if layout.kind in (Kind.PANDAS, Kind.POLARS) and len(value.shape) == 1:
        return f"{name}, {_count(len(value), 'row')}"
    if layout.kind in (Kind.PANDAS, Kind.POLARS, Kind.ARRAY) and value.shape:
        return f"{name}, {_shape(value.shape)}"
    base: Any = layout.base
    if base in (*CONTAINERS, tuple, frozenset):
        return f"{name}, {_count(base.__len__(value), 'item')}"
    return name


def _difference(before: Graph, after: Any) -> str:
    in_place = before.root is after
    match before.states[0] if before.states else None:
        case FrameState() | PolarsState() as table:
            return _table(table.diff(after))
        case ArrayState() as array if array.shape != after.shape:
            return f"shape {_shape(array.shape)} → {_shape(after.shape)}"
        case ArrayState() as array if array.dtype != after.dtype:
            return f"{array.dtype.name} → {after.dtype.name}"
        case ArrayState() if in_place:
            return "values changed"
        case Items() as items if len(items.saved) != items.base.__len__(after):
            return f"{len(items.saved):,} → {_count(items.base.__len__(after), 'item')}"
        case Position() if in_place:
            return "random state changed"
    return ""


def _table(diff: TableDiff) -> str:
    before, after = diff.rows
    phrases = [f"{before:,} → {_count(after, 'row')}"] if before != after else []
    for lead, labels in (("+", diff.added), ("-", diff.removed)):
        if labels:
            phrases.append(f"{lead} {_listed(labels)}")
    for lead, labels in (("type changed", diff.retyped), ("values changed", diff.edited)):
        if labels:
            phrases.append(f"{lead} in {_listed(labels)}" if any(labels) else lead)
    return ", ".join([*phrases, *diff.notes])


def _listed(labels: Sequence[str]) -> str:
    shown = [x if len(x) <= _LABEL_LENGTH else f"{x[:_LABEL_LENGTH]}…" for x in labels[:_LABELS]]
    rest = len(labels) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def _shape(shape: Sequence[int]) -> str:
    return " × ".join(f"{length:,}" for length in shape) or "()"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
