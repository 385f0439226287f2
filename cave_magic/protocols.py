"""What the loop needs of its collaborators."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from cave_magic.events import ModelEvent, Notice, Progress
from cave_magic.messages import Request
from cave_magic.steps import Decision, Outcome, Step


@dataclass(frozen=True)
class Traits:
    """What a model can do, as its server reports it."""

    context_window: int | None = None
    sees_images: bool = False
    small: bool = False
    """A few billion parameters at most, so it needs worked examples and checks."""
    takes_grammar: bool = False


@runtime_checkable
class Model(Protocol):
    @property
    def name(self) -> str:
        """The spec, such as `anthropic:ID`. Reading it is free."""

    @property
    def destination(self) -> str:
        """Where data goes: `this machine`, or a host name. Reading it is free."""

    def prepare(self) -> Generator[Notice | Progress, None, Traits]:
        """Get ready to answer. Called before every run, so only the first call may be slow."""

    def stream(self, request: Request) -> Generator[ModelEvent]:
        """Yield deltas and then `StreamEnded`, or raise `ProviderError`. Closing it cancels."""


class Person(Protocol):
    """Somebody who can be asked. Both calls block until they answer."""

    def decide(self, step: Step) -> Decision: ...

    def confirm(self, question: str) -> bool: ...


class Runtime(Protocol):
    def judge(self, code: str, *, number: int, final: bool) -> Step:
        """Work out a step's effects and policy's verdict, running nothing. Raises SyntaxError."""

    def execute(self, step: Step, timeout: float | None) -> Outcome:
        """Run a step as a transaction. Its exceptions and interrupts come back in the outcome."""


class Teammate:
    """An agent, as the layers below it know one that is held in a variable."""

    def introduce(self) -> str:
        """What a supervising model is told of it. It holds none of the data."""
        raise NotImplementedError
