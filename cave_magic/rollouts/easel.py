"""pyplot has one current figure for the whole process, so a step that may draw runs alone."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, MethodType, ModuleType

from cave_magic.rollouts.copying import captured, names_in
from cave_magic.runtime import figures
from cave_magic.runtime.describe.literals import library_of

_DRAWS = re.compile(
    r"\b(?:plt|sns|seaborn|pylab|hist|dendrogram)\b|plot|scatter_matrix|\bdraw|\wDisplay\b"
)
_LIBRARIES = frozenset({"builtins", "numpy", "pandas", "polars", "pyarrow"})
"""Whose objects draw only through a method that the step itself names."""
_DEPTH = 4


def may_draw(code: str, used: Iterable[object]) -> bool:
    """From its text, and the names in the functions and objects that it uses."""
    seen: set[int] = set()
    names = (name for each in used for name in _names(each, seen, _DEPTH))
    return bool(_DRAWS.search(code)) or any(map(_DRAWS.search, names))


def _names(value: object, seen: set[int], depth: int) -> Iterator[str]:
    if id(value) in seen or not depth:
        return
    seen.add(id(value))
    inside: Iterable[object] = ()
    if isinstance(value, ModuleType):
        yield value.__name__
    elif type(value) is FunctionType:
        yield from (value.__module__ or "", *names_in(value.__code__))
        inside = captured(value).values()
    elif type(value) is MethodType:
        inside = value.__func__, value.__self__
    elif library_of(kind := value if isinstance(value, type) else type(value)) not in _LIBRARIES:
        yield kind.__module__
        inside = [each for base in kind.__mro__[:-1] for each in vars(base).values()]
    for each in inside:
        yield from _names(each, seen, depth - 1)


class Easel:
    """Other steps wait too, since they would take the figure for their own."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._room = threading.Condition()
        self._inside = 0

    @contextmanager
    def turn(self, *, drawing: bool) -> Iterator[None]:
        if drawing:
            with self._door, self._room:
                self._room.wait_for(lambda: not self._inside)
                before = figures.open_figures()
                try:
                    yield
                finally:
                    figures.close([each for each in figures.open_figures() if each not in before])
            return
        with self._door, self._room:
            self._inside += 1
        try:
            yield
        finally:
            with self._room:
                self._inside -= 1
                self._room.notify_all()
