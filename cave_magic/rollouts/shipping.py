"""Sending a job to another process, with no key in it, and getting its rollout back."""

import dataclasses
import io
import pickle
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cave_magic.errors import UsageError
from cave_magic.privacy.names import is_secret
from cave_magic.privacy.search import Search
from cave_magic.rollouts.copying import Keeping, loads
from cave_magic.rollouts.outcome import Answer, Rollout
from cave_magic.runtime.code import captured
from cave_magic.runtime.describe.literals import library_of
from cave_magic.runtime.describe.view import is_published

_PROVIDER_KEY = re.compile(rb"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8}")
_NO_COINCIDENCE = 12
_INSTEAD = (
    "Keys are never sent to a worker. Name the model with a spec and put the key in the workers' "
    "environment, or use threads."
)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []
        """Those that go by value."""
        self.keys: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if value is dataclasses.MISSING:  # A copy of it would give every field a default.
            return getattr, (dataclasses, "MISSING")
        if any(_is_client(base) for base in kind.__mro__):
            raise UsageError(f"An {kind.__name__} client holds a key. {_INSTEAD}")
        if issubclass(kind, type) and not is_published(value):
            self.classes.append(value)
        elif kind is FunctionType:
            texts = {name: each for name, each in captured(value).items() if type(each) is str}
            self.keys.update(text for name, text in texts.items() if is_secret(name, text))
        return super().reducer_override(value)


def _is_client(kind: type) -> bool:
    return library_of(kind) in ("anthropic", "openai") and kind.__name__ == "BaseClient"


def known_keys(settings: dict[str, Any]) -> list[str]:
    """The secrets of the environment, and any that a model object or an address holds."""
    return list(Search(settings))


@dataclass(frozen=True)
class Parcel:
    data: bytes
    classes: list[type]
    """An answer comes back as an instance of the caller's own class, which is left as it was."""

    @classmethod
    def of(cls, job: object, keys: Iterable[str]) -> Parcel:
        packer = _Packer(file := io.BytesIO())
        try:
            packer.dump((job, packer.classes))  # The list is full by the time that it is reached.
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"This cannot be sent to another process ({error}). Make such an object inside "
                "the task's namespace function, or use threads."
            ) from None
        data = file.getvalue()
        long = (key for key in {*keys, *packer.keys} if len(key) >= _NO_COINCIDENCE)
        if _PROVIDER_KEY.search(data) or any(key.encode(errors="replace") in data for key in long):
            raise UsageError(f"A task or a setting holds a key. {_INSTEAD}")
        return cls(data, packer.classes)

    def rollout(self, reply: tuple[Rollout, list[bytes | str]]) -> Rollout:
        bare, values = reply
        return replace(bare, answers=tuple(map(self._with_value, bare.answers, values)))

    def _with_value(self, answer: Answer, value: bytes | str) -> Answer:
        if isinstance(value, bytes):
            try:
                return replace(answer, value=loads(value, self.classes))
            except Exception as error:
                value = type(error).__name__
        return answer.without_value(f"The answer object could not leave its worker ({value}).")


def serve(work: Callable[[Any], Rollout], data: bytes) -> tuple[Rollout, list[bytes | str]]:
    """The worker's side. Each value goes apart, so that one which cannot costs only itself."""
    job, classes = pickle.loads(data)
    rollout = work(job)
    bare = tuple(replace(answer, value=None) for answer in rollout.answers)
    return replace(rollout, answers=bare), [_packed(a.value, classes) for a in rollout.answers]


def _packed(value: object, classes: list[type]) -> bytes | str:
    try:
        Keeping(file := io.BytesIO(), classes).dump(value)
    except Exception as error:
        return type(error).__name__
    return file.getvalue()
