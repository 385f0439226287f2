"""Of all that a word could stand for, chooses what it does stand for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cave_magic.runtime.describe import Column, Table
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.mentions import Mention, columns_in, values_in
from cave_magic.semantic.coach.wording import (
    AGGREGATE,
    COUNT,
    COUNTED,
    EXTREME,
    ideas,
    stems,
    words,
)

_PERIODS = r"(?:days?|daily|weeks?|months?|monthly|years?|hours?|times?|dates?)"


def row_nouns(tables: dict[str, Table]) -> set[str]:
    """What a row is called, going by the table's name and by the column that numbers it."""
    keys = (c.label for table in tables.values() for c in table.columns if _numbers_rows(c, table))
    nouns = {stem for name in tables for stem in stems(name)}
    return nouns | {stem for key in keys for stem in stems(key)[:1]} - {"id"}


def columns(text: str, tables: dict[str, Table]) -> list[Mention]:
    """Each word goes to the columns that fit it best."""
    found = [m for name in tables for m in columns_in(name, tables[name], text)]
    nouns, chosen = row_nouns(tables), list[Mention]()
    for mention in sorted(found, key=lambda mention: -mention.score):
        lone = len(words(mention.said)) == 1
        if lone and not _is_meant(mention, found, nouns, tables[mention.table]):
            continue
        if all(rival.score == mention.score for rival in chosen if rival.overlaps(mention)):
            loose = lone and roles.names_rows(mention.column)
            chosen.append(replace(mention, sure=False) if loose else mention)
    return chosen


def values(
    text: str, tables: dict[str, Table], variables: Mapping[str, Any], named: list[Mention]
) -> list[Mention]:
    def is_label(value: Mention) -> bool:
        """A word that names a row, or all of a column, is not also a value."""
        return " ".join(stems(value.value)) in row_nouns(tables) or any(
            m.sure and m.start <= value.start and value.end <= m.end
            for m in named
            if roles.is_measure(m.column) or len(m.said) > len(value.said)
        )

    found = [m for name in tables for m in values_in(name, tables[name], variables[name], text)]
    found = [mention for mention in found if not is_label(mention)]
    # `New York` wins over `York`.
    return [m for m in found if not any(m.overlaps(o) and len(o.said) > len(m.said) for o in found)]


def _numbers_rows(column: Column, table: Table) -> bool:
    counts_up = column.kind == "integer" and (column.low, column.high) in (
        (0, (table.rows or 0) - 1),
        (1, table.rows),
    )
    plain = counts_up and len(words(column.label)) == 1 and not roles.has_few_values(column)
    return column.distinct == table.rows and (roles.is_key(column) or plain)


def _is_meant(mention: Mention, others: list[Mention], nouns: set[str], table: Table) -> bool:
    """A lone word that fits a label often means something else."""
    column, word = mention.column, mention.said.lower()
    names_a_row = stems(word)[0] in nouns
    if roles.names_rows(column) and word != words(column.label)[-1]:
        if _numbers_rows(column, table):
            return mention.precedes(r"#?\d+")
        return _picks_one(mention, others) or (mention.follows(COUNTED) and not names_a_row)
    if names_a_row and not roles.is_measure(column):
        return mention.sure and (mention.groups or mention.follows(r"(?:busiest|common)(?: \w+)?"))
    if names_a_row:
        measured = mention.follows(AGGREGATE) or (mention.sure and column.kind == "float")
        is_figure = measured and _spells(mention) and not _numbers_rows(column, table)
        return is_figure or bool(ideas(word))
    if word in ("first", "last") and not mention.sure and roles.is_measure(column):
        return False
    if re.fullmatch(_PERIODS, word) and roles.holds_figures(column):
        whole = mention.sure and not mention.precedes("of (?:the )?week")
        return whole or mention.follows(rf"{COUNT}|many|{EXTREME}")
    return not _is_incidental(mention, others)


def _picks_one(mention: Mention, others: list[Mention]) -> bool:
    """`Which customer` is about customer_name, but `the customers' age` is not."""
    picked = mention.follows(rf"what|no|without an?|list the(?: \w+)?|the {COUNT}|{EXTREME}[ -]\w+")
    qualifies = any(other.start == mention.end + 1 and other.sure for other in others)
    return (mention.groups or picked or mention.precedes(r"#?\d+|with")) and not qualifies


def _is_incidental(mention: Mention, others: list[Mention]) -> bool:
    word, label = mention.said.lower(), words(mention.column.label)
    before = [other for other in others if other.end + 1 == mention.start]
    if roles.is_measure(mention.column) and not _spells(mention):
        # In `tip money`, the money is no second column.
        return any(other.sure and roles.is_measure(other.column) for other in before)
    if word != label[0] == word.removesuffix("s") and label[-1] in ("cost", "price", "type"):
        return True  # `Units` are not unit_price.
    # In `rank the teams by total points`, neither rank nor total is a column.
    leads = any(0 < o.start - mention.end < 6 and o.column is not mention.column for o in others)
    qualifies = mention.start == 0 or (leads and not mention.precedes("and|or|by|per|for|in|to|,"))
    in_doubt = not mention.sure and (bool(before) or not mention.precedes(r"$|[.,]"))
    return bool(ideas(word)) and word.removesuffix("s") in label and (qualifies or in_doubt)


def _spells(mention: Mention) -> bool:
    return stems(mention.said)[0] in stems(mention.column.label)
