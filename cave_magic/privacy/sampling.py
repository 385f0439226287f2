"""A fixed number of rows from a column of any length, without copying the column."""

import sys
from functools import lru_cache
from typing import Any

from cave_magic.privacy.peek import is_a

EXACT_ROWS = 50_000
"""Up to here a column is read whole."""
_RUNS = 64
_RUN_LENGTH = 16
_GOLDEN_RATIO = 0.6180339887


@lru_cache(maxsize=16)
def _starts(rows: int) -> tuple[int, ...]:
    """Both ends and runs in between, unevenly spaced so as not to fall in step with the data."""
    stride = (rows - _RUN_LENGTH) / (_RUNS - 1)
    inner = (int((run + run * _GOLDEN_RATIO % 1 - 0.5) * stride) for run in range(1, _RUNS - 1))
    return (0, *inner, rows - _RUN_LENGTH)


@lru_cache(maxsize=16)
def positions(rows: int) -> Any:
    numpy = sys.modules["numpy"]
    return numpy.add.outer(_starts(rows), numpy.arange(_RUN_LENGTH)).ravel()


def sample(column: Any) -> Any:
    """The column itself, or rows spread over it if it is long."""
    rows = len(column)
    if rows <= EXACT_ROWS:
        return column
    if is_a(column, "pandas", "Series", "Index"):
        pandas = sys.modules["pandas"]
        if is_a(column, "pandas", "RangeIndex"):
            taken = column.take(positions(rows))
        elif is_a(column.array, "pandas.arrays", "ArrowExtensionArray"):
            taken = column.dtype.__from_arrow__(sample(column.array.__arrow_array__()))
        else:
            taken = column.array.take(positions(rows))
        return pandas.Series(taken, dtype=column.dtype, copy=False)
    # Slices, because taking rows from a chunked column first joins all of its chunks.
    runs = [column.slice(start, _RUN_LENGTH) for start in _starts(rows)]
    if is_a(column, "polars", "Series"):
        return sys.modules["polars"].concat(runs, rechunk=True)
    pyarrow = sys.modules["pyarrow"]
    chunks = [chunk for run in runs for chunk in getattr(run, "chunks", [run])]
    return pyarrow.chunked_array([pyarrow.concat_arrays(chunks)])
