"""What a question mentions: tables, columns, values and ideas."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from cave_magic.privacy.peek import column_labels
from cave_magic.runtime.describe import Column, Table, table_profile
from cave_magic.semantic.coach import guesses, keys, linking, sequels
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.wording import (
    CHANGES,
    DETAILS,
    EXTREME,
    METHODS,
    PARTS_OF_TASKS,
    ideas,
    stems,
    words,
)
from cave_magic.semantic.history import Exchange

_TABLES = 6
_LABELS = 50
_SHORT_QUESTION = 200
_QUOTED = re.compile(r"""(?<!\w)(["'`])[^"'`]{1,60}\1(?!\w)""")


@dataclass(frozen=True)
class Reading:
    question: str
    text: str
    """The question, then what it refers back to."""
    tables: dict[str, Table]
    """The most relevant first."""
    columns: list[Mention]
    values: list[Mention]
    ideas: set[str]
    sees_values: bool

    @property
    def asks_for_change(self) -> bool:
        return bool(self.ideas & CHANGES)

    @property
    def is_short(self) -> bool:
        """One thing to find, rather than a task in several parts."""
        return len(self.question) < _SHORT_QUESTION

    @property
    def gist(self) -> str:
        """A long task says which rows it is about in its first line. The rest is method."""
        return self.text if self.is_short else self.text.partition("\n")[0]

    @property
    def keys(self) -> list[str]:
        return keys.named_in(self.question)

    @property
    def quotes(self) -> list[str]:
        return [found[0][1:-1] for found in _QUOTED.finditer(self.question)]

    @property
    def by_label(self) -> dict[object, Column]:
        tables = reversed(self.tables.values())
        return {column.label: column for table in tables for column in table.columns}


def read(
    question: str, variables: Mapping[str, Any], last: Exchange | None, *, sees_values: bool
) -> Reading:
    """`last` is the exchange that the question follows up."""
    text = f"{question} {sequels.context(question, last)}" if last else question
    tables = dict(islice(_profiles(_likeliest(question, variables), variables), _TABLES))
    columns = linking.columns(text, tables)
    values = linking.values(text, tables, variables, columns) if sees_values else []
    columns = [column for column in columns if not any(map(column.overlaps, values))]
    if len(question) < _SHORT_QUESTION:
        columns += guesses.columns(text, tables, columns + values)
        values += guesses.values(text, tables, columns + values) if sees_values else []
    else:
        columns = [m for m in columns if m.sure or "\n" not in text[: m.start]]
    columns, values = (
        [m if m.start < len(question) else replace(m, sure=False) for m in sorted(each, key=_start)]
        for each in (columns, values)
    )
    found = _ideas(question, columns + values)
    if last and sequels.asks_whose_figure(question, last):
        found |= ideas(last.question) & {"extreme", "low"}

    def relevance(name: str) -> tuple[float, int]:
        mentioned = {mention.start for mention in columns + values if mention.table == name}
        spoken = set(stems(name)) <= set(stems(question))
        uses = re.findall(rf"\b{re.escape(name)}\b( = )?", last.reply) if last else []
        just_used = bool(uses) + any(uses)  # One that was just made counts double.
        return len(mentioned) + 1.5 * spoken + 0.75 * just_used, tables[name].rows or 0

    ranked = {name: tables[name] for name in sorted(tables, key=relevance, reverse=True)}
    return Reading(question, text, ranked, columns, values, found, sees_values)


def _start(mention: Mention) -> int:
    return mention.start


def _likeliest(question: str, variables: Mapping[str, Any]) -> list[str]:
    """Named ones first, then the newest. Scratch tables must not crowd out one that is meant."""
    named, said = set(re.findall(r"\w+", question)), set(stems(question))
    labels = {name: column_labels(value) for name, value in variables.items()}
    crowded = sum(each is not None for each in labels.values()) > _TABLES

    def fit(name: str) -> tuple[bool, int]:
        listed = labels[name][:_LABELS] if crowded and labels[name] is not None else ()
        return name in named, len(said.intersection(stems(" ".join(map(str, listed)))))

    return sorted(variables, key=fit)[::-1]


def _profiles(names: list[str], variables: Mapping[str, Any]) -> Iterator[tuple[str, Table]]:
    for name in names:
        if (table := table_profile(variables[name], name=name)) and table.columns:
            yield name, table


def _ideas(question: str, mentions: list[Mention]) -> set[str]:
    masked = _QUOTED.sub(lambda quoted: "X" * len(quoted[0]), question)
    for mention in filter(_is_only_a_name, mentions):
        masked = masked[: mention.start] + "X" * len(mention.said) + masked[mention.end :]
    found = ideas(masked[: len(question)])
    if len(question) >= _SHORT_QUESTION:
        wanted = ideas(" ".join(words(named := keys.named_in(question)))) & PARTS_OF_TASKS
        # Where the keys say which figures are wanted, any other belongs to the method.
        parts = METHODS if named else PARTS_OF_TASKS
        found &= ideas(masked.partition("\n")[0]) | parts | wanted | DETAILS
    only_asks = re.match(r"(?i)\s*(?:what|which|who|when|how|is|are)\b", question)
    return found - CHANGES if only_asks or found & {"plot", "dict"} else found


def _is_only_a_name(mention: Mention) -> bool:
    """In `the median Total Bill`, total is no sum."""
    spelt = len(words(mention.said)) > 1 or (mention.sure and mention.start > 0)
    ranks = re.match(rf"(?i){EXTREME}\b|first|last", mention.said)
    return spelt and not ranks and bool(ideas(mention.said.replace("_", " ")))
