"""Conditions on figures: against a number, another column or the average."""

import re
from collections.abc import Iterator
from itertools import pairwise

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles, units
from cave_magic.semantic.coach.conditions.condition import Condition
from cave_magic.semantic.coach.conditions.dates import MONTH, YEAR
from cave_magic.semantic.coach.conditions.labels import equals
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import AGGREGATE, COUNT, stems, words

_NUMBER = (
    rf"[$€£]?-?(?:\d[\d,]*(?:\.\d+)?|{COUNT}\b|an?(?= (?:hour|minute|day|week|year|mile|kilo)))"
)
_LESS = r"under|below|(?:less|few|low|small|short|young|cheap|light|cold|slow|worse)\w*"
_MORE = r"over|above|exceed\w*|beats?|more|better|\w+er"
_UPWARDS = r"more|above|higher|greater|older|over|up"
_DOWNWARDS = r"less|below|lower|fewer|younger|under"
COMPARISON = re.compile(
    rf"(?i)(?:\b(?P<most>at most|up to|no more than)|\b(?P<least>at least|no less than)"
    rf"|\b(?P<below>under|below|(?:{_LESS}) than)"
    rf"|\b(?P<above>over|above|exceed\w*|(?:{_MORE}) than)|(?P<sign>[<>]=?))\s*{_NUMBER}"
    rf"|(?P<more>{_NUMBER}(?:\+|%? (?:\w+ )?(?:or|and) (?:{_UPWARDS})\b(?! than)))"
    rf"|(?P<less>{_NUMBER}%? (?:\w+ )?(?:or|and) (?:{_DOWNWARDS})\b(?! than))"
    rf"|(?P<between>between {_NUMBER}%? (?:\w+ )?and {_NUMBER})"
)
_TESTS = {
    "above": ("above", ">"),
    "below": ("below", "<"),
    "least": ("at least", ">="),
    "more": ("at least", ">="),
    "most": ("at most", "<="),
    "less": ("at most", "<="),
}
_PEOPLE = re.compile(r"(?i)\b(?:(?:wo)?men|(?:fe)?males|people|those|adults|patients|anyone) $")
_NO_UNIT = re.compile(r"[?.,]|$| (?:who|that|with|and|in|are|were|have|had)\b")
_NEAR = 25
"""In characters."""


def bound(found: re.Match[str]) -> tuple[str, str]:
    """A comparison's word and sign."""
    return _TESTS.get(found.lastgroup or "", (found["sign"], found["sign"]))


def on_groups(reading: Reading, source: Source) -> re.Match[str] | None:
    """The comparison in `which shops have over 20 orders`, which tests groups and not rows."""
    opening = r"^(?:how many|which|what|list|show|name|number of|count)(?: me)?(?: the)?(?: \w+)?"
    subjects = [m for m in source.mentions[:1] if m.follows(opening) and source.repeats(m.column)]
    if not subjects or roles.is_measure(subjects[0].column):
        return None
    for found in COMPARISON.finditer(reading.gist):
        nearest = _compared(found, _figures(source), reading)
        summed = nearest and reading.ideas & {"mean", "sum", "median"}
        counted = not nearest or stems(reading.gist[found.end() :])[:1] in map(stems, source.tables)
        if found.lastgroup != "between" and (summed or counted):
            return found
    return None


def on_thresholds(reading: Reading, source: Source) -> Iterator[Condition]:
    free, of_groups = _figures(source), on_groups(reading, source)
    for found in COMPARISON.finditer(reading.gist):
        nearest = _compared(found, free, reading)
        years = len(YEAR.findall(found[0])) == 2 and source.period("year")
        dated = years or re.search(MONTH, found[0])
        labelled = nearest and 0 <= nearest.start - found.end() < 2
        if (of_groups and found.span() == of_groups.span()) or (dated and not labelled):
            continue
        column = _age(source, found) or (nearest and nearest.column)
        if not (column := column or _in_range(source, found[0], reading)):
            continue
        free = [m for m in free if m.column is not column] or free
        series, number, said = source.series(column), "17", "17"
        word = re.match(r" ?([a-z]+)", reading.gist[found.end() :].lower())
        unit, own = units.named(word[1]) if word else None, units.of(column)
        if unit and own and unit.converts_to(own):
            number, said = unit.into(own, "17"), f"17 {unit.name}"
        if found.lastgroup == "between":
            spoken = f"between 11 and {said}"
            test = (
                f".{source.pick('between', 'is_between')}({number.replace('17', '11')}, {number})"
            )
        else:
            spoken, test = f"{bound(found)[0]} {said}", f" {bound(found)[1]} {number}"
        yield Condition((column,), found.start(), f"{column.label} is {spoken}", series + test)


def on_other_figures(reading: Reading, source: Source) -> Iterator[Condition]:
    text, figures = reading.gist, _figures(source)
    usual = (
        rf"(?i)\b(?:({_LESS})|{_MORE})(?: \w+)??(?: than)?( twice| double| half| \S+ times)?"
        rf"[ -](?:the )?(?:overall )?({AGGREGATE})\b"
    )
    if (found := re.search(usual, text)) and re.search("than|above|below|over|under", found[0]):
        if nearest := _compared(found, figures, reading):
            series = source.series(nearest.column)
            word, sign = _TESTS["below" if found[1] else "above"]
            centre = "median" if found[3] == "median" else "mean"
            times, factor = ("17 times ", "17 * ") if found[2] else ("", "")
            spoken = f"{nearest.column.label} is {word} {times}the {centre}"
            code = f"{series} {sign} {factor}{series}.{centre}()"
            yield Condition((nearest.column,), found.start(), spoken, code)
        return
    for one, other in pairwise(figures) if "difference" not in reading.ideas else ():
        between = text[one.end : other.start]
        compares = re.search(r"\b(?:than|above|below|under|exceed\w*|beats?)\b|[<>]", between)
        if compares and one.column is not other.column and not COMPARISON.search(text, one.start):
            less = re.search(rf"\b(?:{_LESS})\b|<", text[max(one.start - _NEAR, 0) : other.start])
            word, sign = _TESTS["below" if less else "above"]
            spoken = f"{one.column.label} is {word} {other.column.label}"
            code = f"{source.series(one.column)} {sign} {source.series(other.column)}"
            yield Condition((one.column, other.column), one.start, spoken, code)


def on_unnumbered_bounds(reading: Reading, source: Source) -> Iterator[Condition]:
    """As in `below freezing` and `a positive balance`."""
    found = re.search(r"(?i)\b(?:(below|negative)|above|positive) [a-z]", reading.gist)
    if found and reading.is_short and (nearest := _compared(found, _figures(source), reading)):
        column, (word, sign) = nearest.column, _TESTS["below" if found[1] else "above"]
        code = f"{source.series(column)} {sign} 17"
        yield Condition((column,), found.start(), f"{column.label} is {word} 17", code)


def on_equal_numbers(reading: Reading, source: Source) -> Iterator[Condition]:
    """As in `3-bedroom`, `first class`, `a rating of 5` and `order 1042`."""
    bounds = [found.end() for found in COMPARISON.finditer(reading.gist)]
    for mention in source.mentions:
        numeric = mention.column.kind in ("integer", "float") and not mention.said.endswith("est")
        compared = any(abs(end - mention.start) < 3 for end in bounds)
        if numeric and not compared and _has_a_number(mention):
            column = mention.column
            if mention.precedes(rf"(?:\w+ )?{COUNT},? or {COUNT}"):
                code = f"{source.series(column)}.{source.pick('isin', 'is_in')}([11, 17])"
                yield Condition((column,), mention.start, f"{column.label} is 11 or 17", code)
            else:
                yield equals(source, column, 17, mention.start)


def on_tails(reading: Reading, source: Source) -> Iterator[Condition]:
    """As in `the top 10%`."""
    found = re.search(r"(?i)\b(top|bottom) \d+ ?(?:%|percent)", reading.gist)
    if found and (nearest := _compared(found, _figures(source), reading)):
        series, end = source.series(nearest.column), found[1].lower()
        test = f">= {series}.quantile(1 - 0.17)" if end == "top" else f"<= {series}.quantile(0.17)"
        spoken = f"{nearest.column.label} is in the {end} 17%"
        yield Condition((nearest.column,), found.start(), spoken, f"{series} {test}")


def _has_a_number(mention: Mention) -> bool:
    column = mention.column
    dated = mention.follows(YEAR.pattern) or mention.precedes(rf"(?:of )?{YEAR.pattern}")
    ranked = mention.follows(rf"(?:top|bottom|first|last|which|\w+est|the) {COUNT} ")
    if ranked or (dated and not roles.is_key(column)):
        return False
    return (
        mention.follows(rf"{COUNT}(?:st|nd|rd|th)?")
        or (roles.has_few_values(column) and mention.follows("first|second|third"))
        or mention.precedes(rf"(?:(?:of|is|was|exactly|equal to|equals|=+|#) ?)*{COUNT}")
    )


def _figures(source: Source) -> list[Mention]:
    return [m for m in source.mentions if roles.is_measure(m.column)]


def _compared(found: re.Match[str], figures: list[Mention], reading: Reading) -> Mention | None:
    """The column that comes right after the number, or else the nearest."""

    def distance(mention: Mention) -> float:
        if mention.start >= found.end():
            gap = mention.start - found.end()
            return 0 if gap < 3 else gap + 8
        return max(found.start() - mention.end, 0.5)

    figures = [m for m in figures if not roles.is_year(m.column) or YEAR.search(found[0])]
    near = [mention for mention in figures if reading.is_short or distance(mention) < _NEAR]
    return min(near, key=distance, default=None)


def _age(source: Source, found: re.Match[str]) -> Column | None:
    """As in `women over 40`."""
    before, after = found.string[: found.start()], found.string[found.end() :]
    bare = re.fullmatch(r"(?:over|under|above|below) \d\d?", found[0]) and _NO_UNIT.match(after)
    ages = (column for column in source.columns if words(column.label) == ["age"])
    return next(ages, None) if bare and _PEOPLE.search(before) else None


def _in_range(source: Source, comparison: str, reading: Reading) -> Column | None:
    """With no column named, an age or else the narrowest one that the threshold falls inside."""
    digits = re.search(r"\d+", comparison.replace(",", ""))
    threshold = int(digits[0]) if digits else 3
    ranged = [c for c in source.columns if roles.is_measure(c) and c.low is not None]
    inside = [column for column in ranged if column.low <= threshold <= column.high]
    inside = [column for column in inside if "age" in words(column.label)] or inside
    narrowest = min(inside or ranged, key=lambda column: column.high - column.low, default=None)
    return narrowest if reading.is_short else None
