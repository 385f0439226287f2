"""The sets of questions, by name, and fixed samples of them."""

import random
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks import bfcl, dabench, everyday, rows, stateful, stateful_heldout
from benchmarks.tasks import scorers
from cave_magic import Task

SETS = ("everyday", "heldout", "dabench", "bfcl", "rows", "stateful", "stateful-heldout")
OF_FUNCTIONS = ("bfcl", "stateful", "stateful-heldout")
"""The peers are set up for tables, so they are not asked these."""


def load(name: str, data: Path | None) -> list[Task]:
    if name in ("everyday", "heldout"):
        return everyday.load(name)
    if name == "rows":
        return rows.load()
    if name == "stateful":
        return stateful.load()
    if name == "stateful-heldout":
        return stateful_heldout.load()
    if data is None or not (data / name).is_dir():
        raise SystemExit(f"{name} needs --data: a folder with the upstream files in {name}/.")
    return bfcl.load(data / name) if name == "bfcl" else dabench.load(data / name)


def select(tasks: list[Task], only: list[str], sample: int | None) -> list[Task]:
    """Whole chains, in the set's order. A sample holds every smaller one."""
    if only:
        tasks = [
            task
            for task in tasks
            if any(fnmatchcase(t.id, p) or t.kind == p for t in scorers(task) for p in only)
        ]
    if sample is None:
        return tasks
    chosen = {}
    for position in random.Random(0).sample(range(len(tasks)), len(tasks)):
        if turns := tasks[position].turns[:sample]:
            chosen[position] = replace(tasks[position], question=turns)
            sample -= len(turns)
    return [chosen[position] for position in sorted(chosen)]
