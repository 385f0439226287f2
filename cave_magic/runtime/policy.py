"""Whether a step may run."""

import ast
from collections.abc import Collection, Mapping, Sequence

from cave_magic.runtime.effects import analyse
from cave_magic.steps import Effects, Verdict


def judge(
    code: str,
    tree: ast.Module,
    namespace: Mapping[str, object],
    *,
    rules: Sequence[object] = (),
    scope: Collection[str] | None = None,
) -> tuple[Effects, Verdict]:
    """What the step may do, and policy's word on it."""
    effects = analyse(tree, namespace)
    if scope is not None and effects.reads.difference(scope):
        return effects, Verdict("deny", ("The step uses a variable that is not in scope.",))
    return effects, Verdict("ask" if rules else "allow")


class Rule:
    """A rule on imports, functions, attributes or patterns."""
