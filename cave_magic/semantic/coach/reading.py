"""What a question mentions: tables, columns, values and ideas."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from cave_magic.runtime.describe import Column, Table, table_profile
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.mentions import Mention, columns_in, values_in
from cave_magic.semantic.coach.wording import CHANGES, ideas, stem, words
from cave_magic.semantic.history import Exchange

_TABLES = 6
_SHORT_QUESTION = 200


@dataclass(frozen=True)
class Reading:
    question: str
    said: list[str]
    """Its words, then those of what it refers back to."""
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
    def by_label(self) -> dict[object, Column]:
        tables = reversed(self.tables.values())
        return {column.label: column for table in tables for column in table.columns}


def read(
    question: str, variables: Mapping[str, Any], last: Exchange | None, *, sees_values: bool
) -> Reading:
    """`last` is the exchange that the question follows up."""
    whole = f"{question} {_referent(last)}" if last else question
    named = set(re.findall(r"\w+", question))
    newest_named_first = sorted(variables, key=named.__contains__)[::-1]
    tables = dict(islice(_profiles(newest_named_first, variables), _TABLES))
    values = _values(whole, tables, variables) if sees_values else []
    columns = _columns(words(whole), tables, values)
    columns, values = (
        [m if m.position < len(words(question)) else replace(m, sure=False) for m in mentions]
        for mentions in (columns, values)
    )
    stems = {stem(word) for word in words(question)}

    def relevance(name: str) -> tuple[float, int]:
        mentioned = {mention.position for mention in columns + values if mention.table == name}
        spoken = all(stem(word) in stems for word in words(name))
        uses = re.findall(rf"\b{re.escape(name)}\b( = )?", last.reply) if last else []
        just_used = bool(uses) + any(uses)  # One that was just made counts double.
        return len(mentioned) + 1.5 * spoken + 0.75 * just_used, tables[name].rows or 0

    ranked = {name: tables[name] for name in sorted(tables, key=relevance, reverse=True)}
    found = ideas(_without_labels(question, columns + values))
    only_asks = re.match(r"(?i)\s*(?:what|which|who|when|how|is|are)\b", question)
    if only_asks or found & {"plot", "dict"}:
        found -= CHANGES
    return Reading(question, words(whole), ranked, columns, values, found, sees_values)


def _referent(last: Exchange) -> str:
    """What `it` most likely stands for: the answer before, or the column just made."""
    answer = re.fullmatch(r"Result: ('.{1,60}')", last.result)
    found = answer or re.search(r"""\[["'](.{1,60}?)["']\] = """, last.reply)
    return found[1] if found else ""


def _profiles(names: list[str], variables: Mapping[str, Any]) -> Iterator[tuple[str, Table]]:
    for name in names:
        if (table := table_profile(variables[name], name=name)) and table.columns:
            yield name, table


def _values(question: str, tables: dict[str, Table], variables: Mapping[str, Any]) -> list[Mention]:
    found = [m for name in tables for m in values_in(name, tables[name], variables[name], question)]
    # A word that names a table or a column of figures is not also a value.
    labels = (c.label for table in tables.values() for c in table.columns if roles.is_measure(c))
    names = {tuple(map(stem, words(str(name)))) for name in (*tables, *labels)}
    found = [m for m in found if tuple(map(stem, words(m.value or ""))) not in names]
    # `New York` wins over `York`.
    longest = [mention for mention in found if not any(mention.span < m.span for m in found)]
    return sorted(longest, key=lambda mention: mention.position)


def _columns(said: list[str], tables: dict[str, Table], values: list[Mention]) -> list[Mention]:
    table_words = {stem(word) for name in tables for word in words(name)}
    taken = {position for mention in values for position in mention.span}
    scored = [
        (score, mention)
        for name in tables
        for score, mention in columns_in(name, tables[name], said)
        if mention.position not in taken
        # In `how many flights`, a column of flight numbers is not what is meant.
        and (
            mention.column.kind == "float"
            or stem(said[mention.position]) not in table_words
            or (
                (roles.is_key(mention.column) or mention.sure)
                and len(words(str(mention.column.label))) > 1
            )
        )
    ]
    best = {mention.position: score for score, mention in sorted(scored, key=lambda s: s[0])}
    chosen = (mention for score, mention in scored if score == best[mention.position])
    return sorted(chosen, key=lambda mention: mention.position)


def _without_labels(question: str, mentions: list[Mention]) -> str:
    """In `the median Total Bill`, total is no sum."""
    for mention in mentions:
        parts = words(mention.value or str(mention.column.label))
        if len(parts) > 1:
            label = r"[\W_]*".join(map(re.escape, parts))
            question = re.sub(rf"(?i)\b{label}\b", "X", question)
    return question
