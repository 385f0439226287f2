"""Finds a table's columns and values among the words of a question."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cave_magic.runtime.describe import Column, Table
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.wording import ideas, is_count, senses, stem, words

_SEARCHED_ROWS = 200_000
_FILLER = frozenset(
    words(
        "a an the of in on at to for by per and or is are was were be it its as with from that "
        "this what which who how many much do does did no not all any each me my i we has have "
        "there than more most over under show give list new column row number count mean name"
    )
)
_CALENDAR = {name.lower() for name in (*calendar.day_name, *calendar.month_name)}
_GROUPING = {"which", "each", "per", "by", "every", "unique", "distinct", "different"}


@dataclass(frozen=True)
class Mention:
    table: str
    column: Column
    position: int
    """Which word of the question."""
    value: str | None = None
    sure: bool = False
    """Spelt out in whole, rather than guessed from a part or a related word."""

    @property
    def span(self) -> set[int]:
        return set(range(self.position, self.position + len(words(self.value or "x"))))


def groups_by(mention: Mention, said: list[str]) -> bool:
    """As in `for each class`, or `by sex and class`."""
    before = said[max(mention.position - 3, 0) : mention.position]
    near = before if before[-1:] in (["and"], ["of"]) else before[-2:]
    return bool(_GROUPING & set(near)) and before[-1:] != ["the"]


def columns_in(name: str, table: Table, said: list[str]) -> Iterator[tuple[float, Mention]]:
    """Each with a score, since one word may fit several columns."""
    for column in table.columns:
        parts = words(str(column.label))
        if column.secret or not parts:
            continue
        telling = [part for part in parts if part not in _FILLER] or parts
        initials = "".join(part[0] for part in parts) if len(parts) > 2 else ""
        for position, word in enumerate(said):
            if word == initials:
                yield 1.0, Mention(name, column, position)
            if not any(_alike(part, word) for part in telling):
                continue
            near = said[max(position - len(parts), 0) : position + len(parts) + 1]
            matched = sum(any(_alike(part, each) for each in near) for part in telling)
            exact = any(stem(part) in map(stem, senses(word)) for part in telling)
            whole = matched == len(telling)
            sure = whole and (matched > 1 or stem(telling[0]) == stem(word))
            mention = Mention(name, column, position, sure=sure)
            # `How many customers` is about neither customer_id nor customer_name.
            labels_rows = roles.is_key(column) or (parts[-1] == "name" and parts != ["name"])
            qualifies = any(
                words(str(c.label)) == said[position + 1 : position + 2] for c in table.columns
            )
            if (
                labels_rows
                and parts[-1] not in said
                and (qualifies or not groups_by(mention, said))
            ):
                continue
            if exact or whole or any(len(part) > 3 and _alike(part, word) for part in telling):
                yield matched + matched / len(telling) + 0.1 * exact + 0.1 * sure, mention


def values_in(name: str, table: Table, frame: Any, question: str) -> Iterator[Mention]:
    said = words(question)
    spoken = f" {' '.join(said)} "
    for column in table.columns:
        if column.kind != "text" or column.secret or column.looks_like:
            continue
        few = roles.has_few_values(column)
        for value in column.values if few else _present(frame, table, column, question):
            parts = words(value) if isinstance(value, str) else []
            if not parts or (not few and len(parts) == 1 and "contains" in ideas(question)):
                continue
            if len(value) <= 2 or set(parts) <= _FILLER:
                typed = re.search(rf"(?<=[ '\"]){re.escape(value)}(?![\w'])", question)
                if typed and value != value.lower() and value != "I":
                    yield Mention(name, column, len(words(question[: typed.start()])), value)
                elif value in ("M", "F") and set(column.values) == {"M", "F"}:
                    meant = {"M": "male", "F": "female"}[value]
                    spots = [n for n, word in enumerate(said) if _means(meant, word)]
                    yield from (Mention(name, column, spot, value) for spot in spots)
            elif (at := spoken.find(f" {' '.join(parts)} ")) >= 0:
                yield Mention(name, column, spoken[:at].count(" "), value, sure=True)
            elif few and len(parts) == 1:
                spots = [n for n, word in enumerate(said) if _means(parts[0], word)]
                yield from (Mention(name, column, spot, value) for spot in spots)


def _alike(part: str, word: str) -> bool:
    """`dep` and `qty` are like departure and quantity, and `survived` is like survival."""
    if stem(part) in map(stem, senses(word)):
        return True
    if word in _FILLER or is_count(word) or len(part) < 3 or len(word) < 4:
        return False
    letters = iter(word)
    contracted = len(part) <= 4 and not set(part[2:]) & set("aeiou") and part[0] == word[0]
    return (
        any(sense.startswith(part) for sense in senses(word))
        or (len(stem(word)) > 3 and (part.startswith(stem(word)) or part.endswith(word)))
        or (len(part) > 5 and part[:6] == word[:6])
        or (contracted and len(word) > 5 and all(letter in letters for letter in part))
    )


def _means(value: str, word: str) -> bool:
    """Japanese means Japan, Saturday means Sat, and women means female."""
    if value in senses(word) or (
        word not in _FILLER and len(value) > 3 and stem(value) == stem(word)
    ):
        return True
    inflected = len(word) - len(value) <= 3 and (len(value) > 3 or word.endswith(("y", "s")))
    return word.startswith(value) and (inflected or word.removesuffix("s") in _CALENDAR)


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
