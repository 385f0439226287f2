"""Which variables, columns and tables a question is about."""

import re
from collections.abc import Hashable, Sequence

from cave_magic.runtime.describe.literals import is_scalar

_FILLER = frozenset(
    {"the", "and", "for", "are", "was", "what", "which", "how", "many", "much", "with", "from"}
    | {"each", "per", "that", "this", "show", "plot", "has", "have", "all", "doe", "column", "row"}
)
_MOST_LOOSE_MATCHES = 12


def _spaced(text: str) -> str:
    return text.casefold().replace("_", " ")


class Question:
    def __init__(self, text: str) -> None:
        text = text[:4000]
        self.pointed = frozenset(re.findall(r"(?<!\w)@(\w+)", text))
        self._identifiers = frozenset(re.findall(r"\w+", text))
        self._text = _spaced(text)
        words = re.findall(r"[^\W\d_]{3,}", self._text)
        stems = {word.removesuffix("s") if len(word) > 3 else word for word in words}
        self._stems = sorted(stems - _FILLER - {"thi"})[:100]

    def spells(self, name: str) -> bool:
        return name in self._identifiers

    def names(self, label: str) -> bool:
        """Whether the whole label is in the question, in any case, singular or plural."""
        spaced = _spaced(label).strip()
        stem = spaced.removesuffix("s") if len(spaced) > 3 else spaced
        if not stem or stem not in self._text:
            return False
        # Only ASCII makes a boundary, since Chinese and Japanese put no spaces between words.
        ending = "(?:e?s)?" if len(stem) > 2 else ""
        return bool(re.search(rf"(?<![a-z0-9]){re.escape(stem)}{ending}(?![a-z0-9])", self._text))

    def favourites(self, labels: Sequence[Hashable]) -> list[int]:
        """The positions of labels that are named, then of those with a rare word in common."""
        texts = [label if type(label) is str else _text_of(label) for label in labels]
        spaced = _spaced("\0".join(text.replace("\0", " ") for text in texts))
        each = spaced.split("\0") if texts else []
        found = [i for i, text in enumerate(each) if text[:-1] in self._text and self.names(text)]
        for stem in self._stems:
            if 0 < spaced.count(stem) <= _MOST_LOOSE_MATCHES:
                found += [i for i, text in enumerate(each) if stem in text]
        return list(dict.fromkeys(found))


def _text_of(label: object) -> str:
    if type(label) is tuple:
        return " ".join(map(_text_of, label))
    return str(label) if is_scalar(label) else ""
