"""Whether the arguments of a call, as they are written, let it bound a query's result."""

import ast
from collections.abc import Mapping
from typing import Literal

from cave_magic.runtime.effects.engine_names import ACCESSORS, GATHERS, MOST_ROWS, REDUCES
from cave_magic.runtime.effects.live import is_a

Shape = Literal["aggregate", "rows", "unknown"]


def written_arguments(node: ast.AST, name: str) -> list[ast.expr] | None:
    """None if the method is called from elsewhere, as by a library that is handed it."""
    match node:
        case ast.Call(func=ast.Attribute(attr=called) | ast.Name(id=called)) if called == name:
            return [*node.args, *(keyword.value for keyword in node.keywords)]
    return None


def assignments(tree: ast.Module) -> dict[str, object]:
    """For each name that a step assigns, a tuple expression of all that it is given."""
    given: dict[str, list[ast.expr]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                given.setdefault(name, []).append(value)
    return {name: ast.Tuple(values) for name, values in given.items()}


def is_modest(count: ast.expr, names: Mapping[str, object]) -> bool:
    """Whether a number of rows is not huge, negative, missing or the size of something."""
    pending: list[object] = [count]
    for part in pending:
        if not is_a(part, ast.AST):
            if part is None or (type(part) in (int, float) and not 0 <= part <= MOST_ROWS):  # type: ignore[operator]
                return False
        elif isinstance(part, ast.Pow | ast.USub | ast.Call):
            return False
        elif isinstance(part, ast.Constant):
            pending.append(part.value)
        elif isinstance(part, ast.Name):
            held = names.get(part.id, 0)
            pending += [held] * all(held is not earlier for earlier in pending)
        elif isinstance(part, ast.AST):
            pending += ast.iter_child_nodes(part)
    return True


def limits_rows(node: ast.AST, name: str, names: Mapping[str, object]) -> bool:
    if not isinstance(node, ast.Call) or written_arguments(node, name) is None:
        return False
    named = [each.value for each in node.keywords if each.arg in ("n", "k", "num", "length")]
    counts = named or node.args[name == "slice" :][:1]
    return all(is_modest(count, names) for count in counts) and bool(counts or name != "slice")


def slices_rows(node: ast.AST, names: Mapping[str, object], *, by_position: bool) -> bool:
    """As `table[:10]` does, or `array[3]`."""
    index = node.slice if isinstance(node, ast.Subscript) else None
    match index.elts[0] if isinstance(index, ast.Tuple) and index.elts else index:
        case ast.Slice(upper=ast.expr() as upper):
            return is_modest(upper, names)
        case ast.Constant(value=int()):
            return by_position
    return False


def keeps_rows(node: ast.AST, position: int) -> bool:
    """Whether a Dask reduction runs along each row. `position` is that of its axis."""
    if not isinstance(node, ast.Call):
        return False
    axes = [each.value for each in node.keywords if each.arg == "axis"] or node.args[position:][:1]
    return any(ast.unparse(axis) not in ("0", "None", "'index'") for axis in axes)


def gathers(arguments: list[ast.expr]) -> bool:
    parts = (part for argument in arguments for part in ast.walk(argument))
    spelt = (getattr(part, field, None) for part in parts for field in ("id", "attr", "value"))
    return any(type(word) is str and word in GATHERS for word in spelt)


def shapes(node: ast.AST) -> set[Shape]:
    """What the column expressions in `node` give. A constant gives nothing."""
    match node:
        case ast.Constant():
            return set()
        case ast.Call(func=ast.Attribute(value=ast.Attribute(attr=accessor) as inner)) if (
            accessor in ACCESSORS | {"arr"}
        ):
            return shapes(inner.value)
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            if name in REDUCES and (name != "all" or _follows_a_call(node)):
                return {"aggregate"}
            if name in ("over", "col", "all", "exclude", "nth"):
                return {"rows"}
            if name == "lit":
                return set()
            if name in ("alias", "cast"):
                return shapes(node.func)
            inputs = [node.func] * _follows_a_call(node) + node.args
            return set().union(*map(shapes, inputs)) or {"rows"}
        case ast.ListComp(elt=inner) | ast.GeneratorExp(elt=inner) | ast.Attribute(value=inner):
            return shapes(inner)
        case ast.Name():
            return {"unknown"}
    parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return set().union(*map(shapes, parts))


def selects_aggregates(arguments: list[ast.expr]) -> bool:
    """A bare string, alone or in a list, names a column."""
    items = [item for each in arguments for item in getattr(each, "elts", [each])]
    return bool(items) and all(shapes(item) == {"aggregate"} for item in items)


def _follows_a_call(node: ast.Call) -> bool:
    """`pl.col("a").sum()` is a method of an expression, and `pl.sum("a")` a function."""
    return isinstance(node.func, ast.Attribute) and not isinstance(node.func.value, ast.Name)
