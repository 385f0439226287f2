"""The part that a column can play in a question."""

import json
import re

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach.wording import words

_CATEGORIES = 30
_AMOUNTS = frozenset(
    words("amount amt count profit qty quantity revenue sales spend total units views volume votes")
)


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def is_key(column: Column) -> bool:
    label = " ".join(words(column.label))
    numbered = str(column.label).endswith("#") or re.search(r". (?:no|nr|number)$", label)
    return bool(
        numbered
        or re.search(r"\b(?:id|key|index)$|(?:zip|post\w*|item|product) ?code$|^unnamed", label)
    )


def names_rows(column: Column) -> bool:
    """Such as customer_id and customer_name."""
    return is_key(column) or words(column.label)[1:][-1:] == ["name"]


def is_measure(column: Column) -> bool:
    numeric = column.kind in ("integer", "float") or column.looks_like == "number"
    return numeric and not is_key(column)


def is_text(column: Column) -> bool:
    return column.kind == "text" and not column.looks_like


def is_date(column: Column) -> bool:
    return column.kind == "datetime" or column.looks_like == "date"


def is_year(column: Column) -> bool:
    if not is_measure(column):
        return False
    labelled = bool({"year", "yr", "season"} & set(words(column.label)))
    if column.low is None:
        return labelled
    earliest = 1000 if labelled else 1800
    return (labelled or column.kind == "integer") and earliest <= column.low <= column.high < 2100


def has_few_values(column: Column) -> bool:
    return column.distinct is not None and column.distinct <= _CATEGORIES


def is_category(column: Column) -> bool:
    return (is_text(column) or column.kind == "boolean") and has_few_values(column)


def yes_and_no(column: Column) -> tuple[object, object] | None:
    """The two values of a flag."""
    if column.kind == "boolean":
        return True, False
    spelt = {str(value).lower(): value for value in column.values}
    for yes, no in (("yes", "no"), ("y", "n"), ("1", "0"), ("true", "false"), ("t", "f")):
        if spelt.keys() == {yes, no}:
            return spelt[yes], spelt[no]
    return None


def tells_time(column: Column) -> bool:
    return is_date(column) or is_year(column)


def holds_figures(column: Column) -> bool:
    """Whether it makes sense to add it up."""
    return (is_measure(column) or column.kind == "boolean") and not is_year(column)


def adds_up(column: Column) -> bool:
    """Whether `by region` would mean its total, rather than its average."""
    return bool(_AMOUNTS & set(words(column.label)))
