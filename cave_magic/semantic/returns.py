"""The type that an answer must have."""

import dataclasses
import re
import sys
from typing import Annotated, Any, ForwardRef, Literal, get_args, get_origin

from cave_magic.errors import UsageError
from cave_magic.events import Checked

_ERRORS_SHOWN = 3


class Returns:
    def __init__(self, wanted: Any) -> None:
        from pydantic import ConfigDict, PydanticUserError, TypeAdapter
        from typing_extensions import is_typeddict

        if not (isinstance(wanted, type) or get_origin(wanted)):
            raise UsageError(f"`returns` is a type such as int or list[str], not {wanted!r}.")
        if _holds_text(wanted):
            raise UsageError("`returns` takes the types themselves, not their names in quotes.")
        self._wanted = wanted
        self.name = _spelled(wanted)
        is_record = dataclasses.is_dataclass(wanted) or is_typeddict(wanted)
        self._fields = _fields(wanted) if is_record or hasattr(wanted, "model_fields") else {}
        config = ConfigDict(arbitrary_types_allowed=True, revalidate_instances="always")
        try:
            # In a tuple, since pydantic takes no config for a record on its own.
            self._adapter = TypeAdapter(tuple[wanted], config=config)
        except PydanticUserError as error:
            raise UsageError(f"`returns` cannot validate {self.name}: {error.message}") from None

    @property
    def wording(self) -> str:
        """For the model, which may have no way to name the user's class."""
        fields = ", ".join(f"{name}: {_spelled(kind)}" for name, kind in self._fields.items())
        return f"a dict of {fields}" if fields else f"of type {self.name}"

    def judge(self, answer: Any) -> tuple[Checked, object]:
        """Also gives the answer, as that type if it passes. No text is taken for a number."""
        from pydantic import ValidationError

        name, value = f"the answer is {self.wording}", _native(answer)
        try:
            if dataclasses.is_dataclass(self._wanted) and type(value) is dict:
                value = self._wanted(**value)  # type: ignore[operator]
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


def _fields(record: Any) -> dict[str, object]:
    if hasattr(record, "model_fields"):
        return {name: field.annotation for name, field in record.model_fields.items()}
    if dataclasses.is_dataclass(record):
        return {field.name: field.type for field in dataclasses.fields(record)}
    return dict(record.__annotations__)


def _spelled(kind: object) -> str:
    return kind.__name__ if isinstance(kind, type) else re.sub(r"\b(\w+\.)+(?=\w)", "", str(kind))


def _native(value: Any) -> Any:
    """With numpy's scalars as Python's, since a count from pandas is an int to its reader."""
    if type(value) is dict:
        return {_native(key): _native(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(map(_native, value))
    numpy = sys.modules.get("numpy")
    return value.item() if numpy and isinstance(value, numpy.number | numpy.bool_) else value
