"""The states of everything that some variables reach."""

import array
import gc
import mmap
import random
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from cave_magic.privacy.peek import MAPPINGS
from cave_magic.runtime.transactions.arrays import ArrayState, owner
from cave_magic.runtime.transactions.kinds import Kind, Layout, is_users, layout_of
from cave_magic.runtime.transactions.pandas_frames import Composite, FrameState, copy_on_write
from cave_magic.runtime.transactions.polars_frames import PolarsState
from cave_magic.runtime.transactions.states import (
    CONTAINERS,
    MISSING,
    SCALARS,
    Attributes,
    Bulk,
    ClassAttributes,
    Closure,
    Frozen,
    Position,
    RawItems,
    State,
    Variable,
    instance_dict,
    scalar_bytes,
)

SMALL_BYTES = 32 << 20
"""Up to here a variable's frames are copied or checksummed, even under copy-on-write."""
SMALL_CELLS = 100_000
"""Up to here the objects in a frame's cells are followed, even if the step leaves them alone."""
_STATE_BYTES = 300
_FUNCTION_SLOTS = [vars(FunctionType)[f"__{n}__"] for n in ("code", "defaults", "kwdefaults")]

Weights = dict[int, int]
"""Bytes under a key for each piece of memory, so that a union counts what is shared once."""


@dataclass
class Graph:
    """What one object reaches."""

    root: object
    states: list[State] = field(default_factory=list)
    linked: list[object] = field(default_factory=list)
    """Objects that it does not hold, but that a write to it can change."""
    opaque: str | None = None
    """The class of something in it whose state cannot be captured."""
    weights: Weights = field(default_factory=dict)

    def arrays(self) -> list[ArrayState]:
        """Those whose values need a copy or a checksum."""
        return [s for s in self.states if type(s) is ArrayState and s.watched]


@contextmanager
def collector_paused() -> Iterator[None]:
    """A walk makes many objects and no garbage; collections would take most of its time."""
    enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if enabled:
            gc.enable()


class Snapshot:
    """Walks object graphs, and makes one state for an object however often it is reached."""

    def __init__(self, namespace: dict[str, object], earlier: Snapshot | None = None) -> None:
        """The states that `earlier` has made stand."""
        self._namespace = namespace
        self._states: dict[tuple[int, type], State] = earlier._states if earlier else {}
        self._layouts: dict[type, Layout] = {}
        self._graphs: dict[tuple[int, bool], Graph] = {}
        self._deep = False
        self._allowance = 0

    def graph(self, root: object, *, deep: bool = False) -> Graph:
        """With `deep`, copy-on-write is not trusted. No array's values are read yet."""
        if (id(root), deep) not in self._graphs:
            self._deep, self._allowance = deep, SMALL_BYTES
            with collector_paused():
                self._graphs[id(root), deep] = self._walk(root)
        return self._graphs[id(root), deep]

    def variable(self, namespace: dict[str, object], name: str, value: object) -> State:
        """That another namespace bound a name to this value, unless an older state says more."""
        state = Variable(namespace, name, value)
        return self._states.setdefault(state.key, state)

    def again(self, state: State) -> list[State]:
        """The states, as of now, of what an earlier state was taken from."""
        if not isinstance(state, Variable):
            return self.graph(state.target).states
        return [self.variable(state.target, state.name, state.target.get(state.name, MISSING))]

    def _walk(self, root: object) -> Graph:
        graph = Graph(root)
        found: dict[int, State] = {}
        # Estimators and distributions hold numpy's global generator, which is no one variable's.
        shared = getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)
        seen = {id(self._namespace), id(shared)}
        level, python_bytes = [root], 0
        while level:
            python_bytes += 8 * len(level) + scalar_bytes(level)
            values, level = self._stateful(level), []
            for value in values:
                if id(value) in seen:
                    continue
                seen.add(id(value))
                if (cls := type(value)) is dict or cls is list:  # Parsed JSON has millions.
                    state = self._once(CONTAINERS[cls], value, cls)
                    level += state.holds()
                    found[id(state)] = state
                    continue
                try:
                    for state in self._capture(value, graph):
                        level += state.holds()
                        found[id(state)] = state
                        graph.weights.update(state.buffers())
                except AttributeError, TypeError, ValueError:  # Half built, or broken.
                    graph.opaque = cls.__name__
        graph.states = list(found.values())
        # Negative, so that it is no buffer's key.
        key = -id(graph.states[0] if graph.states else root)
        graph.weights[key] = python_bytes + _STATE_BYTES * len(graph.states)
        return graph

    def _stateful(self, values: Collection[object]) -> Iterable[object]:
        classes = set(map(type, values)) - SCALARS
        for cls in classes - self._layouts.keys():
            self._layouts[cls] = layout_of(cls)
        classes = {cls for cls in classes if self._layouts[cls].kind is not Kind.INERT}
        return [value for value in values if type(value) in classes] if classes else ()

    def _once(self, cls: Any, target: object, *args: object) -> Any:
        key = id(target), cls
        if (state := self._states.get(key)) is None:
            state = self._states[key] = cls(target, *args)
        return state

    def _capture(self, value: Any, graph: Graph) -> Iterable[State]:
        layout = self._layouts[type(value)]
        match layout.kind:
            case Kind.PYTHON:
                return self._python(value, layout)
            case Kind.CODE:
                return self._code(value)
            case Kind.ARRAY if not issubclass(type(owner(value).base), mmap.mmap):
                return self._array(value, layout, graph)
            case Kind.PANDAS:
                return self._frame(value, graph)
            case Kind.COMPOSITE:
                return self._composite(value)
            case Kind.POLARS:
                return [self._once(PolarsState, value)]
            case Kind.ARROW:
                return [self._once(Bulk, value, value.get_total_buffer_size())]
            case Kind.RANDOM:
                return self._numpy_random(value)
        graph.opaque = graph.opaque or type(value).__name__
        return ()

    def _python(self, value: Any, layout: Layout) -> Iterator[State]:
        base: Any = layout.base
        if base in CONTAINERS:
            yield self._once(CONTAINERS[base], value, base)
        elif base is array.array:
            yield self._once(RawItems, value, base)
        elif base in (tuple, frozenset):
            yield self._once(Frozen, value, tuple(base.__iter__(value)))
        elif base in MAPPINGS:  # frozendict
            yield self._once(Frozen, value, tuple(base.values(value)))
        elif base is random.Random:
            yield self._once(Position, value, base.getstate, base.setstate)
        if layout.has_attributes:
            yield self._once(Attributes, value, layout.slots)

    def _code(self, value: Any) -> Iterator[State]:
        """Only the user's own classes and functions hold data."""
        if isinstance(value, MethodType | BuiltinMethodType):
            yield self._once(Frozen, value, (value.__self__,))
        elif isinstance(value, partial):
            yield self._once(Frozen, value, (value.func, value.args, value.keywords))
        elif type(value) is not FunctionType:
            if is_users(value):
                yield self._once(ClassAttributes, value)
        elif value.__globals__ is self._namespace:
            yield self._once(Attributes, value, _FUNCTION_SLOTS)
            for cell in value.__closure__ or ():
                yield self._once(Closure, cell)

    def _array(self, value: Any, layout: Layout, graph: Graph) -> Iterator[State]:
        state = self._once(ArrayState, value)
        state.watched = state.follow_cells = True
        yield state
        if self._deep and owner(value) is not value and owner(value).nbytes <= SMALL_BYTES:
            graph.linked.append(owner(value))
        if layout.has_attributes:
            if "_fill_value" in instance_dict(value):
                _ = value.fill_value  # A masked array sets it on first use, even by printing.
            yield self._once(Attributes, value)

    def _frame(self, frame: Any, graph: Graph) -> list[State]:
        state = self._once(FrameState, frame, self._once)
        arrays = [part for part in state.parts if isinstance(part, ArrayState)]
        size = sum(part.target.nbytes for part in arrays)
        if self._deep or not copy_on_write() or size <= self._allowance:
            self._allowance -= size
            for part in arrays:
                part.watched = True
                part.follow_cells |= self._deep or part.target.size <= SMALL_CELLS
        # In pandas 2, a column that was taken from a frame writes back to it.
        if (cacher := instance_dict(frame).get("_cacher")) and (parent := cacher[1]()) is not None:
            graph.linked.append(parent)
        return [state, *state.parts]

    def _composite(self, value: Any) -> list[State]:
        state = self._once(Composite, value, self._once)
        for part in state.parts:
            if isinstance(part, ArrayState):
                part.watched = part.follow_cells = True
        return [state, *state.parts]

    def _numpy_random(self, value: Any) -> list[State]:
        if hasattr(value, "get_state"):
            read = partial(type(value).get_state, legacy=False)
            return [self._once(Position, value, read, type(value).set_state)]
        bits = getattr(value, "bit_generator", value)
        return [self._once(Position, bits, type(bits).state.__get__, type(bits).state.__set__)]
