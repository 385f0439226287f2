"""A 1 GB frame against plain pickle, as ratios in one run: `python -m benchmarks.checkpoints`.

Needs about 3 GB of memory. It exits with 1 if a figure is over its limit.
"""

import os
import pickle
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.transactions import GIGABYTE, frame
from cave_magic.privacy import Redactor
from cave_magic.store import checkpoints

ROUNDS = 5


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = action()
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def peak(action: Callable[[], object]) -> float:
    """The most memory that it took at once, in frames."""
    tracemalloc.start()
    action()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / GIGABYTE


def measure(folder: Path) -> list[tuple[str, float, float]]:
    variables = {"df": frame(GIGABYTE, 10)}
    plain, ours = folder / "plain.pickle", folder / "checkpoint"

    def plain_save() -> None:
        with plain.open("wb") as file:
            pickle.dump(variables, file, 5)

    def plain_load() -> object:
        with plain.open("rb") as file:
            return pickle.load(file)

    def save() -> object:
        redactor = Redactor(variables)
        return checkpoints.save(str(ours), variables, [], project="", redactor=redactor, extras={})

    def load() -> object:
        return checkpoints.load(str(ours), project="", namespace={})

    memory = [("memory to save", peak(save), 0.1), ("memory to load", peak(load), 1.1)]
    ours.unlink()
    rounds = []
    for _ in range(ROUNDS):
        times = [seconds(plain_save), seconds(plain_load)]
        plain.unlink()
        times += [seconds(save), seconds(load)]
        ours.unlink()
        print("pickle {:.2f} s + {:.2f} s, checkpoint {:.2f} s + {:.2f} s".format(*times))
        rounds.append(times)
    saving, loading, our_saving, our_loading = map(median, zip(*rounds, strict=True))
    return [
        ("time to save", our_saving / saving, 1.5),
        ("time to load", our_loading / loading, 1.5),
        *memory,
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CAVE_HOME"] = folder
        figures = measure(Path(folder))
    for name, ratio, limit in figures:
        print(f"{name}: {ratio:.2f}× (limit {limit}×)")
    return any(ratio > limit for _, ratio, limit in figures)


if __name__ == "__main__":
    sys.exit(main())
