"""Whether a step may use pyplot."""

import re
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from cave_magic.runtime.code import captured, names_in
from cave_magic.runtime.describe.literals import library_of

_DRAWS = re.compile(
    r"\b(?:plt|sns|seaborn|pylab|hist|dendrogram)\b|plot|scatter_matrix|\bdraw|\wDisplay\b"
)
_LIBRARIES = frozenset({"builtins", "numpy", "pandas", "polars", "pyarrow"})
"""Whose objects draw only through a method that the step itself names."""
_DEPTH = 4


def may_draw(source: str, parts: Iterable[CodeType], namespace: Mapping[str, object]) -> bool:
    """From its text, and the names in the functions and objects that it uses."""
    seen: set[int] = set()
    used = (namespace.get(name) for part in parts for name in names_in(part))
    names = (name for each in used for name in _names(each, seen, _DEPTH))
    try:
        return bool(_DRAWS.search(source)) or any(map(_DRAWS.search, names))
    except Exception:
        return True  # An object that cannot be looked at.


def _names(value: Any, seen: set[int], depth: int) -> Iterator[str]:
    if id(value) in seen or not depth:
        return
    seen.add(id(value))
    inside: Iterable[object] = ()
    kind = value if issubclass(type(value), type) else type(value)
    if type(value) is ModuleType:
        yield value.__name__
    elif type(value) is FunctionType:
        yield from (value.__module__ or "", *names_in(value.__code__))
        inside = captured(value).values()
    elif type(value) is MethodType:
        inside = value.__func__, value.__self__
    elif library_of(kind) not in _LIBRARIES:
        yield kind.__module__
        inside = [each for base in kind.__mro__[:-1] for each in vars(base).values()]
    for each in inside:
        yield from _names(each, seen, depth - 1)
