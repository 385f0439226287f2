"""What the two baselines share. They use nothing of cave_magic, so tuning it leaves them alone."""

import inspect
import json
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from urllib.request import Request, urlopen

import pandas as pd


class Chat:
    def __init__(self, url: str, model: str, system: str) -> None:
        self.url, self.model = url, model
        self.messages = [{"role": "system", "content": system}]

    def add(self, question: str, reply: str) -> None:
        self.messages.append({"role": "user", "content": question})
        self.messages.append({"role": "assistant", "content": reply})

    def say(self, text: str, **settings: Any) -> str:
        messages = [*self.messages, {"role": "user", "content": text}]
        body = json.dumps({"model": self.model, "messages": messages, **settings}).encode()
        headers = {"Content-Type": "application/json"}
        with urlopen(Request(f"{self.url}/chat/completions", body, headers)) as response:
            reply: str = json.load(response)["choices"][0]["message"]["content"] or ""
        self.add(text, reply)
        return reply


def frames(variables: dict[str, Any]) -> dict[str, pd.DataFrame]:
    return {name: value for name, value in variables.items() if isinstance(value, pd.DataFrame)}


def functions(variables: dict[str, Any]) -> Iterator[Any]:
    """The task's functions and methods, each of which carries its `schema`."""
    for value in variables.values():
        if isinstance(value, SimpleNamespace):
            yield from functions(vars(value))
        elif callable(value):
            yield value
        elif not isinstance(value, pd.DataFrame):
            yield from (m for _, m in inspect.getmembers(value) if hasattr(m, "schema"))


def states(variables: dict[str, Any]) -> list[str]:
    """What each stateful object holds at the start."""
    return [
        f"The state of `{name}` at the start: {json.dumps(vars(value))}"
        for name, value in variables.items()
        if not (callable(value) or isinstance(value, SimpleNamespace | pd.DataFrame))
    ]


def summary(name: str, frame: pd.DataFrame) -> str:
    """Each column's type, and its range or up to ten of its values."""
    lines = [f"`{name}` is a pandas DataFrame with {len(frame)} rows and these columns:"]
    for label, column in frame.items():
        values = column.dropna()
        if column.dtype.kind in "iuf":
            detail = f"{values.min():g} to {values.max():g}"
        elif column.dtype.kind == "M":
            detail = f"{values.min():%Y-%m-%d} to {values.max():%Y-%m-%d}"
        else:
            distinct = [v[:40] if isinstance(v, str) else v for v in values.unique().tolist()]
            detail = f"one of {distinct}" if len(distinct) <= 10 else f"such as {distinct[:3]}"
        lines.append(f"- {label!r} ({column.dtype}): {detail}")
    return "\n".join(lines)


def example_subjects(frame: pd.DataFrame) -> tuple[str, str, Any] | None:
    """For worked examples: the most varied number, the least varied text, and a value of that."""
    counts = frame.nunique()
    numbers = [label for label, column in frame.items() if column.dtype.kind in "iuf"]
    if not numbers:
        return None
    number = max(numbers, key=lambda label: (frame[label].dtype.kind == "f", counts[label]))
    group = min(frame, key=lambda label: (counts[label] < 2, label in numbers, counts[label]))
    value = frame[group].dropna().tolist()[0]
    return number, group, str(value) if isinstance(value, pd.Timestamp) else value
