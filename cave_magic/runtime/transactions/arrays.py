"""The state of a numpy array. It is written back into the same memory, so views follow."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

from xxhash import xxh3_128

from cave_magic.runtime.patching import quiet
from cave_magic.runtime.transactions.states import State, all_same, scalar_bytes

_CHUNK = 1 << 15


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(type(value), numpy.ndarray)


def owner(array: Any) -> Any:
    """The array whose memory this one is a view of, or itself."""
    while is_array(array.base):
        array = array.base
    return array


def _plain(array: Any) -> Any:
    """A view with no subclass behaviour, and with each broadcast axis cut to one element."""
    ndarray = sys.modules["numpy"].ndarray
    view = ndarray.view(array, ndarray)
    return view[(*(slice(None if stride else 1) for stride in view.strides), ...)]


def same_values(old: Any, new: Any) -> bool:
    """Bit for bit, so NaN equals NaN, and no `__eq__` of a cell runs."""
    if old.shape != new.shape or old.dtype != new.dtype:
        return False
    if old.ctypes.data == new.ctypes.data and old.strides == new.strides:
        return True
    if old.dtype.names:
        return all(same_values(old[name], new[name]) for name in old.dtype.names)
    if old.dtype.kind == "O" and old.tobytes() == new.tobytes():
        return True
    if old.dtype.hasobject:
        return all_same(old.ravel().tolist(), new.ravel().tolist())
    bits = f"{'u' if old.itemsize in (1, 2, 4, 8) else 'V'}{old.itemsize}"
    return bool((old.view(bits) == new.view(bits)).all())


def _checksum(array: Any) -> bytes:
    digest = xxh3_128()
    flags = ["external_loop", "buffered", "zerosize_ok"]
    for chunk in sys.modules["numpy"].nditer(array, flags, buffersize=_CHUNK):
        digest.update(chunk.ravel().view("u1"))
    return digest.digest()


def _cells(array: Any) -> list[object]:
    if array.dtype.names:
        return [cell for name in array.dtype.names for cell in _cells(array[name])]
    return array.ravel().tolist() if array.dtype.kind == "O" else []


class ArrayState(State):
    """Shape and dtype; and the values, once `keep` or `mark` has been called."""

    __slots__ = ("_checksum", "_copy", "_layout", "_writeable", "follow_cells", "watched")

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self._layout = self._read_layout()
        self._writeable = target.flags.writeable
        self._copy: Any = None
        self._checksum: bytes | None = None
        self.watched = False
        """False while copy-on-write is trusted to leave the values alone."""
        self.follow_cells = False

    def _read_layout(self) -> tuple[Any, ...]:
        # Field names can be assigned on the dtype itself.
        return self.target.shape, self.target.dtype, self.target.dtype.names

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._layout[0])

    @property
    def dtype(self) -> Any:
        return self._layout[1]

    @property
    def size(self) -> int:
        """The bytes that a copy takes."""
        return int(_plain(self.target).nbytes)

    @property
    def copied_bytes(self) -> int:
        return 0 if self._copy is None else int(self._copy.nbytes)

    def keep(self) -> None:
        """Copy the values, so that they can be restored."""
        self._copy = _plain(self.target).copy(order="K")

    def mark(self) -> None:
        """Remember enough to notice a change."""
        if self.dtype.hasobject:
            self.keep()  # The address of a freed object is used again, so a checksum could miss.
        else:
            self._checksum = _checksum(_plain(self.target))

    def release(self) -> None:
        self._copy = None

    def values(self) -> Any:
        """As they were if they were kept, and otherwise as they are."""
        if self._copy is None:
            return self.target
        return sys.modules["numpy"].broadcast_to(self._copy, self.shape)

    def changed(self) -> bool:
        if self._layout != self._read_layout() or self._writeable != self.target.flags.writeable:
            return True
        if self._copy is not None:
            return not same_values(self._copy, _plain(self.target))
        return self._checksum is not None and self._checksum != _checksum(_plain(self.target))

    def restore(self) -> None:
        if self._layout != self._read_layout():
            self._restore_layout()
        if self._copy is not None and not same_values(self._copy, _plain(self.target)):
            self._restore_values()
        if self.target.flags.writeable != self._writeable:
            self.target.flags.writeable = self._writeable

    def _restore_values(self) -> None:
        locked = [a for a in (owner(self.target), self.target) if not a.flags.writeable]
        try:
            for array in locked:
                array.flags.writeable = True
        except ValueError:
            return  # A view that can never write was changed through its base, and follows it back.
        _plain(self.target)[...] = self._copy
        for array in locked:
            array.flags.writeable = False

    def _restore_layout(self) -> None:
        numpy = sys.modules["numpy"]
        shape, dtype, names = self._layout
        if names:
            dtype.names = names
        with quiet():
            if self.target.dtype != dtype:
                if self.target.itemsize != dtype.itemsize and self.target.flags.c_contiguous:
                    numpy.ndarray.shape.__set__(self.target, -1)
                numpy.ndarray.dtype.__set__(self.target, dtype)
            if self.target.size != numpy.prod(shape):
                numpy.ndarray.resize(self.target, shape, refcheck=False)
            numpy.ndarray.shape.__set__(self.target, shape)

    def holds(self) -> Collection[object]:
        return _cells(_plain(self.target)) if self.follow_cells and self.dtype.hasobject else ()

    def buffers(self) -> Mapping[int, int]:
        memory = owner(self.target)
        cells = scalar_bytes(memory.flat) if memory.dtype.kind == "O" else 0
        return {id(memory): memory.nbytes + cells}
