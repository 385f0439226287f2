"""What every set of questions is made of."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.values import Namespace

calls_made: list[Any] = []
"""The [name, arguments] of each call to a task's functions. It is out of any system's reach."""


@dataclass(frozen=True)
class Turn:
    id: str
    kind: str
    question: str
    judge: Callable[[dict[str, Any]], tuple[bool, Any, Any]]
    """From what the worker saw to: is it right, what was expected, and what was answered."""
    check: str | None = None
    """An expression to evaluate afterwards in the system's variables."""


@dataclass(frozen=True)
class Task:
    """One conversation, on fresh variables."""

    variables: Callable[[], Namespace]
    turns: list[Turn]


def read_lines(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@contextmanager
def open_figures() -> Iterator[list[Any]]:
    """Collect every pyplot figure made in the block, even one that is closed again."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figures: list[Any] = []
    original = pyplot.new_figure_manager

    def record(*args: Any, **kwargs: Any) -> Any:
        manager = original(*args, **kwargs)
        figures.append(manager.canvas.figure)
        return manager

    pyplot.new_figure_manager = record
    try:
        yield figures
    finally:
        pyplot.new_figure_manager = original
        pyplot.close("all")
