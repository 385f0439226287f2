"""Functions, classes and their instances, read from their definitions and stored fields."""

import inspect
import sys
from annotationlib import ForwardRef
from collections.abc import Hashable
from enum import Enum
from functools import cached_property
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

from cave_magic.privacy.peek import annotations_of, fields, signature_of, tuple_fields
from cave_magic.runtime.describe.literals import library_of, literal, named_literal
from cave_magic.runtime.describe.view import View, identifier, is_published

_DOCSTRING_WIDTH = 700


def unwrapped(value: Any) -> FunctionType | None:
    """The Python function behind a method or a decorator."""
    for _ in range(10):
        if type(value) in (MethodType, staticmethod, classmethod):
            value = value.__func__
        elif type(value) is FunctionType or library_of(type(value)) == "functools":
            inner = getattr(value, "__wrapped__", None)
            if inner is None:
                break
            value = inner
    return value if type(value) is FunctionType else None


def parameter_names(function: FunctionType) -> list[str]:
    return list(signature_of(function).parameters)


def signature(function: FunctionType, view: View, *, bound: bool = False) -> str:
    found = signature_of(function)
    texts = []
    starred = False
    for parameter in list(found.parameters.values())[bound:]:
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")  # type: ignore[call-overload]
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            texts.append("*")
        starred = starred or bool(stars) or parameter.kind is parameter.KEYWORD_ONLY
        text = stars + (parameter.name if view.permits(parameter.name) else "_")
        text += _annotation(": ", parameter.annotation, view)
        if parameter.default is not parameter.empty:
            shown = named_literal(parameter.name, parameter.default, 30, items=3, depth=1)
            text += f"={shown if view.values else '...'}"
        texts.append(text)
    return f"({', '.join(texts)}){_annotation(' -> ', found.return_annotation, view)}"


def _annotation(lead: str, annotation: object, view: View) -> str:
    if annotation is inspect.Parameter.empty:
        return ""
    if issubclass(type(annotation), type):
        return lead + view.type_name(annotation)  # type: ignore[arg-type]
    if not view.values:
        return ""
    if type(annotation) is ForwardRef:
        annotation = annotation.__forward_arg__
    if type(annotation) is str or library_of(type(annotation)) in ("types", "typing"):
        return lead + " ".join(str(annotation).replace("typing.", "").split())[:200]
    return ""


def docstring(definition: Any, view: View) -> str:
    text = vars(definition).get("__doc__") if isinstance(definition, type) else definition.__doc__
    # Dataclasses and named tuples write one of their own, which only repeats the signature.
    if not view.values or type(text) is not str or text.startswith(f"{definition.__name__}("):
        return ""
    summary = " ".join(text[: 4 * _DOCSTRING_WIDTH].split())
    return f"  # {literal(summary, _DOCSTRING_WIDTH)}" if summary else ""


def members(value: Any) -> dict[str, tuple[str, Any]]:
    """The public names of an instance or a class, each with its role and what is stored."""
    is_class = issubclass(type(value), type)
    cls = value if is_class else type(value)
    found: dict[str, tuple[str, Any]] = {}
    if not is_class:
        found = {name: ("field", item) for name, item in fields(value).items()}
    for owner in cls.__mro__:
        if owner is object or (owner is not cls and is_library(owner)):
            continue
        for name in [*annotations_of(owner), *vars(owner).get("_fields", ())] if is_class else ():
            found.setdefault(name, ("declared", None))
        for name, member in vars(owner).items():
            if type(member) in (property, cached_property):
                found.setdefault(name, ("property", None))
            elif unwrapped(member):
                found.setdefault(name, ("method", member))
            elif not hasattr(type(member), "__get__") and name not in tuple_fields(value):
                found.setdefault(name, ("field", member))
    if is_class and issubclass(cls, Enum):
        return {}
    return {name: member for name, member in found.items() if not name.startswith("_")}


def method_line(name: Hashable, member: Any, view: View) -> str:
    function = unwrapped(member)
    assert function is not None
    called = signature(function, view, bound=type(member) is not staticmethod)
    return f"- .{identifier(str(name))}{called}{docstring(function, view)}"


def is_opaque(value: object) -> bool:
    """Whether an object is a library's own, with fields that are not the user's business."""
    cls = type(value)
    return cls is not SimpleNamespace and not tuple_fields(value) and is_library(cls)


def is_library(definition: Any) -> bool:
    """Whether a class or function is from an installed package, which a model is likely to know."""
    if not is_published(definition):
        return False
    home = definition.__module__
    path = vars(sys.modules.get(home, sys)).get("__file__") or ""
    return home.partition(".")[0] in sys.stdlib_module_names or "-packages" in path or not path
