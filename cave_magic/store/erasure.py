"""Finding the copies of a text that is to be forgotten, by one rule for every store."""

import json
import re
from collections.abc import Iterable

ERASED = "[erased]"
SHORTEST_COPY = 8
"""A shorter text, such as "0.2", occurs elsewhere by chance."""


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


def any_of(forms: Iterable[str]) -> re.Pattern[str]:
    """In any letter case, and the longest first. There must be at least one."""
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))), re.IGNORECASE)
