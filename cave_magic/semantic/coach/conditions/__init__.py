"""Filters for worked examples: on the columns that the question filters, but by other values.

Reading the question's own values and thresholds stays the model's job.
"""

from cave_magic.semantic.coach.conditions import dates, labels, numbers
from cave_magic.semantic.coach.conditions.condition import Condition
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.source import Source

# A value in these is what to write, and not which rows to take.
_REWRITES = {"rename", "fill", "replace", "convert", "scale up", "cap", "bins", "map", "encode"}
_REPEATING = (dates.on_dates, numbers.on_thresholds)
"""These may test one column twice."""


def conditions(reading: Reading, source: Source) -> list[Condition]:
    """In the question's order. The first kind of condition to take a column or a word keeps it."""
    found: list[Condition] = []
    if reading.ideas & _REWRITES:
        return found
    for find in (
        labels.on_other_table,
        labels.on_text,
        labels.on_values,
        numbers.on_thresholds,
        dates.on_dates,
        numbers.on_tails,
        numbers.on_other_figures,
        numbers.on_unnumbered_bounds,
        labels.on_gaps,
        numbers.on_equal_numbers,
        labels.on_flags,
    ):
        earlier = [column for condition in found for column in condition.columns]
        spots = [condition.start for condition in found]
        for condition in find(reading, source):
            new = condition.columns[0] not in earlier and condition.start not in spots
            if new and condition.start < len(reading.gist):
                found.append(condition)
                earlier += condition.columns if find not in _REPEATING else ()
    return sorted(found, key=lambda condition: condition.start)
