"""Fits a value's columns, tables or members into a number of tokens."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from cave_magic.messages import estimate_tokens
from cave_magic.runtime.describe.literals import count
from cave_magic.runtime.describe.view import Outline, Parts, View, label_text, only_notes

_CLOSING_TOKENS = 32
_MOST_LINES = 60
_MOST_NAMES = 200
_EXAMPLES = 12


@dataclass
class Detail:
    lines: list[str] = field(default_factory=list)
    known: dict[str, str] = field(default_factory=dict)
    """Every line that the model has now been given, by the part that it is about."""


def cost(lines: Iterable[str]) -> int:
    return sum(estimate_tokens(line) + 1 for line in lines)


def clip(text: str, budget: int) -> str:
    """As much of the text's start as fits."""
    while (tokens := estimate_tokens(text)) > budget:
        keep = min(len(text) * budget // tokens, len(text) - 1) - 3
        if keep <= 0:
            return ""
        text = text[:keep] + "..."
    return text


def take(texts: Iterable[str], budget: int) -> list[str]:
    """The leading texts that fit, allowing for a separator after each."""
    taken = []
    for text in texts:
        budget -= estimate_tokens(text) + 2
        if budget < 0:
            break
        taken.append(text)
    return taken


def parts_of(outline: Outline) -> Parts:
    try:
        return outline.parts() if outline.parts else only_notes()
    except Exception as error:
        return only_notes(f"(could not be read: {type(error).__name__})")


def fit(
    parts: Parts, view: View, first: Sequence[int], budget: int, known: Mapping[str, str]
) -> Detail:
    """Lines for the parts in `first`, then the rest. A line in `known` is not repeated."""
    detail = Detail()
    room = budget - (_CLOSING_TOKENS if parts.labels else 0)
    for note in parts.notes:
        if note not in known:
            if not (text := clip(note, room - 2)):
                break
            detail.lines.append(f" {text}")
            room -= cost(detail.lines[-1:])
        detail.known[note] = note

    allowed = [i for i, label in enumerate(parts.labels) if view.permits(label)]
    permitted = set(allowed)
    order = list(dict.fromkeys(chain((i for i in first if i in permitted), allowed)))
    chosen: dict[int, str] = {}
    # Too many even to name are usually alike, so a few of them say as much as many.
    most = _MOST_LINES if len(order) <= _MOST_NAMES else min(len(first) + _EXAMPLES, _MOST_LINES)
    for done, position in enumerate(order):
        # The names of the rest are worth more than a few more lines, so room is kept for them.
        kept = 0 if position in first else min(7 * (len(order) - done - 1), budget // 2)
        line = part_line(parts, position)
        key = label_text(parts.labels[position])
        key += f" at {position}" if key in detail.known else ""
        if known.get(key) != line:
            price = cost([line])
            if price > room - kept or len(chosen) >= most:
                break
            room -= price
            chosen[position] = line
        detail.known[key] = line
    else:
        done = len(order)
    detail.lines += [chosen[position] for position in sorted(chosen)]

    if rest := order[done:]:
        shown = rest if len(rest) <= _MOST_NAMES else rest[:5] + rest[-5:]
        names = take((label_text(parts.labels[i]) for i in shown), room)
        listing = ", ".join(names + ["..."] * (len(names) < len(rest)))
        detail.lines.append(f" {count(len(rest), 'more ' + parts.noun)} not described: {listing}")
    if withheld := len(parts.labels) - len(allowed):
        detail.lines.append(f" {count(withheld, parts.noun)} with private labels")
    return detail


def part_line(parts: Parts, position: int) -> str:
    try:
        return parts.line(position)
    except Exception:
        return f"- {label_text(parts.labels[position])}"
