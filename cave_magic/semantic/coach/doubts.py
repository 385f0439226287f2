"""Notices a result of the wrong kind for its question, or one that is not a number."""

import math
import numbers
import re

from cave_magic.semantic.coach.conditions.labels import COMPARES
from cave_magic.semantic.coach.reading import Reading
from cave_magic.steps import Outcome

_FIGURES = {"mean", "sum", "median", "std", "extreme", "quantile"}


def wrong_kind(reading: Reading, outcome: Outcome) -> str:
    ideas, value = reading.ideas, outcome.value
    question = reading.question.strip().lower()
    is_table = type(value).__module__.startswith(("pandas", "polars"))
    many = is_table and getattr(value, "shape", ())[:1] > (1,)
    if "plot" in ideas:
        return "" if outcome.figures else "That drew nothing. End with .plot()."
    if reading.asks_for_change:
        return "" if outcome.changes else "That changed nothing. Assign the result."
    if value is None and not (outcome.output or outcome.figures or outcome.changes):
        return "That gives nothing. End with one expression."
    fractional = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    if fractional and re.match(r"(?:(?:in|on) )?(?:which|who|when)\b", question):
        return "That is a number. Give the name instead, with idxmax or idxmin."
    figures = value.values() if isinstance(value, dict) else [value]
    if reading.sees_values and any(isinstance(v, float) and math.isnan(v) for v in figures):
        return "That gives NaN."
    if not reading.is_short:
        return ""
    plural = ideas & {"each", "several", "show", "running", "rolling"}
    one = re.match("how (?:many|often)", question) or (
        question.startswith("what") and ideas & _FIGURES
    )
    compares = re.search(COMPARES, question)
    if many and one and not (plural or compares) and "which" not in ideas:
        return "That is a table. Give one value."
    whole_row = is_table and getattr(value, "shape", ())[-1:] > (2,)
    if (many or whole_row) and {"which", "extreme"} <= ideas and not plural:
        return "That is a table. Give the name alone."
    return ""
