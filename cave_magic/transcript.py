"""A finished run as plain, redacted data: what is journaled, saved, exported and resumed."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from cave_magic.events import StopReason
from cave_magic.messages import Privacy, Usage


@dataclass(frozen=True)
class CellAddress:
    """Where a question stands. A headless run may know neither."""

    id: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class StepRecord:
    code: str
    status: Literal["ok", "failed", "timed_out", "interrupted", "rejected", "denied"]
    final: bool = False
    output: str = ""
    """What it printed, then its value or its error, as the user saw them."""
    changes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """Variables that it created, rebound, changed or deleted."""
    outside: bool = False
    """It had, or may have had, an effect outside memory."""
    figures: int = 0


@dataclass(frozen=True)
class RunRecord:
    id: str
    started: float
    """Seconds since the epoch."""
    question: str
    model: str
    privacy: Privacy
    stop_reason: StopReason
    scope: tuple[str, ...] | None = None
    into: str | None = None
    cell_id: str | None = None
    prose: str = ""
    """The model's closing words, if the run ended with any."""
    message: str = ""
    steps: tuple[StepRecord, ...] = ()
    turns: tuple[tuple[Literal["user", "assistant"], str], ...] = ()
    """Replies and observations after the question, as the model was allowed to read them."""
    variables: tuple[str, ...] = ()
    """Those that the run made or used, and that existed when it ended."""
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    replayed: bool = False
    undone: bool = False
    skills: tuple[str, ...] = ()
    """Those that were active when it ended."""
    agent: str = ""
    """The role or sub-agent that answered, if any."""
    parent: str | None = None
    """The id of the run whose step asked. Each run's `usage` is its own alone."""

    @property
    def wrote(self) -> bool:
        return any(step.writes for step in self.steps) or self.into in self.variables

    @property
    def is_firing(self) -> bool:
        """A watch ran it, beside the conversation."""
        return (self.cell_id or "").startswith("watch:")

    def with_text(self, rewrite: Callable[[str], str]) -> RunRecord:
        """A copy with every free text rewritten."""
        steps = [
            replace(
                step,
                code=rewrite(step.code),
                output=rewrite(step.output),
                changes=tuple(map(rewrite, step.changes)),
            )
            for step in self.steps
        ]
        return replace(
            self,
            question=rewrite(self.question),
            prose=rewrite(self.prose),
            message=rewrite(self.message),
            steps=tuple(steps),
            turns=tuple((role, rewrite(text)) for role, text in self.turns),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> RunRecord:
        steps = tuple(StepRecord(**_frozen(step)) for step in data["steps"])
        nested: dict[str, Any] = {"steps": steps, "usage": Usage(**data["usage"])}
        return cls(**_frozen(data) | nested)


def _frozen(data: dict[str, Any]) -> dict[str, Any]:
    def freeze(value: Any) -> Any:
        return tuple(map(freeze, value)) if isinstance(value, list) else value

    return {key: freeze(value) for key, value in data.items()}
