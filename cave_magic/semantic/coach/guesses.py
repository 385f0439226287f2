"""Links the words that spell out no column or value, by what kind of word they are."""

import re
from collections.abc import Iterator

from cave_magic.runtime.describe import Column, Table
from cave_magic.semantic.coach import roles, units
from cave_magic.semantic.coach.linking import row_nouns
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.senses import CALENDAR, FILLER, shortens
from cave_magic.semantic.coach.wording import COUNT, ideas, stems, words

_UNIT = re.compile(rf"(?i)(?:{COUNT}[ -]?|\b(?:an?|in|many|to) )([a-z]+)\b")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_PERSON = re.compile(r"[A-Z][a-z]+,? [A-Z].*")


def columns(text: str, tables: dict[str, Table], known: list[Mention]) -> list[Mention]:
    """`5 kg` speaks of a column in grams, and `who` of one that holds people's names."""
    found: list[Mention] = []
    for spot in _UNIT.finditer(text):
        unit = units.named(spot[1].lower())
        alike = [
            Mention(name, column, text, *spot.span(1))
            for name, column in _every_column(tables)
            if unit and (own := units.of(column)) and own.dimension == unit.dimension
        ]
        named = [m for m in alike if any(m.column is other.column for other in known)]
        found += [m for m in (named or alike)[:1] if not any(map(m.overlaps, known))]
    if who := re.match(r"(?i)who(?:se)?\b", text):
        people = [
            Mention(name, column, text, *who.span())
            for name, column in _every_column(tables)
            if column.values and all(_PERSON.fullmatch(str(value)) for value in column.values[:5])
        ]
        found += [m for m in people if all(m.column is not other.column for other in known)][:1]
    return found


def values(text: str, tables: dict[str, Table], known: list[Mention]) -> list[Mention]:
    """A name may be part of a value, as in Hilton Hotels, or have a code, as Texas has."""
    found = list(_parts_of_values(text, tables, known))
    known = known + found
    for spot in _NAME.finditer(text.partition("\n")[0]):
        name = spot[0]
        taken = any(m.start < spot.end() and spot.start() < m.end for m in known)
        if taken or name.lower() in CALENDAR | FILLER or stems(name) in map(stems, tables):
            continue
        candidates = [
            Mention(table, column, text, *spot.span(), name, score=score)
            for table, column in _every_column(tables)
            if roles.is_text(column) and (score := _fit(name, column))
        ]
        found += sorted(candidates, key=lambda mention: -mention.score)[:1]
    return found


def _parts_of_values(
    text: str, tables: dict[str, Table], known: list[Mention]
) -> Iterator[Mention]:
    """`Card` is a credit card, where no other category has the word."""
    for spot in re.finditer(r"\b[a-z]{4,}\b", text):
        word = spot[0]
        if word in FILLER or ideas(word) or stems(word)[0] in row_nouns(tables):
            continue
        holders = [
            Mention(name, column, text, *spot.span(), value)
            for name, column in _every_column(tables)
            for value in (column.values if roles.is_category(column) else ())
            if isinstance(value, str) and word in words(value) and len(words(value)) < 4
        ]
        if len(holders) == 1 and not any(map(holders[0].overlaps, known)):
            yield holders[0]


def _fit(name: str, column: Column) -> float:
    present = [value for value in column.values if isinstance(value, str)]
    if any(set(words(name)) <= set(words(value)) for value in present):
        return 2 + roles.has_few_values(column)
    if not present or not all(len(value) <= 3 + value.isupper() for value in present):
        return 0
    places = {"country", "state", "nation"} & set(words(column.label))
    return any(shortens(value, name) for value in present) + 0.5 * bool(places)


def _every_column(tables: dict[str, Table]) -> Iterator[tuple[str, Column]]:
    return ((name, c) for name, table in tables.items() for c in table.columns if not c.secret)
