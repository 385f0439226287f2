"""Chooses how each kind of value is described."""

import sys
from collections.abc import Callable
from enum import Enum
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, overload

from cave_magic.errors import UsageError
from cave_magic.privacy.names import is_secret, is_secret_column
from cave_magic.privacy.peek import MAPPINGS, children, container_base, is_a, tuple_fields
from cave_magic.privacy.sampling import EXACT_ROWS, positions
from cave_magic.protocols import Teammate
from cave_magic.runtime.describe import definitions
from cave_magic.runtime.describe.catalogs import as_database, database_outline
from cave_magic.runtime.describe.frame_text import frame_outline, lazy_outline
from cave_magic.runtime.describe.frames import as_frame, as_lazy
from cave_magic.runtime.describe.literals import count, is_scalar, library_of, literal, plain
from cave_magic.runtime.describe.view import (
    Outline,
    Parts,
    View,
    identifier,
    label_text,
    only_notes,
)

_ITEMS = 10
_LISTED_ITEMS = 50
_KEYED_ITEMS = 1000
_describers: dict[type, Callable[[Any], str]] = {}


@overload
def register_describer[Describer: Callable[[Any], str]](
    cls: type,
) -> Callable[[Describer], Describer]: ...
@overload
def register_describer[Describer: Callable[[Any], str]](
    cls: type, function: Describer
) -> Describer: ...
def register_describer(cls: type, function: Any = None) -> Any:
    """Describes instances of `cls` with `function(value)`. Also works as a decorator.

    The text counts as data, so it is not used under schema privacy.
    """
    if not isinstance(cls, type):
        raise UsageError("register_describer takes a class first, then a function.")
    if function is None:
        return lambda decorated: register_describer(cls, decorated)
    if not callable(function):
        raise UsageError(f"The describer for {cls.__name__} must be a function that returns text.")
    _describers[cls] = function
    return function


def custom_describer(value: object) -> Callable[[Any], str] | None:
    return next((_describers[cls] for cls in type(value).__mro__ if cls in _describers), None)


def outline(name: str, value: Any, view: View) -> Outline:
    """Never fails: a value that cannot be read is given by its type."""
    try:
        if view.values and (describer := custom_describer(value)):
            title = view.type_name(type(value))
            return Outline(title, lambda: only_notes(*describer(value)[:20_000].splitlines()))
        return _outline(name, value, view)
    except Exception:
        return Outline(view.type_name(type(value)))


def import_text(name: str, value: Any) -> str | None:
    """`pandas as pd`, for a module or for a function or class imported from a package."""
    if issubclass(type(value), ModuleType):
        source = object.__getattribute__(value, "__dict__").get("__name__")
        if sys.modules.get(source) is not value:
            return None
    elif type(value) in (FunctionType, BuiltinFunctionType) or issubclass(type(value), type):
        if not definitions.is_library(value):
            return None
        source = f"{value.__module__.partition('._')[0]}.{value.__name__}"
    else:
        return None
    return str(name if source == name else f"{source} as {name}")


def _outline(name: str, value: Any, view: View) -> Outline:
    cls = type(value)
    if issubclass(cls, Teammate):
        return Outline(value.introduce())
    if is_scalar(value) or issubclass(cls, (Enum, str, int, float)):
        return Outline(_scalar(name, value, view))
    base = container_base(value)
    if base and not tuple_fields(value):
        return _container(name, value, base, view)
    if frame := as_frame(value):
        return frame_outline(name, frame, view)
    if is_a(value, "numpy", "ndarray"):
        return _array(name, value, view)
    if lazy := as_lazy(value):
        return lazy_outline(lazy, view)
    if database := as_database(value):
        return database_outline(*database, view)
    if function := definitions.unwrapped(value):
        called = definitions.signature(function, view, bound=cls is MethodType)
        kind = "async function" if function.__code__.co_flags & 0x80 else "function"
        return Outline(f"{kind}{called}{definitions.docstring(function, view)}")
    if issubclass(cls, ModuleType):
        return Outline("module")
    if issubclass(cls, type):
        return _class(value, view)
    if any("__next__" in vars(owner) for owner in cls.__mro__):
        return Outline(f"{_title(cls, view)}, an iterator: reading it uses it up")
    if definitions.is_opaque(value):
        return _library_object(value, view)
    about = "" if cls is SimpleNamespace else definitions.docstring(cls, view)
    head = f"{view.type_name(cls)} instance{about}"
    return Outline(head, lambda: _members(name, value, view))


def _title(cls: type, view: View) -> str:
    library = library_of(cls).lstrip("_")
    known = library != "builtins" and definitions.is_library(cls)
    return f"{library} {cls.__name__}" if known else view.type_name(cls)


def _scalar(name: object, value: Any, view: View) -> str:
    value = plain(value)
    title = view.type_name(type(value))
    if value is None:
        return "None"
    if not view.values:
        return title
    if is_secret(name, value):
        return f"{title}, secret"
    if type(value) in (str, bytes) and len(value) > 100:
        title += f" of length {len(value):,}"
    return f"{title} = {literal(value, 100)}"


def teammates_in(container: Any) -> dict[Any, Any]:
    """By key or position."""
    keyed = container_base(container) in MAPPINGS
    return {
        key if keyed else position: item
        for position, (key, item) in enumerate(islice(children(container), _LISTED_ITEMS))
        if issubclass(type(item), Teammate)
    }


def _container(name: str, value: Any, base: Any, view: View) -> Outline:
    size = base.__len__(value)
    first = list(islice(children(value), _ITEMS))
    head = f"{view.type_name(type(value))}, {count(size, 'item')}"
    if not first:
        return Outline(head)
    if (team := teammates_in(value)) and not (
        view.values and len(team) < size and base in MAPPINGS
    ):
        places = list(team)

        def member(position: int) -> str:
            return f"- [{label_text(places[position])}]: {team[places[position]].introduce()}"

        return Outline(head, lambda: Parts("member", places, member))
    held = " and ".join(dict.fromkeys(view.type_name(type(item)) for _, item in first))
    if not view.values:
        return Outline(f"{head}, starting with {held}" if size > _ITEMS else f"{head} of {held}")
    if is_secret_column(name, (item for _, item in first)):
        return Outline(f"{head}, secret")
    simple = all(is_scalar(item) for _, item in first)
    if simple and size <= _ITEMS:
        return Outline(f"{head} = {literal(value, 40, items=_ITEMS)}")

    def parts() -> Parts:
        keyed = base in MAPPINGS
        if simple and not keyed:
            return only_notes(
                literal(value, 40, items=_LISTED_ITEMS if type(first[0][1]) is str else _ITEMS)
            )
        items = list(islice(children(value), _KEYED_ITEMS if keyed else 2))
        keys: list[Any] = [key for key, _ in items] if keyed else list(range(len(items)))

        def line(position: int) -> str:
            key, item = keys[position], items[position][1]
            return f"- [{label_text(key)}]: {_nested(key, item, view)}"

        if keyed and size <= _KEYED_ITEMS:
            return Parts("key", keys, line)
        more = f"({size - 5:,} more not shown)" if keyed else ""
        return only_notes(*map(line, range(min(len(items), 5))), more)

    return Outline(head, parts)


def _nested(name: object, value: Any, view: View) -> str:
    """A value inside another, on one line."""
    if view.values and is_secret(name, plain(value)):
        return "secret"
    if is_scalar(value):
        return literal(value) if view.values else view.type_name(type(value))
    if view.values and container_base(value):
        return literal(value, 40, items=8)[:400]
    head = outline(name if type(name) is str else "", value, view).head
    if (frame := as_frame(value)) and not frame.is_series:
        labels = frame.labels()
        shown = [label_text(label) for label in labels[:20] if view.permits(label)]
        return f"{head}, columns {', '.join(shown + ['...'] * (len(shown) < len(labels)))}"
    return head


def _array(name: str, array: Any, view: View) -> Outline:
    dtype = array.dtype
    kind = "structured" if dtype.names else "str" if dtype.kind == "U" else dtype.name
    head = f"numpy array of {'bytes' if dtype.kind in 'SV' and not dtype.names else kind}"

    def parts() -> Parts:
        if names := dtype.names:
            return Parts("field", names, lambda i: f"- {label_text(names[i])}: {dtype[i].name}")
        if not view.values or not array.size:
            return only_notes()
        first = list(islice(array.flat, 6))
        if is_secret_column(name, map(plain, first)):
            return only_notes("secret")
        if dtype.kind not in "iuf" or array.size <= 6:
            return only_notes(f"starts {literal(first, 30, items=6)}")
        sampled = array.size > EXACT_ROWS
        cells = array.flat[positions(array.size)] if sampled else array.ravel()
        present = cells[cells == cells]
        facts = [f"{present.min():.6g} to {present.max():.6g}"] if present.size else []
        facts += ["has NaN"] * (present.size < cells.size)
        return only_notes(", ".join(facts) + (" (from a sample)" if sampled else ""))

    return Outline(f"{head}, shape {array.shape}", parts)


def _class(cls: Any, view: View) -> Outline:
    if issubclass(cls, Enum):
        names = literal(list(cls.__members__), items=20) if view.values else ""
        return Outline(f"Enum class {names}".strip())
    makers = (vars(owner).get(name) for owner in cls.__mro__ for name in ("__init__", "__new__"))
    maker = next(filter(None, map(definitions.unwrapped, makers)), None)
    called = (
        definitions.signature(maker, view, bound=True).removesuffix(" -> None") if maker else ""
    )
    head = f"class{called}{definitions.docstring(cls, view)}"
    return Outline(head, lambda: _members("", cls, view))


def _members(variable: str, value: Any, view: View) -> Parts:
    found = definitions.members(value)
    names = list(found)

    def line(position: int) -> str:
        name = names[position]
        role, stored = found[name]
        if role == "method":
            return definitions.method_line(name, stored, view)
        if role == "field":
            hidden = is_secret(variable, stored) and view.values
            return f"- .{identifier(name)}: {'secret' if hidden else _nested(name, stored, view)}"
        return f"- .{identifier(name)}: {'property' if role == 'property' else 'field'}"

    return Parts("member", names, line)


def _library_object(value: Any, view: View) -> Outline:
    """A model knows a library's methods. What it cannot know is what an estimator has learnt."""
    title = _title(type(value), view)
    if is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return Outline(f"{title}, {count(len(value), 'item')}")
    if not is_a(value, "sklearn.base", "BaseEstimator"):
        return Outline(title)
    learnt = {name: item for name, item in vars(value).items() if name[0] != "_" == name[-1]}
    if not learnt or not view.values:
        return Outline(title + ", fitted" * bool(learnt))
    notes = [f"has {', '.join(learnt)}"]
    if "feature_names_in_" in learnt:
        notes.append(f"features {literal(learnt['feature_names_in_'], items=30)}")
    return Outline(f"{title}, fitted", lambda: only_notes(*notes))
