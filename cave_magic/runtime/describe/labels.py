"""Which labels schema privacy may show: the user's own, but none that a step made from data."""

import ast
import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from types import ModuleType
from typing import Any

from cave_magic.messages import Privacy
from cave_magic.privacy.peek import children, column_labels, container_base, is_a, tuple_fields
from cave_magic.runtime.describe import definitions
from cave_magic.runtime.describe.catalogs import as_database
from cave_magic.runtime.describe.frames import as_frame, as_lazy, listed
from cave_magic.runtime.describe.literals import is_scalar, literal, plain
from cave_magic.runtime.describe.view import View, is_published

_OBJECTS_PER_VARIABLE = 5000
_STOCK = ("", "count", "proportion", "index", "len", "size", "value", "variable", "self")
"""Labels that the libraries themselves give to results."""


class Labels:
    """Labels are tracked by their text, so copying or renaming a variable changes nothing.

    Wrap every step in `watching`, whatever its privacy level.
    """

    def __init__(self) -> None:
        self._own: set[str] = set(_STOCK)
        self._withheld: set[str] = set()
        self._withheld_words: set[str] = set()
        self._withheld_variables: set[str] = set()

    @contextmanager
    def watching(
        self, namespace: Mapping[str, object], names: Iterable[str], literals: Iterable[Hashable]
    ) -> Iterator[None]:
        """Withholds the labels and variable names that appear while a step runs.

        `names` are the variables that the step may read, bind or change. `literals` is
        `literals_in(code)` for a step written under schema privacy, and empty for any other,
        since a model that has seen values may have written them into its code.
        """
        names = set(names)
        written = {key for label in literals for key in _keys(label)}
        identities = {name: id(value) for name, value in namespace.items()}
        headers = _headers(namespace)
        self._adopt(_labels_in(namespace[name] for name in names if name in namespace))
        self._own |= written
        self._withheld_variables -= written
        try:
            yield
        finally:
            self._withheld_variables |= namespace.keys() - identities.keys() - written
            names |= {
                name for name, value in namespace.items() if identities.get(name) != id(value)
            }
            names |= {
                name
                for name, header in _headers(namespace).items()
                if not _same_header(header, headers.get(name))
            }
            made = _labels_in(namespace[name] for name in names if name in namespace) - self._own
            if made - self._withheld:
                self._adopt(_all_keys(label for h in headers.values() for label in listed(h)))
                self._withhold(made - self._own)

    def view(self, privacy: Privacy, *, made_by_step: bool = False) -> View:
        """A step's result was never bound or watched, so it shows only labels known to be safe."""
        if privacy == "values":
            return View(True, lambda label: True)
        allows = self._own.__contains__ if made_by_step else self._allows
        return View(False, lambda label: all(map(allows, _keys(label))))

    def permits_variable(self, name: str) -> bool:
        """Whether a variable's name may be sent under schema privacy."""
        return name not in self._withheld_variables

    def _allows(self, key: str) -> bool:
        if key in self._own or not self._withheld:
            return True
        # By word too, so that adding a prefix or flattening a pivot's levels frees nothing.
        return key not in self._withheld and self._withheld_words.isdisjoint(_words(key))

    def _adopt(self, keys: set[str]) -> None:
        self._own.update(filter(self._allows, keys - self._own))

    def _withhold(self, keys: set[str]) -> None:
        self._withheld |= keys
        own_words = {word for key in self._own for word in _words(key)}
        self._withheld_words |= {word for key in keys for word in _words(key)} - own_words


def literals_in(code: str) -> set[Hashable]:
    """The constants and names that a step's code spells out."""
    found: set[Hashable] = set()
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Constant):
                found.add(node.value)
            for field in ("id", "attr", "arg", "name", "asname"):
                if isinstance(word := getattr(node, field, None), str):
                    found.update(word.split("."))
    return found


def _words(key: str) -> list[str]:
    return re.findall(r"[^\W_]+", key.casefold())


def _keys(label: object) -> list[str]:
    label = plain(label)
    if type(label) is tuple:
        return [key for level in label for key in _keys(level)]
    return [label if type(label) is str else literal(label, 1000, items=100)]


def _all_keys(labels: Iterable[object]) -> set[str]:
    return {key for label in labels for key in ((label,) if type(label) is str else _keys(label))}


def _headers(namespace: Mapping[str, object]) -> dict[str, Any]:
    """Every frame's labels, which shows a change made through a name that the step never used."""
    headers = {name: column_labels(value) for name, value in namespace.items()}
    return {name: header for name, header in headers.items() if header is not None}


def _same_header(new: Any, old: Any) -> bool:
    return new is old or (type(new) is list and type(old) is list and new == old)


def _labels_in(values: Iterable[object]) -> set[str]:
    found: set[str] = set()
    seen: dict[int, object] = {}
    for root in values:
        queue, room = deque([root]), _OBJECTS_PER_VARIABLE
        while queue:
            value = queue.popleft()
            if is_scalar(value) or id(value) in seen:
                continue
            seen[id(value)] = value
            # What cannot be read here cannot be read for a description either.
            with suppress(Exception):
                labels, inside = _surface(value)
                found |= _all_keys(labels)
                items = list(islice(inside, max(room, 0)))
                room -= len(items)
                queue.extend(items)
    return found


def _surface(value: Any) -> tuple[Iterable[object], Iterable[object]]:
    """The labels that a description of this value could show, and the objects inside it."""
    cls = type(value)
    if container_base(value) and not tuple_fields(value):
        return () if is_published(cls) else [cls.__name__], (item for _, item in children(value))
    if frame := as_frame(value):
        index = frame.index()
        return [*frame.labels(), *(() if index is None else index.names)], ()
    if is_a(value, "numpy", "ndarray"):
        return value.dtype.names or (), ()
    if lazy := as_lazy(value):
        return [label for label, _ in lazy[1]()], ()
    if database := as_database(value):
        catalog = database[1]()
        return [*catalog, *(name for columns in catalog.values() for name, _ in columns)], ()
    if function := definitions.unwrapped(value):
        return definitions.parameter_names(function), function.__annotations__.values()
    if issubclass(cls, ModuleType):
        return (), ()
    is_class = issubclass(cls, type)
    if is_class and definitions.is_library(value):
        return (), ()
    if definitions.is_library(cls) and not is_class:
        stored = dict(children(value))
        return stored, stored.values() if cls.__name__ == "SimpleNamespace" else ()
    members = definitions.members(value)
    owner = value if is_class else cls
    makers = [vars(base).get(name) for base in owner.__mro__ for name in ("__init__", "__new__")]
    return [owner.__name__, *members], [*(item for _, item in members.values()), *makers]
