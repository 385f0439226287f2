"""Values written as one-line Python literals, with no call to a `__repr__` that is not known."""

import datetime
from collections import deque
from enum import Enum
from itertools import islice
from typing import Any

from cave_magic.privacy.names import is_secret
from cave_magic.privacy.peek import MAPPINGS, children, container_base, is_a, tuple_fields
from cave_magic.privacy.shapes import REDACTED, redact_shapes
from cave_magic.protocols import Teammate

_SIMPLE = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_TIMES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
_PRINTABLE = {
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "uuid": ("UUID",),
    "pathlib": ("PosixPath", "WindowsPath", "PurePosixPath", "PureWindowsPath"),
    "pandas": ("Timestamp", "Timedelta", "Period", "Interval", "NaTType", "NAType"),
}
_BRACKETS = {list: ("[", "]"), deque: ("[", "]"), tuple: ("(", ")")}
_SECRET_MARGIN = 300


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def library_of(cls: type) -> str:
    module = getattr(cls, "__module__", None)
    return module.partition(".")[0] if type(module) is str else ""


def is_scalar(value: object) -> bool:
    cls = type(value)
    if cls in _SIMPLE or cls in _TIMES:
        return True
    if cls is dict or cls is list:
        return False
    library = library_of(cls)
    if library == "numpy":
        return is_a(value, "numpy", "generic") and not is_a(value, "numpy", "void")
    return cls.__name__ in _PRINTABLE.get(library, ())


def is_dtype(value: object) -> bool:
    return (
        is_a(value, "numpy", "dtype")
        or is_a(value, "pandas.api.extensions", "ExtensionDtype")
        or is_a(value, "polars.datatypes", "DataType", "DataTypeClass")
        or is_a(value, "pyarrow", "DataType")
    )


def plain(value: Any) -> Any:
    """A numpy scalar as the Python value that it stands for."""
    if type(value) in _SIMPLE or not is_a(value, "numpy", "generic") or value.dtype.kind in "mM":
        return value
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def literal(value: Any, width: int = 60, *, items: int = 5, depth: int = 2) -> str:
    """Strings are cut at `width`, containers after `items`, and nesting below `depth`."""
    value = plain(value)
    cls = type(value)
    if is_scalar(value):
        return _scalar(value, width)
    if issubclass(cls, Teammate):
        return f"<{value.introduce()}>"
    if issubclass(cls, Enum):
        return f"{cls.__name__}.{vars(value).get('_name_')}"
    for parent in (str, int, float):
        if issubclass(cls, parent):
            return _scalar(parent.__getnewargs__(value)[0], width)
    if is_a(value, "numpy", "ndarray") and value.ndim == 1 and depth:
        value = list(value[: items + 1])
        return literal(value, width, items=items, depth=depth)
    if is_dtype(value):
        return " ".join(str(value).split())[:200]
    if issubclass(cls, BaseException) and depth:
        return cls.__name__ + literal(vars(BaseException)["args"].__get__(value), width, depth=1)
    if issubclass(cls, type):
        return f"<class {value.__name__!r}>"
    base = container_base(value)
    record = "__dataclass_fields__" in vars(cls) or (base is tuple and tuple_fields(value))
    if base is None and not record:
        return f"<{cls.__name__}>"

    def entry(key: object, item: object) -> str:
        text = named_literal(key, item, width, items=items, depth=depth - 1)
        if record:
            return f"{key}={text}"
        return f"{literal(key, width, depth=1)}: {text}" if base in MAPPINGS else text

    inside = (child for child in children(value) if not (record and str(child[0])[0] == "_"))
    shown = list(islice(inside, items + 1))
    entries = [entry(*child) for child in shown[: items if depth > 0 else 0]]
    inner = ", ".join([*entries, "..."] if len(shown) > len(entries) else entries)
    if record:
        return f"{cls.__name__}({inner})"
    if not shown and base in (set, frozenset):
        return "set()"
    opening, closing = _BRACKETS.get(base, ("{", "}"))
    return f"{opening}{inner}{',' if base is tuple and len(shown) == 1 else ''}{closing}"


def named_literal(name: object, value: object, width: int, *, items: int, depth: int) -> str:
    if is_secret(name, plain(value)):
        return REDACTED
    return literal(value, width, items=items, depth=depth)


def _scalar(value: Any, width: int) -> str:
    cls = type(value)
    if cls is str:
        # Before the cut, which could leave half a secret that no pattern knows.
        text = redact_shapes(value[: width + _SECRET_MARGIN]) if len(value) > 12 else value
        return repr(text if len(text) <= width else text[:width] + "...")
    if cls is bytes:
        return repr(value if len(value) <= width else value[:width] + b"...")
    if cls is int and value.bit_length() > 1000:
        return f"<int of {value.bit_length():,} bits>"
    if cls is float:
        return repr(float(f"{value:.12g}")) if abs(value) < 1e9 else repr(value)
    if cls in _SIMPLE:
        return repr(value)
    if library_of(cls) in ("pathlib", "uuid"):
        return _scalar(str(value), width)
    if cls is datetime.timedelta:
        return str(value).replace(",", "")
    return str(value).removesuffix(" 00:00:00")[:200]
