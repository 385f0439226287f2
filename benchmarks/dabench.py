"""InfiAgent-DABench (github.com/InfiAgent/InfiAgent, CC BY-NC 4.0), read in its upstream format.

A question is right when every labelled part is: equal as text, or within 1e-6 as a number.
"""

import ast
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.tasks import Scorer, read_lines, scored
from benchmarks.values import cell
from cave_magic import Task

BAD_LABELS = {8, 116, 273, 734}  # Wrong, empty or ambiguous.
_PART = re.compile(r"@(\w+)\[([^\]\n]*)\]?")


def load(folder: Path) -> list[Task]:
    labels = {
        row["id"]: row["common_answers"] for row in read_lines(folder / "da-dev-labels.jsonl")
    }
    return [
        _task(row, dict(labels[row["id"]]), folder / "da-dev-tables" / row["file_name"])
        for row in read_lines(folder / "da-dev-questions.jsonl")
        if row["id"] not in BAD_LABELS
    ]


def _task(row: dict[str, Any], expected: dict[str, str], table: Path) -> Task:
    names = list(dict.fromkeys(name for name, _ in _PART.findall(row["format"])))
    layout = _PART.sub(r'"\1": \2', row["format"])
    question = (
        f"{row['question']}\n{row['constraints']}\n"
        f"Give the answer as a dict with the keys {json.dumps(names)}:\n{layout}"
    )

    def judge(seen: dict[str, Any]) -> tuple[bool, Any, Any]:
        given = parts(seen["value"], names)
        right = all(name in given and same(label, given[name]) for name, label in expected.items())
        return right, expected, given or seen["value"]

    turn = scored(question, Scorer(f"dabench-{row['id']}", row["level"], judge))
    return Task(lambda: {"df": pd.read_csv(table)}, [turn])


def parts(answer: Any, names: list[str]) -> dict[str, Any]:
    """The named parts of a dict, Series, one-row frame or text. A lone part needs no name."""
    if isinstance(answer, dict):
        columns = answer["columns"]
        if len(columns) == 2 and set(names) & set(columns[0]):
            return dict(zip(*columns, strict=True))
        return dict(
            zip(answer["names"], (c[0] if len(c) == 1 else c for c in columns), strict=True)
        )
    if isinstance(answer, str):
        if tagged := _PART.findall(answer):
            return dict(tagged)
        with suppress(SyntaxError, ValueError, AttributeError):
            written = ast.literal_eval(answer[answer.index("{") : answer.rindex("}") + 1])
            return {name: cell(value) for name, value in written.items()}
    return {names[0]: answer} if len(names) == 1 and answer is not None else {}


def same(label: str, value: Any) -> bool:
    """A label may be a list or a dict written out, so it is compared item by item."""

    def items(text: str) -> list[str]:
        return [item.strip() for item in re.split(r"""[,:{}\[\]'"]""", text) if item.strip()]

    def equal(a: str, b: str) -> bool:
        with suppress(ValueError):
            return a == b or abs(float(a) - float(b)) < 1e-6
        return False

    wanted, given = items(label), items(str(value))
    return len(wanted) == len(given) and all(map(equal, wanted, given))
