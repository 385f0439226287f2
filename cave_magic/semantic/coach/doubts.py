"""Notices a result of the wrong kind for its question, or one that is not a number."""

import math
import numbers
import re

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
    fractional = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    if fractional and re.match(r"(?:(?:in|on) )?(?:which|who|when)\b", question):
        return "That is a number. Give the name instead, with idxmax or idxmin."
    if not reading.is_short:
        return ""
    one = question.startswith("how many") or (question.startswith("what") and ideas & _FIGURES)
    if many and one and not ideas & {"each", "several", "which", "show", "running", "rolling"}:
        return "That is a table. Give one value."
    if reading.sees_values and isinstance(value, float) and math.isnan(value):
        return "That gives NaN."
    if many and "which" in ideas and not ideas & {"several", "each", "show"} and "extreme" in ideas:
        return "That is a table. Give the name alone."
    return ""
