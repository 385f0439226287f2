"""The Berkeley Function Calling Leaderboard (github.com/ShishirPatil/gorilla, Apache-2.0).

Its functions become real ones that record their calls, and the calls of a whole run are matched
by the upstream rules. Three allowances hold for every system: a call that is repeated exactly, as
in a retry, counts once; an argument of None counts as left out; an int is a float, even in a list.
"""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

from benchmarks.tasks import Scorer, note_call, read_lines, scored
from benchmarks.values import Namespace
from cave_magic import Task

CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple")
_TYPES = {"string": str, "integer": int, "float": float, "boolean": bool, "dict": dict}
Schema = dict[str, Any]


def load(folder: Path) -> list[Task]:
    tasks = []
    for category in CATEGORIES:
        file = f"BFCL_v4_{category}.json"
        truth = {r["id"]: r["ground_truth"] for r in read_lines(folder / "possible_answer" / file)}
        tasks += [_task(row, category, truth[row["id"]]) for row in read_lines(folder / file)]
    return tasks


def _task(row: dict[str, Any], category: str, truth: list[Schema]) -> Task:
    def judge(seen: dict[str, Any]) -> tuple[bool, Any, Any]:
        return matches(truth, seen["calls"], row["function"]), truth, seen["calls"]

    question = "\n".join(message["content"] for message in row["question"][0])
    turn = scored(question, Scorer(row["id"], category, judge))
    return Task(lambda: functions(row["function"]), [turn])


def functions(schemas: list[Schema]) -> Namespace:
    """A dotted name becomes an attribute of a namespace object."""
    root = SimpleNamespace()
    for schema in schemas:
        *path, name = schema["name"].split(".")
        owner = root
        for part in path:
            owner = vars(owner).setdefault(part, SimpleNamespace())
        setattr(owner, name, _function(name, schema))
    return vars(root)


def _function(name: str, schema: Schema) -> Callable[..., str]:
    properties, required = schema["parameters"]["properties"], schema["parameters"]["required"]
    order = sorted(properties, key=lambda key: key not in required)
    listed = [k if k in required else f"{k}={properties[k].get('default')!r}" for k in order]
    scope: Namespace = {"__name__": "__main__"}
    exec(f"def {name}({', '.join(listed)}): ...", scope)
    declared = scope[name]
    declared.__annotations__ = {key: _annotation(properties[key]) for key in order}
    declared.__doc__ = "\n".join([schema["description"], "", "Args:", *_described(properties, 1)])

    # The wrapper tells an argument that was passed from one that was left to its default.
    @functools.wraps(declared)
    def record(*args: Any, **kwargs: Any) -> str:
        arguments = inspect.signature(declared).bind(*args, **kwargs).arguments
        note_call(schema["name"], dict(arguments))
        return f"{name} succeeded"

    vars(record)["schema"] = schema
    return record


def _annotation(spec: Schema) -> Any:
    if spec["type"] in ("array", "tuple"):
        return list[_annotation(spec["items"])] if "items" in spec else list  # type: ignore[misc]
    return Literal[tuple(spec["enum"])] if "enum" in spec else _TYPES.get(spec["type"], object)


def _described(properties: Schema, depth: int) -> list[str]:
    lines = []
    for key, spec in properties.items():
        # A key of a dict has no place in the signature for its type.
        kind = f" ({inspect.formatannotation(_annotation(spec))})" if depth > 1 else ""
        lines.append(f"{'    ' * depth}{key}{kind}: {spec.get('description', '')}")
        lines += _described(spec.get("items", spec).get("properties", {}), depth + 1)
    return lines


def matches(truth: list[Schema], calls: list[Any], schemas: list[Schema]) -> bool:
    """Each expected call has a call of its own, in any order, and none is left over."""
    parameters = {schema["name"]: schema["parameters"] for schema in schemas}

    def fits(expected: Schema, name: str, arguments: Schema) -> bool:
        given = {key: value for key, value in arguments.items() if value is not None}
        return name in expected and _accepts(expected[name], given, parameters[name])

    def paired(wanted: list[Schema], left: list[Any]) -> bool:
        return not wanted or any(
            fits(wanted[0], *call) and paired(wanted[1:], left[:i] + left[i + 1 :])
            for i, call in enumerate(left)
        )

    distinct = [call for i, call in enumerate(calls) if call not in calls[:i]]
    return any(len(made) == len(truth) and paired(truth, made) for made in (calls, distinct))


def _accepts(option: Any, value: Any, spec: Schema) -> bool:
    """In a dict, each key has a list of options, and "" among them lets it be left out."""
    if isinstance(option, dict):
        if not isinstance(value, dict) or value.keys() - option.keys():
            return False
        specs = spec.get("properties", {})
        return all(
            any(_accepts(choice, value[key], specs.get(key, {})) for choice in choices)
            if key in value
            else "" in choices or None in choices
            for key, choices in option.items()
        )
    if isinstance(option, list):
        return (
            isinstance(value, list)
            and len(option) == len(value)
            and all(
                _accepts(*pair, spec.get("items", {})) for pair in zip(option, value, strict=True)
            )
        )
    if isinstance(option, str):
        if not option and value == []:
            return bool(spec.get("type") == "array")
        return isinstance(value, str) and _standard(option) == _standard(value)
    if isinstance(value, float) and isinstance(option, int) and spec.get("type") == "integer":
        return False
    return isinstance(option, bool) == isinstance(value, bool) and bool(option == value)


def _standard(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
