"""The entry to the analysis."""

import ast
from collections.abc import Mapping

from cave_magic.steps import Effects


def analyse(tree: ast.Module, namespace: Mapping[str, object]) -> Effects:
    """What running `tree` in `namespace` may do."""
    nodes = list(ast.walk(tree))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    used = frozenset(node.id for node in names if node.id in namespace)
    opaque = ast.Call | ast.Import | ast.ImportFrom
    return Effects(
        reads=used,
        creates=frozenset(stored - used),
        overwrites=used & stored,
        mutates=used,
        writes_through=used,
        unknown=tuple(ast.unparse(node) for node in nodes if isinstance(node, opaque)),
    )
