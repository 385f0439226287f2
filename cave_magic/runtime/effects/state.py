"""The state of the analysis: what names are bound to, and what containers hold.

The analysis runs a step on stand-in values. Each layer adds one job to the one below it: state,
access, embedded code, handover, library, teammates, engines, calls, expressions, statements.
"""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from cave_magic.runtime.effects import catalogue, live
from cave_magic.runtime.effects.findings import Findings, Use
from cave_magic.runtime.effects.values import (
    FRAMES,
    IMMUTABLE,
    NOBODY,
    NOTHING,
    OPAQUE,
    UNBOUND,
    UNOWNED,
    Arguments,
    Kind,
    Live,
    Ref,
    Scope,
    TooComplex,
    Value,
    one,
    union,
)

_BUDGET = 50_000
_MOST_HELD = 200
_SHELL_BUILTINS = {
    "display": "IPython.display.display",
    "get_ipython": "IPython.get_ipython",
    "exit": "sys.exit",
    "quit": "sys.exit",
}
KEYS = ("keys",)
"""The slot of a box that holds a dict's keys. Other slots: a position, an attribute, or None."""


class State(ABC):
    def __init__(self, findings: Findings) -> None:
        self.found = findings
        self.top = self.scope = Scope()
        self.boxes: dict[object, dict[object, Value]] = {}
        self.growth = 0
        """Rises whenever a box gains something, so that loops can tell when they have settled."""
        self.trails: list[tuple[Scope, dict[str, Value]]] = []
        self.calling_back = NOTHING
        self.undefined = OPAQUE
        """What a name that is not bound yet may turn out to be."""
        self._samples: dict[Ref, Value] = {}
        self._work = 0

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def run(self, body: list[ast.stmt]) -> None: ...

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments, node: ast.AST) -> Value: ...

    def spend(self, amount: int = 1) -> None:
        self._work += amount
        if self._work > _BUDGET:
            raise TooComplex

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        function = scope.outermost.function
        before = self.scope, self.found.within
        self.scope, self.found.within = scope, function.__name__ if function else ""
        try:
            with self.unvouched():
                yield
        finally:
            self.scope, self.found.within = before

    @contextmanager
    def unvouched(self) -> Iterator[None]:
        """A rule that vouches for a call does not vouch for code that the step hands to it."""
        before = self.found.vouched
        self.found.vouched = before and bool(self.found.within)
        try:
            yield
        finally:
            self.found.vouched = before

    @contextmanager
    def using(self, use: Use) -> Iterator[None]:
        before = self.found.vouched
        self.found.vouched = self.found.use(use) or before
        try:
            yield
        finally:
            self.found.vouched = before

    def look_up(self, name: str, scope: Scope | None = None) -> Value:
        scope = scope or self.scope
        scope = scope.shared.get(name, scope)
        value = scope.names.get(name, UNBOUND)
        if not value >= UNBOUND:
            return value
        if scope.parent:
            return value - UNBOUND | self.look_up(name, scope.parent)
        existing = self._captured(name, scope) if scope.function else self._variable(name)
        return value - UNBOUND | existing or self.undefined

    def _variable(self, name: str) -> Value:
        if name not in self.found.namespace or name in ("get_ipython", "exit", "quit"):
            return self._builtin(name)
        ref = live.describe(self.found.namespace[name], frozenset((name,)))
        if ref.kind != "named":
            self.found.reads.add(name)
            self.note_named(name)
        return one(ref)

    def _captured(self, name: str, scope: Scope) -> Value:
        """A name that an existing function finds in its closure or its globals."""
        function = scope.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            try:
                return self.held_by(function, name, cells[name].cell_contents)
            except ValueError:
                return NOTHING
        if function.__globals__ is self.found.namespace:
            return self.look_up(name, self.top)
        if name in function.__globals__:
            return self.held_by(function, name, function.__globals__[name])
        return self._builtin(name)

    def held_by(self, function: object, name: str, target: object) -> Value:
        if self.found.namespace.get(name, live.MISSING) is target:
            return self._variable(name)
        owner = f"{UNOWNED}{name}, which {live.dotted_name(function).split('.')[-1]} keeps"
        return one(live.describe(target, frozenset((owner,))))

    def _builtin(self, name: str) -> Value:
        if name in _SHELL_BUILTINS:
            return one(Ref("named", path=_SHELL_BUILTINS[name]))
        if name in vars(builtins) or name == "__builtins__":
            return one(Ref("named", path=f"builtins.{name}", live=Live(vars(builtins).get(name))))
        return NOTHING

    def bind(self, name: str, value: Value, *, noted: bool = True) -> None:
        scope = self.scope.shared.get(name, self.scope)
        if scope is not self.scope:
            value |= scope.names.get(name, UNBOUND)
        scope.names[name] = value
        for watched, trail in self.trails:
            if watched is scope:
                trail[name] = trail.get(name, NOTHING) | value
        if scope.function:
            self.found.change([f"{UNOWNED}{name}, which {scope.function.__name__} keeps"])
        elif scope is self.top and noted:
            self.found.bound.add(name)
            self.note_named(name)

    def note_named(self, name: str) -> None:
        target = self.found.namespace.get(name, live.MISSING)
        imported = live.dotted_name(target) and not live.is_users(target)
        if target is not live.MISSING and not imported and not self.found.within:
            self.found.named.add(name)

    def new(self, kind: Kind, site: object, contents: Value = NOTHING) -> Ref:
        """An object that the step makes at one place in its code."""
        ref = Ref(kind, boxes=frozenset((site,)))
        self.put(ref, contents)
        return ref

    def row(self, site: object, fields: Iterable[Value]) -> Ref:
        """A tuple, whose positions are kept apart."""
        ref = self.new("container", site)._replace(path="tuple")
        for position, value in enumerate(fields):
            self.put(ref, value, position)
        return ref

    def put(self, ref: Ref, value: Value, slot: object = None) -> None:
        for box in ref.boxes if value else ():
            slots = self.boxes.setdefault(box, {})
            if not value <= (held := slots.get(slot, NOTHING)):
                slots[slot] = held | value
                self.growth += 1

    def stored(self, ref: Ref, *slots: object) -> Value:
        """What the step has put into something: in the given slots, or in any."""
        boxes = [self.boxes[box] for box in ref.boxes if box in self.boxes]
        return union(v for box in boxes for slot, v in box.items() if not slots or slot in slots)

    def contents(self, ref: Ref) -> Value:
        """What something is known to hold."""
        if ref.live is None or ref.kind not in (*FRAMES, "array", "container", "object"):
            return self.stored(ref)
        if ref not in self._samples:
            targets, complete = live.sample(ref.live.target)
            held = {live.describe(target, ref.same) for target in targets}
            if ref.kind in (*FRAMES, "array"):
                held = {cell._replace(through=cell.same) for cell in held}
            elif ref.kind == "container" and not complete:
                held.add(Ref("opaque", ref.same, ref.through, ref.same, ref.same))
            elif ref.through:
                held = {item._replace(through=item.same) for item in held}
            self._samples[ref] = frozenset(held)
        return self._samples[ref] | self.stored(ref)

    def only_keys(self, ref: Ref) -> Value:
        """What a dict holds as a key, and not as a value too."""
        keys, values = self.stored(ref, KEYS), self.stored(ref, None)
        if ref.live and type(table := ref.live.target) is dict:
            pairs = list(islice(table.items(), live.SAMPLE))
            keys |= {live.describe(key, ref.same) for key, _ in pairs}
            values |= {live.describe(value, ref.same) for _, value in pairs}
        return frozenset(key for key in keys - values if key.kind in IMMUTABLE)

    def closure(self, value: Value) -> Value:
        """A value and all that it is known to hold, at any depth."""
        seen = set(value)
        queue = [ref for ref in value if ref.boxes]
        for ref in queue:
            if ref.kind == "class" or (ref.live and len(seen) > _MOST_HELD):
                continue
            fresh = self.contents(ref) - seen
            seen |= fresh
            queue.extend(held for held in fresh if held.boxes)
        self.spend(len(seen))
        return frozenset(seen)

    def change(self, ref: Ref) -> None:
        """Something is changed in place."""
        if ref.kind in ("named", "class", "function") and ref.node is None:
            if not ref.path.startswith(catalogue.APPEARANCE):
                self.found.change([UNOWNED + ref.path.removeprefix("__main__.")])
            return
        self.found.change(ref.same)
        self.found.change(ref.through, through=True)
        if ref.kind in FRAMES and not live.pandas_copies_on_write():
            self.found.change(ref.buffers)

    def overwrite(self, value: Value) -> None:
        """A library writes straight into the memory of these."""
        for ref in value:
            self.change(ref)
            if ref.kind != "container":
                self.found.change(ref.buffers, through=True)

    def merged(self, kind: Kind, value: Value, *, copied: bool = False) -> Ref:
        """A new frame or array, made from the data in `value`."""
        buffers, cells, boxes = NOBODY, NOBODY, frozenset[object]()
        for ref in value:
            buffers |= NOBODY if copied else ref.buffers
            cells |= ref.cells
            boxes |= ref.boxes
        return Ref(kind, buffers=buffers, cells=cells, boxes=boxes)
