"""What every set of questions is made of: the product's own tasks, with a scorer as the check."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from benchmarks.values import drawn, evaluate, portable
from cave_magic import Task, Turn

Seen = dict[str, Any]
Verdict = tuple[bool, Any, Any]
"""Whether it is right, what was expected, and what was answered."""

calls_made: list[Any] = []
"""The [name, arguments] of each call to a task's functions. It is out of any system's reach."""
figures_drawn: list[Any] = []
"""Those of the question in hand."""


@dataclass
class Scorer:
    """One question's check. Any other system's answer goes through its two halves in turn."""

    id: str
    kind: str
    judge: Callable[[Seen], Verdict]
    probe: str | None = None
    """An expression to evaluate afterwards in the system's variables."""
    verdict: Verdict | None = None
    seconds: float = 0.0
    """What the verdict took, which is not the system's time."""

    def __call__(self, variables: Mapping[str, Any]) -> bool:
        start = time.perf_counter()
        try:
            self.verdict = self.judge(as_json(self.see(variables["_"], variables)))
        finally:
            self.seconds = time.perf_counter() - start
        return self.verdict[0]

    def see(self, answer: Any, variables: Mapping[str, Any]) -> Seen:
        return {
            "value": portable(answer),
            "figure": drawn(figures_drawn),
            "checked": portable(evaluate(self.probe, dict(variables))) if self.probe else None,
            "calls": calls_made,
        }


def scorers(task: Task) -> list[Scorer]:
    return [cast("list[Scorer]", turn.check)[0] for turn in task.turns]


def scored(question: str, scorer: Scorer) -> Turn:
    return Turn(question, check=[scorer])


def note_call(name: str, arguments: dict[str, Any]) -> None:
    calls_made.append([name, arguments])


def as_json(value: Any) -> Any:
    """As it is after a trip between processes."""

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else repr(other)

    return json.loads(json.dumps(value, default=plain, skipkeys=True))


def read_lines(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@contextmanager
def open_figures(figures: list[Any]) -> Iterator[list[Any]]:
    """Collect every pyplot figure made in the block, even one that is closed again."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figures.clear()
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
