"""Removes secrets from text that is about to leave the kernel."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cave_magic.messages import Request
from cave_magic.privacy.columns import LongColumn
from cave_magic.privacy.known import KnownSecrets
from cave_magic.privacy.peek import to_list
from cave_magic.privacy.sampling import EXACT_ROWS, sample
from cave_magic.privacy.search import Search
from cave_magic.privacy.shapes import blank, secret_spans

_CACHED_CHARACTERS = 4_000_000
_PASSES = 4


class Redactor:
    """Knows the secrets of a namespace and the environment, including those since deleted."""

    def __init__(self, namespace: Mapping[str, object]) -> None:
        self._namespace = namespace
        self._known = KnownSecrets()
        self._has_long_columns = False
        self._learnt_columns: set[int] = set()
        self._cache: dict[str, str] = {}
        self._cached_characters = 0
        self._known_when_cached = 0

    def refresh(self) -> None:
        """Learns the secrets that are there now."""
        search = Search(self._namespace)
        for secret in search:
            self._known.add(secret)
        for column in search.columns:
            secrets = _texts(column)
            digest = hash(tuple(secrets))
            if digest not in self._learnt_columns:
                for secret in secrets:
                    self._known.add(secret)
                self._learnt_columns.add(digest)
        self._has_long_columns = any(len(column) > EXACT_ROWS for column in search.columns)

    def learn_from(self, other: Redactor) -> None:
        """A secret stays one in the namespace that it is handed to, under whatever name."""
        other.refresh()
        self._known.update(other._known)

    def redact(self, text: str) -> str:
        """The same text gives the same result, unless it holds a secret learnt in between."""
        if self._has_long_columns and text not in self._cache:
            self._look_up_in_long_columns(text)
        if len(self._known) != self._known_when_cached or (
            self._cached_characters > _CACHED_CHARACTERS
        ):
            self._cache.clear()
            self._cached_characters, self._known_when_cached = 0, len(self._known)
        if text not in self._cache:
            clean = self._clean(text)
            self._cache[text] = self._cache[clean] = clean
            self._cached_characters += len(text)
        return self._cache[text]

    def _clean(self, text: str) -> str:
        # Removing one secret can lay another bare, by ending the word that it was part of.
        for _ in range(_PASSES):
            before, text = text, blank(text, [*secret_spans(text), *self._known.spans(text)])
            if text == before:
                break
        return text

    def _look_up_in_long_columns(self, text: str) -> None:
        # Searched afresh, since keeping the columns would keep a deleted frame in memory.
        search = Search(self._namespace)
        for secret in search:
            self._known.add(secret)
        for column in search.columns:
            if len(column) > EXACT_ROWS and (sampled := _texts(column)):
                with suppress(TypeError, ValueError):
                    for secret in LongColumn(column, sampled).secrets_in(text):
                        self._known.add(secret)


def _texts(column: Any) -> list[str]:
    return [
        value.decode("latin-1") if type(value) is bytes else str(value)
        for value in to_list(sample(column))
        if type(value) in (str, bytes, int)
    ]


def outgoing(request: Request, redactor: Redactor) -> Request:
    """The request with no secret in it. A grammar cannot be patched, so it is dropped."""
    grammar = request.grammar
    return replace(
        request,
        system=redactor.redact(request.system),
        messages=tuple(
            replace(message, text=redactor.redact(message.text)) for message in request.messages
        ),
        grammar=grammar if grammar is None or redactor.redact(grammar) == grammar else None,
    )
