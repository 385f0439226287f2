"""What compiled code refers to, told without running it."""

from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from cave_magic.runtime.describe.view import is_published


def names_in(code: CodeType) -> Iterator[str]:
    """Its globals and attributes, and those of the functions that it defines."""
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from names_in(constant)


def captured(function: FunctionType) -> dict[str, Any]:
    """What its closure holds and, unless it can be imported, the globals that it names."""
    scope = {} if is_published(function) else function.__globals__
    found = {name: scope[name] for name in names_in(function.__code__) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not assigned yet.
            found[name] = cell.cell_contents
    return found
