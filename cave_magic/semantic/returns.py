"""The type that an answer must have."""

import dataclasses
import re
import sys
from contextlib import suppress
from itertools import chain, repeat
from types import UnionType
from typing import (
    Annotated,
    Any,
    ForwardRef,
    Literal,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from cave_magic.errors import UsageError
from cave_magic.events import Checked
from cave_magic.privacy.peek import annotations_of

_ERRORS_SHOWN = 3


class Returns:
    def __init__(self, wanted: Any) -> None:
        from pydantic import ConfigDict, PydanticUserError, TypeAdapter

        if not (isinstance(wanted, type) or get_origin(wanted)):
            raise UsageError(f"`returns` is a type such as int or list[str], not {wanted!r}.")
        if _holds_text(wanted):
            raise UsageError("`returns` takes the types themselves, not their names in quotes.")
        self._wanted = wanted
        self.name = _spelled(wanted)
        config = ConfigDict(arbitrary_types_allowed=True, revalidate_instances="always")
        try:
            # In a tuple, since pydantic takes no config for a record on its own.
            self._adapter = TypeAdapter(tuple[wanted], config=config)
        except PydanticUserError as error:
            raise UsageError(f"`returns` cannot validate {self.name}: {error.message}") from None

    @property
    def wording(self) -> str:
        """For the model, which may have no way to name the user's class."""
        records = _records(self._wanted, {})
        lead = records.pop(self._wanted) if _fields(self._wanted) else f"of type {self.name}"
        return "; ".join([lead, *(f"{_spelled(cls)} is {form}" for cls, form in records.items())])

    def judge(self, answer: Any) -> tuple[Checked, object]:
        """Also gives the answer, as that type if it passes. No text is taken for a number."""
        from pydantic import ValidationError

        name, value = f"the answer is {self.wording}", _native(answer)
        try:
            value = _built(self._wanted, value)
            return Checked(name, True), self._adapter.validate_python((value,), strict=True)[0]
        except ValidationError as invalid:
            faults = [
                f"{'.'.join(map(str, each['loc'][1:])) or 'it'} is "
                + ("missing" if each["type"] == "missing" else type(each["input"]).__name__)
                + f" ({each['msg']})"
                for each in invalid.errors()[:_ERRORS_SHOWN]
            ]
            return Checked(name, False, f"ValidationError: {'; '.join(faults)}"), answer
        except Exception as error:
            return Checked(name, False, f"{type(error).__name__}: {error}"), answer


def _holds_text(kind: object) -> bool:
    """pydantic would evaluate it."""
    origin, inside = get_origin(kind), get_args(kind)
    inside = () if origin is Literal else inside[:1] if origin is Annotated else inside
    return isinstance(kind, str | ForwardRef | list) or any(map(_holds_text, inside))


def _fields(kind: Any) -> dict[str, Any]:
    """Empty for what is no record."""
    if hasattr(kind, "model_fields"):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        written = {field.name: field.type for field in dataclasses.fields(kind)}
    else:
        written = annotations_of(kind) if is_typeddict(kind) else {}
    with suppress(NameError):  # Annotations that are text, as under `from __future__`.
        return {name: get_type_hints(kind)[name] for name in written}
    return written


def _records(kind: Any, found: dict[Any, str]) -> dict[Any, str]:
    """How to write each record that a type holds, at any depth."""
    if (fields := _fields(kind)) and kind in found:
        return found
    if fields:
        found[kind] = "a dict of " + ", ".join(f"{n}: {_spelled(k)}" for n, k in fields.items())
    for inner in (*fields.values(), *get_args(kind)):
        _records(inner, found)
    return found


def _built(kind: Any, value: Any) -> Any:
    """With instances for the dicts that stand for dataclasses, which strict validation refuses."""
    origin, inside = get_origin(kind), get_args(kind)
    if type(value) is dict and (fields := _fields(kind)):
        value = {name: _built(fields.get(name), item) for name, item in value.items()}
        return cast("Any", kind)(**value) if dataclasses.is_dataclass(kind) else value
    if origin in (Union, UnionType):
        for each in inside:
            with suppress(TypeError):
                if (built := _built(each, value)) is not value:
                    return built
    elif inside and type(value) is dict:
        return {key: _built(inside[-1], item) for key, item in value.items()}
    elif inside and type(value) in (list, tuple):
        kinds = inside if origin is tuple and ... not in inside else ()
        return type(value)(map(_built, chain(kinds, repeat(inside[0])), value))
    return value


def _spelled(kind: object) -> str:
    return kind.__name__ if isinstance(kind, type) else re.sub(r"\b(\w+\.)+(?=\w)", "", str(kind))


def _native(value: Any) -> Any:
    """With numpy's scalars as Python's, since a count from pandas is an int to its reader."""
    if type(value) is dict:
        return {_native(key): _native(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(map(_native, value))
    numpy = sys.modules.get("numpy")
    is_number = numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biufc"
    return value.item() if is_number else value
