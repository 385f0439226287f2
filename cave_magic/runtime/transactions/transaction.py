"""One step: what to protect before it runs, then what it changed or how to take it back."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.filesize import decimal

from cave_magic.runtime.transactions.arrays import ArrayState
from cave_magic.runtime.transactions.pandas_frames import forget_parent
from cave_magic.runtime.transactions.snapshot import Graph, Snapshot, Weights, collector_paused
from cave_magic.runtime.transactions.states import (
    MISSING,
    Frozen,
    State,
    has_changed,
    restore_all,
    same,
)
from cave_magic.runtime.transactions.summaries import change_of
from cave_magic.steps import Change, Effects

_ALWAYS_COPIED = 32 << 20
"""A failed step is rolled back up to this size, however little history may hold."""


@dataclass
class Delta:
    """The way back from some changes."""

    bindings: dict[str, object] = field(default_factory=dict)
    """What each variable that changed was bound to, which may be MISSING."""
    states: dict[tuple[int, type], State] = field(default_factory=dict)
    """The objects that changed in place, oldest first."""
    mutated: set[str] = field(default_factory=set)
    deep: set[str] = field(default_factory=set)
    weights: dict[str, Weights] = field(default_factory=dict)
    too_large: set[str] = field(default_factory=set)
    opaque: set[str] = field(default_factory=set)

    def extend(self, later: Delta) -> None:
        self.bindings = later.bindings | self.bindings
        self.weights = later.weights | self.weights
        for key, state in later.states.items():
            self.states.setdefault(key, state)
        self.mutated |= later.mutated
        self.deep |= later.deep
        self.too_large |= later.too_large
        self.opaque |= later.opaque

    def apply(self, namespace: dict[str, object]) -> None:
        for name, value in self.bindings.items():
            if value is MISSING:
                namespace.pop(name, None)
            else:
                namespace[name] = value
        restore_all(self.states.values())


def total(weights: Iterable[Weights]) -> int:
    return sum({key: size for each in weights for key, size in each.items()}.values())


class Plan:
    """The graphs that a step may change in place, and which of them the budget has room for."""

    def __init__(
        self,
        namespace: dict[str, object],
        effects: Effects,
        budget: int,
        earlier: Snapshot | None = None,
    ) -> None:
        self.snapshot = Snapshot(namespace, earlier)
        self.graphs: dict[str, Graph] = {}
        self.linked: list[Graph] = []
        self.too_large: set[str] = set()
        self.opaque: dict[str, str] = {}
        for name in sorted((effects.mutates | effects.writes_through) & namespace.keys()):
            self.graphs[name] = self.snapshot.graph(
                namespace[name], deep=name in effects.writes_through
            )
        copies: Weights = {}
        for name, graph in sorted(self.graphs.items(), key=lambda item: total([item[1].weights])):
            if graph.opaque:
                self.opaque[name] = graph.opaque
            linked = [self.snapshot.graph(other) for other in graph.linked]
            needed = {id(a): a.size for each in (graph, *linked) for a in each.arrays()}
            if total([copies, needed]) > max(budget, _ALWAYS_COPIED):
                self.too_large.add(name)
            else:
                copies |= needed
                self.linked += linked

    def keep_values(self) -> None:
        kept = [graph for name, graph in self.graphs.items() if name not in self.too_large]
        for array in {array for graph in kept + self.linked for array in graph.arrays()}:
            if not array.copied_bytes:
                array.keep()


def _bound_by(effects: Effects) -> frozenset[str] | None:
    """None where the code's text does not tell."""
    if any(each.kind == "dynamic code" for each in effects.outside):
        return None
    return effects.creates | effects.overwrites | effects.deletes


def _own_names(effects: Effects) -> frozenset[str] | None:
    """Beside a step on another thread the program goes on, and its work is not the step's."""
    return None if threading.current_thread() is threading.main_thread() else _bound_by(effects)


def _rebound(
    before: dict[str, object], namespace: dict[str, object], own: frozenset[str] | None
) -> list[str]:
    now = dict(namespace)
    differing = [name for name, value in now.items() if before.get(name, MISSING) is not value]
    return [
        name
        for name in (*differing, *sorted(before.keys() - now.keys()))
        if not same(before.get(name, MISSING), now.get(name, MISSING))
        and (own is None or name in own)
    ]


@collector_paused()
def limits(
    namespace: dict[str, object], effects: Effects, budget: int, run: Delta
) -> tuple[str, ...]:
    plan = Plan(namespace, effects, budget)
    phrases = [
        f"{name} {'is' if type(namespace[name]).__name__ == cls else 'holds'} "
        f"an object whose state cannot be saved ({cls})"
        for name, cls in plan.opaque.items()
    ]
    replaced = (effects.overwrites | effects.deletes) & namespace.keys()
    graphs = {name: plan.snapshot.graph(namespace[name]) for name in replaced} | plan.graphs
    # The run's earlier steps share the budget, and have already paid for what they changed.
    weights = {name: graph.weights for name, graph in graphs.items()} | run.weights
    held = list(run.weights.values())
    for name in sorted(graphs, key=lambda name: (total([weights[name]]), name)):
        if name in plan.too_large or total([*held, weights[name]]) > budget:
            size = decimal(total([graphs[name].weights]))
            phrases.append(f"{name} ({size}) is too large for undo's memory ({decimal(budget)})")
        else:
            held.append(weights[name])
    return tuple(phrases)


class Transaction:
    """Made by `Ledger.begin`. It ends with `commit` or `rollback`, after which both do nothing."""

    def __init__(
        self,
        namespace: dict[str, object],
        effects: Effects,
        *,
        budget: int,
        ignore: Callable[[str], bool],
        record: Callable[[Delta], None],
    ) -> None:
        self._namespace, self._ignore, self._record = namespace, ignore, record
        self._effects, self._budget = effects, budget
        self._bindings = dict(namespace)
        self._has_helpers = False
        self._holders: dict[int, Graph] = {}
        """What inner steps may have changed in another namespace, by what leads there."""
        self._own = _own_names(effects)
        plan = Plan(namespace, effects, budget)
        plan.keep_values()
        self._plan: Plan | None = plan

    @contextmanager
    def covering(
        self, namespace: dict[str, object], effects: Effects, holders: Iterable[str]
    ) -> Iterator[None]:
        """Also cover a step within this one, in the namespace that `holders` lead to."""
        if (plan := self._plan) is None:
            yield
            return
        inner = Plan(namespace, effects, self._budget, plan.snapshot)
        inner.keep_values()
        graphs = [*inner.graphs.values(), *inner.linked]
        plan.linked += graphs
        plan.too_large |= inner.too_large
        plan.opaque |= inner.opaque
        self._has_helpers = True
        if namespace is self._namespace:
            more = _bound_by(effects)
            self._own = None if self._own is None or more is None else self._own | more
            yield
            return
        before, own = dict(namespace), _own_names(effects)
        try:
            yield
        finally:
            # Name by name, since the rest of that namespace is somebody else's.
            variables = [
                plan.snapshot.variable(namespace, name, before.get(name, MISSING))
                for name in _rebound(before, namespace, own)
            ]
            held = [self._bindings[name] for name in holders if name in self._bindings]
            for holder in held or [namespace]:
                if not (graph := self._holders.get(id(holder))):
                    graph = self._holders[id(holder)] = Graph(holder, [Frozen(holder, ())])
                    plan.linked.append(graph)
                graph.states += [*variables, *(state for each in graphs for state in each.states)]
                for each in graphs:
                    graph.weights |= each.weights

    def created(self) -> set[str]:
        return self._namespace.keys() - self._bindings.keys()

    def changed(self) -> set[str]:
        """The variables that a commit would report."""
        return set(self._changes(self._plan)[0].bindings) if self._plan else set()

    @collector_paused()
    def commit(self) -> tuple[Change, ...]:
        """Keep what the step did, and say what that was."""
        plan = self._plan
        if plan is None:
            return ()
        delta, graphs = self._changes(plan)
        delta.too_large, delta.opaque = plan.too_large, set(plan.opaque)
        changes = []
        for name, old in delta.bindings.items():
            before = graphs.get(id(old)) or plan.snapshot.graph(old)
            new = self._namespace.get(name, MISSING)
            forget_parent(new, old)
            changes.append(change_of(name, before, new))
            delta.weights[name] = before.weights
        changes += [
            Change(name, "changed", "may have changed; too large to check")
            for name in sorted(plan.too_large - delta.bindings.keys())
        ]
        for graph in graphs.values():
            for array in graph.arrays():
                if array.key not in delta.states:
                    array.release()
        delta.deep = delta.mutated & self._effects.writes_through
        self._end()
        self._record(delta)
        return tuple(changes)

    def rollback(self) -> None:
        """Put the namespace back as it was when the transaction began."""
        plan = self._plan
        if plan is not None:
            delta = self._delta(plan)
            self._end()
            delta.apply(self._namespace)

    def _changes(self, plan: Plan) -> tuple[Delta, dict[int, Graph]]:
        """The way back, which names the variables changed in place too, and the graphs by root."""
        delta, before = self._delta(plan), self._bindings
        # What an inner step changed may lie deep inside a variable that this one only read.
        reads = self._effects.reads & before.keys() if self._has_helpers and delta.states else ()
        handed = [plan.snapshot.graph(before[name]) for name in reads]
        every = (*handed, *plan.linked, *plan.graphs.values())
        changed = {id(g.root) for g in every if any(s.key in delta.states for s in g.states)}
        for name, value in before.items():
            if id(value) in changed and not self._ignore(name):
                delta.bindings[name] = value
                delta.mutated.add(name)
        return delta, {id(graph.root): graph for graph in every}

    def _delta(self, plan: Plan) -> Delta:
        names = _rebound(self._bindings, self._namespace, self._own)
        graphs = (*plan.graphs.values(), *plan.linked)
        states = {state.key: state for graph in graphs for state in graph.states}
        return Delta(
            {name: self._bindings.get(name, MISSING) for name in names if not self._ignore(name)},
            {key: state for key, state in states.items() if has_changed(state)},
        )

    def _end(self) -> None:
        self._plan, self._bindings, self._holders = None, {}, {}


def copied_bytes(states: Iterable[State]) -> int:
    return sum(state.copied_bytes for state in states if isinstance(state, ArrayState))
