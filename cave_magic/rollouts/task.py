"""What is asked, and what must hold afterwards. It needs nothing but the standard library."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from cave_magic.errors import UsageError

Check = str | Callable[[Mapping[str, Any]], object]


@dataclass(frozen=True)
class Turn:
    """One question of a conversation. The options are those of `Agent.run`."""

    question: str
    _: KW_ONLY
    check: Check | Sequence[Check] = ()
    returns: Any = None
    into: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.question, str) or not self.question.strip():
            raise UsageError(f"A question is some text, not {self.question!r}.")

    @property
    def is_checked(self) -> bool:
        return bool(_listed(self.check)) or self.returns is not None


@dataclass(frozen=True)
class Task:
    """One conversation, on variables of its own."""

    namespace: Callable[[], Mapping[str, Any]] | Mapping[str, Any]
    """The variables, or a function that makes them where the rollout runs."""
    question: str | Sequence[str | Turn]
    check: Check | Sequence[Check] = ()
    """What must hold after the last question."""
    _: KW_ONLY
    returns: Any = None
    """The type of the last answer."""
    name: str = ""

    def __post_init__(self) -> None:
        if not (callable(self.namespace) or isinstance(self.namespace, Mapping)):
            kind = type(self.namespace).__name__
            raise UsageError(f"A namespace is a dict, or a function that gives one, not a {kind}.")
        if not self.turns:
            raise UsageError("A task needs a question.")

    @property
    def turns(self) -> list[Turn]:
        turns = [each if isinstance(each, Turn) else Turn(each) for each in _listed(self.question)]
        if turns:
            last = turns[-1]
            checks = [*_listed(last.check), *_listed(self.check)]
            returns = last.returns if self.returns is None else self.returns
            turns[-1] = replace(last, check=checks, returns=returns)
        return turns


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
