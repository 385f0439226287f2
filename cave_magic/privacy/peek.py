"""Looking at an object without running any code of its own."""

import inspect
import sys
from annotationlib import Format, get_annotations
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

MAPPINGS: tuple[Any, ...] = (dict,)
if sys.version_info >= (3, 15):
    MAPPINGS += (frozendict,)
CONTAINERS: tuple[Any, ...] = (*MAPPINGS, list, tuple, set, frozenset, deque)


def is_a(value: object, module: str, *names: str) -> bool:
    """isinstance that imports nothing and does not ask a proxy for its `__class__`."""
    loaded = sys.modules.get(module)
    if loaded is None:
        return False
    for name in names:
        cls = vars(loaded).get(name)
        if cls is not None and type.__subclasscheck__(cls, type(value)):
            return True
    return False


def container_base(value: object) -> Any:
    """The built-in container that a value is or extends, whose methods are safe to call."""
    if (cls := type(value)) is dict or cls is list:
        return cls
    if not issubclass(cls, CONTAINERS):
        return None
    return next(base for base in CONTAINERS if issubclass(cls, base))


def fields(value: object) -> dict[str, object]:
    """What an instance stores, in its `__dict__` or its slots. Properties are left alone."""
    found: dict[str, object] = {}
    for cls in type(value).__mro__:
        members = vars(cls)
        storage = members.get("__dict__")
        if type(storage) in (GetSetDescriptorType, MemberDescriptorType):
            found.update(islice(members["__dict__"].__get__(value).items(), 1000))
        if "__slots__" in members:
            for name, slot in members.items():
                if type(slot) is MemberDescriptorType:
                    with suppress(AttributeError):
                        found[name] = slot.__get__(value)
    if issubclass(type(value), tuple):
        found.update(zip(tuple_fields(value), tuple.__iter__(value), strict=False))  # type: ignore[arg-type]
    return {name: item for name, item in found.items() if type(name) is str and name[:2] != "__"}


def signature_of(function: Any) -> inspect.Signature:
    """An annotation may name what is not defined, which only fails once it is looked at."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def annotations_of(definition: Any) -> dict[str, object]:
    return get_annotations(definition, format=Format.FORWARDREF)


def tuple_fields(value: object) -> tuple[str, ...]:
    declared = (vars(cls).get("_fields") for cls in type(value).__mro__)
    return next((names for names in declared if type(names) is tuple), ())


def children(value: Any) -> Iterator[tuple[object, object]]:
    """The keys and items of a container, or an instance's fields. A list's keys are None."""
    base = container_base(value)
    if base in MAPPINGS:
        pairs: Iterator[tuple[object, object]] = iter(base.items(value))
        return pairs
    if base is None or (base is tuple and tuple_fields(value)):
        return iter(fields(value).items())
    return ((None, item) for item in base.__iter__(value))


def column_labels(value: Any) -> Any:
    """The column labels of a frame that is held in memory, or None for anything else."""
    if is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame"):
        return value.columns
    return value.schema.names if is_a(value, "pyarrow", "Table", "RecordBatch") else None


def column_at(frame: Any, position: int) -> Any:
    """One column, sharing the frame's memory."""
    if is_a(frame, "pandas", "DataFrame"):
        return frame.iloc[:, position]
    if is_a(frame, "polars", "DataFrame"):
        return frame.to_series(position)
    return frame.column(position)


def to_list(column: Any) -> list[Any]:
    arrow = is_a(column, "pyarrow", "Array", "ChunkedArray")
    return list(column.to_pylist() if arrow else column.to_list())
