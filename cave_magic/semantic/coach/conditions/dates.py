"""Conditions on dates, and on their years, months, weekdays and hours."""

import calendar
import re
from collections.abc import Iterator

from cave_magic.semantic.coach.conditions.condition import Condition
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.source import Source

YEAR = re.compile(r"(?<![\d$,.])\b(?:1[6-9]|20)\d\d(?![\d%])")
MONTH = "|".join(
    rf"(?i:{name})" if name != "May" else "(?<=.)May"
    for name in (*calendar.month_name[1:], *(f"{m}(?=[ -]\\d)" for m in calendar.month_abbr[1:]))
)
_DAY = rf"\d{{4}}-\d\d-\d\d|\b\d\d?(?:st|nd|rd|th)?[ -](?:of )?(?:{MONTH})|(?:{MONTH}) \d\d?(?!\d)"
_MONTHS = rf"(?:between|from) (?:{MONTH}) (?:and|to|through) (?:{MONTH})"
_WHEN = rf"(?:(?:\w+ )?\d|{MONTH})"
_BOUNDS = {
    "before": ("<", rf"(?:before|prior to|earlier than) {_WHEN}"),
    "after": (">", rf"(?<!or )(?:after|later than) {_WHEN}"),
    "since": (
        ">=",
        rf"(?:since|or after) {_WHEN}|onwards?|\d (?:or|and) (?:later|after|beyond)",
    ),
    "up to": ("<=", rf"(?:up to|until) {_WHEN}|\d or earlier"),
}
# For each part of a date: how a question names one, and the stand-in as said and as written.
_PARTS = {
    "month": (rf"\b(?:{MONTH})\b", "October", "10"),
    "quarter": (r"\bQ[1-4]\b|(?:first|second|third|fourth) quarter", "Q4", "4"),
    "weekday": (rf"(?i)\b(?:{'|'.join(calendar.day_name)})", "Friday", '"Friday"'),
    "hour": (r"(?i)\b\d\d?(?::\d\d)? ?[ap]m\b|\b\d\d:00\b", "17:00", "17"),
}


def on_dates(reading: Reading, source: Source) -> Iterator[Condition]:
    text = reading.gist
    for value in source.values:
        text = text[: value.start] + " " * len(value.said) + text[value.end :]
    word, sign = next(
        (
            (f"{word} ", sign)
            for word, (sign, said) in _BOUNDS.items()
            if re.search(said, text, re.I)
        ),
        ("", "=="),
    )
    ranged = re.search(r"(?i)(?:between .*\d.* and|from .*\d.* (?:to|through)) .*\d|\d0s\b", text)
    bounds_months = (ranged or word) and YEAR.search(text)
    day = re.search(f"{_DAY}|{MONTH}" if bounds_months else _DAY, text)
    if source.dates and day:
        yield _on_days(source, day.start(), word, sign, ranged=bool(ranged))
        return
    if (year := YEAR.search(text)) and (period := source.period("year")):
        spoken, test = f"{word}1999", f" {sign} 1999"
        if ranged:
            spoken, test = "from 1991 to 1999", f".{_between(source)}(1991, 1999)"
        yield Condition(period[:1], year.start(), f"the year is {spoken}", period[1] + test)
    for part, (pattern, spoken, code) in _PARTS.items():
        if (found := re.search(pattern, text)) and (period := source.period(part)):
            said, test = (word, sign) if part == "hour" or not year else ("", "==")
            code = f"{period[1]} {test} {code}"
            if part == "month" and re.search(_MONTHS, text):
                spoken, code = "from March to October", f"{period[1]}.{_between(source)}(3, 10)"
            yield Condition(period[:1], found.start(), f"the {part} is {said}{spoken}", code)
    weekend = re.search(r"(?i)\b(weekend)|\bon (?:a )?weekday", text)
    days_named = re.search(_PARTS["weekday"][0], reading.gist)
    if weekend and not days_named and (period := source.period("dayofweek")):
        spoken, test = ("weekend", ">= 5") if weekend[1] else ("weekday", "< 5")
        yield Condition(period[:1], weekend.start(), f"it is a {spoken}", f"{period[1]} {test}")


def _between(source: Source) -> str:
    return source.pick("between", "is_between")


def _on_days(source: Source, start: int, word: str, sign: str, *, ranged: bool) -> Condition:
    column = source.dates[0]
    first = source.pick('"1999-03-01"', "pl.date(1999, 3, 1)")
    last = source.pick('"1999-04-30"', "pl.date(1999, 4, 30)")
    dates = source.datetimes(column)
    if re.search(r"\d:(?!00:00)", f"{column.low} {column.high} {column.values[:2]}"):
        dates += source.pick(".dt.normalize()", ".dt.date()")  # Or the last day's hours drop out.
    spoken = "from 1 March to 30 April 1999" if ranged else f"{word}1 March 1999"
    test = f".{_between(source)}({first}, {last})" if ranged else f" {sign} {first}"
    return Condition((column,), start, f"{column.label} is {spoken}", dates + test)
