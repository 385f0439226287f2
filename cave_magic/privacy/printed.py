"""Secret columns of a printed table, which may come from data that no variable holds."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate

from cave_magic.privacy.names import HINT, is_secret, looks_secret

Span = tuple[int, int]
_Cell = Callable[[str], Span | None]
"""Finds one column's cell in a line, or gives None where the table has ended."""

_LONGEST_LINE = 2000
_SEPARATORS = ("│┆", "|", ",", "\t")
_NOT_A_VALUE = re.compile(r"[-:.…═─ ]*|str|varchar|NaN|None|null|<NA>|True|False|\[redacted\]")


def printed_spans(text: str) -> Iterator[Span]:
    lines = text.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    for row, header in enumerate(lines[:-1]):
        if len(header) > _LONGEST_LINE or not HINT.search(header):
            continue
        above = lines[row - 1] if row else ""
        for label, cell in (*_aligned(header, above), *_delimited(header, above)):
            for below in range(row + 1, len(lines)):
                if (span := cell(lines[below])) is None:
                    break
                value = lines[below][span[0] : span[1]]
                if not _NOT_A_VALUE.fullmatch(value) and is_secret(label, value):
                    yield offsets[below] + span[0], offsets[below] + span[1]


def _aligned(header: str, above: str) -> Iterator[tuple[str, _Cell]]:
    """pandas pads every line to one length, and ends each cell where its label ends."""
    if not header.startswith("  ") or len(above) == len(header):
        return
    words = list(re.finditer(r"\S+", header))
    for before, word in zip([None, *words], words, strict=False):
        if not (word[0].replace("-", "_").isidentifier() and looks_secret(word[0])):
            continue

        def cell(
            line: str, start: int = before.end() if before else 0, end: int = word.end()
        ) -> Span | None:
            if len(line) != len(header) or line[end : end + 1].strip():
                return None
            gap = line.rfind("  ", start, end)
            return max(gap + 2, start + 1), end

        yield word[0], cell


def _delimited(header: str, above: str) -> Iterator[tuple[str, _Cell]]:
    for marks in _SEPARATORS:
        labels = _cells(header, marks)
        if len(labels) == 1 or len(_cells(above, marks)) == len(labels):
            continue
        for place, (start, end) in enumerate(labels):
            label = header[start:end]
            # Code has a space after its commas, and a CSV header has none.
            if not looks_secret(label) or not re.fullmatch(r"[\w -]+", label) or ", " in header:
                continue

            def cell(
                line: str, marks: str = marks, place: int = place, width: int = len(labels)
            ) -> Span | None:
                if line.startswith(("╞", "├")):
                    return 0, 0
                cells = _cells(line, marks)
                return cells[place] if len(cells) == width else None

            yield label, cell


def _cells(line: str, marks: str) -> list[Span]:
    spans, start = [], 0
    for piece in re.split(f"[{marks}]", line):
        left = start + len(piece) - len(piece.lstrip())
        spans.append((left, left + len(piece.strip())))
        start += len(piece) + 1
    return spans
