"""Running code, and turning what it gives into JSON, so that every system is scored alike."""

import ast
import datetime
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

Namespace = dict[str, Any]


def evaluate(code: str, namespace: Namespace) -> Any:
    """Run code as a cell does, and return its last expression."""
    tree = ast.parse(code)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        exec(code, namespace)
        return None
    exec(compile(ast.Module(tree.body[:-1], []), "<cell>", "exec"), namespace)
    return eval(compile(ast.Expression(last.value), "<cell>", "eval"), namespace)


def cell(value: Any) -> Any:
    """A JSON scalar. Dates become ISO text, with no time at midnight."""
    if type(value) in (int, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, datetime.date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    if isinstance(value, Mapping | pd.Series):
        return str({cell(key): cell(item) for key, item in value.items()})
    if pd.api.types.is_list_like(value) and not isinstance(value, pd.DataFrame | Iterator):
        return str([cell(item) for item in value])
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    return value if isinstance(value, bool | int | float | str) else str(value)


def portable(value: Any) -> Any:
    """A scalar, or a table: `columns` of cells, their `names`, and any bare `row_numbers`."""
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return portable(value.tolist())
    if isinstance(value, list | tuple | set) and len(value) == 1:
        (only,) = value
        if not isinstance(only, Mapping):
            return portable(only)
    if isinstance(value, tuple) and len(value) == 2 and all(map(pd.api.types.is_scalar, value)):
        label, figure = value
        if isinstance(label, str) and not isinstance(figure, str):
            value = {label: figure}
    if isinstance(value, Mapping):
        lengths = {len(item) if isinstance(item, list) else 0 for item in value.values()}
        if len(lengths) == 1 and lengths != {0}:
            return portable(pd.DataFrame(dict(value)))
        pairs = pd.Series(dict(value), dtype=object)
        return portable(pairs.rename_axis(["key"] * pairs.index.nlevels))
    if isinstance(value, list | tuple | set):
        records = all(isinstance(item, Mapping | list | tuple) for item in value)
        value = pd.DataFrame(list(value)) if records else pd.Series(list(value), dtype=object)
    if isinstance(value, pd.Series):
        value = value.to_frame()
    if not isinstance(value, pd.DataFrame):
        return cell(value)
    index = value.index
    numbered = index.name is None and pd.api.types.is_integer_dtype(index)
    levels = [] if numbered else [index.get_level_values(i) for i in range(index.nlevels)]
    columns = [*levels, *(column for _, column in value.items())]
    return {
        "names": [str(column.name) for column in columns],
        "columns": [[cell(item) for item in column] for column in columns],
        "row_numbers": index.tolist() if numbered else None,
    }


def drawn(figures: list[Any]) -> dict[str, Any] | None:
    """The data in the last matplotlib figure that has any, as [mark, x, y] rows."""
    for figure in reversed(figures):
        if marks := [mark for axes in figure.axes for mark in _marks(axes)]:
            return {"marks": [[cell(item) for item in mark] for mark in marks]}
    return None


def _marks(axes: Any) -> list[tuple[str, Any, Any]]:
    bars = [bar for group in axes.containers if hasattr(group, "patches") for bar in group]
    if bars:
        return _bars(axes, bars)
    points = [p for c in axes.collections if hasattr(c, "get_sizes") for p in c.get_offsets()]
    marks = []
    for line in axes.lines:
        data = [point for point in line.get_xydata() if np.isfinite(point).all()]
        if line.get_linestyle() == "None":
            points += data
        else:
            # Libraries give dates different units, so a line is its heights, left to right.
            marks += [("line", i, y) for i, (_, y) in enumerate(sorted(data, key=lambda p: p[0]))]
    if marks:
        return marks
    return [("point", p[0], p[1]) for p in points if np.isfinite(np.ma.filled(p, np.nan)).all()]


def _bars(axes: Any, bars: list[Any]) -> list[tuple[str, Any, Any]]:
    sideways = getattr(axes.containers[0], "orientation", None) == "horizontal"
    boxes = [bar.get_bbox() for bar in bars]
    spans = [(b.y0, b.y1, b.width) if sideways else (b.x0, b.x1, b.height) for b in boxes]
    if len(spans) > 1 and all(np.isclose(a[1], b[0]) for a, b in pairwise(spans)):
        # Any choice of bins is right, so a histogram is its range and its count.
        return [
            ("histogram", "from", spans[0][0]),
            ("histogram", "to", spans[-1][1]),
            ("histogram", "count", sum(size for _, _, size in spans)),
        ]
    axis = axes.yaxis if sideways else axes.xaxis
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    labels = {round(place, 6): label.get_text() for place, label in ticks}
    centres = [(round((low + high) / 2, 6), size) for low, high, size in spans]
    return [("bar", labels.get(centre, centre), size) for centre, size in centres]
