"""Private copies of variables, and digests of them. Both see into closures, as pickling does."""

import hashlib
import io
import pickle
from collections.abc import Mapping
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cave_magic.runtime.code import captured
from cave_magic.runtime.describe.view import is_published

_PLAIN = frozenset({str, bytes, int, float, bool, type(None)})
_HOLDERS = (dict, list, tuple, set, FunctionType, MethodType, SimpleNamespace)


class Keeping(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves the objects in `kept` out of the pickle. `loads` puts them back."""

    def __init__(self, file: Any, kept: list[Any]) -> None:
        super().__init__(file)
        self.kept = kept
        self._places = {id(each): place for place, each in enumerate(kept)}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) not in _PLAIN and id(value) not in self._places and self.keeps(value):
            self._places[id(value)] = len(self.kept)
            self.kept.append(value)
        return self._places.get(id(value))

    def keeps(self, value: Any) -> bool:
        return False


def loads(data: bytes, kept: list[Any]) -> Any:
    class Restoring(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return kept[place]

    return Restoring(io.BytesIO(data)).load()


class _Copier(Keeping):
    def keeps(self, value: Any) -> bool:
        # Loading a notebook's class in its own process would write over its methods.
        return issubclass(type(value), type | ModuleType | CodeType)


class _CopierOfWhatItCan(_Copier):
    def keeps(self, value: Any) -> bool:
        return super().keeps(value) or _is_handle(value)


def _is_handle(value: Any) -> bool:
    """A connection, a lock or the like. The user's own object that holds one is not."""
    if issubclass(type(value), _HOLDERS) or type(value).__name__ == "cell":
        return False
    if not is_published(type(value)) and hasattr(value, "__dict__"):
        return False
    try:
        _copied(value, _Copier)
    except Exception:
        return True
    return False


def private_copy(variables: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    """Also gives its size in bytes. Objects that shared something share its copy."""
    try:
        return _copied(dict(variables), _Copier)
    except Exception:
        return _copied(dict(variables), _CopierOfWhatItCan)


def _copied(value: Any, kind: type[Keeping]) -> tuple[Any, int]:
    (copier := kind(file := io.BytesIO(), [])).dump(value)
    return loads(file.getvalue(), copier.kept), file.tell()


class Digests:
    """The same for equal data and code in any process, which a plain pickle is not."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            self._known[id(value)] = value, self._worked_out(value)
        return self._known[id(value)][1]

    def _worked_out(self, root: Any) -> str:
        digest, of = hashlib.sha256(), self.of

        class Digesting(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> object:
                if type(value) is str:  # Or it would matter which equal texts are one object.
                    digest.update(ascii(value).encode())
                    return 0
                apart = isinstance(value, type | ModuleType | CodeType | FunctionType | set)
                apart = apart or type(value) is frozenset or hasattr(type(value), "shape")
                return int(of(value), 36) if apart and value is not root else None

        try:
            Digesting(SimpleNamespace(write=digest.update)).dump(self._essence(root))
        except Exception:
            digest.update(type(root).__name__.encode())  # The rest cannot be looked into.
        return digest.hexdigest()[:32]

    def _essence(self, value: Any) -> object:
        match value:
            case type() | ModuleType():
                return value.__name__
            case CodeType():
                return value.co_code, value.co_consts, value.co_names
            case FunctionType():
                parts = {name: self.of(each) for name, each in captured(value).items()}
                return value.__code__, value.__defaults__, value.__kwdefaults__, parts
            case set() | frozenset():
                return sorted(map(self.of, value))
        return value
