"""A skill's injection.py as a step: it runs in a module of its own, and only its exports stay."""

import ast
import builtins
import json
import os
import re
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from cave_magic.steps import Effects

# The mark is part of the code, so that a replay or a playback runs it in the same way.
_MARK = re.compile(r'# Skill injection ("(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"): (.*)')


@dataclass(frozen=True)
class Export:
    name: str
    value: object
    description: str = ""


@dataclass(frozen=True)
class Injected:
    code: str
    bound: dict[str, object]
    passed_over: tuple[str, ...]
    """Exports whose names the user's variables had."""


def as_step(skill: str, path: Path, source: str, project: str) -> str:
    """The path is shortened, since the code may be shared with its approval."""
    for root, short in ((project, ""), (os.path.expanduser("~"), "~")):
        if path.is_relative_to(root):
            path = Path(short, path.relative_to(root))
            break
    name, where = json.dumps(skill, ensure_ascii=False), " ".join(path.as_posix().splitlines())
    return f"# Skill injection {name}: {where}\n{source.rstrip()}"


def path_in(code: str) -> str | None:
    """None for any other step."""
    return mark[2] if (mark := _MARK.match(code)) else None


def skill_in(code: str) -> str | None:
    return json.loads(mark[1]) if (mark := _MARK.match(code)) else None


@contextmanager
def own_module(file: str) -> Iterator[dict[str, object]]:
    """Importable while it runs, as dataclasses need, and not after, so that it pickles by value."""
    module = ModuleType(f"skill_{uuid.uuid4().hex[:8]}")
    vars(module).update(__file__=file, __builtins__=vars(builtins))
    sys.modules[module.__name__] = module
    try:
        yield vars(module)
    finally:
        sys.modules.pop(module.__name__, None)


def exports(module: Mapping[str, object]) -> list[Export]:
    """Raises ValueError with the cause."""
    listed = module.get("__exports__")
    if isinstance(listed, dict):
        found = [Export(name, value) for name, value in listed.items()]
    elif isinstance(listed, list | tuple):
        found = [_export(item, module) for item in listed]
    else:
        raise ValueError("An injection needs `__exports__`, a list of objects or their names.")
    for place, export in enumerate(found, 1):
        if not (isinstance(export.name, str) and export.name.isidentifier()):
            raise ValueError(f"Item {place} of `__exports__` has no name. Assign it to one first.")
    return found


def as_seen_outside(effects: Effects, tree: ast.Module, taken: Mapping[str, object]) -> Effects:
    """The module's own names are not the user's concern. It is never safe."""
    dynamic = any(each.kind == "dynamic code" for each in effects.outside)
    return Effects(
        creates=_foreseen(tree).difference(taken),
        outside=effects.outside,
        unknown=("a skill's injection", *effects.unknown),
        irreversible=effects.irreversible + ("whatever its dynamic code changes",) * dynamic,
        collects=effects.collects,
    )


def _foreseen(tree: ast.Module) -> frozenset[str]:
    """The exports' names, as far as the text tells them."""
    names: list[object] = []
    for node in tree.body:
        match node:
            case ast.Assign(targets=[ast.Name("__exports__")], value=ast.Dict(keys=items)):
                names += map(_spelt, items)
            case ast.Assign(targets=[ast.Name("__exports__")], value=listed):
                names += map(_spelt, getattr(listed, "elts", ()))
    return frozenset(name for name in names if isinstance(name, str))


def _spelt(node: ast.expr | None) -> object:
    match node:
        case ast.Name(name) | ast.Constant(name):
            return name
        case ast.Call(args=[first, *_]) | ast.Call(keywords=[ast.keyword(value=first), *_]):
            return _spelt(first)
    return None


def _export(item: Any, module: Mapping[str, object]) -> Export:
    if any(base.__module__.startswith("cave_agent.") for base in type(item).__mro__):
        with suppress(AttributeError):  # It is not a Function, a Variable or a Type.
            value = item.func if hasattr(item, "func") else item.value
            return Export(item.name, value, item.description or "")
    if isinstance(item, str) and item in module:
        return Export(item, module[item])
    names = [name for name, value in module.items() if value is item and name[:2] != "__"]
    own = getattr(item, "__name__", "") if callable(item) else ""
    return Export(own if own in names or not names else names[0], item)
