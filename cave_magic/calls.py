"""Memory and skills as plain functions, for a step's code and for a notebook's own cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cave_magic
from cave_magic.errors import CaveError

if TYPE_CHECKING:
    from cave_magic.store.memory import Entry

_host: ContextVar[object] = ContextVar("cave_magic's host", default=None)


@contextmanager
def served_by(host: object) -> Iterator[None]:
    """While a step runs, its calls go to `host`, which holds them to the run's limits."""
    token = _host.set(host)
    try:
        yield
    finally:
        _host.reset(token)


def _serving() -> Any:
    return _host.get() or cave_magic.current()


def remember(text: str, **details: Any) -> None:
    _serving().remember(text, **details)


def relate(subject: str, relation: str, object: str, **details: Any) -> None:
    _serving().relate(subject, relation, object, **details)


def recall(query: str, **filters: Any) -> list[Entry]:
    found: list[Entry] = _serving().recall(query, **filters)
    return found


def forget(name: str) -> None:
    _serving().forget(name)


def activate_skill(name: str) -> None:
    """Raises if its injection does not run, since the code that follows counts on the exports."""
    result = _serving().activate_skill(name)  # None in a step, whose injection comes after it.
    if result and result.stop_reason != "answered":
        raise CaveError(f"The skill {name} was not activated. {result.message}".strip())


def skill_file(skill: str, name: str = "", *, start: int = 0) -> Path:
    """A bundled file's path. In a step, the model is also shown its text from `start` on."""
    path: Path = _serving().skill_file(skill, name, start=start)
    return path


def is_ours(value: object) -> bool:
    """Whether a step's import has bound one of these functions, or the package."""
    own = (cave_magic, remember, relate, recall, forget, activate_skill, skill_file)
    return any(value is each for each in own)
