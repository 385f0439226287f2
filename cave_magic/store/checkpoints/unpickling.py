"""Rebuilds the entries. One that cannot be rebuilt here does not take the others with it."""

import io
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any, ClassVar, NoReturn

import cloudpickle  # type: ignore[import-untyped]

from cave_magic.store.checkpoints import rebuilding
from cave_magic.store.checkpoints.container import Contents
from cave_magic.store.checkpoints.pickling import Entry

Loaded = tuple[dict[str, Any], dict[Entry, object], dict[Entry, str]]
"""The manifest, the objects, and why any are missing."""


def load_all(read: Callable[[], Contents], namespace: dict[str, Any]) -> Loaded:
    contents = read()
    with suppress(Exception):
        return _load(contents, _Fast, namespace)
    del contents  # Partly used up, and objects may have written to its buffers.
    manifest, loaded, failures = _load(read(), _Forgiving, namespace)
    for entry, value in list(loaded.items()):
        # It may share an object with an entry that failed. Pickling visits all that it holds.
        with suppress(Exception):
            try:
                _Search(namespace).dump(value)
            except _Lost as lost:
                failures[entry] = str(lost)
                del loaded[entry]
    return manifest, loaded, failures


def _load(contents: Contents, kind: Any, namespace: dict[str, Any]) -> Loaded:
    unpickler = kind(io.BufferedReader(_Draining(contents.pickles)), buffers=contents.buffers)
    unpickler.namespace = namespace
    loaded: dict[Entry, object] = {}
    failures: dict[Entry, str] = {}
    with _lending(namespace) as lend:
        for section, name in contents.manifest["entries"]:
            unpickler.failure = None
            value = unpickler.load()
            if unpickler.failure:
                failures[section, name] = unpickler.failure
            else:
                loaded[section, name] = value
                if section == "variable":
                    lend(name, value)
    return contents.manifest, loaded, failures


@contextmanager
def _lending(namespace: dict[str, Any]) -> Iterator[Callable[[str, object], None]]:
    """A notebook's `__setstate__` or `__hash__` may use globals that are not bound yet."""
    lent: list[str] = []

    def lend(name: str, value: object) -> None:
        if name not in namespace:
            lent.append(name)
            namespace[name] = value

    try:
        yield lend
    finally:
        for name in lent:
            namespace.pop(name, None)


class _Draining(io.RawIOBase):
    def __init__(self, chunks: deque[Any]) -> None:
        self._chunks = chunks

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self._chunks:
            return 0
        chunk = memoryview(self._chunks.popleft())
        count = min(len(chunk), len(target))
        target[:count] = chunk[:count]
        if count < len(chunk):
            self._chunks.appendleft(chunk[count:])
        return count


class _InNamespace:
    namespace: dict[str, Any]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)  # type: ignore[misc]
        namespace = self.namespace
        return (lambda: namespace) if found is rebuilding.live_namespace else found


class _Fast(_InNamespace, pickle.Unpickler):
    pass


class _Lost(Exception):
    """Takes the place of an object that could not be built."""

    def __reduce__(self) -> NoReturn:
        raise self


def _forgiving(opcode: bytes, operands: int | None) -> Callable[[Any], None]:
    """The opcode takes that many objects off the stack, or a marked run, and leaves one."""
    perform: Any = pickle._Unpickler.dispatch[opcode[0]]

    def attempt(self: Any) -> None:
        stack = self.metastack[-1] if operands is None else self.stack
        depth = len(stack) - (operands or 1)
        taken = stack[depth:]
        try:
            perform(self)
        except Exception as error:
            earlier = next((each for each in taken if type(each) is _Lost), None)
            lost = earlier or _Lost(f"it cannot be rebuilt here ({str(error)[:200]})")
            self.failure = self.failure or str(lost)
            stack[depth:] = [lost]
            if opcode in _FILLERS and type(taken[0]) is not _Lost:
                # The half-built object is already in the memo.
                self.memo.update({at: lost for at, each in self.memo.items() if each is taken[0]})

    return attempt


_CONSTRUCTORS = {pickle.STACK_GLOBAL: 2, pickle.REDUCE: 2, pickle.NEWOBJ: 2, pickle.NEWOBJ_EX: 3}
_FILLERS = {pickle.BUILD: 2, pickle.APPEND: 2, pickle.SETITEM: 3} | dict.fromkeys(
    (pickle.APPENDS, pickle.SETITEMS, pickle.ADDITEMS)
)


class _Forgiving(_InNamespace, pickle._Unpickler):
    """Much slower, but it reads on after a failure, which keeps the shared memo in step."""

    dispatch: ClassVar[dict[int, Any]] = pickle._Unpickler.dispatch | {
        opcode[0]: _forgiving(opcode, operands)
        for opcode, operands in (_CONSTRUCTORS | _FILLERS).items()
    }


class _Search(cloudpickle.Pickler):  # type: ignore[misc]
    """Raises the first lost object that a value holds."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__(self, 5, lambda _: None)
        self._namespace = namespace

    def write(self, data: object) -> None:
        pass

    def reducer_override(self, value: Any) -> Any:
        if type(value) is FunctionType and value.__globals__ is self._namespace:
            return list, (), (value.__closure__, value.__defaults__)  # Not its globals.
        return super().reducer_override(value)
