"""A frame in words: a head line, and a short line for each column."""

from collections import Counter
from collections.abc import Hashable
from datetime import datetime
from typing import Any

from cave_magic.privacy.peek import is_a
from cave_magic.privacy.sampling import EXACT_ROWS, positions
from cave_magic.runtime.describe.frames import Frame, Lazy, dtype_of, dtype_text
from cave_magic.runtime.describe.literals import count, literal
from cave_magic.runtime.describe.tables import Column, profile
from cave_magic.runtime.describe.view import (
    LABEL_WIDTH,
    Outline,
    Parts,
    View,
    has_label,
    label_text,
    only_notes,
)

_LISTED_VALUES = 12
_LISTED_CHARACTERS = 240


def frame_outline(name: str, frame: Frame, view: View) -> Outline:
    head = f"{frame.library} {frame.class_name}, {count(frame.rows, 'row')}"

    def parts() -> Parts:
        labels = frame.labels()
        repeats = Counter(labels) if len(set(labels)) < len(labels) else {}
        notes = _index_notes(frame, view)
        if view.values and frame.rows > EXACT_ROWS:
            notes.insert(0, "(ranges and values are from a sample)")

        def facts(position: int) -> str:
            return _facts(labels[position], frame.column(position), frame.rows, view, name)

        def line(position: int) -> str:
            label = labels[position]
            text = label_text(label)
            if repeats.get(label, 0) > 1 or not _is_addressable(label):
                way = f".iloc[:, {position}]" if frame.library == "pandas" else f"column {position}"
                text += f" (use {way})"
            return f"- {text}: {facts(position)}"

        if not frame.is_series:
            return Parts("column", labels, line, (*notes, *([] if labels else ["no columns"])))
        permits = view.knows if frame.may_be_a_row() else view.permits
        named = has_label(labels[0]) and permits(labels[0])
        title = f"values, named {label_text(labels[0])}" if named else "values"
        return only_notes(*notes, f"{title}: {facts(0)}")

    return Outline(head, parts, tabular=not frame.is_series)


def lazy_outline(lazy: Lazy, view: View) -> Outline:
    def parts() -> Parts:
        schema = lazy.schema()

        def line(position: int) -> str:
            label, dtype = schema[position]
            return f"- {label_text(label)}: {dtype_text(dtype, values=view.values)}"

        return Parts("column", [label for label, _ in schema], line, (lazy.advice,))

    return Outline(f"{lazy.title}, lazy", parts, tabular=True)


def index_levels(index: Any) -> list[Any]:
    """A long MultiIndex is sampled first, since reading a level builds it for every row."""
    if not is_a(index, "pandas", "MultiIndex"):
        return [index]
    if len(index) > EXACT_ROWS:
        index = index.take(positions(len(index)))
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _is_addressable(label: object) -> bool:
    if type(label) is tuple:
        return all(type(level) is bool or _is_addressable(level) for level in label)
    if type(label) is str:
        return len(label) <= LABEL_WIDTH
    return type(label) in (int, float) and label == label


def _index_notes(frame: Frame, view: View) -> list[str]:
    index = frame.index()
    notes = []
    for level in index_levels(index)[:5] if index is not None else ():
        named = level.name is not None and view.permits(level.name)
        title = f"index {label_text(level.name)}" if named else "index"
        notes.append(f"{title}: {_facts(level.name, level, frame.rows, view, '')}")
    return notes


def _facts(label: Hashable, data: Any, rows: int, view: View, variable: str) -> str:
    if not view.values:
        return dtype_text(dtype_of(data), values=False)
    column = profile(label, data, variable)
    facts = [column.dtype + (f" holding {column.looks_like}s" if column.looks_like else "")]
    if content := _content(column, sampled=rows > EXACT_ROWS):
        facts.append(content)
    nulls = "; has nulls" if rows > EXACT_ROWS else f"; {column.nulls} null"
    return ", ".join(facts) + (nulls if column.nulls else "")


def _content(column: Column, *, sampled: bool) -> str:
    if column.secret:
        return "secret"
    if column.low is not None:
        low, high = _bound(column.low), _bound(column.high)
        return f"always {low}" if column.low == column.high else f"{low} to {high}"
    if not column.values or column.kind == "boolean":
        return ""
    if column.distinct and column.distinct <= _LISTED_VALUES and not column.looks_like:
        listing = ", ".join(literal(value, 50) for value in column.values)
        if len(listing) <= _LISTED_CHARACTERS:
            return f"values {listing}"
    examples = [literal(value, 40, items=3) for value in column.values[:2]]
    if len(examples[0]) > 20 or column.looks_like == "date":
        del examples[1:]
    distinct = f"{column.distinct} distinct, " if column.distinct and not sampled else ""
    return f"{'' if column.looks_like else distinct}e.g. {', '.join(examples)}"


def _bound(value: object) -> str:
    if type(value) is float:
        if abs(value) < 100:
            return f"{value:.4g}"
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, datetime):
        return str(value)[:16].removesuffix(" 00:00")
    return literal(value)
