"""Functions that stored pickles call by name. Their names and arguments are part of the format."""

import importlib
import io
import marshal
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NoReturn, TypeAliasType


def live_namespace() -> NoReturn:
    """Stands for the globals of a notebook's function. The unpickler supplies them."""
    raise RuntimeError("A checkpoint can be read only by cave_magic.store.checkpoints.load.")


def code(magic: bytes, marshalled: bytes) -> CodeType:
    if magic != MAGIC_NUMBER:  # Another version's bytecode can crash the interpreter.
        raise ValueError("its code was compiled by another version of Python")
    loaded: CodeType = marshal.loads(marshalled)
    return loaded


def function(body: CodeType, scope: dict[str, Any], closure: Any) -> FunctionType:
    return FunctionType(body, scope, closure=closure)


def alias(name: str, value: Any, parameters: Any) -> object:
    make: Any = TypeAliasType
    return make(name, value, type_params=parameters)


def cell() -> CellType:
    return CellType()


def set_attributes(target: object, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def module(name: str, submodules: list[str]) -> ModuleType:
    importlib.import_module(name)
    for submodule in submodules:
        with suppress(Exception):
            importlib.import_module(submodule)
    return sys.modules[name]


def polars_frame(*parts: memoryview) -> object:
    polars = importlib.import_module("polars")
    frames = []
    for part in parts:
        frames.append(polars.DataFrame.deserialize(io.BytesIO(part)))
        part.release()
    return polars.concat(frames, rechunk=False)


def same(value: object) -> object:
    return value
