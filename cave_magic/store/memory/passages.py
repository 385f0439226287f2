"""Splits a long entry, so that a question brings only the part that it needs."""

import re
from collections.abc import Iterator

from cave_magic.store.memory.contract import Passage
from cave_magic.store.memory.entry import Entry
from cave_magic.store.memory.words import terms

# About 200 tokens of English, which a small embedding model reads whole.
_CHARACTERS = 800
_BREAKS = (r"\n\s*\n", r"\n", r"[.!?]\s+|[。！？]", r"\s+")
_HEADING = r"#{1,6} [^\n]{1,120}"


def passages(entry: Entry) -> list[Passage]:
    # Half of a program misleads.
    whole = len(entry.text) <= _CHARACTERS or entry.kind == "code"
    labels = terms(" ".join([entry.name or "", *entry.tags]))
    texts = [entry.text] if whole else list(_split(entry.text))
    return [Passage(text, labels + terms(text)) for text in texts]


def _split(text: str) -> Iterator[str]:
    """Each passage starts with the Markdown heading that it is under."""
    for section in re.split(rf"(?m)(?<=\n\n)(?={_HEADING}$)|^(?=#{_HEADING}$)", text):
        heading = match[0] if (match := re.match(rf"{_HEADING}\n", section)) else ""
        for piece in list(_pieces(section[len(heading) :])) or [""]:
            if passage := (heading + piece).strip():
                yield passage


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = start + _CHARACTERS
        if stop < len(text):
            for pattern in _BREAKS:
                if breaks := list(re.compile(pattern).finditer(text, start + 100, stop)):
                    stop = breaks[-1].end()
                    break
        if piece := text[start:stop].strip():
            yield piece
        start = stop
