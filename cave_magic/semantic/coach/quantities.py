"""A figure that has to be worked out for each row, such as a price per square metre."""

import re
from dataclasses import dataclass
from itertools import pairwise

from cave_magic.semantic.coach import roles, units
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.source import Source

# For each sign: its name, what may stand between two columns, and what may stand beside them.
_OPERATIONS = {
    "/": ("divided by", r"\b(?:per|divided|over)\b|/|as a (?:share|percent|fraction)", "ratio"),
    "*": (
        "times",
        r"\b(?:times|multiplied)\b|^ x $|[*\N{MULTIPLICATION SIGN}]",
        "product of|multiply",
    ),
    "-": (
        "minus",
        r"\b(?:minus|less)\b| - ",
        "difference|gap|subtract|improve|change|gr[eo]w|gain",
    ),
    "+": ("plus", r"\bplus\b|\+", "adding|sum of|summing"),
}
_APART = 30
"""In characters."""
_LENGTH = r"(?i)\bcharacters\b|\bletters\b|\b(?:long|short)est \w* ?(?:name|title)|\blength of the"


@dataclass(frozen=True)
class Quantity:
    spoken: str
    code: str
    bracketed: bool = True
    """Whether it needs brackets before a method."""

    @property
    def series(self) -> str:
        return f"({self.code})" if self.bracketed else self.code


def derived(reading: Reading, source: Source, named: list[Mention]) -> Quantity | None:
    free = [mention.column for mention in named if roles.is_measure(mention.column)]
    figures = [mention for mention in source.mentions if mention.column in free]
    return (
        _of_two(reading, source, figures)
        or _of_dates(reading, source, figures)
        or _converted(reading, source, figures)
        or _of_text(reading, source, named, figures)
    )


def _series(source: Source, mention: Mention) -> str:
    return f"{source.name}[{literal(mention.column.label)}]"


def _of_two(reading: Reading, source: Source, figures: list[Mention]) -> Quantity | None:
    for one, other in pairwise(figures):
        between = reading.text[one.end : other.start]
        if one.column is other.column or roles.is_year(other.column) or len(between) > _APART:
            continue
        joined = re.search(r"\b(?:and|to|from|by)\b|^-$", between)
        for sign, (name, infix, noun) in _OPERATIONS.items():
            named = one.follows(rf"(?:{noun})[^.?]*") or other.precedes(noun)
            if re.search(infix, between) or (joined and named):
                backwards = sign == "-" and (one.follows("from(?: the)?") or "from" in between)
                first, second = (other, one) if backwards else (one, other)
                code = f"{_series(source, first)} {sign} {_series(source, second)}"
                return Quantity(f"{first.column.label} {name} {second.column.label}", code)
    return None


def _of_dates(reading: Reading, source: Source, figures: list[Mention]) -> Quantity | None:
    asked = re.search(
        r"(?i)\b(?:days|how long|length of|duration|time (?:from|to|between))\b", reading.gist
    )
    if not asked or figures or len(source.dates) < 2 or source.library != "pandas":
        return None
    first, last = sorted(source.dates[:2], key=source.columns.index)
    if first.kind == last.kind == "datetime" and str(first.high) > str(last.high):
        first, last = last, first
    code = f"({source.datetimes(last)} - {source.datetimes(first)}).dt.days"
    return Quantity(f"days from {first.label} to {last.label}", code, bracketed=False)


def _converted(reading: Reading, source: Source, figures: list[Mention]) -> Quantity | None:
    spoken = re.findall(r"\b(?:in|to|into|many|as|a) ([a-z]{2,})\b", reading.gist.lower())
    for unit in filter(None, map(units.named, spoken)):
        for mention in figures:
            if (own := units.of(mention.column)) and own.converts_to(unit):
                code = own.into(unit, _series(source, mention))
                return Quantity(f"{mention.column.label} in {unit.name}", code)
    return None


def _of_text(
    reading: Reading, source: Source, named: list[Mention], figures: list[Mention]
) -> Quantity | None:
    texts = [m.column for m in named if roles.is_text(m.column) and not m.groups]
    texts += sorted(filter(roles.is_text, source.columns), key=roles.has_few_values)
    if not texts or any(m.sure for m in figures) or not re.search(_LENGTH, reading.gist):
        return None
    code = f"{source.name}[{literal(texts[0].label)}].str.{source.pick('len', 'len_chars')}()"
    return Quantity(f"length in characters of {texts[0].label}", code, bracketed=False)
