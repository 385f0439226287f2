"""The plain prompt: a column summary, four examples from the user's frame, one call, no checks."""

import ast
import inspect
import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot

from benchmarks.systems.baseline import Chat, example_subjects, frames, functions, states, summary
from benchmarks.values import evaluate

_RULES = (
    "You answer questions by writing Python. The variables below already exist: use them, and load "
    "nothing. Reply with one short python code block, whose last line is the answer."
)


class Plain:
    def __init__(self, variables: dict[str, Any], url: str, model: str) -> None:
        tables = frames(variables)
        described = [summary(name, frame) for name, frame in tables.items()]
        described += [
            f"{f.schema['name']}{inspect.signature(f)}\n{f.__doc__}" for f in functions(variables)
        ]
        self.chat = Chat(url, model, "\n\n".join([_RULES, *described, *states(variables)]))
        for question, code in _examples(*next(iter(tables.items()))) if tables else []:
            self.chat.add(question, f"```python\n{code}\n```")
        self.printed: list[Any] = []
        self.variables = {"pd": pd, "np": np, "plt": pyplot, "print": self._print} | variables

    def _print(self, *values: Any, **_: Any) -> None:
        self.printed += values[-1:]

    def ask(self, question: str) -> Any:
        reply = self.chat.say(question)
        fenced = re.search(r"```\w*\n(.*?)(?:```|\Z)", reply, re.DOTALL)
        code = fenced[1] if fenced else reply
        self.printed.clear()
        value = evaluate(code, self.variables)
        if value is not None:
            return value
        if self.printed:
            return self.printed[-1]
        last = ast.parse(code).body[-1]
        if isinstance(last, ast.Assign):
            return evaluate(ast.unparse(last.targets[0]), self.variables)
        return None


def _examples(name: str, frame: pd.DataFrame) -> list[tuple[str, str]]:
    if not (subjects := example_subjects(frame)):
        return [("How many rows are there?", f"len({name})")]
    number, group, value = subjects
    by_group = f"{name}.groupby({group!r})[{number!r}]"
    return [
        (f"What is the average {number}?", f"{name}[{number!r}].mean()"),
        (f"How many rows have {group} {value}?", f"len({name}[{name}[{group!r}] == {value!r}])"),
        (f"What is the total {number} for each {group}?", f"{by_group}.sum()"),
        (f"Which {group} has the highest average {number}?", f"{by_group}.mean().idxmax()"),
    ]
