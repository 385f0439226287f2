"""Decides what is saved, by a trial pickle of each variable that skips its bulk."""

import io
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from cave_magic.privacy import looks_secret
from cave_magic.privacy.names import is_secret
from cave_magic.privacy.peek import MAPPINGS, children, column_labels, is_a
from cave_magic.privacy.shapes import secret_spans
from cave_magic.store.checkpoints.columns import NO_COINCIDENCE
from cave_magic.store.checkpoints.pickling import Pickler, Rules, Unsavable, reason

_OBJECTS = 10_000
_ITEMS = 200
_CHARACTERS = 20_000
_SHELLS_OWN = frozenset({"In", "Out", "get_ipython", "exit", "quit", "open", "_ih", "_oh", "_dh"})
_HOLDS_SECRET = "it holds a secret"


class _Enough(Exception):
    pass


class _Trial(Pickler):
    """Sees what would be written, including closures and whatever `__getstate__` gives."""

    def __init__(self, value: object, rules: Rules) -> None:
        super().__init__(io.BytesIO(), rules)
        self.bulky = False
        self.texts: set[str] = set()
        self.named_secrets: set[str] = set()
        self.secret_columns: list[object] = []
        self.needs: dict[str, object] = {}
        """The globals that its functions use."""
        self._room = _OBJECTS
        self._sampled: set[int] = set()
        with suppress(_Enough):
            self.dump(value)

    def persistent_id(self, value: Any) -> object:
        """Anything but None is pickled in the value's place."""
        kind = type(value)
        self._room -= 1
        if self._room < 0:
            self.bulky = True
            raise _Enough
        if kind in (str, bytes):
            self.texts.add(_text(value))
            self.bulky |= len(value) > _CHARACTERS
            return 0
        if kind is CodeType:
            return [value.co_consts]
        if kind is FunctionType and self.rules.is_namespace(scope := value.__globals__):
            self.needs |= {name: scope[name] for name in _names(value.__code__) if name in scope}
        if issubclass(kind, ModuleType):
            return 0
        if issubclass(kind, MAPPINGS):
            self._look_at_keys(value)
        if kind in (dict, list, tuple, set, frozenset, deque) and len(value) > _ITEMS:
            self.bulky, met = True, id(value) in self._sampled
            self._sampled.add(id(value))
            return 0 if met else [list(islice(value.values() if kind is dict else value, _ITEMS))]
        return self._instead_of_data(value)

    def _look_at_keys(self, mapping: dict[Any, Any]) -> None:
        if "__builtins__" in mapping and self.rules.is_namespace(mapping):
            raise Unsavable("it holds the namespace itself")
        for key, item in islice(children(mapping), _OBJECTS):
            if (type(item) is str or type(item) is bytes) and is_secret(key, item):
                self.named_secrets.add(_text(item))

    def _instead_of_data(self, value: Any) -> object:
        if column_labels(value) is not None:
            self.secret_columns += self.rules.columns.labels(value)
        elif is_a(value, "pandas", "Series") or is_a(value, "polars", "Series"):
            if self.rules.columns.is_secret(value.name, value):
                raise Unsavable(_HOLDS_SECRET)
            if is_a(value, "pandas", "Series") and len(value) <= _ITEMS and value.dtype.kind == "O":
                return [dict(value.items())]
        elif is_a(value, "numpy", "ndarray"):
            if value.size <= _ITEMS:
                return [value.tolist() if value.dtype.kind in "OSU" else 0]
        elif type(value) is not bytearray and not is_a(value, "pyarrow", "Array", "ChunkedArray"):
            return None
        self.bulky = True
        return 0

    def secrets(self) -> set[str]:
        redact = self.rules.redactor.redact
        texts = sorted(t for t in self.texts if not self.bulky or len(t) >= NO_COINCIDENCE)
        together = "\n".join(texts)
        if redact(together) == together:
            return self.named_secrets
        return self.named_secrets | {text for text in texts if redact(text) != text}


def _text(value: str | bytes) -> str:
    start = value[:_CHARACTERS]
    return start if isinstance(start, str) else start.decode("latin-1")


def _names(code: CodeType) -> Iterator[str]:
    import dis

    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            name = instruction.argval
            if name not in _SHELLS_OWN and not name.startswith("__"):
                yield name
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _names(constant)


def screen(
    variables: Mapping[str, object], rules: Rules
) -> tuple[dict[str, object], dict[str, str]]:
    """What to save, with the globals that its functions need, and why the rest is left out."""
    kept: dict[str, object] = {}
    left_out: dict[str, str] = {}
    bulky: set[str] = set()
    scrubber = _Scrubber(rules)
    waiting, met = deque(variables.items()), set(variables)
    while waiting:
        name, value = waiting.popleft()
        try:
            if _is_secret_variable(name, value, rules):
                raise Unsavable("it is a secret")
            trial = _Trial(value, rules)
            if secrets := trial.secrets():
                if not trial.bulky or type(value) not in (dict, list, tuple):
                    raise Unsavable(_HOLDS_SECRET)
                value = scrubber.scrub(value, secrets)
                left_out[f"part of {name}"] = "the items that hold secrets are now None"
        except Exception as error:
            left_out[name] = reason(error)
            continue
        kept[name] = value
        if trial.bulky:
            bulky.add(name)
        for label in trial.secret_columns:
            left_out[f"{name}[{label!r}]"] = (
                "it is a column of secrets; the other columns are saved"
            )
        waiting += [(key, item) for key, item in trial.needs.items() if key not in met]
        met.update(trial.needs)

    def stage(name: str) -> int:
        # Imports first, since a class may need them to rebuild its instances.
        return 0 if type(kept[name]) is ModuleType else 2 if name in bulky else 1

    return {name: kept[name] for name in sorted(kept, key=stage)}, left_out


def _is_secret_variable(name: str, value: Any, rules: Rules) -> bool:
    if callable(value) or type(value) is ModuleType or column_labels(value) is not None:
        return False
    if is_a(value, "pandas", "Series") or is_a(value, "polars", "Series"):
        return looks_secret(name) and rules.columns.is_secret(name, value)
    return is_secret(name, value)


class _Scrubber:
    """Copies plain containers with None for each secret. What holds none is not copied."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._done: dict[int, object] = {}

    def scrub(self, value: Any, secrets: set[str], key: object = None) -> object:
        kind = type(value)
        if kind in (str, bytes):
            text = _text(value)
            long = len(text) >= NO_COINCIDENCE
            shaped = long and (text in secrets or any(secret_spans(text)))
            return None if shaped or is_secret(key, value) else value
        if kind in (int, float, bool, type(None)):
            return value
        if id(value) not in self._done:
            if kind in (dict, list, tuple):
                self._done[id(value)] = self._container(value, secrets)
            else:
                self._done[id(value)] = None if _Trial(value, self._rules).secrets() else value
        return self._done[id(value)]

    def _container(self, value: Any, secrets: set[str]) -> object:
        is_dict = type(value) is dict
        pairs = list(value.items()) if is_dict else [(None, item) for item in value]
        if is_dict and any(type(key) is str and self.scrub(key, secrets) is None for key in value):
            raise Unsavable(_HOLDS_SECRET)
        items = [self.scrub(item, secrets, key) for key, item in pairs]
        if all(new is old for new, (_, old) in zip(items, pairs, strict=True)):
            return value
        return dict(zip(value, items, strict=True)) if is_dict else type(value)(items)
