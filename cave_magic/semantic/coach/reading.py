"""Finds the tables, columns and values that a question mentions."""

import calendar
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cave_magic.runtime.describe.tables import Column, Table, table_profile
from cave_magic.semantic.coach.wording import CHANGES, ideas, senses, stem, words
from cave_magic.semantic.history import Exchange

_SEARCHED_ROWS = 200_000
_TABLES = 6
_SHORT_QUESTION = 200
_FILLER = frozenset(
    words(
        "a an the of in on at to for by per and or is are was were be it its as with from that "
        "this what which who how many much do does did no not all any each me my i we has have "
        "there than more most over under show give list new column row number count mean name"
    )
)
_MONTHS = {name.lower() for name in calendar.month_name[1:]}
_COMPARISON = re.compile(
    r"(?:\b(?P<above>over|above|exceed\w*|(?:more|greater|(?!few|low|small|und|short)\w+er) than)"
    r"|\b(?P<below>under|below|(?:less|\w+er) than)|\b(?P<least>at least)|\b(?P<most>at most)"
    r"|(?P<sign>[<>]=?))\s*\W?(?:\d|(?:one|two|three|four|five|six|ten|zero)\b)"
    r"|(?P<more>\w+ or (?:more|above|\w+er))|(?P<between>between \W?\d)"
)


@dataclass(frozen=True)
class Mention:
    table: str
    column: Column
    position: int
    """Which word of the question."""
    value: str | None = None
    sure: bool = False
    """Spelt out in whole, rather than guessed from a part or a related word."""


@dataclass
class Reading:
    question: str
    tables: dict[str, Table]
    """The most relevant first."""
    sees_values: bool
    columns: list[Mention] = field(default_factory=list)
    values: list[Mention] = field(default_factory=list)
    ideas: set[str] = field(default_factory=set)

    @property
    def comparisons(self) -> list[tuple[str, int]]:
        """The kind of each comparison with a number, and at which word it stands."""
        text = self.question.lower()
        return [
            (found.lastgroup or "", len(words(text[: found.start()])))
            for found in _COMPARISON.finditer(text)
        ]

    @property
    def asks_for_change(self) -> bool:
        asks = re.match(r"(?i)\s*(?:what|which|who|when|how|is|are)\b", self.question)
        return bool(self.ideas & CHANGES) and not self.ideas & {"dict", "plot"} and not asks

    @property
    def is_short(self) -> bool:
        """One thing to find, rather than a task in several parts."""
        return len(self.question) < _SHORT_QUESTION

    @property
    def names_year(self) -> bool:
        return bool(re.search(r"\b(?:1[6-9]|20)\d\d\b", self.question))

    @property
    def names_month(self) -> bool:
        as_values = {str(mention.value).lower() for mention in self.values}
        capitalised = re.findall(r"(?<!^)\b[A-Z]\w+", self.question)
        return any(word.lower() in _MONTHS - as_values for word in capitalised)


def read(
    question: str, variables: Mapping[str, Any], last: Exchange | None, *, values: bool
) -> Reading:
    """`values` allows looking at data. `last` is the exchange that the question follows up."""
    favoured = last.reply if last else ""
    # In `its total`, the answer before is part of the question.
    answer = re.fullmatch(r"Result: ('.{1,60}')", last.result) if last else None
    whole = f"{question} {answer[1]}" if answer else question
    said = words(whole)
    named = set(re.findall(r"\w+", question))
    candidates = sorted(variables, key=named.__contains__)[::-1]
    tables = dict(_profiles(candidates, variables))
    table_words = {stem(word) for name in tables for word in words(name)}
    columns = [
        (score, mention)
        for name in tables
        for score, mention in _columns(name, tables[name], said)
        # In `how many orders`, a column of order numbers is not what is meant.
        if mention.column.kind == "float" or stem(said[mention.position]) not in table_words
    ]
    reading = Reading(question, tables, values)
    if values:
        found = [m for name in tables for m in _values(name, tables[name], variables[name], whole)]
        reading.values = _longest(found)
    taken = {m.position + n for m in reading.values for n in range(len(words(m.value or "")))}
    best = {
        position: max(score for score, mention in columns if mention.position == position)
        for position in {mention.position for _, mention in columns}
    }
    reading.columns = sorted(
        (m for score, m in columns if score == best[m.position] and m.position not in taken),
        key=lambda mention: mention.position,
    )
    stems = {stem(word) for word in said}

    def relevance(name: str) -> float:
        mentions = {m.position for m in reading.columns + reading.values if m.table == name}
        spoken = all(stem(word) in stems for word in words(name))
        return len(mentions) + 1.5 * spoken + 0.75 * bool(re.search(rf"\b{name}\b", favoured))

    order = sorted(tables, key=lambda name: (-relevance(name), -(tables[name].rows or 0)))
    reading.tables = {name: tables[name] for name in order}
    for mention in reading.values:
        if mention.position >= len(words(question)):
            reading.values[reading.values.index(mention)] = replace(mention, sure=False)
    reading.ideas = ideas(_without_labels(question, reading))
    if not reading.asks_for_change:
        reading.ideas -= CHANGES
    return reading


def _profiles(names: list[str], variables: Mapping[str, Any]) -> Iterator[tuple[str, Table]]:
    found = 0
    for name in names:
        if (
            found < _TABLES
            and (table := table_profile(variables[name], name=name))
            and table.columns
        ):
            found += 1
            yield name, table


def _alike(part: str, word: str) -> bool:
    """`dep` is like departure, and `smoker` like smokers."""
    return any(_same_root(part, sense) for sense in senses(word))


def _same_root(part: str, word: str) -> bool:
    if stem(part) == stem(word):
        return True
    shorter, longer = sorted((stem(part), stem(word)), key=len)
    enough = 3 if shorter == stem(part) else 4
    return word not in _FILLER and len(shorter) >= enough and longer.startswith(shorter)


def _columns(name: str, table: Table, said: list[str]) -> Iterator[tuple[float, Mention]]:
    for column in table.columns:
        parts = words(str(column.label))
        if column.secret or not parts:
            continue
        initials = "".join(part[0] for part in parts)
        telling = [part for part in parts if part not in _FILLER] or parts
        for position, word in enumerate(said):
            if len(parts) > 2 and word == initials:
                yield 1.0, Mention(name, column, position)
            elif any(_alike(part, word) for part in telling):
                near = said[max(position - len(parts), 0) : position + len(parts) + 1]
                matched = sum(any(_alike(part, each) for each in near) for part in telling)
                exact = 0.1 * any(stem(part) in map(stem, senses(word)) for part in telling)
                telling_part = any(len(part) > 3 and _alike(part, word) for part in telling)
                if exact or telling_part or matched == len(telling):
                    sure = matched == len(telling) and (
                        matched > 1 or stem(telling[0]) == stem(word)
                    )
                    score = matched + matched / len(telling) + exact
                    yield score, Mention(name, column, position, sure=sure)


def _values(name: str, table: Table, frame: Any, question: str) -> Iterator[Mention]:
    said = words(question)
    spoken = f" {' '.join(said)} "
    for column in table.columns:
        if column.kind != "text" or column.secret or column.looks_like:
            continue
        few = column.distinct is not None and column.distinct <= len(column.values)
        for value in column.values if few else _present(frame, table, column, question):
            parts = words(value) if isinstance(value, str) else []
            if not parts or (not few and len(parts) == 1 and "contains" in ideas(question)):
                continue
            if len(value) <= 2 or set(parts) <= _FILLER:
                typed = re.search(rf"(?<=[ '\"]){re.escape(value)}(?![\w'])", question)
                if typed and value != value.lower() and value != "I":
                    yield Mention(name, column, len(words(question[: typed.start()])), value)
            elif (at := spoken.find(f" {' '.join(parts)} ")) >= 0:
                yield Mention(name, column, spoken[:at].count(" "), value, sure=True)
            elif few and len(parts) == 1:
                for position, word in enumerate(said):
                    if _alike(parts[0], word) and (
                        len(word) >= len(parts[0]) or parts[0] in senses(word)
                    ):
                        yield Mention(name, column, position, value)


def _present(frame: Any, table: Table, column: Column, question: str) -> list[str]:
    """Which capitalised or quoted phrases of the question are values of a long column."""
    import narwhals as nw

    if table.rows is None:
        return []
    tokens = question.split()
    phrases = {
        phrase
        for start, token in enumerate(tokens[:200])
        if not token.islower() or token[0] in "'\""
        for end in range(start + 1, start + 6)
        for text in [" ".join(tokens[start:end])]
        for phrase in (text, text.rstrip("?,"), re.sub(r"^\W+|(?:'s)?\W*$", "", text))
    }
    try:
        series = nw.from_native(frame, eager_only=True).get_column(str(column.label))
        series = series.head(_SEARCHED_ROWS)
        return list(series.filter(series.is_in(sorted(phrases))).unique())
    except Exception:
        return []  # A hint only: mixed types or odd labels just go without.


def _longest(found: list[Mention]) -> list[Mention]:
    """`New York` wins over `York`."""

    def span(mention: Mention) -> set[int]:
        return set(range(mention.position, mention.position + len(words(mention.value or ""))))

    kept = [mention for mention in found if not any(span(mention) < span(m) for m in found)]
    return sorted(kept, key=lambda mention: mention.position)


def _without_labels(question: str, reading: Reading) -> str:
    """In `the median Total Bill`, total is no sum."""
    for mention in reading.columns + reading.values:
        parts = words(mention.value or str(mention.column.label))
        if len(parts) > 1:
            label = r"[\W_]*".join(map(re.escape, parts))
            question = re.sub(rf"(?i)\b{label}\b", "X", question)
    return question
