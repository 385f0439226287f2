"""One test of a row, as a worked example says it and writes it."""

import re
from dataclasses import dataclass

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles

STAND_INS = re.compile(r"(?<![\w.])(?:17|1999|abc|xyz)(?![\w.])")
"""What examples have in the place of the question's own numbers and words."""
_PREDICATE = re.compile(
    r"\b(?:are|were|is|was|ha(?:ve|s|d)|g[eo]t|c[ao]me|went|do|did|that|who)\b"
    r".*?(?:\b(?:among|within)\b|[?]|$)"
)


@dataclass(frozen=True)
class Condition:
    columns: tuple[Column, ...]
    start: int
    """Where the question says it."""
    spoken: str
    code: str


def spoken(conditions: list[Condition]) -> str:
    return " and ".join(condition.spoken for condition in conditions)


def mask(conditions: list[Condition]) -> str:
    codes = [condition.code for condition in conditions]
    return codes[0] if len(codes) == 1 else " & ".join(f"({code})" for code in codes)


def event_and_base(text: str, found: list[Condition]) -> tuple[list[Condition], list[Condition]]:
    """In `what share of red cars are diesel`, diesel is the event and red cars are the base."""
    share = re.search(r"(?i)\b(?:share|fraction|proportion|percent\w*|(rate))\b", text)
    event: list[Condition] = []
    if share and share[1]:
        event = [each for each in found if each.start < share.start()][-1:]
    elif share and (predicate := _PREDICATE.search(text, share.end())):
        event = [each for each in found if predicate.start() < each.start < predicate.end()]
    undated = [each for each in event or found if not roles.tells_time(each.columns[0])]
    event = (undated or event) if event else (undated or found)[-1:]
    return event, [each for each in found if each not in event]
