"""What protecting a step costs, as ratios in one run: `python -m benchmarks.transactions`.

Needs pandas 3 and about 3 GB of memory. It exits with 1 if a figure is over its limit.
"""

import gc
import sys
import time
import tracemalloc
from collections.abc import Callable
from statistics import median

import numpy as np
import pandas as pd
import psutil

from cave_magic.runtime.transactions import Ledger
from cave_magic.steps import Effects

Namespace = dict[str, object]

DF = frozenset({"df"})
READ = "mean = df.c0.mean()", Effects(reads=DF, creates=frozenset({"mean"}))
ADD = "df['margin'] = df.c0 - df.c1", Effects(reads=DF, mutates=DF)
GIGABYTE = 10**9


def frame(size: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).random((columns, size // 8 // columns))
    return pd.DataFrame(values.T, columns=[f"c{n}" for n in range(columns)], copy=False)


def ledger_for(namespace: Namespace) -> Ledger:
    return Ledger(namespace, budget=lambda: None, ignore=lambda name: name.startswith("__"))


def protect(ledger: Ledger, namespace: Namespace, code: str, effects: Effects) -> float:
    """Runs a step, and gives the seconds that were not the step's own."""
    start = time.perf_counter()
    ledger.open_run(code)
    ledger.limits(effects)
    transaction = ledger.begin(effects)
    paused = time.perf_counter()
    exec(code, namespace)
    resumed = time.perf_counter()
    transaction.commit()
    ledger.close_run()
    return time.perf_counter() - resumed + paused - start


def overhead(df: pd.DataFrame, code: str, effects: Effects, unrelated: int = 0) -> float:
    others: Namespace = {f"v{n}": [np.zeros(100), {"n": n}] for n in range(unrelated)}
    namespaces = (others | {"df": df.copy(deep=False)} for _ in range(15))
    return median(protect(ledger_for(each), each, code, effects) for each in namespaces)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def peak_bytes(action: Callable[[], object]) -> int:
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def extra_bytes(df: pd.DataFrame, code: str, effects: Effects) -> int:
    """The step's peak when it is protected, less its peak when it is not."""
    namespace: Namespace = {"df": df.copy(deep=False)}
    protected = peak_bytes(lambda: protect(ledger_for(namespace), namespace, code, effects))
    return protected - peak_bytes(lambda: exec(code, {"df": df.copy(deep=False)}))


def growth_over_500_runs() -> float:
    """Resident memory after 500 runs over that after 100, each replacing a 2 MB frame."""
    namespace: Namespace = {"df": frame(2_000_000, 4)}
    ledger, resident = ledger_for(namespace), []
    effects = Effects(reads=DF, overwrites=DF, mutates=DF)
    for runs in (100, 400):
        for _ in range(runs):
            protect(ledger, namespace, "df['c0'] += 1; df = df + 1", effects)
        gc.collect()
        resident.append(psutil.Process().memory_info().rss)
    return float(resident[1] / resident[0])


def main() -> int:
    rows = [("memory after 500 runs / after 100", growth_over_500_runs(), 1.05)]
    for columns in (10, 100):
        df = frame(GIGABYTE, columns)
        copy_time, copy_bytes = min(seconds(df.copy) for _ in range(3)), peak_bytes(df.copy)
        print(f"A deep copy of 1 GB in {columns} columns takes {copy_time * 1000:.0f} ms.")
        for label, step in (("read", READ), ("add a column", ADD)):
            name = f"{columns} columns, {label}"
            rows += [
                (f"{name}: time / deep copy", overhead(df, *step) / copy_time, 0.02),
                (f"{name}: memory / deep copy", extra_bytes(df, *step) / copy_bytes, 0.02),
            ]
    added = overhead(df, *ADD, unrelated=1000) - overhead(df, *ADD)
    rows.append(("time added by 1,000 other variables / deep copy", added / copy_time, 0.01))
    for name, ratio, limit in rows:
        print(f"{name:<50} {ratio:9.5f}  {'within' if ratio <= limit else 'OVER'} {limit}")
    return int(any(ratio > limit for _, ratio, limit in rows))


if __name__ == "__main__":
    sys.exit(main())
