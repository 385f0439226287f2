"""Checks the values that a draft compares with against the whole live column."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.repairs import apply, column_of
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.senses import shortens

_LISTED = 8


@dataclass(frozen=True)
class Absent:
    label: str
    value: str
    candidates: list[str]
    """What it may stand for. Never a look-alike: Austria is not a misspelt Australia."""

    def __str__(self) -> str:
        return f"{self.value!r} does not occur in {self.label!r}."

    @property
    def remedy(self) -> str:
        return f"{self} Use {' or '.join(map(literal, self.candidates))}."


def check(code: str, reading: Reading, variables: Mapping[str, Any]) -> tuple[str, list[Absent]]:
    """The code with the column's own spelling, and the values that the column lacks."""
    edits, absent = [], []
    for label, node in _comparisons(ast.parse(code)) if reading.sees_values else ():
        value, present = str(node.value), _distinct(label, reading, variables)
        if not present or value in present:
            continue
        # The question may have named it in another form, such as Japanese for Japan.
        linked = {m.value for m in reading.values if m.column.label == label} & present
        same = [v for v in present if v.strip().casefold() == value.strip().casefold()]
        same = same or [v for v in linked if v and value.casefold().startswith(v.casefold())]
        if len(same) == 1:
            edits.append((node, literal(same[0])))
        else:
            absent.append(Absent(label, value, same or _candidates(value, present)))
    return apply(code, edits), absent


def _comparisons(tree: ast.Module) -> Iterator[tuple[str, ast.Constant]]:
    for node in ast.walk(tree):
        match node:
            case ast.Compare(column, [ast.Eq() | ast.NotEq()], compared):
                pass
            case ast.Call(ast.Attribute(column, "isin" | "is_in"), [ast.List(compared)]):
                pass
            case _:
                continue
        for each in compared:
            label = column_of(column)
            if (
                isinstance(each, ast.Constant)
                and isinstance(each.value, str)
                and isinstance(label, str)
            ):
                yield label, each


def _distinct(label: str, reading: Reading, variables: Mapping[str, Any]) -> set[str]:
    import narwhals as nw

    present: set[str] = set()
    for name, table in reading.tables.items():
        for column in table.columns:
            if column.label == label and column.kind == "text" and table.rows:
                if column.secret or column.looks_like == "date":
                    return set()
                try:
                    values = nw.from_native(variables[name], eager_only=True)[label].unique()
                except Exception:
                    return set()  # Unchecked is better than wrongly corrected.
                present.update(value for value in values.to_list() if isinstance(value, str))
    return present


def _candidates(value: str, present: set[str]) -> list[str]:
    def abbreviates(short: str, long: str) -> bool:
        brief = short.isupper() or long.casefold().startswith(short.casefold())
        return brief and shortens(short, long)

    related = [v for v in present if abbreviates(v, value) or value.casefold() in v.casefold()]
    if related or len(present) > _LISTED:
        return sorted(related)[:_LISTED]
    return [] if get_close_matches(value, present, cutoff=0.8) else sorted(present)
