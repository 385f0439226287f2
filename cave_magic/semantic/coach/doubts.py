"""Notices a result of the wrong kind for its question, going by types and shapes alone."""

import numbers
import re

from cave_magic.semantic.coach.reading import Reading
from cave_magic.steps import Outcome


def wrong_kind(reading: Reading, outcome: Outcome) -> str:
    ideas, value = reading.ideas, outcome.value
    question = reading.question.strip().lower()
    shape = (
        getattr(value, "shape", ())
        if type(value).__module__.startswith(("pandas", "polars"))
        else ()
    )
    many = bool(shape) and shape[0] > 1
    if "plot" in ideas:
        return "" if outcome.figures else "That drew nothing. End with .plot()."
    if reading.asks_for_change:
        return "" if outcome.changes else "That changed nothing. Assign the result."
    if "dict" in ideas:
        return "" if isinstance(value, dict) else "End with the dict."
    if many and question.startswith("how many") and "each" not in ideas:
        return "That is a table. Give one number."
    fractional = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    if fractional and re.match(r"(?:(?:in|on) )?(?:which|who|when)\b", question):
        return "That is a number. Give the name instead, with idxmax or idxmin."
    return ""
