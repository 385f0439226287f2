"""Finds any of many known secrets in a text, whole or cut short, in one pass each way."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from urllib.parse import quote, quote_plus

from cave_magic.privacy.printed import Span
from cave_magic.privacy.shapes import REDACTED

_SHORTEST = 4
_BESIDE_A_CUT = 6
_ANYWHERE = 12
"""A piece this long is no coincidence. A shorter secret counts only as a whole word."""
_LONGEST = 256
_CUT = re.compile(r"[\s'\"\[\]()]{0,3}(?:\.\.\.|…)")
_FIXED = re.compile(re.escape(REDACTED) + r"|`python(?: answer)?(?=[`\n])")
"""Not data, whatever password a user has chosen: our own mark, and the tags of code fences."""
_EVERYDAY = frozenset({"password", "secret", "token", "none", "null", "true", "false", "redacted"})


class _Starts:
    """Finds the secrets' beginnings. Given everything backwards, it finds their endings."""

    def __init__(self, secrets: set[str]) -> None:
        self._secrets = secrets
        self._sorted = sorted(secrets)
        self._anchors = {secret[:_SHORTEST] for secret in secrets}

    def spans(self, text: str) -> Iterator[Span]:
        anchors, done = self._anchors, 0
        for start in [i for i in range(len(text)) if text[i : i + _SHORTEST] in anchors]:
            if start >= done and (length := self._match(text, start)):
                # Secrets may overlap, so the end of this one is searched again.
                done = start + length - _ANYWHERE
                yield start, start + length

    def _match(self, text: str, start: int) -> int:
        probe = text[start : start + _LONGEST]
        place = bisect_right(self._sorted, probe)
        neighbours = self._sorted[max(place - 1, 0) : place + 1]
        shared = max(sum(takewhile(bool, map(eq, probe, other))) for other in neighbours)
        if shared >= _ANYWHERE or (shared >= _BESIDE_A_CUT and _CUT.match(text, start + shared)):
            return shared
        for length in range(shared, _SHORTEST - 1, -1):
            word = probe[:length]
            if word in self._secrets:
                inside = text[start - 1 : start].isalnum() or probe[length : length + 1].isalnum()
                if not inside or (length > _BESIDE_A_CUT and not word.isalpha()):
                    return length
        return 0


class KnownSecrets:
    """Only grows, so what was redacted once stays redacted."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._spellings: set[str] = set()
        self._finders: tuple[_Starts, _Starts] | None = None

    def __len__(self) -> int:
        return len(self._secrets)

    def update(self, other: KnownSecrets) -> None:
        for secret in other._secrets - self._secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        secret = secret[:20_000].strip()
        shortest = _BESIDE_A_CUT if secret.isdigit() else _SHORTEST
        if secret in self._secrets or len(secret) < shortest or secret.lower() in _EVERYDAY:
            return
        self._secrets.add(secret)
        self._finders = None
        for spelling in _spellings(secret):
            starts = range(0, max(len(spelling) - _ANYWHERE, 1), _LONGEST - _ANYWHERE)
            self._spellings.update(spelling[start : start + _LONGEST] for start in starts)

    def spans(self, text: str) -> Iterator[Span]:
        if not self._secrets:
            return
        if self._finders is None:
            backwards = {spelling[::-1] for spelling in self._spellings}
            self._finders = _Starts(self._spellings), _Starts(backwards)
        forward, backward = self._finders
        text = _FIXED.sub(lambda match: "\0" * len(match[0]), text)
        yield from forward.spans(text)
        for start, end in backward.spans(text[::-1]):
            yield len(text) - end, len(text) - start


def _spellings(secret: str) -> set[str]:
    if re.fullmatch(r"[A-Za-z0-9_.-]+", secret):
        return {secret}
    raw = secret.encode(errors="replace")
    return {
        secret,
        repr(secret)[1:-1],
        repr(secret + '"')[1:-2],
        repr(repr(secret)[1:-1])[1:-1],
        repr(raw)[2:-1],
        json.dumps(secret)[1:-1],
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        *(line for line in secret.splitlines() if len(line) >= 2 * _ANYWHERE),
    }
