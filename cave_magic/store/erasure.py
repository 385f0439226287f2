"""Finding the copies of a text that is to be forgotten, by one rule for every store."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

ERASED = "[erased]"
SHORTEST_COPY = 8
"""A shorter text, such as "0.2", occurs elsewhere by chance."""
_FEW = 16


def quoted_forms(texts: Iterable[str]) -> set[str]:
    """Each text as it is, and as code or output would quote it."""
    return {
        form
        for text in texts
        for form in (
            text,
            text.replace("'", "\\'"),
            repr(text)[1:-1],
            json.dumps(text)[1:-1],
            json.dumps(text, ensure_ascii=False)[1:-1],
        )
    }


class Copies:
    """Finds any of many texts, in any letter case.

    A long document has thousands of passages, and one pattern would try each at every character.
    """

    def __init__(self, forms: Iterable[str]) -> None:
        self._by_word = defaultdict[str, list[str]](list)
        """Each form under a word that stands alone in it, or under "" if it has none."""
        for form in set(map(_folded, forms)):
            self._by_word[max(form.split()[1:-1], key=len, default="")].append(form)

    def occur_in(self, text: str) -> bool:
        return any(self._spans(text))

    def erase(self, text: str) -> str:
        parts, done = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= done:
                parts += [text[done:start], ERASED]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        text = _folded(text)
        words = self._by_word.keys()
        for word in words if len(words) <= _FEW else words & {"", *text.split()}:
            for form in self._by_word[word]:
                end = 0
                while form and (start := text.find(form, end)) >= 0:
                    yield start, (end := start + len(form))


def _folded(text: str) -> str:
    """Unlike `casefold`, it keeps each character in its place."""
    if len(folded := text.casefold()) != len(text):
        folded = text.translate({ord(each): _folded_letter(each) for each in set(text)})
    return folded.replace("\u0131", "i")  # The capital of Turkish's dotless i is I.


def _folded_letter(letter: str) -> str:
    return folded if len(folded := letter.casefold()) == 1 else letter.lower()[0]
