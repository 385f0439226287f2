"""Finds the functions and methods in a namespace that holds nothing else."""

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from cave_magic.privacy.peek import signature_of
from cave_magic.runtime.describe import definitions

_DEPTH = 4
_KEYS = 200


@dataclass(frozen=True)
class Tool:
    parameters: list[inspect.Parameter]
    returns: object
    doc: str

    @classmethod
    def of(cls, function: FunctionType, *, bound: bool = False) -> Tool:
        signature = signature_of(function)
        parameters = list(signature.parameters.values())[bound:]
        return cls(parameters, signature.return_annotation, function.__doc__ or "")

    @property
    def is_plain(self) -> bool:
        return all(p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in self.parameters)

    @property
    def acts(self) -> bool:
        return self.returns in (None, "None")

    @property
    def only_reads(self) -> bool:
        """By its docstring, as in `The price of an item`. A withdrawal gives a number too."""
        return self.gives_number and bool(re.match(r"(?:The|An?|How|Get|Returns?) ", self.doc))

    @property
    def gives_number(self) -> bool:
        return self.returns in (int, float, "int", "float")


@dataclass(frozen=True)
class Kit:
    tools: dict[str, Tool]
    """By dotted name."""
    fields: dict[str, Any]
    """What the objects hold, by dotted name."""

    @property
    def collections(self) -> dict[str, list[str]]:
        """The fields that hold things by name, and those names."""
        return {
            name: list(held)
            for name, held in self.fields.items()
            if type(held) is dict and 0 < len(held) <= _KEYS and all(type(k) is str for k in held)
        }


def kit_of(variables: Mapping[str, object]) -> Kit | None:
    kit = Kit({}, {})
    for name, value in _flattened(variables, "", _DEPTH):
        if type(value) is FunctionType:
            kit.tools[name] = Tool.of(value)
        elif issubclass(type(value), type) and not definitions.is_library(value):
            continue  # The class of one of the objects, most likely.
        elif definitions.is_opaque(value):
            return None
        else:
            for member, (role, stored) in definitions.members(value).items():
                if role == "method" and (function := definitions.unwrapped(stored)):
                    bound = type(stored) is not staticmethod
                    kit.tools[f"{name}.{member}"] = Tool.of(function, bound=bound)
                elif role == "field":
                    kit.fields[f"{name}.{member}"] = stored
    return kit if kit.tools and all(tool.is_plain for tool in kit.tools.values()) else None


def _flattened(holder: Mapping[str, object], path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, member in holder.items():
        if type(member) is SimpleNamespace and depth:
            yield from _flattened(vars(member), f"{path}{name}.", depth - 1)
        elif not issubclass(type(member), ModuleType):
            yield path + name, member
