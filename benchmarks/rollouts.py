"""How much faster eight workers are than one, with a scripted model of fixed latency.

Workers are started and warmed first. Every rollout has its checks, journal and line of output.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.report import ratio, table
from cave_magic import ScriptedModel, ask_each


@contextmanager
def _dask(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **here) as on, Client(on) as client:
        yield client


EXECUTORS: dict[str, Callable[[int], Any]] = {
    "threads": ThreadPoolExecutor,
    "processes": ProcessPoolExecutor,
    "Dask": _dask,
}


def seconds(executor: Any, items: int, latency: float) -> float:
    model = ScriptedModel("```python answer\ndata['n'].sum()\n```", latency=latency)
    frames = [pd.DataFrame({"n": range(1_000 + item)}) for item in range(items)]
    settings: dict[str, Any] = {"model": model, "approve": "safe", "progress": False}
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "out.jsonl"), time.perf_counter()
        done = ask_each("Total?", frames, check="_ > 0", executor=executor, out=out, **settings)
        taken = time.perf_counter() - start
    if [each.value for each in done] != [frame["n"].sum() for frame in frames]:
        raise SystemExit(f"An answer is wrong. {max(each.message for each in done)}")
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rollouts", description=__doc__)
    parser.add_argument("--items", type=int, default=32)
    parser.add_argument("--latency", type=float, default=1.0, help="seconds (default: 1)")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as home:
        os.environ["CAVE_HOME"] = home
        for name, make in EXECUTORS.items():
            taken = []
            for workers in (1, 8):
                with make(workers) as executor:
                    seconds(executor, 2 * workers, options.latency)
                    taken.append(seconds(executor, options.items, options.latency))
            rows.append([name, *(f"{each:.1f}" for each in taken), ratio(*taken)])
    print(table(["Seconds", "1 worker", "8 workers", "Speed-up (target: 6)"], rows))


if __name__ == "__main__":
    main()
