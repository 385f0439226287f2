"""A named way to answer, with its own instructions and limits."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from cave_magic.errors import UsageError
from cave_magic.messages import Privacy

Mode = Literal["ask", "safe", "all"]
MODES: tuple[Mode, ...] = get_args(Mode)
"""Strictest first."""


@dataclass(frozen=True)
class Role:
    """Its limits only narrow what the settings and a run's options allow."""

    name: str
    instructions: str = ""
    _: KW_ONLY
    model: object = None
    skills: Collection[str] | None = None
    """These are active, and no other is offered."""
    memory: str | bool = True
    """True for entries of its own, a name to share them with other roles, or False for none."""
    variables: Collection[str] | None = None
    trust: Mode = "all"
    """The most that may run unasked."""
    privacy: Privacy = "values"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or len(self.name.split()) != 1:
            raise UsageError(f"A role's name is one word, not {self.name!r}.")
        for field, choices in (("trust", MODES), ("privacy", get_args(Privacy))):
            if (given := getattr(self, field)) not in choices:
                raise UsageError(f"A role's {field} is one of {', '.join(choices)}, not {given!r}.")
        for field in ("skills", "variables"):
            if (names := getattr(self, field)) is not None:
                object.__setattr__(self, field, (names,) if isinstance(names, str) else (*names,))

    @property
    def memory_scope(self) -> str:
        return self.memory if isinstance(self.memory, str) and self.memory else self.name
