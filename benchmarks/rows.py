"""The data-heavy case: hand back 10, 1,000 and 100,000 rows of one generated table, exactly."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.scoring import same_object
from benchmarks.tasks import Scorer, scored
from benchmarks.values import portable
from cave_magic import Task

_SIZES = {"north": 10, "south": 1_000, "east": 100_000, "west": 20_000}


def load() -> list[Task]:
    return [_task(region) for region in ("north", "south", "east")]


def _orders() -> pd.DataFrame:
    random = np.random.default_rng(0)
    regions = random.permutation(np.repeat(list(_SIZES), list(_SIZES.values())))
    cents = random.integers(100, 100_000, len(regions))
    return pd.DataFrame({"order_id": np.arange(len(regions)), "region": regions, "cents": cents})


def _task(region: str) -> Task:
    def judge(seen: dict[str, Any]) -> tuple[bool, Any, Any]:
        orders = _orders()
        expected = portable(orders[orders["region"] == region])
        return same_object(expected, seen["value"]), expected, seen["value"]

    question = f"Give me all the orders from the {region} region, with every column."
    turn = scored(question, Scorer(f"rows-{_SIZES[region]}", f"{_SIZES[region]:,} rows", judge))
    return Task(lambda: {"orders": _orders()}, [turn])
