"""Fills the blanks of the worked examples from the user's own table.

The columns are those that the question mentions. The values and thresholds are always others,
so that reading the question stays the model's job.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from cave_magic.runtime.describe.tables import Column
from cave_magic.semantic.coach.reading import Mention, Reading
from cave_magic.semantic.coach.wording import is_count, stem, words

_CATEGORIES = 30
_AGGREGATES = {
    "std": ("standard deviation of", "std"),
    "variance": ("variance of", "var"),
    "median": ("median", "median"),
    "mean": ("average", "mean"),
    "sum": ("total", "sum"),
}
_DATE_PARTS = {
    "day of the week": (r"weekday|day of (?:the )?week", "day_name()", "weekday()"),
    "month": (r"months?|monthly", "month", "month()"),
    "quarter": (r"quarters?|quarterly", "quarter", "quarter()"),
    "year": (r"years?|yearly|annual\w*", "year", "year()"),
    "hour": (r"hours?|hourly", "hour", "hour()"),
}
_COMPARISONS = {
    "above": ("above", ">"),
    "sign": ("above", ">"),
    "below": ("below", "<"),
    "least": ("at least", ">="),
    "more": ("at least", ">="),
    "most": ("at most", "<="),
}


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


@dataclass
class Slots:
    """Each blank as it is spoken in a question, and as it is written in code."""

    library: str
    spoken: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    mentioned: set[str] = field(default_factory=set)
    """The blanks that the question itself supplied."""
    preamble: str = ""

    def put(self, name: str, spoken: object, code: str, *, mentioned: bool = False) -> None:
        self.spoken[name], self.code[name] = str(spoken), code
        if mentioned:
            self.mentioned.add(name)


class _Filler:
    def __init__(self, reading: Reading, variables: dict[str, Any], turn: int) -> None:
        self.reading, self.values = reading, reading.sees_values
        self.name, table = next(iter(reading.tables.items()))
        self.slots = Slots(table.library.lower())
        self.polars = self.slots.library == "polars"
        self.turn = turn
        self.all = [column for column in table.columns if not column.secret]
        self.used = {self.name}
        self.slots.put("t", self.name, self.name)
        if not self.polars:
            self._join(variables)
        self.named = _distinct([m for m in reading.columns if m.table in self.used])
        self.dates = [c for c in self._ordered() if c.kind == "datetime" or c.looks_like == "date"]

    def fill(self) -> Slots:
        self._conditions()
        self._columns()
        ideas = self.reading.ideas
        low = "low" in ideas
        self.slots.put("max", "lowest" if low else "highest", "min" if low else "max")
        self.slots.put("most", "fewest" if low else "most", "nsmallest" if low else "nlargest")
        asked = next((idea for idea in _AGGREGATES if idea in ideas), None)
        self.slots.put("agg", *_AGGREGATES[asked or "mean"], mentioned=bool(asked))
        return self.slots

    def _ordered(self) -> list[Column]:
        named = [mention.column for mention in self.named]
        return named + [column for column in self.all if column not in named]

    def _series(self, column: Column) -> str:
        label = literal(column.label)
        return f"pl.col({label})" if self.polars else f"{self.name}[{label}]"

    def _date(self) -> str:
        series = self._series(self.dates[0])
        if self.dates[0].kind == "datetime":
            return series
        return f"{series}.str.to_datetime()" if self.polars else f"pd.to_datetime({series})"

    def _date_part(self, part: str) -> str:
        return f"{self._date()}.dt.{_DATE_PARTS[part][2 if self.polars else 1]}"

    def _join(self, variables: dict[str, Any]) -> None:
        """Bring in a second table when the question mentions something that only it has."""
        reading, mentions = self.reading, self.reading.columns + self.reading.values
        own = {mention.position for mention in mentions if mention.table == self.name}
        said = {stem(word) for word in words(reading.question)}
        for other, table in list(reading.tables.items())[1:]:
            needed = any(
                m.table == other and m.position not in own and (m.value or m.column.label != "name")
                for m in mentions
            )
            spoken = all(stem(word) in said for word in words(other))
            if (needed or spoken) and (keys := _keys(reading, self.name, other, variables)):
                pair = sorted(
                    [self.name, other], key=lambda name: -(reading.tables[name].rows or 0)
                )
                merge = f"{pair[0]}.merge({pair[1]}, {keys[pair[0] != self.name]})"
                self.slots.put("merge", " and ".join(pair), merge)
                self.slots.preamble = f"joined = {merge}\n"
                self.slots.put("t", pair[0], "joined")
                shared = {column.label for column in self.all} & {c.label for c in table.columns}
                self.all += [c for c in table.columns if c.label not in shared and not c.secret]
                self.used.add(other)
                self.name = "joined"
                return

    def _conditions(self) -> None:
        found = self._value_conditions() + self._date_conditions() + self._number_conditions()
        mentioned, found = bool(found), found[:3]
        if not found and self.values:
            category = next((c for c in self._ordered() if _is_category(c) and c.values), None)
            found = [self._equals(category, category.values[0])] if category else []
        slots, name = self.slots, self.name
        slots.put("rows", "", name)
        if not found:
            return
        spoken = " and ".join(text for text, _ in found)
        mask = found[0][1] if len(found) == 1 else " & ".join(f"({code})" for _, code in found)
        slots.put("mask", spoken, mask, mentioned=mentioned)
        if mentioned:
            rows = f"{name}.filter({mask})" if self.polars else f"{name}[{mask}]"
            slots.put("rows", f" where {spoken}", rows)

    def _equals(self, column: Column, value: object) -> tuple[str, str]:
        return f"{column.label} is {value}", f"{self._series(column)} == {literal(value)}"

    def _consume(self, column: Column) -> None:
        self.named = [mention for mention in self.named if mention.column is not column]

    def _value_conditions(self) -> list[tuple[str, str]]:
        mentions = _distinct([m for m in self.reading.values if m.table in self.used], each=True)
        found = []
        for column in {m.column.label: m.column for m in mentions}.values():
            asked = [m.value for m in mentions if m.column.label == column.label]
            others = [value for value in column.values if value not in asked]
            if len(asked) > 1 and (pair := (others + asked)[:2]):
                self.slots.put("pair", column.label, self._series(column), mentioned=True)
                for blank, value in zip(("one", "other"), reversed(pair), strict=True):
                    self.slots.put(blank, value, literal(value))
                if not others:
                    # All of its values: a comparison of groups, not a filter.
                    self.named.append(Mention(self.name, column, 0))
                    self.reading.ideas |= (
                        {"each"} if "difference" not in self.reading.ideas else set()
                    )
                    continue
                test = f"{'is_in' if self.polars else 'isin'}([{', '.join(map(literal, pair))}])"
                spoken = f"{column.label} is {pair[0]} or {pair[1]}"
                found.append((spoken, f"{self._series(column)}.{test}"))
            elif others and "not" in self.reading.ideas:
                test = f"{self._series(column)} != {literal(others[0])}"
                found.append((f"{column.label} is not {others[0]}", test))
            elif others:
                found.append(self._equals(column, others[0]))
            self._consume(column)
        if self.values and not self.reading.ideas & {"each", "which"}:
            for mention in list(self.named):
                if (yes := _yes(mention.column)) is not None:
                    found.append(self._equals(mention.column, yes))
                    self._consume(mention.column)
        return found

    def _date_conditions(self) -> list[tuple[str, str]]:
        reading, found = self.reading, []
        years = [
            c for c in self.all if c.kind == "integer" and set(words(str(c.label))) & {"year", "yr"}
        ]
        if (
            self.dates
            and reading.names_month
            and re.search(r"between|from .* to ", reading.question)
        ):
            test = "is_between(pl.date(2001, 3, 1), pl.date(2001, 4, 30))"
            test = test if self.polars else 'between("2001-03-01", "2001-04-30")'
            return [("the date is from 1 March to 30 April 2001", f"{self._date()}.{test}")]
        if reading.names_year and (years or self.dates):
            year = self._series(years[0]) if years else self._date_part("year")
            word, sign = "", "=="
            if re.search(r"\d{4} (?:and|to) \d{4}", reading.question):
                return [
                    (
                        "the year is from 1991 to 1999",
                        f"{year}.{'is_' * self.polars}between(1991, 1999)",
                    )
                ]
            if bound := re.search(r"(?i)\b(before|after|since) \d{4}", reading.question):
                word = bound[1].lower() + " "
                sign = {"before ": "<", "after ": ">", "since ": ">="}[word]
            found.append((f"the year is {word}1999", f"{year} {sign} 1999"))
            for column in years[:1]:
                self._consume(column)
        if reading.names_month and self.dates:
            found.append(("the month is October", f"{self._date_part('month')} == 10"))
        return found

    def _number_conditions(self) -> list[tuple[str, str]]:
        found = []
        for kind, position in self.reading.comparisons:
            near = [mention for mention in self.named if _is_number(mention.column)]
            near = near or [
                Mention("", c, 0)
                for c in self._rotated([c for c in self.all if _is_number(c)], [])[:1]
            ]
            if not near or (kind == "between" and self.reading.names_year):
                continue
            column = min(near, key=lambda mention: abs(mention.position - position - 0.6)).column
            if kind == "between":
                test = "is_between" if self.polars else "between"
                spoken, code = "between 11 and 17", f".{test}(11, 17)"
            else:
                spoken, code = f"{_COMPARISONS[kind][0]} 17", f" {_COMPARISONS[kind][1]} 17"
            found.append((f"{column.label} is {spoken}", self._series(column) + code))
            self._consume(column)
        spoken = words(self.reading.question)
        for mention in list(self.named):
            beside = spoken[max(mention.position - 1, 0) : mention.position + 2]
            few = (mention.column.kind == "integer" and mention.column.distinct) or _CATEGORIES
            if beside[0] in ("no", "zero", "without") and _is_number(mention.column):
                if "missing" not in self.reading.ideas:
                    found.append(
                        (
                            f"there is no {mention.column.label}",
                            f"{self._series(mention.column)} == 0",
                        )
                    )
                    self._consume(mention.column)
            elif (
                few < _CATEGORIES
                and any(map(is_count, beside))
                and not self.reading.ideas & {"several"}
            ):
                found.append(self._equals(mention.column, 17))
                self._consume(mention.column)
        return found

    def _columns(self) -> None:
        named, ordered = [mention.column for mention in self.named], self._ordered()
        plain = [column for column in ordered if column not in self.dates]
        grouped = [column for column in named if self._groups_by(column)]
        numbers = [column for column in plain if _is_number(column) and column not in grouped]
        numbers.sort(
            key=lambda column: (column not in named, column.kind != "float" and column not in named)
        )
        numbers = self._rotated(numbers, named)
        texts = [column for column in plain if column.kind == "text"]
        groups = grouped + [c for c in plain if _is_category(c) and c not in grouped]
        groups = self._rotated(groups, named)
        identities = [column for column in texts if not _is_category(column)]
        identities.sort(key=lambda column: "name" not in str(column.label).lower())
        if re.search(r"(?i)^when|\b(?:which|what) (?:day|date)\b", self.reading.question):
            identities = self.dates + identities
        identities.sort(key=lambda column: column not in named and column not in self.dates)
        keys = [(c.label, literal(c.label), self._series(c), c in named) for c in groups]
        for part, (pattern, *_) in _DATE_PARTS.items():
            asked = re.search(rf"(?i)(?<!all )\b(?:{pattern})\b", self.reading.question)
            if (
                asked
                and self.dates
                and not any(part in words(str(c.label)) for c in self.all if c not in self.dates)
            ):
                key = self._date_part(part)
                self.slots.put("part", part, key, mentioned=True)
                said = re.search(rf"(?i)how many (?:{pattern})", self.reading.question)
                if not said:
                    keys.insert(len(grouped), (part, key, key, True))
                break
        for blank, (spoken, key, series, mentioned) in zip("gh", keys, strict=False):
            self.slots.put(blank, spoken, key, mentioned=mentioned)
            self.slots.put(f"{blank}_series", spoken, series)
        blanks = [("n", numbers), ("m", numbers[1:]), ("c", ordered), ("d", self.dates)]
        blanks += [
            ("id", identities or groups),
            ("text", [c for c in named if c in texts] or identities or texts),
        ]
        for blank, columns in blanks:
            for column in columns[:1]:
                mentioned = blank in ("n", "m", "c") and column in named
                self.slots.put(blank, column.label, literal(column.label), mentioned=mentioned)
        if self.dates:
            self.slots.put("dates", self.dates[0].label, self._date())

    def _rotated(self, columns: list[Column], named: list[Column]) -> list[Column]:
        guesses = [column for column in columns if column not in named]
        turn = self.turn % len(guesses) if guesses else 0
        return [column for column in columns if column in named] + guesses[turn:] + guesses[:turn]

    def _groups_by(self, column: Column) -> bool:
        if column in self.dates:
            return False
        label = words(str(column.label))
        if column.kind in ("text", "boolean"):
            return _is_category(column) or (column.distinct or 0) < 0.5 * self._rows()
        said = words(self.reading.question)
        before = {
            word
            for mention in self.named
            if mention.column is column
            for word in said[max(mention.position - 2, 0) : mention.position]
        }
        few = column.kind == "integer" and (column.distinct or 0) <= _CATEGORIES * 3
        return few and (bool(before & {"each", "per", "by", "which", "every"}) or "year" in label)

    def _rows(self) -> int:
        return max(self.reading.tables[name].rows or 0 for name in self.used)


def fill(reading: Reading, variables: dict[str, Any], turn: int = 0) -> Slots:
    """Each `turn` guesses other columns for what the question left open, so none gets copied."""
    return _Filler(reading, variables, turn).fill()


def _is_number(column: Column) -> bool:
    return column.kind in ("integer", "float")


def _is_category(column: Column) -> bool:
    few = column.distinct is not None and column.distinct <= _CATEGORIES
    return column.kind in ("text", "boolean") and not column.looks_like and few


def _yes(column: Column) -> object:
    """The value that means yes, in a column of yes and no."""
    if column.kind == "boolean":
        return True
    two = column.kind == "text" and column.distinct == 2
    return next((v for v in column.values if two and str(v).lower() in ("yes", "y")), None)


def _distinct(mentions: list[Mention], *, each: bool = False) -> list[Mention]:
    """One mention for a column, or with `each`, one for each word of the question."""
    first: dict[object, Mention] = {}
    for mention in mentions:
        first.setdefault(mention.position if each else mention.column.label, mention)
    return list(first.values())


def _keys(reading: Reading, left: str, right: str, variables: dict[str, Any]) -> list[str]:
    """The arguments that merge two tables, in each order, where one has a unique key."""
    for many, one in ((left, right), (right, left)):
        table = reading.tables[one]
        unique = [c for c in table.columns if c.kind != "float" and c.distinct == table.rows]
        candidates = reading.tables[many].columns
        for key in unique:
            if any(column.label == key.label for column in candidates):
                return [f"on={literal(key.label)}"] * 2
        for key in (key for key in unique if key.kind == "text" and table.library == "pandas"):
            for column in (column for column in candidates if column.kind == "text"):
                if (
                    column.values
                    and variables[one][key.label].isin(column.values).sum() > len(column.values) / 2
                ):
                    ends = [literal(column.label), literal(key.label)][:: 1 if many == left else -1]
                    return [f"left_on={a}, right_on={b}" for a, b in (ends, ends[::-1])]
    return []
