"""Which names, and which values under them, are taken for secrets."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Suspicion = Literal["certain", "token", "key"]
"""`token` and `key` have everyday meanings too, so there the value decides."""

HINT = re.compile(r"pass|pw|secret|token|key|cred|auth|cookie|pat|dsn|webhook|bearer", re.I)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CERTAIN = re.compile(
    r"(?:password|passwd|passphrase|passcode|secret|credential)s?$"
    r"|\b(?:api|access|secret|private|signing|encryption|license|licence|master|ssh|"
    r"subscription|consumer) ?keys?$"
    r"|\b(?:api|access|refresh|auth|bearer|oauth|bot|session|jwt|sas) ?tokens?$"
    r"|\b(?:db|database|user|admin|root|smtp|mail|ftp|mysql|pg|redis|sql) ?(?:pass|pwd|pw)$"
    r"|\bpassword hash$"
)
_TOKEN = re.compile(r"(?:token|\b(?:pwd|pw|auth|authorization|cookie|creds|bearer|pat))$")
_TRAILING = frozenset({"value", "str", "string", "prod", "dev", "test", "old", "new", "v", "b"})
_ABOUT = frozenset({"has", "is", "use", "needs", "num", "n", "max", "min", "show"})
_DATA_KEYS = frozenset(
    {"join", "primary", "foreign", "sort", "group", "merge", "partition", "cache", "row", "index"}
    | {"lookup", "hash", "surrogate", "natural", "unique", "composite", "object", "public"}
)
_CREDENTIAL = re.compile(r"(?:(?:Bearer|Basic|Token) )?[!-~]{8,}")
_WORDS = re.compile(r"[\W_]*+(?:(?:[A-Z]?[a-z]{1,24}+|[A-Z]{1,19}+|\d{1,4}+)(?:[\W_]++|$))*+")
_FILE = re.compile(r"[\w ~.:/\\-]*\.(?:json|ya?ml|toml|txt|ini|env|pem|key|csv|parquet)")
_FOLDER = re.compile(r"[~.]{0,2}(?:/[a-z_. -]+){2,}/?")


@lru_cache(maxsize=16384)
def suspicion(name: str) -> Suspicion | None:
    """A name's last word says what it holds: `api_key` is a key, `token_count` is a count."""
    if len(name) > 200 or name in ("PWD", "OLDPWD") or not HINT.search(name):
        return None
    words = [word.lower() for word in _WORD.findall(name)]
    while words and words[-1] in _TRAILING:
        words.pop()
    if not words or (words[0] in _ABOUT and len(words) > 1):
        return None
    phrase = " ".join(words)
    if _CERTAIN.search(phrase):
        return "certain"
    if _TOKEN.search(phrase):
        return "token"
    if words[-1] in ("key", "pass", "webhook") and _DATA_KEYS.isdisjoint(words):
        return "key"
    # With a qualifier after it, as in API_KEY_STAGING.
    leading = (" ".join(words[:end]) for end in range(1, len(words)))
    qualified = any(_CERTAIN.search(start) for start in leading)
    return "key" if qualified and words[-1] not in ("id", "url", "uri", "at", "name") else None


def looks_secret(name: object) -> bool:
    """Whether a variable, key or column of this name would be expected to hold a secret."""
    return _suspicion_of(name) in ("certain", "token")


def is_secret(name: object, value: object) -> bool:
    """Whether one value is a secret, given the name that it is kept under."""
    level = _suspicion_of(name)
    if level is None or value is None or type(value) is bool:
        return False
    if type(value) is bytes:
        return level == "certain" or len(value) >= 16
    if type(value) is not str:
        return level == "certain"
    text = value[:200]
    if _FILE.fullmatch(text) or _FOLDER.fullmatch(text):
        return False
    if level == "certain":
        return bool(text)
    if level == "token":
        return _is_credential(text)
    return len(text) >= 16 and _is_credential(text) and not _WORDS.fullmatch(text)


def is_secret_column(label: object, values: Iterable[object]) -> bool:
    """A `token` column of words is not secret, and neither is a `customer_key` of hashes."""
    level = _suspicion_of(label)
    if level != "token":
        return level == "certain"
    texts = [value for value in values if type(value) is str and value]
    return bool(texts) and 3 * sum(map(_is_credential, texts)) >= len(texts)


def _suspicion_of(name: object) -> Suspicion | None:
    if type(name) is tuple:
        return next(filter(None, map(_suspicion_of, name)), None)
    return suspicion(name) if type(name) is str else None


def _is_credential(text: str) -> bool:
    text = text[:200]
    if not _CREDENTIAL.fullmatch(text):
        return False
    is_phrase = len(text) >= 12 and bool(re.search(r"[^\W_][_-]+[^\W_]", text))
    return is_phrase or not _WORDS.fullmatch(text)
