"""Filters for worked examples: on the columns that the question filters, but by other values.

Reading the question's own values and thresholds stays the model's job.
"""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.mentions import groups_by
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import is_count, words

STAND_INS = re.compile(r"(?<![\w.])(?:17|1999|abc)(?![\w.])")
"""What examples have in the place of the question's own numbers and words."""

_NUMBER = r"\W?(?:\d[\d,.]*|one|two|three|four|five|six|ten|zero)"
COMPARISON = re.compile(
    rf"(?:\b(?P<below>under|below|(?:less|few|low|small|short|young|cheap|light|cold)\w* than)"
    rf"|\b(?P<above>over|above|exceed\w*|(?:more|\w+er) than)"
    rf"|\b(?P<least>at least)|\b(?P<most>at most|up to)|(?P<sign>[<>]=?))\s*{_NUMBER}"
    rf"|(?P<more>{_NUMBER} (?:\w+ )?or (?:more|above|higher|greater|older|over))"
    rf"|(?P<less>{_NUMBER} (?:\w+ )?or (?:less|below|lower|fewer|younger|under))"
    rf"|(?P<between>between (?!\d{{4}} ){_NUMBER})"
)
_SIGNS = {
    "above": ("above", ">"),
    "sign": ("above", ">"),
    "below": ("below", "<"),
    "least": ("at least", ">="),
    "more": ("at least", ">="),
    "most": ("at most", "<="),
    "less": ("at most", "<="),
}
_BOUNDS = {"before": "<", "after": ">", "since": ">="}
YEAR = re.compile(r"\b(?:1[6-9]|20)\d\d\b")
_ORDINALS = ("first", "second", "third")


@dataclass(frozen=True)
class Condition:
    column: Column
    spoken: str
    code: str


def equals(source: Source, column: Column, value: object, *, negated: bool = False) -> Condition:
    word, sign = ("is not", "!=") if negated else ("is", "==")
    code = f"{source.series(column)} {sign} {literal(value)}"
    return Condition(column, f"{column.label} {word} {value}", code)


def named_values(reading: Reading, source: Source) -> dict[object, tuple[Column, list[str]]]:
    """By label. A word that is a value of two columns counts for the first."""
    first = {m.position: m for m in reversed(reading.values) if m.table in source.tables}
    found: dict[object, tuple[Column, list[str]]] = {}
    for _, mention in sorted(first.items()):
        _, values = found.setdefault(mention.column.label, (mention.column, []))
        values += {mention.value or ""} - set(values)
    return found


def conditions(reading: Reading, source: Source) -> list[Condition]:
    found = [*_on_values(reading, source), *_on_dates(reading, source)]
    found += _on_numbers(reading, source, [condition.column for condition in found])
    return found + list(_on_flags(reading, source, found))


def _on_values(reading: Reading, source: Source) -> Iterator[Condition]:
    for column, asked in named_values(reading, source).values():
        others = [value for value in column.values if value not in asked]
        if others and len(asked) > 1:
            pair = (others + asked)[:2]
            test = f"{source.pick('isin', 'is_in')}([{', '.join(map(literal, pair))}])"
            spoken = f"{column.label} is {pair[0]} or {pair[1]}"
            yield Condition(column, spoken, f"{source.series(column)}.{test}")
        elif others:
            yield equals(source, column, others[0], negated="not" in reading.ideas)


def _on_flags(reading: Reading, source: Source, others: list[Condition]) -> Iterator[Condition]:
    said = reading.said
    for mention in source.mentions if reading.sees_values else ():
        column, flag = mention.column, roles.yes_and_no(mention.column)
        # In `the survival rate of women`, the flag is what is measured.
        measured = column.kind != "text" and "share" in reading.ideas and others
        taken = any(column.label == other.column.label for other in others)
        compared = re.search(r"(?i)\b(?:compare|versus|vs|and non)\b", reading.question)
        if flag and not (
            measured or taken or compared or groups_by(mention, said) or reading.asks_for_change
        ):
            yield equals(source, column, flag["not" in reading.ideas])


def _on_dates(reading: Reading, source: Source) -> Iterator[Condition]:
    question, dates = reading.question, source.dates
    years = list(filter(roles.is_year, source.columns))
    as_values = {mention.value for mention in reading.values}
    month = any(re.search(rf".\b{m}\b", question) for m in {*calendar.month_name[1:]} - as_values)
    exact_day = re.search(r"\d{4}-\d\d-\d\d|\b\d\d?(?:st|nd|rd|th)? [A-Z]|[a-z] \d\d?,", question)
    bound = re.search(rf"(?i)\b({'|'.join(_BOUNDS)}) (?:[A-Z]\w+ )?\d", question)
    word, sign = (f"{bound[1].lower()} ", _BOUNDS[bound[1].lower()]) if bound else ("", "==")
    if "onward" in question:
        word, sign = "since ", ">="
    ranged = re.search(r"between .*\d.* and |from .*\d.* to ", question)
    between = source.pick("between", "is_between")
    if dates and ((month and (ranged or bound)) or (exact_day and (month or "-" in exact_day[0]))):
        first, last = (
            source.pick(f'"1999-{d}"', f"pl.date(1999, {d[1]}, 1)") for d in ("03-01", "04-01")
        )
        spoken = "from 1 March to 1 April 1999" if ranged else f"{word}1 March 1999"
        test = f".{between}({first}, {last})" if ranged else f" {sign} {first}"
        yield Condition(dates[0], f"the date is {spoken}", source.datetimes() + test)
        return
    if (years or dates) and YEAR.search(question):
        year = source.series(years[0]) if years else source.date_part("year")
        spoken = "from 1991 to 1999" if ranged else f"{word}1999"
        test = f".{between}(1991, 1999)" if ranged else f" {sign} 1999"
        yield Condition((years or dates)[0], f"the year is {spoken}", year + test)
    if dates and month:
        yield Condition(dates[0], "the month is October", f"{source.date_part('month')} == 10")
    if dates and re.search(r"\bQ[1-4]\b|(?:first|second|third|fourth) quarter", question):
        yield Condition(dates[0], "the quarter is Q4", f"{source.date_part('quarter')} == 4")
    if dates and not reading.values and source.library == "pandas":
        if re.search(r"(?i)\bweekends?\b", question):
            yield Condition(dates[0], "it is a weekend", f"{source.date_part('dayofweek')} >= 5")
        elif any(day in question for day in calendar.day_name):
            yield Condition(
                dates[0], "it is a Friday", f'{source.date_part("weekday")} == "Friday"'
            )


def _on_numbers(reading: Reading, source: Source, taken: list[Column]) -> list[Condition]:
    text, said, found = reading.question.lower(), reading.said, []
    free = [m for m in source.mentions if roles.is_measure(m.column) and m.column not in taken]
    for match in COMPARISON.finditer(text):
        if match.lastgroup == "between" and any(map(roles.is_date, taken)):
            continue
        at = len(words(text[: match.start()])) + 0.6
        if nearest := min(free, key=lambda mention: abs(mention.position - at), default=None):
            free.remove(nearest)
        if not (column := nearest.column if nearest else _in_range(source, match[0])):
            continue
        if match.lastgroup == "between":
            spoken, test = "between 11 and 17", f".{source.pick('between', 'is_between')}(11, 17)"
        else:
            spoken, test = (f" {each} 17" for each in _SIGNS[match.lastgroup or ""])
        found.append(
            Condition(column, f"{column.label} is {spoken.strip()}", source.series(column) + test)
        )
    for mention in free if not reading.asks_for_change or "drop" in reading.ideas else ():
        column, position = mention.column, mention.position
        before = said[position - 1] if position else ""
        after = [
            w
            for w in said[position + 1 : position + 5]
            if w not in ("of", "is", "exactly", "equal", "to")
        ]
        counted = before in _ORDINALS or any(
            is_count(w) and not YEAR.match(w) for w in [before, *after[:1]]
        )
        if before in ("no", "zero", "without") and "missing" not in reading.ideas:
            found.append(
                Condition(column, f"there is no {column.label}", f"{source.series(column)} == 0")
            )
        elif counted and column.kind == "integer" and "several" not in reading.ideas:
            found.append(equals(source, column, 17))
    return found


def _in_range(source: Source, comparison: str) -> Column | None:
    """With no column named, the narrowest one that the threshold falls inside."""
    digits = re.search(r"\d+", comparison.replace(",", ""))
    threshold = int(digits[0]) if digits else 3
    ranged = [c for c in source.columns if roles.is_measure(c) and c.low is not None]
    inside = [column for column in ranged if column.low <= threshold <= column.high]
    return min(inside or ranged, key=lambda column: column.high - column.low, default=None)
