"""Searches the environment and a namespace for secrets, at a bounded cost for each variable."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any
from urllib.parse import unquote

from cave_magic.privacy.names import is_secret, is_secret_column, looks_secret, suspicion
from cave_magic.privacy.peek import (
    MAPPINGS,
    children,
    column_at,
    column_labels,
    container_base,
    is_a,
    to_list,
)
from cave_magic.privacy.sampling import sample
from cave_magic.privacy.shapes import secret_spans

_DEPTH = 5
_OBJECTS_PER_VARIABLE = 2000
_PLAIN_LIST_ITEMS = 20
_LONGEST_TEXT = 4000
_HASH_FIELDS = {"dask": ("_determ_token", "_token", "key"), "fsspec": ("_fs_token_",)}
"""These libraries keep plain hashes under names that suggest a secret."""
_INERT = frozenset(
    {float, bool, complex, type(None), FunctionType, BuiltinFunctionType, MethodType, ModuleType}
)
_HISTORY = frozenset({"In", "Out", "_ih", "_oh", "_dh", "exit", "quit", "__builtins__"})


class Search:
    """One pass. Iterating gives single secrets; secret columns gather in `columns`."""

    def __init__(self, namespace: Mapping[str, object]) -> None:
        self._namespace = namespace
        self._depths: dict[int, int] = {}
        self.columns: list[Any] = []

    def __iter__(self) -> Iterator[str]:
        for name, text in list(os.environ.items()):
            yield from _in_text(name, text)
        for name, value in list(self._namespace.items()):
            if name not in _HISTORY and type(value) not in _INERT:
                yield from self._in_variable(name, value)

    def _in_variable(self, variable: str, root: object) -> Iterator[str]:
        queue: deque[tuple[object, Any, int]] = deque([(variable, root, 0)])
        room = _OBJECTS_PER_VARIABLE
        while queue:
            name, value, depth = queue.popleft()
            if type(value) is str:
                yield from _in_text(name, value)
            elif type(value) in (bytes, int):
                if is_secret(name, value) and (type(value) is bytes or value.bit_length() < 256):
                    yield value.decode("latin-1") if type(value) is bytes else str(value)
            elif type(value) not in _INERT and depth < _DEPTH:
                # One object that cannot be read must not hide the secrets in the others.
                with suppress(Exception):
                    inside = list(islice(self._inside(name, value, depth), room))
                    room -= len(inside)
                    queue.extend((key, item, depth + 1) for key, item in inside)

    def _inside(self, name: object, value: Any, depth: int) -> Iterator[tuple[object, object]]:
        secret = looks_secret(name)
        # An object first met deep inside another may not have been searched to the end.
        if self._depths.get(id(value), _DEPTH) <= depth and not secret:
            return
        self._depths[id(value)] = depth
        if type(value) is dict or type(value) is list:  # By far the most, and never a table.
            yield from _items(name, value, secret=secret)
            return
        if is_a(value, "pandas", "DataFrame", "Series"):
            for level, label in enumerate(value.index.names):
                if looks_secret(label):
                    levels = getattr(value.index, "levels", [value.index])
                    self._consider(label, levels[level].to_series())
        if (labels := column_labels(value)) is not None:
            listed = labels if type(labels) is list else labels.tolist()
            for position, label in enumerate(listed):
                if looks_secret(label):
                    self._consider(label, column_at(value, position))
        elif is_a(value, "pandas", "Series") or is_a(value, "polars", "Series"):
            self._consider(name if secret else value.name, value)
            if is_a(value, "pandas", "Series") and len(value) <= 100 and value.dtype.kind == "O":
                yield from value.items()
        elif is_a(value, "numpy", "ndarray"):
            if secret:
                yield from ((name, item) for item in value.flat[:_OBJECTS_PER_VARIABLE].tolist())
        else:
            yield from _items(name, value, secret=secret)

    def _consider(self, label: object, column: Any) -> None:
        if looks_secret(label) and is_secret_column(label, to_list(sample(column)[:200])):
            self.columns.append(column)


def _items(name: object, value: Any, *, secret: bool) -> Iterator[tuple[object, object]]:
    if secret:
        for key, item in children(value):
            yield (name if _inherits(key) else key), item
    elif container_base(value) in (*MAPPINGS, tuple, None):
        hashes = _HASH_FIELDS.get(str(type(value).__module__).partition(".")[0])
        pairs = children(value)
        yield from (pair for pair in pairs if pair[0] not in hashes) if hashes else pairs
    else:
        # A long list is data, unless it is a list of records.
        for count, (key, item) in enumerate(children(value)):
            if count >= _PLAIN_LIST_ITEMS and not (
                type(item) is dict and any(map(looks_secret, islice(item, 50)))
            ):
                return
            yield key, item


def _inherits(key: object) -> bool:
    """In `api_keys = {"maps": ...}` each item is secret, but a credential's host is not."""
    if type(key) is not str:
        return True
    public = ("user", "name", "host", "port", "database", "db", "region", "type", "url", "uri")
    return suspicion(key) != "certain" and not key.lower().endswith((*public, "id", "schema"))


def _in_text(name: object, text: str) -> Iterator[str]:
    if is_secret(name, text):
        yield text.removeprefix("Bearer ").removeprefix("Basic ")
    if 8 <= len(text) <= _LONGEST_TEXT:
        yield from _shaped(text)


@lru_cache(maxsize=16384)
def _shaped(text: str) -> tuple[str, ...]:
    """A URL's password may later be printed alone, and decoded."""
    if "://" not in text and "=" not in text and (len(text) < 20 or " " in text):
        return ()
    found = [text[start:end] for start, end in secret_spans(text)]
    return (*found, *map(unquote, found))
