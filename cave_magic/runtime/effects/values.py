"""What the analysis holds in place of a value: the things it may be, and whose they are."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Names = frozenset[str]
NOBODY: Names = frozenset()
UNOWNED = "~"
"""Marks an owner that is not a variable, so that no snapshot can cover it."""

Kind = Literal[
    "number",
    "scalar",  # any other immutable value
    "table",  # surely a DataFrame, or a grouping of one
    "frame",  # a DataFrame, Series, Index or Polars expression
    "array",
    "lazy",  # a query that an engine runs on request, or that engine's session
    "container",
    "object",  # anything else that a known library made
    "figure",
    "stateful",  # changed by any use, as a random generator is
    "buffer",  # a StringIO or BytesIO that the step made
    "path",
    "stream",  # used up by reading
    "opaque",  # may be anything
    "teammate",  # an agent, which is never looked into
    "foreign",  # an object of a library that is not known
    "named",  # a module, or something in one, known by its dotted name
    "function",
    "class",
    "instance",
    "unbound",
]
IMMUTABLE = ("number", "scalar")
FRAMES = ("table", "frame")


class Live:
    """A real object, compared by identity so that none of its code runs."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        self.target: Any = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Live) and other.target is self.target


@dataclass(eq=False)
class Scope:
    parent: Scope | None = None
    names: dict[str, Value] = field(default_factory=dict)
    shared: dict[str, Scope] = field(default_factory=dict)
    """Where the names declared global or nonlocal live."""
    function: Any = None
    """On the outermost scope of a function that existed before the step: that function."""
    returns: Value = frozenset()

    @property
    def outermost(self) -> Scope:
        return self.parent.outermost if self.parent else self


class Query(NamedTuple):
    engine: str
    small: bool = False
    """An aggregate or a limit bounds its result, or it holds no rows."""
    role: Literal["table", "grouped", "window", "accessor", "writer", "session"] = "table"


class Ref(NamedTuple):
    """One thing that an expression may be."""

    kind: Kind
    same: Names = NOBODY
    """Variables that change when this does."""
    through: Names = NOBODY
    """Variables that are written past copy-on-write when this changes."""
    buffers: Names = NOBODY
    """Variables whose buffers this may share."""
    cells: Names = NOBODY
    """Variables whose inner objects this may hold."""
    boxes: frozenset[object] = frozenset()
    """Keys to what has been put into it."""
    live: Live | None = None
    const: str | bool | None = None
    path: str = ""
    """A dotted name, or with `receiver` the attribute's name."""
    receiver: Ref | None = None
    node: ast.AST | None = None
    scope: Scope | None = None
    query: Query | None = None

    @property
    def owners(self) -> Names:
        return self.same | self.through | self.buffers | self.cells

    def derived(self, kind: Kind, *, copied: bool = False) -> Ref:
        """A new object made from this one, which holds the same inner objects."""
        buffers = NOBODY if copied else self.buffers
        return Ref(kind, buffers=buffers, cells=self.cells, boxes=self.boxes)

    def view(self) -> Ref:
        """An array on this one's buffer."""
        return self.derived("array")._replace(through=self.through | self.buffers)

    def part(self, kind: Kind) -> Ref:
        """Something inside this, of which nothing more is known."""
        inner = self.through | self.buffers | self.cells
        return Ref(kind, self.same, inner, inner, inner, self.boxes)


Value = frozenset[Ref]
NOTHING: Value = frozenset()


def one(ref: Ref) -> Value:
    return frozenset((ref,))


def union(values: Iterable[Iterable[Ref]]) -> Value:
    return NOTHING.union(*values)


NUMBER = one(Ref("number"))
SCALAR = one(Ref("scalar"))
OPAQUE = one(Ref("opaque"))
UNBOUND = one(Ref("unbound"))
NONE = one(Ref("scalar", path="None"))
FALSE = one(Ref("scalar", const=False))
TRUE = one(Ref("scalar", const=True))


def texts(value: Value) -> list[str] | None:
    """The strings that a value may be, or None if it may be anything else."""
    found = [ref.const for ref in value if isinstance(ref.const, str)]
    return sorted(found) if found and len(found) == len(value) else None


@dataclass
class Arguments:
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    spread: Value = NOTHING
    """What may fill any parameter: from `*` and `**`, or from a library that calls back."""
    open_keywords: bool = False
    """There may be keywords whose names are not known."""

    @property
    def values(self) -> Value:
        return union([*self.positional, *self.keywords.values(), self.spread])

    def get(self, position: int, *names: str) -> Value:
        """What one parameter may be given. Empty if it is left out."""
        if position < len(self.positional):
            return self.positional[position]
        return union(self.keywords.get(name, NOTHING) for name in names) or self.spread

    def after(self, first: Value) -> Arguments:
        return Arguments([first, *self.positional], self.keywords, self.spread, self.open_keywords)

    def rest(self) -> Arguments:
        return Arguments(self.positional[1:], self.keywords, self.spread, self.open_keywords)


class TooComplex(Exception):
    """The analysis would not end soon, so the step counts as able to do anything."""
