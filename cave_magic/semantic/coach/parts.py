"""Sorts the columns that a question names into filters, grouping keys and measures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import quantities, roles
from cave_magic.semantic.coach.conditions import conditions, labels
from cave_magic.semantic.coach.conditions.condition import Condition
from cave_magic.semantic.coach.conditions.dates import YEAR
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import AGGREGATE, COUNTED, EXTREME

_FILTERS = 3
AGE = r"(?i)\b(?:(old|earli)|new|young|lat)est\b"
_PERIODS = {
    "weekday": r"weekday|day of (?:the )?week",
    "week": r"weeks?|weekly",
    "month": r"months?|monthly",
    "quarter": r"quarters?|quarterly",
    "year": r"years?|yearly|annual\w*",
    "hour": r"hours?|hourly",
    "date": r"(?:per|each|by|which|what|busiest|single) (?:day|date)",
}
_NEEDS_A_FIGURE = rf"(?i)\b(?:{AGGREGATE}|how much|peak|highest|lowest)\b"
_AS_LABELS = r"(?:common|frequent|distinct|unique|different)(?: number of)?"
_HIGHER_FOR = r"(?i)\b(?:higher|lower|larger|bigger|smaller|greater) (?:for|in|among|on)\b"
_BANDS = r"(?:group|band|bracket|bucket|bin)s?"
_NO_KEY_AFTER = r"(?:\d|\b(?:many|all|an?|in|that|one|the next|same))[ -]$"


@dataclass(frozen=True)
class Key:
    """What rows are grouped by: its name, what `groupby` takes, and its values."""

    name: object
    code: str
    series: str

    @classmethod
    def of(cls, source: Source, column: Column) -> Key:
        return cls(column.label, roles.literal(column.label), source.series(column))


@dataclass(frozen=True)
class Pair:
    """Two values of a key that the question sets against each other, and their stand-ins."""

    column: Column
    key: Key
    one: object
    other: object


@dataclass(frozen=True)
class Parts:
    filters: list[Condition]
    named: list[Mention]
    """One for each column that is more than a filter."""
    keys: list[Key]
    periods: list[Key]
    measures: list[Mention]
    quantity: quantities.Quantity | None
    pair: Pair | None


def parts_of(reading: Reading, source: Source) -> Parts:
    filters, pair = conditions(reading, source)[:_FILTERS], _pair(reading, source)
    named = _free(reading, source, filters)
    if pair and (reading.ideas & {"difference", "ratio", "change"} or pair.key.name == "year"):
        filters = [each for each in filters if pair.column not in each.columns]
        named = [mention for mention in named if mention.column is not pair.column]
    groups = [mention for mention in named if _is_key(mention, reading, source)]
    groups.sort(key=lambda mention: not mention.groups or mention.follows("which"))
    banded = [m for m in named if roles.is_measure(m.column) and m.precedes(_BANDS)]
    measures = [m for m in named if m not in groups + banded and roles.holds_figures(m.column)]
    measures = [m for m in measures if not m.follows(_AS_LABELS)]
    measures = measures or _unsaid_measure(reading, source)
    if not reading.is_short:  # Among many words, some fit a label by chance.
        measures.sort(key=lambda m: (m.column.label not in reading.quotes, not m.sure))
    if "extreme" in reading.ideas:
        # `Which` needs only the measure that ranks. `The price of the oldest` has it second.
        measures.sort(key=lambda mention: _ranks(mention) != ("which" in reading.ideas))
    periods = list(_periods(reading, source, measured=bool(measures)))
    keys = [key for key, groups_rows in periods if groups_rows]
    for mention in banded:
        code = f"{source.series(mention.column)} // 10 * 10"
        keys.append(Key(f"{mention.column.label} group of 10", code, code))
    counted = [m for m in groups if m.follows(COUNTED) and (keys or groups[1:])]
    # In `for rich and poor countries`, the countries are just the rows.
    plural = [m for m in groups if m.said.endswith("s") and not source.repeats(m.column)]
    counted += plural if groups[len(plural) :] else []
    ranked = [mention.column for mention in measures]
    keys += [
        Key.of(source, m.column) for m in groups if m not in counted and m.column not in ranked
    ]
    if pair and not (groups and "change" in reading.ideas):
        keys.insert(0, pair.key)
    quantity = quantities.derived(reading, source, named)
    keys = list(dict.fromkeys(keys))
    return Parts(filters, named, keys, [key for key, _ in periods], measures, quantity, pair)


def _pair(reading: Reading, source: Source) -> Pair | None:
    for asked in labels.by_column(source):
        column = asked[0].column
        either = asked[-1].follows(r"or(?: \w+)?") and "which" not in reading.ideas
        either = either and not re.search(_HIGHER_FOR, reading.gist)
        pooled = re.search(r"\b(?:combined|together)\b", reading.gist) or (
            "share" in reading.ideas and not re.search(labels.COMPARES, reading.gist)
        )
        if len(asked) > 1 and not either and not pooled:
            return Pair(column, Key.of(source, column), *labels.stand_ins(asked)[:2])
    for mention in source.mentions if reading.sees_values else ():
        if (flag := roles.yes_and_no(mention.column)) and mention.follows("(?:than|and|vs|to) non"):
            return Pair(mention.column, Key.of(source, mention.column), *flag)
    years = source.period("year")
    compared = reading.ideas & {"difference", "change"} or re.search(labels.COMPARES, reading.gist)
    if years and len(YEAR.findall(reading.gist)) == 2 and compared:
        return Pair(years[0], Key("year", years[1], years[1]), 1999, 1991)
    return None


def _free(reading: Reading, source: Source, filters: list[Condition]) -> list[Mention]:
    filtered = [column for each in filters for column in each.columns]
    found: dict[object, Mention] = {}
    for mention in source.mentions:
        measured = mention.follows(
            rf"(?<!above.)(?<!below.)(?<!than the )(?<!above the )(?:{AGGREGATE}|{EXTREME})(?: of)?"
        )
        listed = mention.follows("which|list(?: the)?") and roles.is_text(mention.column)
        carried_over = mention.start > len(reading.question) and "count" in reading.ideas
        if (mention.column not in filtered or measured or listed) and not carried_over:
            found.setdefault(mention.column.label, mention)
    return list(found.values())


def _is_key(mention: Mention, reading: Reading, source: Source) -> bool:
    column = mention.column
    if roles.is_key(column):
        return source.repeats(column)
    if roles.is_text(column):
        # The average per hotel is over the rows, where each row is a hotel.
        return source.repeats(column) or not ("mean" in reading.ideas and mention.follows("per"))
    if roles.is_year(column):
        return not mention.follows("all|the")
    picked = mention.follows("which|each|every") and mention is not source.mentions[-1]
    if picked and column.kind == "integer" and reading.ideas & {"mean", "median", "sum"}:
        return source.repeats(column)
    discrete = column.kind == "boolean" or roles.has_few_values(column)
    if discrete and "table" in reading.ideas and not mention.follows(rf"{AGGREGATE}(?: of)?"):
        return not reading.ideas & {"correlation"}
    summed_up = reading.ideas & {"count", "mean", "median"} and mention is source.mentions[-1]
    summed_up = summed_up and not mention.precedes(_BANDS)
    discrete = discrete or bool(summed_up and mention.follows(r"(?<!ed )by(?: \w+)?|each"))
    compared = roles.yes_and_no(column) and re.search(labels.COMPARES, reading.gist)
    ranks = mention.follows("by") and reading.ideas & {"several", "extreme", "sort"}
    own = "fill" in reading.ideas and mention.follows("its|their|same")
    return discrete and (mention.groups or bool(compared) or own) and not ranks


def _unsaid_measure(reading: Reading, source: Source) -> list[Mention]:
    """The year for `the oldest`, or a table's only figure for `how much` and `the peak`."""
    columns: list[Column] = []
    if said := re.search(AGE, reading.gist):
        columns = [] if source.dates else list(filter(roles.is_year, source.columns))[:1]
    elif "count" not in reading.ideas and (said := re.search(_NEEDS_A_FIGURE, reading.gist)):
        columns = list(filter(roles.holds_figures, source.columns))
    if not said or len(columns) != 1:
        return []
    return [Mention(source.tables[0], columns[0], reading.text, *said.span())]


def _ranks(mention: Mention) -> bool:
    return mention.follows(EXTREME) or bool(re.match(EXTREME, mention.said.lower()))


def _periods(reading: Reading, source: Source, *, measured: bool) -> Iterator[tuple[Key, bool]]:
    """The part of a date that the question speaks of, and whether it groups by that."""
    if re.search(r"(?i)\bdecade\b", reading.gist) and (year := source.period("year")):
        yield Key("decade", code := f"{year[1]} // 10 * 10", code), True
    for part, pattern in _PERIODS.items():
        said = re.search(rf"(?i)(?<![a-z])(?:{pattern})\b", reading.gist)
        if not (said and (period := source.period(part)) and roles.is_date(period[0])):
            continue
        if said[0].lower() == "monthly" and _spans_years(period[0], reading):
            period = source.period("calendar month") or period
        column, code = period
        if any(m.start < said.end() <= m.end and m.column is not column for m in source.mentions):
            continue
        # `Which day was the hottest` asks for a row.
        totalled = reading.ideas & {"each", "sum", "mean"} or re.search(r"\bmost \w", reading.gist)
        if part != "date" or not measured or totalled:
            yield (
                Key(part, code, code),
                not re.search(_NO_KEY_AFTER, reading.gist[: said.start()]),
            )
            return


def _spans_years(column: Column, reading: Reading) -> bool:
    """Then `monthly` does not pool one January with the next."""
    ends = set(YEAR.findall(f"{column.low} {column.high}")) if reading.sees_values else set()
    return len(ends) != 1 and len(YEAR.findall(reading.gist)) != 1
