"""What the analysis has found so far."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Literal

from cave_magic.protocols import Teammate
from cave_magic.runtime.effects.live import MISSING, is_a
from cave_magic.runtime.effects.values import UNOWNED
from cave_magic.steps import Effects, Outside, OutsideKind

_SHELL_NAMES = re.compile(r"_+|_i+|_i?\d+|_[iod]h|__\w+__|In|Out|exit|quit|get_ipython")
_LONGEST_SOURCE = 160


@dataclass(frozen=True, eq=False)
class Use:
    """An import, call or attribute, by the names that it resolves to."""

    kind: Literal["import", "call", "attribute"]
    names: tuple[str, ...]
    node: ast.AST
    target: object = MISSING
    certain: bool = True
    """False for a method of a value whose class is not known."""


@dataclass
class Findings:
    namespace: Mapping[str, object]
    vouches: Callable[[Use], bool]
    uses: list[Use] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """Existing variables that the step's own text uses."""
    reaches: dict[str, None] = field(default_factory=dict)
    """Where the step's own text could get at any variable."""
    reads: set[str] = field(default_factory=set)
    bound: set[str] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)
    mutates: set[str] = field(default_factory=set)
    writes_through: set[str] = field(default_factory=set)
    outside: dict[Outside, None] = field(default_factory=dict)
    unknown: dict[str, None] = field(default_factory=dict)
    irreversible: dict[str, None] = field(default_factory=dict)
    collects: dict[str, None] = field(default_factory=dict)
    complete: bool = True
    """False if the analysis gave up before the end of the step."""
    vouched: bool = False
    """True while inside a call that a rule vouches for."""
    within: str = ""
    """The existing function whose body is being read, if any."""

    def use(self, use: Use) -> bool:
        """Record a use, and say whether a rule vouches for it."""
        self.uses.append(use)
        return self.vouches(use)

    def flag(self, kind: OutsideKind | None, where: ast.AST | str) -> None:
        """Record an effect outside memory or, with no kind, something unknown."""
        if self.vouched:
            return
        if kind:
            self.outside[Outside(kind, self._source(where))] = None
        else:
            self.unknown[self._source(where)] = None

    def collect(self, where: ast.AST) -> None:
        if not self.vouched:
            self.collects[self._source(where)] = None

    def change(self, owners: Iterable[str], *, through: bool = False) -> None:
        for owner in owners:
            if owner.startswith(UNOWNED):
                self.irreversible[f"changes {owner.removeprefix(UNOWNED)}"] = None
            else:
                self.mutates.add(owner)
                if through:
                    self.writes_through.add(owner)

    def expose(self, owners: Iterable[str]) -> None:
        """Code that cannot be read gets hold of these."""
        self.change((name for name in owners if not name.startswith(UNOWNED)), through=True)

    def reach(self, where: ast.AST | str) -> None:
        if not self.within:
            self.reaches[self._source(where)] = None

    def dynamic(self, where: ast.AST | str, kind: OutsideKind | None = "dynamic code") -> None:
        """Code that may do anything to any variable."""
        self.flag(kind, where)
        self.reach(where)
        self.expose(self.variables())

    def variables(self) -> frozenset[str]:
        """Those that undo may have to protect."""
        return frozenset(
            name
            for name, target in self.namespace.items()
            if not _SHELL_NAMES.fullmatch(name) and not is_a(target, ModuleType, Teammate)
        )

    def effects(self) -> Effects:
        existing = {name for name in self.bound if name in self.namespace}
        return Effects(
            reads=frozenset(self.reads),
            creates=frozenset(self.bound - existing),
            overwrites=frozenset(existing),
            deletes=frozenset(self.deletes),
            mutates=frozenset(self.mutates),
            writes_through=frozenset(self.writes_through),
            outside=tuple(self.outside),
            unknown=tuple(self.unknown),
            irreversible=tuple(self.irreversible),
            collects=tuple(self.collects),
        )

    def _source(self, where: ast.AST | str) -> str:
        text = where if isinstance(where, str) else ast.unparse(where).partition("\n")[0]
        if len(text) > _LONGEST_SOURCE:
            half = _LONGEST_SOURCE // 2
            text = f"{text[:half]}…{text[-half:]}"
        return f"{text} in {self.within}" if self.within else text
