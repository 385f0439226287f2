"""Secret columns that are too long to remember: a text's words are looked up in them instead."""

import re
from collections.abc import Iterator
from typing import Any

from cave_magic.privacy.peek import is_a, to_list

_WORD = re.compile(r"[^\s'\",│┆|]{6,}+")
_CLASSES = (r"\d", r"[a-z]", r"[A-Z]", r"[^A-Za-z0-9]")
_LONG_ENOUGH_TO_BE_CUT = 24


def _makeup(text: str) -> tuple[bool, ...]:
    return tuple(re.search(pattern, text) is not None for pattern in _CLASSES)


class LongColumn:
    """The lookup reads every row, so it is made only for words that resemble the sample."""

    def __init__(self, column: Any, sampled: list[str]) -> None:
        self._column = column
        self._lengths = range(min(map(len, sampled)) - 2, max(map(len, sampled)) + 3)
        self._makeups = set(map(_makeup, sampled))

    def secrets_in(self, text: str) -> Iterator[str]:
        candidates = []
        for word in set(_WORD.findall(text)):
            start = word.removesuffix("...").removesuffix("…")
            if _makeup(start) not in self._makeups:
                continue
            if start != word and _LONG_ENOUGH_TO_BE_CUT <= len(start) < self._lengths.stop - 3:
                yield start
            elif len(word) in self._lengths:
                candidates.append(word)
        if candidates:
            yield from set(to_list(self._among(candidates)))

    def _among(self, words: list[str]) -> Any:
        column = self._column
        if is_a(column, "pandas", "Series"):
            return column[column.isin(words).to_numpy()]
        if is_a(column, "polars", "Series"):
            return column.filter(column.cast(str).is_in(words))
        import pyarrow.compute

        return column.filter(pyarrow.compute.is_in(column, pyarrow.array(words)))
