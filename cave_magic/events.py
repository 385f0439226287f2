"""What a run tells its consumers: the panel, the terminal view and your own code."""

from dataclasses import dataclass, field
from typing import Literal

from cave_magic.messages import Privacy, Request, Usage
from cave_magic.steps import Step

StopReason = Literal[
    "answered",
    "kept",
    "check_failed",
    "rejected",
    "interrupted",
    "step_limit",
    "budget",
    "refusal",
    "provider_error",
]


@dataclass(frozen=True)
class Checked:
    name: str
    passed: bool
    detail: str = ""
    """Why it failed, if it did more than come out false."""

    def __str__(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name


@dataclass(frozen=True)
class Result:
    stop_reason: StopReason
    value: object = field(default=None, compare=False)
    """The answer object: the last expression of the last step."""
    text: str = ""
    """The model's closing prose, or else the answer object as text."""
    message: str = ""
    """For any ending but an answer: what happened, and what to do next."""
    steps: tuple[Step, ...] = field(default=(), repr=False)
    usage: Usage = field(default=Usage(), repr=False)
    seconds: float = field(default=0.0, repr=False)
    replayed: bool = False
    """It came from approved code on record, with no model call."""
    preparing: frozenset[int] = field(default=frozenset(), repr=False)
    """The numbers of the steps that only loaded a skill."""
    checks: tuple[Checked, ...] = field(default=(), repr=False)
    """As last judged."""

    @property
    def computed(self) -> bool:
        """False when no code ran, so that any figure in the text is the model's own."""
        steps = (step for step in self.steps if step.number not in self.preparing)
        return any(step.outcome and step.outcome.status == "ok" for step in steps)


@dataclass(frozen=True)
class RunStarted:
    run_id: str
    question: str
    model: str
    destination: str
    privacy: Privacy
    cell_id: str | None = None
    agent: str = ""
    """The role or sub-agent that answers, if any."""
    parent: str | None = None
    """The id of the run whose step asked."""


@dataclass(frozen=True)
class Replaying:
    """Approved code runs with no model call. If it no longer holds, a request follows."""

    approved_at: float
    """Seconds since the epoch."""


@dataclass(frozen=True)
class Notice:
    """One line of plain text for the user."""

    text: str


@dataclass(frozen=True)
class Progress:
    """A long job, such as a download. Each replaces the last with the same label."""

    label: str
    done: int = 0
    total: int | None = None


@dataclass(frozen=True)
class RequestSent:
    """A reply begins. The request is exactly what left."""

    request: Request
    model: str = ""
    """Its name, which for `local` is not known until it is ready. Empty for a summary."""


@dataclass(frozen=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class CodeDelta:
    text: str


@dataclass(frozen=True)
class Retrying:
    """The request failed and goes again. The deltas of this reply so far are void."""

    cause: str
    attempt: int
    wait_seconds: float


@dataclass(frozen=True)
class StreamEnded:
    """A model's last word on a request. The loop turns it into `Replied`."""

    reason: Literal["complete", "length", "refusal"]
    usage: Usage
    counted: bool = True
    """The input tokens are the server's own count, not an estimate."""


@dataclass(frozen=True)
class Replied:
    """A whole reply, which takes the place of its deltas. `usage` is this call's."""

    text: str
    """As the model wrote it, less its reasoning and whatever followed its first step."""
    reasoning: str
    prose: str
    usage: Usage


@dataclass(frozen=True)
class StepWithheld:
    """Code that was sent back to the model before anyone saw it, such as for a syntax error."""

    code: str
    reason: str


@dataclass(frozen=True)
class StepProposed:
    """A judged step. After an edit it comes again, with the same number and a new id."""

    step: Step


@dataclass(frozen=True)
class StepDecided:
    """The step's state is settled. If it is approved or allowed, it now runs."""

    step: Step
    reason: str = ""


@dataclass(frozen=True)
class StepFinished:
    step: Step


@dataclass(frozen=True)
class Observed:
    """What the model is told next."""

    text: str


@dataclass(frozen=True)
class ChecksJudged:
    """The model said that it was done, and the run's checks were evaluated."""

    checks: tuple[Checked, ...]


@dataclass(frozen=True)
class Delegated:
    """An event of a sub-agent, which the running step has called."""

    path: tuple[str, ...]
    """Its name, after those of the sub-agents above it."""
    event: Event


@dataclass(frozen=True)
class RunFinished:
    """Always the last event, however the run ended."""

    result: Result


@dataclass(frozen=True)
class StateChanged:
    """Something was done between runs. Only subscribers get this."""

    kind: Literal["undo", "redo", "reset", "load", "keep"]
    detail: str = ""
    run_id: str | None = None


ModelEvent = ReasoningDelta | TextDelta | Retrying | StreamEnded

Event = (
    RunStarted
    | Replaying
    | Notice
    | Progress
    | RequestSent
    | ReasoningDelta
    | TextDelta
    | CodeDelta
    | Retrying
    | Replied
    | StepWithheld
    | StepProposed
    | StepDecided
    | StepFinished
    | Observed
    | ChecksJudged
    | Delegated
    | RunFinished
    | StateChanged
)
