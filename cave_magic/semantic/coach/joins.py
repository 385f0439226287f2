"""What a question does with a second table: joins it, or looks rows up in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.wording import stems

_MEMBERSHIP = re.compile(
    r"(?i)\b(?:(not|no|never|without|\w+n't|missing from|absent)|also)\b(?=((?: [\w@]+){1,5}))"
)
_IN_BOTH = re.compile(r"(?i)\bin both (?:tables|frames|data ?(?:frames|sets))|\bin common\b")


@dataclass(frozen=True)
class Lookup:
    """As in `customers that have no orders`."""

    table: str
    key: Column
    other: str
    other_key: Column
    start: int
    absent: bool


def lookup(reading: Reading, variables: Mapping[str, Any]) -> Lookup | None:
    for table, other in permutations(list(reading.tables)[:3], 2) if reading.is_short else ():
        cue = _cue(reading, other) or _IN_BOTH.search(reading.question)
        if cue and (keys := _keys(reading, table, other, variables)):
            return Lookup(table, keys[0], other, keys[1], cue.start(), any(cue.groups()[:1]))
    return None


def needed(reading: Reading, variables: Mapping[str, Any]) -> tuple[list[str], str]:
    """The tables that the question is about, and the code that merges two."""
    first, *others = reading.tables
    # A change to a joined copy would leave the user's own table as it was.
    in_place = reading.asks_for_change and not reading.ideas & {"save", "join"}
    for other in () if in_place else others:
        left, right = _ordered(reading, first, other)
        if _needs(reading, first, other) and (keys := _keys(reading, left, right, variables)):
            one, two = (literal(key.label) for key in keys)
            on = f"on={one}" if one == two else f"left_on={one}, right_on={two}"
            how = ', how="left"' * ({"join", "left join"} <= reading.ideas)
            return [left, right], f"{left}.merge({right}, {on}{how})"
    return [first], ""


def _cue(reading: Reading, other: str) -> re.Match[str] | None:
    """In `no price in sales`, what is lacking is a price."""
    for cue in _MEMBERSHIP.finditer(reading.question):
        for word in re.finditer(r"\w+", cue[2]):
            start = cue.end() + word.start()
            between = any(cue.end() <= m.start < start for m in reading.columns + reading.values)
            if stems(word[0]) == stems(other) and not between:
                return cue
    return None


def _ordered(reading: Reading, *names: str) -> list[str]:
    """The larger first, unless the order decides which rows are kept."""
    question = reading.question
    if "left join" in reading.ideas and all(name in question for name in names):
        onto = re.search(r"\b(?:onto|into|to)\b", question)
        return sorted(names, key=question.index, reverse=bool(onto))
    return sorted(names, key=lambda name: -(reading.tables[name].rows or 0))


def _needs(reading: Reading, first: str, other: str) -> bool:
    mentions = reading.columns + reading.values
    own = {mention.start for mention in mentions if mention.table == first}
    return set(stems(other)) <= set(stems(reading.text)) or any(
        m.table == other and m.start not in own and (m.value or m.column.label != "name")
        for m in mentions
    )


def _keys(
    reading: Reading, left: str, right: str, variables: Mapping[str, Any]
) -> tuple[Column, Column] | None:
    if {reading.tables[left].library, reading.tables[right].library} != {"pandas"}:
        return None
    if (reading.tables[left].rows or 0) >= (reading.tables[right].rows or 0):
        return _link(reading, left, right, variables)
    link = _link(reading, right, left, variables)
    return link and (link[1], link[0])


def _link(
    reading: Reading, many: str, one: str, variables: Mapping[str, Any]
) -> tuple[Column, Column] | None:
    """A column of one table, and the unique key of a smaller one that it refers to."""
    table, candidates = reading.tables[one], reading.tables[many].columns
    unique = [c for c in table.columns if c.kind != "float" and c.distinct == table.rows]
    for key in unique:
        for column in candidates:
            if column.label == key.label:
                return column, key
    for key in unique:
        for column in candidates:
            alike = column.kind == key.kind == "text" or (
                roles.is_key(column) and roles.is_key(key)
            )
            if alike and (
                str(column.label).lower() == str(key.label).lower()
                or variables[one][key.label].isin(column.values).sum() > len(column.values) / 2
            ):
                return column, key
    return None
