"""Finds a table's columns and values among the words of a question."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cave_magic.runtime.describe import Column, Table
from cave_magic.semantic.coach import roles, units
from cave_magic.semantic.coach.senses import FILLER, means, nearness
from cave_magic.semantic.coach.wording import WORD, stem, words

_QUALIFIERS = {"average", "avg", "num"}
_SEARCHED_ROWS = 200_000
_SEARCHED_WORDS = 200


@dataclass(frozen=True)
class Mention:
    table: str
    column: Column
    text: str
    """All that was said."""
    start: int
    end: int
    value: str | None = None
    sure: bool = False
    """Spelt out in whole, rather than guessed from a part or a related word."""
    score: float = 0

    @property
    def said(self) -> str:
        return self.text[self.start : self.end]

    def follows(self, pattern: str) -> bool:
        return bool(re.search(rf"(?i)(?<!\w)(?:{pattern})[\s\"'`-]*$", self.text[: self.start]))

    def precedes(self, pattern: str) -> bool:
        return bool(re.match(rf"(?i)[\s\"'`?)-]*(?:{pattern})(?!\w)", self.text[self.end :]))

    def overlaps(self, other: Mention) -> bool:
        return self.start < other.end and other.start < self.end

    @property
    def groups(self) -> bool:
        """As in `for each class`, or `by sex and class`."""
        return self.follows(
            r"(?:which|each|per|(?<!going )by|every|unique|distinct|different)"
            r"(?: (?!the\b|of\b)\w+| \w+ of| \w+(?: \w+)? and)?"
        )


def columns_in(name: str, table: Table, text: str) -> Iterator[Mention]:
    """Every run of words that could stand for a column, scored by how well it fits."""
    spots = list(WORD.finditer(text))
    said = [spot[0].lower() for spot in spots]
    for column in table.columns:
        parts = [] if column.secret else words(column.label)
        unit = units.of(column)
        plain = [p for p in parts if p not in FILLER and not (unit and p == unit.name)] or parts
        telling = [part for part in plain if part not in _QUALIFIERS] or plain
        spoken = {part for part in telling if any(nearness(part, word) for word in said)}
        short = {_initials(parts) if parts[2:] else "", "".join(parts)} - {*FILLER, *parts}
        for first, spot in enumerate(spots if spoken or short & set(said) else ()):
            if said[first] in short:
                yield Mention(name, column, text, *spot.span(), score=2)
            fits, length = _run(parts, said[first : first + len(parts) + 2])
            told = [fits[part] for part in telling if part in fits]
            if told:
                score = sum(told) + (len(told) + len(spoken) / 2) / len(telling) + 0.2 * length
                score += 0.05 * (said[first] in parts)
                sure = len(told) == len(telling) and (len(told) > 1 or told == [1])
                end = spots[first + length - 1].end()
                yield Mention(name, column, text, spot.start(), end, sure=sure, score=score)


def _initials(parts: list[str]) -> str:
    return "".join(part[0] for part in parts)


def _run(parts: list[str], said: list[str]) -> tuple[dict[str, float], int]:
    """The parts of a label that these words open with, in any order, and how many words that is."""
    fits: dict[str, float] = {}
    length = 0
    for position, word in enumerate(said):
        left = [(nearness(part, word), part) for part in parts if part not in fits]
        fit, part = max(left, default=(0, ""))
        if fit:
            fits[part], length = fit, position + 1
        elif not fits or word not in ("of", "the", "s"):
            break
    return fits, length


def values_in(name: str, table: Table, frame: Any, text: str) -> Iterator[Mention]:
    spots = list(WORD.finditer(text))
    said = [spot[0].lower() for spot in spots]
    for column in table.columns:
        if not roles.is_text(column) or column.secret:
            continue
        few = roles.has_few_values(column)
        for value in column.values if few else _present(frame, table, column, text):
            parts = words(value) if isinstance(value, str) else []
            if not parts:
                continue
            if len(value) <= 2 or set(parts) <= FILLER:
                typed = re.search(rf"(?<=[ '\"(]){re.escape(value)}(?!['-]?\w)", text)
                if typed and value != value.lower() and value != "I":
                    yield Mention(name, column, text, *typed.span(), value)
                if set(map(str.upper, map(str, column.values))) != {"M", "F"}:
                    continue
                parts = [{"m": "male", "f": "female"}[parts[0]]]
            if (
                few
                and parts[1:]
                and (typed := re.search(rf"\b{re.escape(_initials(parts).upper())}\b", text))
            ):
                yield Mention(name, column, text, *typed.span(), value)
            for first in range(len(said) - len(parts) + 1):
                run = said[first : first + len(parts)]
                if run == parts or (few and all(map(means, parts, run))):
                    span = spots[first].start(), spots[first + len(parts) - 1].end()
                    sure = list(map(stem, run)) == list(map(stem, words(value)))
                    yield Mention(name, column, text, *span, value, sure=sure)


def _present(frame: Any, table: Table, column: Column, text: str) -> list[str]:
    """Which names and quoted phrases of the question are values of a long column."""
    import narwhals as nw

    if table.rows is None:
        return []
    tokens = text.split()[:_SEARCHED_WORDS]
    phrases = {
        spelt
        for start, token in enumerate(tokens)
        if not token.islower() or token[0] in "'\"" or (text.islower() and token not in FILLER)
        for end in range(start + 1, start + 8)
        for run in [" ".join(tokens[start:end])]
        for phrase in (run, run.rstrip("?,"), re.sub(r"^\W+|(?:'s)?\W*$", "", run))
        for spelt in (
            (phrase, phrase.lower(), phrase.title(), phrase.upper()) if start else [phrase]
        )
    }
    try:
        series = nw.from_native(frame, eager_only=True).get_column(str(column.label))
        series = series.head(_SEARCHED_ROWS)
        return sorted(series.filter(series.is_in(sorted(phrases))).unique())
    except Exception:
        return []  # A hint only: mixed types or odd labels just go without.
