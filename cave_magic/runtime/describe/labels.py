"""Which labels schema privacy may show: the user's own, but none that a step made from data."""

import ast
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Any

from cave_magic.messages import Privacy
from cave_magic.privacy.peek import (
    annotations_of,
    children,
    column_labels,
    container_base,
    is_a,
    tuple_fields,
)
from cave_magic.protocols import Teammate
from cave_magic.runtime.describe import definitions
from cave_magic.runtime.describe.catalogs import as_database
from cave_magic.runtime.describe.frames import as_frame, as_lazy, listed
from cave_magic.runtime.describe.literals import is_scalar, literal, plain
from cave_magic.runtime.describe.objects import teammates_in
from cave_magic.runtime.describe.view import View, is_published

_OBJECTS_PER_VARIABLE = 5000
_STOCK = ("", "count", "proportion", "index", "len", "size", "value", "variable", "self")
"""Labels that the libraries themselves give to results."""


@dataclass
class _Watch:
    """The namespace as it was before a step."""

    namespace: Mapping[str, object]
    names: set[str]
    written: set[str]
    identities: dict[str, int]
    headers: dict[str, Any]
    running: bool = True


class Labels:
    """Labels are tracked by their text, so copying or renaming a variable changes nothing.

    Wrap every step in `watching`, whatever its privacy level.
    """

    def __init__(self) -> None:
        self._own: set[str] = set(_STOCK)
        self._withheld: set[str] = set()
        self._withheld_words: set[str] = set()
        self._made_variables: dict[str, set[int]] = {}
        """Names that a step chose, and the objects that steps have bound to them."""
        self._watch: _Watch | None = None

    @contextmanager
    def watching(
        self, namespace: Mapping[str, object], names: Iterable[str], literals: Iterable[Hashable]
    ) -> Iterator[None]:
        """Withholds the labels and variable names that appear while a step runs.

        `names` are the variables that the step may read, bind or change. `literals` is
        `literals_in(code)` for a step written under schema privacy, and empty for any other,
        since a model that has seen values may have written them into its code.
        """
        self._catch_up()
        names, written = set(names), _all_keys(literals)
        self._adopt(_labels_in(namespace[name] for name in names if name in namespace))
        self._own |= written
        identities = {name: id(value) for name, value in namespace.items()}
        self._watch = watch = _Watch(namespace, names, written, identities, _headers(namespace))
        try:
            yield
        finally:
            watch.running = False
            self._catch_up()

    def view(self, privacy: Privacy, *, made_by_step: bool = False) -> View:
        """A step's result was never bound or watched, so it shows only labels known to be safe."""
        if privacy == "values":
            return View(True, lambda label: True, lambda label: True)
        self._catch_up()

        def by_key(allows: Callable[[str], bool]) -> Callable[[Hashable], bool]:
            return lambda label: (
                allows(label) if type(label) is str else all(map(allows, _keys(label)))
            )

        knows = by_key(self._own.__contains__)
        return View(False, knows if made_by_step else by_key(self._allows), knows)

    def permits_variable(self, name: str, value: object) -> bool:
        """Whether schema privacy may send this name. Binding it anew makes it the user's."""
        self._catch_up()
        return id(value) not in self._made_variables.get(name, ())

    def _catch_up(self) -> None:
        """Takes in what the last step made. If that is interrupted, the next look does it."""
        if (watch := self._watch) is None:
            return
        namespace, before = watch.namespace, watch.identities
        bound = {name for name, value in namespace.items() if before.get(name) != id(value)}
        for name in bound:
            if name in watch.written:
                self._made_variables.pop(name, None)
            elif name not in before or before[name] in self._made_variables.get(name, ()):
                self._made_variables.setdefault(name, set()).add(id(namespace[name]))
        headers = _headers(namespace).items()
        relabelled = {name for name, new in headers if not _same(new, watch.headers.get(name))}
        names = (watch.names | bound | relabelled) & namespace.keys()
        made = _labels_in(namespace[name] for name in names) - self._own
        if made - self._withheld:
            self._adopt(_all_keys(label for old in watch.headers.values() for label in listed(old)))
            self.withhold(made - self._own)
        if not watch.running:
            self._watch = None

    def _allows(self, key: str) -> bool:
        if key in self._own or not self._withheld:
            return True
        # By word too, so that adding a prefix or flattening a pivot's levels frees nothing.
        return key not in self._withheld and self._withheld_words.isdisjoint(_words(key))

    def _adopt(self, keys: set[str]) -> None:
        self._own.update(filter(self._allows, keys - self._own))

    def withheld(self) -> list[str]:
        self._catch_up()
        return sorted(self._withheld)

    def withhold(self, keys: set[str]) -> None:
        own_words = set(_words(" ".join(self._own)))
        self._withheld_words |= set(_words(" ".join(keys))) - own_words
        self._withheld |= keys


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


def _same(new: Any, old: Any) -> bool:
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
    if cls is dict or cls is list:  # By far the most.
        return teammates_in(value), value.values() if cls is dict else value
    if container_base(value) and not tuple_fields(value):
        names = [] if is_published(cls) else [cls.__name__]
        return [*names, *teammates_in(value)], (item for _, item in children(value))
    if frame := as_frame(value):
        index = frame.index()
        labels = () if frame.may_be_a_row() else frame.labels()
        return [*labels, *(() if index is None else index.names)], ()
    if is_a(value, "numpy", "ndarray"):
        return value.dtype.names or (), ()
    if lazy := as_lazy(value):
        return [label for label, _ in lazy.schema()], ()
    if database := as_database(value):
        catalog = database[1]()
        return [*catalog, *(name for columns in catalog.values() for name, _ in columns)], ()
    if function := definitions.unwrapped(value):
        return definitions.parameter_names(function), annotations_of(function).values()
    if issubclass(cls, (ModuleType, Teammate)):
        return (), ()
    is_class = issubclass(cls, type)
    if definitions.is_library(value) if is_class else definitions.is_opaque(value):
        return (), ()
    members = definitions.members(value)
    owner = value if is_class else cls
    makers = [vars(base).get(name) for base in owner.__mro__ for name in ("__init__", "__new__")]
    return [owner.__name__, *members], [*(item for _, item in members.values()), *makers]
