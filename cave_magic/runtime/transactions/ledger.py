"""The history of runs, for undo and redo."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from cave_magic.errors import UndoError
from cave_magic.runtime.transactions.arrays import ArrayState
from cave_magic.runtime.transactions.pandas_frames import FrameState
from cave_magic.runtime.transactions.snapshot import Graph, Snapshot, Weights, collector_paused
from cave_magic.runtime.transactions.states import MISSING, State, has_changed, same
from cave_magic.runtime.transactions.summaries import change_of
from cave_magic.runtime.transactions.transaction import Delta, Transaction, copied_bytes, limits
from cave_magic.steps import Change, Effects

MAX_RUNS = 50


@dataclass(frozen=True)
class Reverted:
    label: str
    changes: tuple[Change, ...]
    """What the undo or redo itself did to each variable."""


class Timeline(NamedTuple):
    """Labels of runs. In each, the last is the one that would be taken next."""

    undoable: tuple[str, ...]
    redoable: tuple[str, ...]


class _Entry:
    """A way to another state of the namespace, and a record of the state it starts from."""

    def __init__(self, label: str, delta: Delta, namespace: dict[str, object]) -> None:
        self.label, self.delta, self._namespace = label, delta, namespace
        snapshot = Snapshot(namespace)
        self.graphs = {
            name: snapshot.graph(namespace.get(name, MISSING), deep=name in delta.deep)
            for name in delta.bindings
        }
        self._states = {s.key: s for graph in self.graphs.values() for s in graph.states}
        # An object that changed may since have left its variable, and still be in use elsewhere.
        for key, state in delta.states.items():
            if key not in self._states:
                self._states |= {s.key: s for s in snapshot.again(state)}
        for key, state in self._states.items():
            if type(state) is ArrayState and (state.watched or key in delta.states):
                state.mark()
        self.copied_bytes = copied_bytes(delta.states.values())

    def is_bound(self, name: str) -> bool:
        return same(self.graphs[name].root, self._namespace.get(name, MISSING))

    def conflicts(self) -> list[str]:
        """What was done since to the variables that this entry would set."""
        changed = {key for key, state in self._states.items() if has_changed(state)}
        found = []
        for name, graph in self.graphs.items():
            if not self.is_bound(name):
                found.append(f"{name} was {'assigned' if name in self._namespace else 'deleted'}")
            elif any(state.key in changed for state in graph.states):
                found.append(f"{name} was changed")
        if not found and changed & self.delta.states.keys():
            found.append(f"data shared with {_listed(self.delta.mutated)} was changed")
        return found

    def apply(self) -> tuple[_Entry, tuple[Change, ...]]:
        """Go to the other state, and give the entry that leads back."""
        states: dict[tuple[int, type], State] = {
            key: self._states[key] for key in self.delta.states if key in self._states
        }
        for state in states.values():
            if isinstance(state, ArrayState):
                state.keep()
        for state in self._states.values():
            if type(state) is FrameState:
                state.spare_lazy_copies(states)
        back = Delta(
            {name: graph.root for name, graph in self.graphs.items()},
            states,
            mutated=self.delta.mutated,
            deep=self.delta.deep,
            weights={name: graph.weights for name, graph in self.graphs.items()},
            opaque=self.delta.opaque,
        )
        self.delta.apply(self._namespace)
        changes = [self._change(name, graph) for name, graph in self.graphs.items()]
        changes += [
            Change(name, "changed", "not fully restored: its state could not be saved")
            for name in sorted(self.delta.opaque)
        ]
        return _Entry(self.label, back, self._namespace), tuple(filter(None, changes))

    def _change(self, name: str, graph: Graph) -> Change | None:
        now = self._namespace.get(name, MISSING)
        return None if now is graph.root is MISSING else change_of(name, graph, now)


class Ledger:
    """Makes steps transactions, and keeps what each run changed within a budget of memory."""

    def __init__(
        self,
        namespace: dict[str, object],
        *,
        budget: Callable[[], int | None],
        ignore: Callable[[str], bool],
    ) -> None:
        self._namespace, self._budget, self._ignore = namespace, budget, ignore
        self._undo: list[_Entry] = []
        self._redo: list[_Entry] = []
        self._run: tuple[str, Delta] | None = None
        self._end_of_undo = "There is nothing to undo."
        self._end_of_redo = _NO_REDO

    def limits(self, effects: Effects) -> tuple[str, ...]:
        """What undo may not be able to take back of such a step, as phrases for the user."""
        run = self._run[1] if self._run else Delta()
        return limits(self._namespace, effects, self._budget_bytes(), run)

    def begin(self, effects: Effects) -> Transaction:
        """Protect every binding, and the objects that the step may change in place."""
        return Transaction(
            self._namespace,
            effects,
            budget=self._budget_bytes(),
            ignore=self._ignore,
            record=self._record,
        )

    def open_run(self, label: str) -> None:
        self.close_run()
        self._run = label, Delta()

    @collector_paused()
    def close_run(self) -> None:
        if self._run is None:
            return
        (label, delta), self._run = self._run, None
        for name, old in list(delta.bindings.items()):
            if name not in delta.mutated and same(old, self._namespace.get(name, MISSING)):
                del delta.bindings[name], delta.weights[name]
        if not (delta.bindings or delta.too_large or delta.opaque):
            return
        self._redo.clear()
        self._end_of_redo = _NO_REDO
        if delta.too_large:
            # Older runs may share the memory that this one wrote to, so they go too.
            self._undo.clear()
            self._end_of_undo = (
                f"Cannot undo “{label}”: {_listed(delta.too_large)} was too large to protect. "
                + _MORE_MEMORY
            )
            return
        self._undo.append(_Entry(label, delta, self._namespace))
        self._trim()

    def undo(self) -> Reverted:
        self.close_run()
        if self._undo and not self._undo[-1].delta.bindings:
            entry = self._undo.pop()
            raise UndoError(
                f"Cannot undo “{entry.label}”: the state of {_listed(entry.delta.opaque)} could "
                "not be saved. Nothing was changed."
                + (f" Undo again to take back “{self._undo[-1].label}”." if self._undo else "")
            )
        return self._move("undo", self._undo, self._redo, self._end_of_undo)

    def redo(self) -> Reverted:
        self.close_run()
        return self._move("redo", self._redo, self._undo, self._end_of_redo)

    def timeline(self) -> Timeline:
        return Timeline(
            tuple(entry.label for entry in self._undo if entry.delta.bindings),
            tuple(entry.label for entry in self._redo),
        )

    @property
    def held_bytes(self) -> int:
        """An estimate of the memory that history alone keeps alive."""
        held: Weights = {}
        live: dict[str, Weights] = {}
        newest = sorted((*self._undo, *self._redo), key=self._distance, reverse=True)
        for entry in newest:
            for name, graph in entry.graphs.items():
                held |= graph.weights
                held |= entry.delta.weights[name]
                live[name] = graph.weights if entry.is_bound(name) else {}
        in_use = {key for weights in live.values() for key in weights}
        copies = sum(entry.copied_bytes for entry in newest)
        return copies + sum(size for key, size in held.items() if key not in in_use)

    def _distance(self, entry: _Entry) -> int:
        """How many undos or redos away an entry is."""
        stack = self._undo if entry in self._undo else self._redo
        return len(stack) - stack.index(entry)

    def _budget_bytes(self) -> int:
        budget = self._budget()
        return int(psutil.virtual_memory().total) // 4 if budget is None else budget

    def _record(self, delta: Delta) -> None:
        if self._run is None:
            self._run = "a step", delta
            self.close_run()
        else:
            self._run[1].extend(delta)

    @collector_paused()
    def _move(self, verb: str, source: list[_Entry], target: list[_Entry], end: str) -> Reverted:
        if not source:
            raise UndoError(end)
        entry = source[-1]
        if conflicts := entry.conflicts():
            raise UndoError(
                f"Cannot {verb} “{entry.label}”: {', '.join(conflicts)} afterwards, "
                "and that work would be lost. Nothing was changed."
            )
        back, changes = entry.apply()
        source.pop()
        target.append(back)
        self._trim()
        return Reverted(entry.label, changes)

    def _trim(self) -> None:
        if len(self._undo) > MAX_RUNS:
            label = self._undo.pop(0).label
            self._end_of_undo = f"Cannot undo “{label}”: only the last {MAX_RUNS} runs are kept."
        budget = self._budget_bytes()
        while self.held_bytes > budget:
            dropped = f"its history was dropped to stay within the memory budget. {_MORE_MEMORY}"
            if len(self._undo) >= len(self._redo):
                self._end_of_undo = f"Cannot undo “{self._undo.pop(0).label}”: {dropped}"
            else:
                self._end_of_redo = f"Cannot redo “{self._redo.pop(0).label}”: {dropped}"


_NO_REDO = "There is nothing to redo."
_MORE_MEMORY = "Raise Cave.undo_memory to keep more."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
