"""What comes of a task."""

from dataclasses import dataclass, field, replace
from typing import Any

from cave_magic.events import Checked, StopReason
from cave_magic.messages import Usage

Chat = list[dict[str, Any]]


@dataclass(frozen=True)
class Answer:
    """How one question ended. All but the value is redacted."""

    question: str
    stop_reason: StopReason
    value: object = field(default=None, compare=False)
    text: str = ""
    message: str = ""
    checks: tuple[Checked, ...] = ()
    code: tuple[str, ...] = field(default=(), repr=False)
    usage: Usage = field(default=Usage(), repr=False)
    seconds: float = field(default=0.0, repr=False)

    @property
    def passed(self) -> bool:
        """It was answered, and no check failed."""
        return self.stop_reason == "answered"

    def without_value(self, cause: str) -> Answer:
        return replace(self, value=None, message=f"{self.message} {cause}".strip())


@dataclass(frozen=True)
class Rollout:
    """One attempt at a task."""

    name: str
    sample: int
    reward: float | None = None
    """The share of its checked questions that passed. None with no check, or with an error."""
    error: str = ""
    """Why it broke off, through no fault of the model's."""
    answers: tuple[Answer, ...] = ()
    model: str = field(default="", repr=False)
    messages: Chat = field(default_factory=list, repr=False)
    """The last request, as it left, and the reply to it."""
    replies: tuple[int, ...] = field(default=(), repr=False)
    """The places in `messages` that the model wrote. Worked examples are not among them."""
    earlier: tuple[Chat, ...] = field(default=(), repr=False)
    """The conversation as it stood each time before its history was rewritten."""

    @property
    def passed(self) -> bool:
        return not self.error and all(answer.passed for answer in self.answers)

    @property
    def value(self) -> object:
        """Of the last answer."""
        return self.answers[-1].value if self.answers else None

    @property
    def text(self) -> str:
        """Of the last answer."""
        return self.answers[-1].text if self.answers else ""

    @property
    def message(self) -> str:
        """Whatever went wrong."""
        return self.error or " ".join(filter(None, (each.message for each in self.answers)))

    @property
    def usage(self) -> Usage:
        return sum((answer.usage for answer in self.answers), Usage())
