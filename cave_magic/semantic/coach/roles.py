"""The part that a column can play in a question."""

import json

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach.wording import words

_CATEGORIES = 30


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def is_key(column: Column) -> bool:
    parts = words(str(column.label))
    return bool(parts) and (parts[-1] in ("id", "key", "index") or parts[0] == "unnamed")


def is_measure(column: Column) -> bool:
    return column.kind in ("integer", "float") and not is_key(column)


def is_date(column: Column) -> bool:
    return column.kind == "datetime" or column.looks_like == "date"


def is_year(column: Column) -> bool:
    return is_measure(column) and words(str(column.label))[-1:] in (["year"], ["yr"])


def has_few_values(column: Column) -> bool:
    return column.distinct is not None and column.distinct <= _CATEGORIES


def is_category(column: Column) -> bool:
    return column.kind in ("text", "boolean") and not column.looks_like and has_few_values(column)


def yes_and_no(column: Column) -> tuple[object, object] | None:
    """The two values of a flag."""
    if column.kind == "boolean":
        return True, False
    spelt = {str(value).lower(): value for value in column.values}
    for yes, no in (("yes", "no"), ("y", "n"), ("1", "0")):
        if spelt.keys() == {yes, no}:
            return spelt[yes], spelt[no]
    return None
