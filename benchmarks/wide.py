"""Every command and call on a small input, a usual one and ten times that.

`python -m benchmarks.wide [AXES]`. Each axis grows one thing, and runs the cases that it could
slow, three times in order: the first two give the CPU time, and the third the peak that tracemalloc
sees. It exits with 1 if a case grows faster than its job, or a command, option or call has no case.
"""

import argparse
import cProfile
import gc
import os
import re
import shutil
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.core.interactiveshell import InteractiveShell

from benchmarks.loopback import Scripted
from benchmarks.replay import reply
from benchmarks.report import table
from benchmarks.wide_cases import CASES, untimed
from benchmarks.wide_world import AXES, EVERY, KEPT, Axis, World

FLAT, LINEAR = 2.5, 20
"""The most that ten times the input may cost: where the job stays the same, and where it grows."""
NOTICED_SECONDS, NOTICED_BYTES = 0.03, 2_000_000
"""Below this much growth, a ratio is noise."""


@dataclass
class Cost:
    seconds: float = 0.0
    peak: int = 0

    def outgrows(self, before: Cost, limit: float) -> bool:
        slow = self.seconds > max(limit * before.seconds, before.seconds + NOTICED_SECONDS)
        return slow or self.peak > max(limit * before.peak, before.peak + NOTICED_BYTES)


@contextmanager
def opened(axis: Axis, size: int, fixtures: Path) -> Iterator[World]:
    folder, kept = fixtures / "project", fixtures / f"{axis.build.__name__}-{size}"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(kept, folder) if kept.exists() else folder.mkdir(parents=True)
    os.environ["CAVE_HOME"] = os.environ["IPYTHONDIR"] = str(folder / "stored")
    with (
        Scripted(lambda: reply("len(data)")) as server,
        chdir(folder),
        open(os.devnull, "w") as nowhere,
        redirect_stdout(nowhere),
    ):
        world = World(folder, size, server.url)
        with closing(world.agent):
            if not kept.exists():
                axis.build(world)
                if axis.build in KEPT:
                    world.agent.close()
                    shutil.copytree(folder, kept)
            yield world
        world.shell.user_ns.clear()
        InteractiveShell.clear_instance()


def measure(
    axis: Axis, size: int, fixtures: Path, profiles: dict[str, cProfile.Profile] | None = None
) -> dict[str, Cost]:
    """`profiles` has one for each pattern, which the cases that match it run under."""
    lines = [line for group in axis.groups.split() for line in CASES[group].strip().splitlines()]
    costs, numbers = {line.strip(): Cost() for line in lines}, count(1)
    with opened(axis, size, fixtures) as world:
        for traced in (False, False, True):
            for line, cost in costs.items():
                action = world.case(line.partition("  #")[0], next(numbers))
                gc.collect()
                gc.freeze()  # Or all that is alive is charged to whichever case meets a collection.
                if traced:
                    cost.peak = _peak(action)
                    continue
                chosen = [each for key, each in (profiles or {}).items() if re.search(key, line)]
                start = time.process_time()
                chosen[0].runcall(action) if chosen else action()
                cost.seconds += (time.process_time() - start) / 2
        gc.unfreeze()
    return costs


def _peak(action: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def report(name: str, axis: Axis, *measured: dict[str, Cost]) -> int:
    """Prints an axis's table, and gives the number of cases that are over their limit."""
    rows = []
    for line in measured[0]:
        small, usual, large = (costs[line] for costs in measured)
        case, _, grows = line.partition("  # ")
        over = large.outgrows(usual, LINEAR if axis.grows in (grows, EVERY) else FLAT)
        times = (f"{cost.seconds * 1e3:,.0f}" for cost in (small, usual, large))
        peaks = (f"{cost.peak / 1e6:.1f}" for cost in (usual, large))
        rows.append([f"`{case[:60]}`", *times, *peaks, "OVER" * over])
    header = [f"{axis.usual:,} {name}", "Small, ms", "Usual", "10×", "Usual, MB", "10×", ""]
    print(table(header, rows), end="\n\n", flush=True)
    return sum(bool(row[-1]) for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="?", default="", help="a pattern; default: all")
    parser.add_argument("--fixtures", type=Path, help="a folder that keeps the slow ones")
    parser.add_argument("--profile", nargs="+", default=[], help="patterns of cases, at 10×")
    given, over, warm = parser.parse_args(), 0, set[str]()
    profiles = {pattern: cProfile.Profile() for pattern in given.profile}
    with TemporaryDirectory() as temporary:
        fixtures = (given.fixtures or Path(temporary)).resolve() / "wide"
        for name, axis in AXES.items():
            if not re.search(given.axes, name):
                continue
            least = max(axis.usual // 100, 2)
            if not warm >= (groups := set(axis.groups.split())):  # So that no import is timed.
                warm |= groups
                measure(axis, least, fixtures)
            small, usual = (measure(axis, size, fixtures) for size in (least, axis.usual))
            large = measure(axis, 10 * axis.usual, fixtures, profiles)
            over += report(name, axis, small, usual, large)
    for profile in profiles.values():
        profile.print_stats("cumulative")
    if missing := untimed():
        print(f"No case for: {', '.join(missing)}")
    print(f"{over} over their limit, in {time.process_time():.0f} s of CPU.")
    return int(bool(over or missing))


if __name__ == "__main__":
    sys.exit(main())
