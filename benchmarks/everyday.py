"""Everyday notebook questions: model-labelled, with answers computed by reference code.

Each file in questions/ credits its table, and has the `setup` code that makes the variables.
A question's `code` gives the answer or draws it; `also` lists other right forms of the answer `_`;
`check` is the object to compare after a change. A `follow-up` continues the question before it.
The tables in questions/heldout are for the final figure only: do not tune on them.
"""

import calendar
import re
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.scoring import matches, same_object
from benchmarks.tasks import Scorer, open_figures, scored
from benchmarks.values import Namespace, drawn, evaluate, portable
from cave_magic import Task, Turn


def load(name: str) -> list[Task]:
    """The set `everyday` or `heldout`, a task to each chain of questions."""
    tasks = []
    for path in sorted((Path(__file__).parent / "questions" / name).glob("*.toml")):
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        chains: list[list[dict[str, Any]]] = []
        for number, question in enumerate(table["question"], 1):
            if question["kind"] != "follow-up":
                chains.append([])
            chains[-1].append({"id": f"{path.stem}-{number:02}", **question})
        tasks += [_task(table["setup"], chain) for chain in chains]
    return tasks


def read(package: str, file: str) -> pd.DataFrame:
    """A fresh copy of a table that is bundled with an installed package."""
    return _bundled(package, file).copy()


@cache
def _bundled(package: str, file: str) -> pd.DataFrame:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise SystemExit(f"The tables need {package}: pip install -e '.[bench]'")
    path = Path(spec.origin).parent / file
    return pd.read_json(path) if path.suffix == ".json" else pd.read_csv(path)


def _task(setup: str, chain: list[dict[str, Any]]) -> Task:
    def variables() -> Namespace:
        made: Namespace = {}
        exec(setup, {"pd": pd, "read": read}, made)
        return made

    def turn(position: int) -> Turn:
        question = chain[position]

        def judge(seen: dict[str, Any]) -> tuple[bool, Any, Any]:
            return _judge(chain[: position + 1], variables(), seen)

        scorer = Scorer(question["id"], question["kind"], judge, question.get("check"))
        return scored(question["ask"], scorer)

    return Task(variables, [turn(position) for position in range(len(chain))])


def _judge(
    chain: list[dict[str, Any]], variables: Namespace, seen: dict[str, Any]
) -> tuple[bool, Any, Any]:
    namespace = {"pd": pd, "calendar": calendar, **variables}
    for question in chain:
        with open_figures([]) as figures:
            value = namespace["_"] = evaluate(question["code"], namespace)
    ask, ordered = question["ask"], question.get("ordered", False)
    if "check" in question:
        expected = portable(evaluate(question["check"], namespace))
        return same_object(expected, seen["checked"], ordered), expected, seen["checked"]
    if plot := drawn(figures):
        return matches(plot, seen["figure"]), plot, seen["figure"]
    forms = [value, *(evaluate(code, namespace) for code in question.get("also", []))]
    if question["kind"] == "share" and not re.search("percent", ask):
        forms.append(value * 100)
    rivals = _rivals(value, variables)
    right = any(matches(portable(form), seen["value"], ask, ordered, rivals) for form in forms)
    return right, portable(value), seen["value"]


def _rivals(label: Any, variables: Namespace) -> list[str]:
    """The other values of the columns that hold this label."""
    if not isinstance(label, str):
        return []
    columns = [set(c.dropna()) for frame in variables.values() for _, c in frame.items()]
    return [other for column in columns if label in column for other in column - {label}]
