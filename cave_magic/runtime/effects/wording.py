"""A step's effects in one line."""

from cave_magic.steps import Effects

_NAMES_SHOWN = 6


def summary(effects: Effects) -> str:
    """Such as `reads orders · creates by_region · changes orders in place`."""
    parts = (
        ("reads {}", effects.reads),
        ("creates {}", effects.creates),
        ("overwrites {}", effects.overwrites),
        ("changes {} in place", effects.mutates),
        ("deletes {}", effects.deletes),
    )
    said = [phrase.format(_listed(names)) for phrase, names in parts if names]
    return " · ".join(said) or "uses no variables"


def _listed(names: frozenset[str]) -> str:
    shown = ", ".join(sorted(names)[:_NAMES_SHOWN])
    rest = len(names) - _NAMES_SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown
