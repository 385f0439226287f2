"""The state of one Python object, one level deep, which can be compared and put back in place.

Built-in methods are called through their class, so that no override in a subclass runs.
"""

import operator
import sys
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from types import MemberDescriptorType
from typing import Any

MISSING: Any = object()
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_SAMPLE = 256


def same(old: object, new: object) -> bool:
    """One object, or scalars that cannot be told apart."""
    if old is new:
        return True
    if type(old) is not type(new) or type(old) not in SCALARS:
        return False
    # By text, NaN equals itself and -0.0 differs from 0.0.
    return repr(old) == repr(new) if isinstance(old, float | complex) else old == new


def all_same(old: Collection[object], new: Collection[object]) -> bool:
    return len(old) == len(new) and (all(map(operator.is_, old, new)) or all(map(same, old, new)))


def same_entries(old: Mapping[Any, object], new: Mapping[Any, object]) -> bool:
    return all_same(old.keys(), new.keys()) and all_same(old.values(), new.values())


def scalar_bytes(items: Sequence[object]) -> int:
    """What the scalars among the items weigh, estimated from a sample."""
    stride = len(items) // _SAMPLE | 1
    sample = [item for item in items[::stride] if type(item) in SCALARS]
    # One that turns up twice is shared, not one of many like it.
    times = Counter(map(id, sample))
    sizes = {id(item): sys.getsizeof(item) for item in sample}
    return sum(size * (stride if times[key] == 1 else 1) for key, size in sizes.items())


class State(ABC):
    __slots__ = ("target",)

    def __init__(self, target: Any) -> None:
        self.target = target

    @property
    def key(self) -> tuple[int, type]:
        """An object can have several states, such as its items and its attributes."""
        return id(self.target), type(self)

    @abstractmethod
    def changed(self) -> bool: ...

    @abstractmethod
    def restore(self) -> None: ...

    def holds(self) -> Collection[object]:
        """The objects one level down."""
        return ()

    def buffers(self) -> Mapping[int, int]:
        """Bytes of bulk memory, under a key that every state which shares it has in common."""
        return {}


def has_changed(state: State) -> bool:
    """An object that a step left too broken to compare has changed."""
    try:
        return state.changed()
    except Exception:
        return True


def restore_all(states: Iterable[State]) -> None:
    """Newest first, so the oldest wins where buffers overlap. A failure stops no other."""
    with ExitStack() as stack:
        for state in states:
            stack.callback(state.restore)


class Frozen(State):
    """A tuple or the like: it cannot change, but what it holds can."""

    __slots__ = ("_items",)

    def __init__(self, target: object, items: Collection[object]) -> None:
        super().__init__(target)
        self._items = items

    def changed(self) -> bool:
        return False

    def restore(self) -> None:
        """There is nothing to put back."""

    def holds(self) -> Collection[object]:
        return self._items


class Bulk(Frozen):
    """Immutable, and heavy enough to count against the budget."""

    __slots__ = ("_size",)

    def __init__(self, target: object, size: int) -> None:
        super().__init__(target, ())
        self._size = size

    def buffers(self) -> Mapping[int, int]:
        return {id(self.target): self._size}


class Variable(State):
    """What one name is bound to, in a sub-agent's namespace."""

    __slots__ = ("_value", "name")

    def __init__(self, target: dict[str, object], name: str, value: object) -> None:
        super().__init__(target)
        self.name, self._value = name, value

    @property
    def key(self) -> tuple[int, type]:
        return hash((id(self.target), self.name)), Variable

    def changed(self) -> bool:
        return not same(self._value, self.target.get(self.name, MISSING))

    def restore(self) -> None:
        if self._value is MISSING:
            self.target.pop(self.name, None)
        else:
            self.target[self.name] = self._value


class Items(State):
    """The items of a built-in container, which is `base` or a subclass of it."""

    __slots__ = ("base", "saved")

    def __init__(self, target: object, base: Any) -> None:
        self.target, self.base = target, base
        self.saved = self.read()

    def read(self) -> Any:
        if type(self.target) is list:
            return self.target.copy()
        return list(self.base.__iter__(self.target))

    def changed(self) -> bool:
        return not all_same(self.saved, self.read())

    def restore(self) -> None:
        self.base.clear(self.target)
        self.base.extend(self.target, self.saved)

    def holds(self) -> Collection[object]:
        saved: Collection[object] = self.saved
        return saved


class SetItems(Items):
    __slots__ = ()

    def read(self) -> set[object]:
        return set(self.target)

    def changed(self) -> bool:
        return bool(self.saved != self.read())

    def restore(self) -> None:
        set.clear(self.target)
        set.update(self.target, self.saved)


class DictItems(Items):
    __slots__ = ()

    def read(self) -> dict[object, object]:
        if type(self.target) is dict:
            return self.target.copy()
        return dict(self.base.items(self.target))

    def changed(self) -> bool:
        return not same_entries(self.saved, self.read())

    def restore(self) -> None:
        self.base.clear(self.target)
        if self.base is dict:
            dict.update(self.target, self.saved)
            return
        for key, value in self.saved.items():
            self.base.__setitem__(self.target, key, value)

    def holds(self) -> Collection[object]:
        return [*self.saved, *self.saved.values()]


class RawItems(Items):
    """A bytearray or an array.array."""

    __slots__ = ()

    def read(self) -> Any:
        return self.base.__getitem__(self.target, slice(None))

    def changed(self) -> bool:
        return bytes(self.saved) != bytes(self.read())

    def restore(self) -> None:
        self.base.__setitem__(self.target, slice(None), self.saved)

    def holds(self) -> Collection[object]:
        return ()

    def buffers(self) -> Mapping[int, int]:
        return {id(self): sys.getsizeof(self.saved)}


CONTAINERS: Mapping[type, type[Items]] = {
    list: Items,
    deque: Items,
    set: SetItems,
    dict: DictItems,
    OrderedDict: DictItems,
    bytearray: RawItems,
}


def instance_dict(target: object) -> dict[str, Any]:
    """The object's own attributes, without running its `__getattr__` or `__getattribute__`."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(target, "__dict__")
    except AttributeError:
        return {}
    return attributes


class Attributes(State):
    """An instance's `__dict__` and slots. Going round `__setattr__` covers frozen classes."""

    __slots__ = ("_attributes", "_slots", "_values")

    def __init__(self, target: object, slots: Sequence[MemberDescriptorType] = ()) -> None:
        super().__init__(target)
        self._slots = slots
        self._attributes = self.read()
        self._values = self._read_slots()

    def read(self) -> dict[str, Any]:
        return dict(instance_dict(self.target))

    def _read_slots(self) -> list[object]:
        values = [MISSING] * len(self._slots)
        for position, slot in enumerate(self._slots):
            with suppress(AttributeError):
                values[position] = slot.__get__(self.target)
        return values

    def changed(self) -> bool:
        now = self.read()
        return (
            now.keys() != self._attributes.keys()
            or not all(same(value, now[name]) for name, value in self._attributes.items())
            or not all_same(self._values, self._read_slots())
        )

    def restore(self) -> None:
        attributes = instance_dict(self.target)
        for name in self.read().keys() - self._attributes.keys():
            del attributes[name]
        attributes.update(self._attributes)
        for slot, old, new in zip(self._slots, self._values, self._read_slots(), strict=True):
            if old is MISSING and new is not MISSING:
                slot.__delete__(self.target)
            elif old is not new:
                slot.__set__(self.target, old)

    def holds(self) -> Collection[object]:
        return [*self._attributes.values(), *self._values]


class ClassAttributes(Attributes):
    """The attributes of a class that the user defined."""

    __slots__ = ()

    def read(self) -> dict[str, Any]:
        # Python itself adds dunder names, on pickling for example.
        return {name: value for name, value in vars(self.target).items() if name[:2] != "__"}

    def restore(self) -> None:
        for name in self.read().keys() - self._attributes.keys():
            type.__delattr__(self.target, name)
        for name, value in self._attributes.items():
            type.__setattr__(self.target, name, value)


class Position(State):
    """Where a random generator is in its stream."""

    __slots__ = ("_read", "_saved", "_write")

    def __init__(
        self, target: object, read: Callable[[Any], object], write: Callable[[Any, Any], None]
    ) -> None:
        super().__init__(target)
        self._read, self._write = read, write
        self._saved = read(target)

    def changed(self) -> bool:
        return _comparable(self._saved) != _comparable(self._read(self.target))

    def restore(self) -> None:
        self._write(self.target, self._saved)


def _comparable(position: Any) -> object:
    if isinstance(position, dict):
        return {name: _comparable(part) for name, part in position.items()}
    return position.tolist() if hasattr(position, "tolist") else position


class Closure(State):
    """A variable that a function has captured."""

    __slots__ = ("_saved",)

    def __init__(self, target: object) -> None:
        super().__init__(target)
        self._saved = self._read()

    def _read(self) -> object:
        try:
            return self.target.cell_contents
        except ValueError:
            return MISSING

    def changed(self) -> bool:
        return not same(self._saved, self._read())

    def restore(self) -> None:
        if self._saved is MISSING:
            del self.target.cell_contents
        else:
            self.target.cell_contents = self._saved

    def holds(self) -> Collection[object]:
        return (self._saved,)
