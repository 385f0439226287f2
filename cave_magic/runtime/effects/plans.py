"""Whether a query that exists already has a small result, read from its plan with no job run."""

import ast
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from cave_magic.runtime.effects import sql
from cave_magic.runtime.effects.bounds import shapes
from cave_magic.runtime.effects.engine_names import MOST_ROWS
from cave_magic.runtime.effects.live import bases

_POLARS_SOURCE = re.compile(r"\bSCAN\b|^DF \[")


def is_small(engine: str, target: Any) -> bool:
    try:
        return _READERS[engine](target)
    except Exception:
        return False  # A session that has ended, or a plan of a form that is not known.


def _is_bounded(
    root: Any, bounds: Callable[[Any], bool], inputs: Callable[[Any], Iterable[Any]]
) -> bool:
    """Whether every way down to a source passes a node that bounds it."""
    pending, seen = [root], {}
    while pending:
        node = pending.pop()
        if id(node) in seen or bounds(node):
            continue
        seen[id(node)] = node
        if not (below := list(inputs(node))):
            return False
        pending += below
    return True


def _classes(node: object) -> set[str]:
    return {cls.__name__ for cls in bases(type(node))}


def _dask(target: Any) -> bool:
    def bounds(node: Any) -> bool:
        classes = _classes(node)
        if classes & {"Head", "Tail", "NLargest"}:
            return 0 <= int(node.n) <= MOST_ROWS
        if "GroupbyAggregationBase" in classes:
            return not re.search("list|set|unique'", str(node.arg).replace("nunique", ""))
        if classes & {"ApplyConcatApply", "Median", "SeriesQuantile", "ResampleReduction"}:
            return not classes & {"Unique", "List"}
        return False

    if "Bag" in _classes(target):
        return bool(target.name.startswith(("dictitems", "topk", "foldby", "take")))
    return _is_bounded(target.expr, bounds, lambda node: node.dependencies())


def _spark(target: Any) -> bool:
    def bounds(node: Any) -> bool:
        name = node.nodeName()
        if name == "GlobalLimit":
            return int(node.maxRows().get()) <= MOST_ROWS
        if name == "Aggregate":
            return "collect_" not in node.aggregateExpressions().toString()
        return bool(name == "CTERelationDef")  # It counts where it is referred to.

    def inputs(node: Any) -> list[Any]:
        children = node.children()
        return [children.apply(place) for place in range(children.size())]

    return _is_bounded(target._jdf.queryExecution().analyzed(), bounds, inputs)


def _ibis(target: Any) -> bool:
    def bounds(node: Any) -> bool:
        classes = _classes(node)
        if "Limit" in classes:
            return type(node.n) is int and node.n <= MOST_ROWS
        if "Aggregate" in classes:
            return not any(metric.dtype.is_array() for metric in node.metrics.values())
        return "Value" in classes and node.shape.is_scalar() and not node.dtype.is_array()

    def inputs(node: Any) -> Iterable[Any]:
        if "Value" in _classes(node):
            return list(node.relations)
        parts = (getattr(node, name, None) for name in ("parent", "left", "right", "first"))
        joined = [link.table for link in getattr(node, "rest", ())]
        return [*(part for part in parts if part is not None), *joined]

    return _is_bounded(target.op(), bounds, inputs)


def _polars(target: Any) -> bool:
    """Its plan is text, in which a node's inputs are indented below it."""
    lines = target.explain(optimized=False).splitlines()
    bound_at, found = None, False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        node, depth = line.strip(), len(line) - len(line.lstrip())
        if bound_at is not None and depth > bound_at:
            continue
        bound_at = depth if _polars_bounds(node, following) else None
        found |= bound_at is not None
        if _POLARS_SOURCE.search(node):
            return False
    return found


def _polars_bounds(node: str, following: str) -> bool:
    if sliced := re.match(r"SLICE\[.*len: (\d+)\]", node):
        return int(sliced[1]) <= MOST_ROWS
    if node.startswith("AGGREGATE"):
        return "implode" not in following and " BY " in following
    # Its expressions are written much as they are in Python.
    text = re.sub(r"null\.cast\(.*?\)(?=\.alias)", "lit()", re.sub(r"dyn \w+: ", "", node))
    with suppress(SyntaxError):
        if text.startswith("SELECT ["):
            return shapes(ast.parse(text.removeprefix("SELECT ")).body[0]) == {"aggregate"}
    return False


_READERS: dict[str, Callable[[Any], bool]] = {
    "dask": _dask,
    "dask.array": lambda array: bool(array.size <= MOST_ROWS),
    "pyspark": _spark,
    "ibis": _ibis,
    "duckdb": lambda relation: sql.is_small(relation.sql_query()),
    "polars": _polars,
}
