"""The entry to the analysis."""

import ast
from collections.abc import Callable, Mapping

from cave_magic.runtime.effects.findings import Findings, Use
from cave_magic.runtime.effects.statements import Statements
from cave_magic.steps import Effects


def analyse(tree: ast.Module, namespace: Mapping[str, object]) -> Effects:
    """What running `tree` in `namespace` may do."""
    return examine(tree, namespace, lambda use: False).effects()


def examine(
    tree: ast.Module, namespace: Mapping[str, object], vouches: Callable[[Use], bool]
) -> Findings:
    """The effects, and the detail that policy needs. Uses that it `vouches` for are not flagged."""
    findings = Findings(namespace, vouches)
    try:
        Statements(findings).step(tree)
    except Exception:
        # Too long, too deep, or an object that cannot be looked at: assume the worst.
        names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
        findings.bound |= {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        findings.vouched, findings.within, findings.complete = False, "", False
        findings.dynamic("code that is too involved to follow", None)
    return findings
