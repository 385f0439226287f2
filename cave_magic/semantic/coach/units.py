"""Units of measure, as labels and questions give them, and the arithmetic between two."""

import re
from dataclasses import dataclass

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach.wording import words

_SIZES: dict[str, dict[str, float]] = {
    "length": {
        r"mm|millimet(?:er|re)s?": 0.001,
        r"cm|centimet(?:er|re)s?": 0.01,
        r"m|met(?:er|re)s?": 1,
        r"kms?|kilomet(?:er|re)s?": 1000,
        r"inch(?:es)?": 0.0254,
        r"ft|feet|foot": 0.3048,
        r"mi|miles?": 1609.344,
    },
    "mass": {
        r"mg|milligrams?": 0.001,
        r"g|grams?": 1,
        r"kgs?|kilos?|kilograms?": 1000,
        r"tonnes?": 1e6,
        r"oz|ounces?": 28.349523125,
        r"lbs?|pounds?": 453.59237,
    },
    "time": {
        r"ms|milliseconds?": 0.001,
        r"s|secs?|seconds": 1,
        r"mins?|minutes?": 60,
        r"h|hrs?|hours?": 3600,
        r"days?": 86400,
        r"weeks?": 604800,
    },
    "age": {r"months?": 1, r"yrs?|years?": 12},
    "money": {r"cents|pence": 1, r"usd|dollars?|eur|euros?|gbp": 100},
    "energy": {r"wh": 1, r"kwh": 1e3, r"mwh": 1e6, r"gwh": 1e9},
    "temperature": {r"c|celsius": 1, r"f|fahrenheit": 5 / 9},
}


@dataclass(frozen=True)
class Unit:
    name: str
    dimension: str
    size: float

    def into(self, other: Unit, code: str) -> str:
        """The code for a figure in this unit, as one in the other."""
        factor = self.size / other.size
        if self.dimension == "temperature":
            return f"({code} - 32) * 5 / 9" if factor < 1 else f"{code} * 9 / 5 + 32"
        multiplies = len(f"{factor:.12g}") <= len(f"{1 / factor:.12g}") and factor > 1
        exact_below_one = factor < 1 and len(f"{1 / factor:.12g}") > 11
        if multiplies or exact_below_one:
            return f"{code} * {factor:.12g}"
        return f"{code} / {1 / factor:.12g}"

    def converts_to(self, other: Unit | None) -> bool:
        return other is not None and self.dimension == other.dimension and self.size != other.size


def named(word: str) -> Unit | None:
    for dimension, sizes in _SIZES.items():
        for spellings, size in sizes.items():
            if re.fullmatch(spellings, word):
                return Unit(word, dimension, size)
    return None


def of(column: Column) -> Unit | None:
    label = " ".join(words(column.label))
    if column.kind not in ("integer", "float") or re.search(r"\b(?:per|sq|square)\b", label):
        return None
    # Alone, `hour` is a time of day, and the `min` of temp_min is no minute.
    timed = re.search(r"time|duration|length|delay|wait", label)
    vague = {"day", "hour", "week", "month", "year", "yr", "minute", *([] if timed else ["min"])}
    parts = [part for part in label.split() if part not in vague and (part != label or part[1:])]
    return next(filter(None, map(named, reversed(parts))), None)
