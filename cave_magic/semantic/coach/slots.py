"""Fills the blanks of the worked examples from the user's own table."""

import re
from dataclasses import dataclass, field

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.conditions import conditions, equals, named_values
from cave_magic.semantic.coach.mentions import Mention, groups_by
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import words

_AGGREGATES = {
    "std": ("standard deviation of", "std"),
    "variance": ("variance of", "var"),
    "median": ("median", "median"),
    "mean": ("average", "mean"),
    "sum": ("total", "sum"),
}
_DATE_PARTS = {
    "weekday": r"weekday|day of (?:the )?week",
    "month": r"months?|monthly",
    "quarter": r"quarters?|quarterly",
    "year": r"years?|yearly|annual\w*",
    "hour": r"hours?|hourly",
    "date": r"(?:per|each|by) day",
}


@dataclass
class Slots:
    """Each blank as it is spoken in a question, and as it is written in code."""

    spoken: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    mentioned: set[str] = field(default_factory=set)
    """The blanks that the question itself supplied, and the ideas that follow from them."""
    answered: set[str] = field(default_factory=set)
    """Ideas of the question that the aggregate already covers."""

    def put(self, name: str, spoken: object, code: str, *, mentioned: bool = False) -> None:
        self.spoken[name], self.code[name] = str(spoken), code
        if mentioned:
            self.mentioned.add(name)


def fill(reading: Reading, source: Source, turn: int) -> Slots:
    """Each `turn` guesses other columns for what the question left open, so none gets copied."""
    slots, low = Slots(), "low" in reading.ideas
    slots.put("t", source.tables[0], source.name)
    if source.merge:
        slots.put("merge", " and ".join(source.tables), source.merge)
    slots.put("max", "lowest" if low else "highest", "min" if low else "max")
    slots.put("most", "fewest" if low else "most", "nsmallest" if low else "nlargest")
    filtered = _fill_filter(slots, reading, source)
    named = [m.column for m in source.mentions if m.column.label not in filtered]
    grouped = _fill_comparison(slots, reading, source) + _groups(reading, source, named)

    def arranged(columns: list[Column]) -> list[Column]:
        guesses = [column for column in columns if column not in named + grouped]
        shift = turn % len(guesses) if guesses else 0
        return [c for c in columns if c not in guesses] + guesses[shift:] + guesses[:shift]

    _fill_keys(
        slots, reading, source, grouped, arranged(list(filter(roles.is_category, source.columns)))
    )
    measures = [
        c for c in source.columns if roles.is_measure(c) or (c.kind == "boolean" and c in named)
    ]
    only_year = [c for c in measures if c in named] == [c for c in named if roles.is_year(c)]
    measures = [
        c
        for c in measures
        if c not in grouped and (not roles.is_year(c) or (only_year and c in named))
    ]
    measures = arranged(
        sorted(measures, key=lambda c: (c not in named, c not in named and c.kind != "float"))
    )
    texts = [c for c in source.columns if c.kind == "text" and not roles.is_date(c)]
    identities = _identities(reading, source, named)
    blanks = {
        "n": measures,
        "m": measures[1:],
        "c": [c for c in named if not roles.is_date(c)] + named + source.columns,
        "d": source.dates,
        "id": identities,
        "text": [c for c in named if c in texts] + [c for c in identities if c in texts] + texts,
    }
    for blank, columns in blanks.items():
        for column in columns[:1]:
            mentioned = blank in ("n", "m", "c") and column in named
            slots.put(blank, column.label, literal(column.label), mentioned=mentioned)
    if source.dates:
        slots.put("dates", source.dates[0].label, source.datetimes())
    measured = (m for m in source.mentions if "n" in slots.mentioned and m.column is measures[0])
    _fill_aggregate(slots, reading, next(measured, None))
    return slots


def _fill_aggregate(slots: Slots, reading: Reading, measure: Mention | None) -> None:
    asked = next((idea for idea in _AGGREGATES if idea in reading.ideas), None)
    slots.put("agg", *_AGGREGATES[asked or "mean"], mentioned=bool(asked))
    if not measure:
        return
    before = reading.said[max(measure.position - 2, 0) : measure.position]
    if not asked and roles.yes_and_no(measure.column):
        slots.put("agg", "rate of", "mean", mentioned=True)
        slots.answered.add("share")
    elif {"many", "most", "fewest", "number"} & set(before) and not reading.ideas & {
        "missing",
        "several",
    }:
        # `How many units` adds a column up, where `how many orders` counts rows.
        slots.answered.add("count")
        if not asked and ("extreme" not in reading.ideas or "many" not in before):
            slots.put("agg", *_AGGREGATES["sum"], mentioned=True)


def _fill_filter(slots: Slots, reading: Reading, source: Source) -> set[object]:
    """Gives the labels of the columns that the question filters on."""
    found = shown = conditions(reading, source)[:3]
    if not found and reading.sees_values:
        categories = [c for c in source.columns if roles.is_category(c) and c.values]
        shown = [equals(source, column, column.values[0]) for column in categories[:1]]
    slots.put("rows", "", source.name)
    if shown:
        spoken = " and ".join(condition.spoken for condition in shown)
        mask = shown[0].code if len(shown) == 1 else " & ".join(f"({c.code})" for c in shown)
        slots.put("mask", spoken, mask, mentioned=bool(found))
        if found:
            rows = source.pick(f"{source.name}[{mask}]", f"{source.name}.filter({mask})")
            slots.put("rows", f" where {spoken}", rows)
    return {condition.column.label for condition in found}


def _fill_comparison(slots: Slots, reading: Reading, source: Source) -> list[Column]:
    """Two values of one column. If it has no others, they are its groups rather than a filter."""
    for column, asked in named_values(reading, source).values():
        if len(asked) > 1:
            pair = ([value for value in column.values if value not in asked] + asked)[:2]
            slots.put("pair", column.label, source.series(column), mentioned=True)
            for blank, value in zip(("other", "one"), pair, strict=True):
                slots.put(blank, value, literal(value))
            if len(asked) == column.distinct and "difference" not in reading.ideas:
                slots.mentioned.add("each")
                return [column]
    return []


def _groups(reading: Reading, source: Source, named: list[Column]) -> list[Column]:
    said, found = reading.said, []
    for mention in source.mentions:
        column = mention.column
        repeats = (column.distinct or 0) < source.rows / 2 or roles.has_few_values(column)
        discrete = column.kind == "integer" and (
            roles.has_few_values(column) or not roles.is_measure(column)
        )
        by_wording = groups_by(mention, said) and (discrete or column.kind == "boolean")
        by_kind = (column.kind == "text" and not roles.is_date(column)) or roles.is_year(column)
        every_year = roles.is_year(column) and said[mention.position - 1] == "all"
        if column in named and repeats and (by_kind or by_wording) and not every_year:
            found.append(column)
    return found


def _fill_keys(
    slots: Slots, reading: Reading, source: Source, grouped: list[Column], guesses: list[Column]
) -> None:
    keys = [(c.label, literal(c.label), source.series(c), True) for c in grouped]
    labels = {word for c in source.columns if not roles.is_date(c) for word in words(str(c.label))}
    for part, pattern in _DATE_PARTS.items() if source.dates else ():
        asked = re.search(rf"(?i)(how many |all |\d )?\b(?:{pattern})\b", reading.question)
        if asked and not labels & {part, "day" if part == "date" else part}:
            key = source.date_part(part)
            slots.put("part", part, key, mentioned=True)
            if not asked[1]:
                keys.append((part, key, key, True))
            break
    keys += [
        (c.label, literal(c.label), source.series(c), False) for c in guesses if c not in grouped
    ]
    for blank, (spoken, key, series, mentioned) in zip("gh", keys, strict=False):
        slots.put(blank, spoken, key, mentioned=mentioned)
        slots.put(f"{blank}_series", spoken, series)


def _identities(reading: Reading, source: Source, named: list[Column]) -> list[Column]:
    """The columns that could say which row is meant, the likeliest first."""
    when = re.search(r"(?i)^when|\b(?:which|what|the) (?:day|date)\b", reading.question)

    def likelihood(column: Column) -> tuple[bool, ...]:
        dated = roles.is_date(column)
        is_name = "name" in str(column.label).lower()
        return (
            column in named and not dated,
            bool(when) == dated,
            is_name,
            not roles.is_category(column),
        )

    years = [c for c in named if roles.is_year(c)]
    naming = [c for c in source.columns if c.kind in ("text", "datetime") or roles.is_key(c)]
    naming += years
    return sorted(naming, key=likelihood, reverse=True)
