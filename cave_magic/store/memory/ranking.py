"""Decides which passages are relevant to a question, and in what order."""

from collections import defaultdict
from collections.abc import Callable
from time import time

from cave_magic.store.memory import words
from cave_magic.store.memory.contract import Hit
from cave_magic.store.memory.entry import Entry

_CANDIDATES = (100, 5_000)
_SHORT_PASSAGE_TERMS = 30
_SHORT_QUESTION_TERMS = 3
# Against the cosine, which counts in full.
_WEIGHT_OF_WORDS = 0.3
# Enough for a recent correction to pass an old entry that is a few words shorter.
_RECENCY_BONUS = 0.3
_HALF_LIFE_SECONDS = 30 * 86_400


def _shares_subject(hit: Hit, asked: list[str], telling: set[str]) -> bool:
    if not telling:
        return set(asked) <= set(hit.terms)
    # One word in passing, between a long question and a long passage, is chance.
    shared = sum(term in telling for term in hit.terms)
    short = len(hit.terms) <= _SHORT_PASSAGE_TERMS or len(telling) <= _SHORT_QUESTION_TERMS
    return shared >= (1 if short else 2)


def gather(
    search: Callable[[int], list[Hit]],
    allowed: Callable[[Entry], bool],
    limit: int,
    floor: float = 0.0,
) -> list[Hit]:
    """Looks deeper when entries that are not allowed, or one long document, fill the first page."""
    for depth in _CANDIDATES:
        hits = search(max(depth, limit))
        kept = [hit for hit in hits if allowed(hit.entry)]
        if len(hits) < depth or hits[-1].score < floor or len({h.entry.id for h in kept}) >= limit:
            break
    return kept


def rank(
    by_words: list[Hit], by_meaning: list[Hit], asked: list[str], threshold: float
) -> list[Entry]:
    """The best passage of each entry that is relevant by either measure, best first."""
    telling = words.telling(asked)
    by_words = [hit for hit in by_words if _shares_subject(hit, asked, telling)]
    scores: dict[Entry, float] = defaultdict(float)
    for hit in by_words:
        scores[hit.entry] = _WEIGHT_OF_WORDS * hit.score / by_words[0].score
    # A passage beyond the nearest ones is at most as near as the last of them.
    beyond = max(0.0, min(by_meaning[-1].score, threshold)) if by_meaning else 0.0
    cosines = {hit.entry: hit.score for hit in by_meaning}
    for entry in [*scores, *(e for e, c in cosines.items() if c >= threshold and e not in scores)]:
        scores[entry] += max(0.0, cosines.get(entry, beyond))
    now = time()

    def merit(entry: Entry) -> tuple[float, float]:
        freshness = 0.5 ** (max(0.0, now - entry.time) / _HALF_LIFE_SECONDS)
        return scores[entry] * (1 + _RECENCY_BONUS * freshness), entry.time

    best: dict[str, Entry] = {}
    for entry in sorted(scores, key=merit, reverse=True):
        best.setdefault(entry.id, entry)
    return list(best.values())
