"""A run's events, folded into cards: one for each reply, with the step that it proposes."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat

from cave_magic import events
from cave_magic.console import cautions, effects_line, visible_text
from cave_magic.messages import Usage
from cave_magic.notebook import wording
from cave_magic.runtime.interrupts import held
from cave_magic.steps import Change, Decision, Outcome, Step

_PRINTED_LINES = 8
_QUOTED = 300


def in_one_piece(draw: Callable[[], None]) -> None:
    """Draw, and only then raise an interrupt that came meanwhile."""
    with held() as hold:
        draw()
    if hold.pending:
        raise KeyboardInterrupt


@dataclass
class Card:
    notes: list[str] = field(default_factory=list)
    progress: events.Progress | None = None
    reasoning: str = ""
    prose: str = ""
    code: str = ""
    """While it streams. After that it is the step's."""
    step: Step | None = None
    before: str | None = None
    """A cell that the code is to replace, which makes it show as a diff."""
    proposal: str = ""
    """Code for that cell, which has already run."""
    binding: str = ""
    """What becomes of the step's value under `--into`."""
    rejection: str = ""
    warning: str = ""
    footer: list[str] = field(default_factory=list)
    over: bool = False
    checks: list[events.Checked] = field(default_factory=list)
    depth: int = field(default=0, compare=False)
    """How many sub-agents down it is."""
    handed_over: bool = False
    """Its step has called a sub-agent, whose cards follow."""
    resumed: bool = False
    """It only tells that such a step has failed."""

    def state(self) -> tuple[str, str]:
        assert self.step
        if self.handed_over:
            return "Called a sub-agent", "quiet"
        return wording.state(self.step, over=self.over)

    def forget_reply(self) -> None:
        self.reasoning = self.prose = self.code = ""

    def details(self) -> list[str]:
        """What the step will do or, once that is known, what it did."""
        if self.step is None:
            return []
        if self.step.outcome:
            # A sub-agent's prints are not shown as they happen.
            printed = self.step.outcome.output.splitlines()[-_PRINTED_LINES:] if self.depth else []
            lines = [
                *map(wording.one_line, printed, repeat(_QUOTED)),
                *map(str, self.step.outcome.changes),
            ]
        elif self.rejection:
            lines = [f"Reason: {self.rejection}"]
        else:
            ahead = " · ".join(filter(None, [effects_line(self.step), self.binding]))
            lines = [] if self.over else [ahead]
        return [visible_text(line) for line in lines if line]

    def cautions(self) -> list[tuple[str, str]]:
        return cautions(self.step) if self.step and not self.resumed else []


class View(ABC):
    """Shows a run, and stands for the person who watches it."""

    def __init__(self, namespace: Mapping[str, object]) -> None:
        self.card = Card()
        self.started: events.RunStarted | None = None
        self.usage = Usage()
        self.activity = "Getting ready"
        self.began = time.monotonic()
        self.replaying = False
        self.can_keep = False
        """Whether to offer "Approve and keep"."""
        self.wants_keep = False
        self.failed_code: str | None = None
        """The cell that this run is to repair in place."""
        self.into: str | None = None
        self._namespace = namespace
        self._below: list[events.RunStarted] = []
        """The sub-agents that are at work, the innermost last."""
        self._handed_over: set[str] = set()
        self._called: set[str] = set()

    @abstractmethod
    def decide(self, step: Step) -> Decision: ...

    @abstractmethod
    def confirm(self, question: str) -> bool: ...

    @abstractmethod
    def close(self) -> None:
        """Leave nothing live, however the run ended."""

    @abstractmethod
    def refresh(self) -> None:
        """The card has changed. This is called for every token, so it only takes note."""

    @abstractmethod
    def present(self) -> None:
        """Show the card now: its step is about to run, and to print below it."""

    @abstractmethod
    def keep(self) -> None:
        """Show the card in its last form."""

    def settle(self) -> None:
        self.card.over, self.card.code, self.card.progress = True, "", None
        self.keep()
        self.card = Card()

    def footer(self) -> list[str]:
        if self._below:
            return wording.footer(self._below[-1], self.usage)
        if self.replaying:
            return list(wording.REPLAYED)
        return wording.footer(self.started, self.usage) if self.started else []

    def listen(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.started = event
                self.refresh()
            case events.Replaying(approved_at):
                self.replaying = True
                self.card.notes.append(wording.replaying(approved_at))
            case events.RunFinished(result):
                self._finish(result)
            case events.Delegated(path, inner):
                self._follow_sub_agent(path, inner)
            case _:
                self._follow(event, 0)

    def _follow_sub_agent(self, path: tuple[str, ...], event: events.Event) -> None:
        match event:
            case events.RunStarted():
                if step := self.card.step:
                    self._handed_over.add(step.id)
                    self.card.handed_over = True
                    self.settle()
                self._below.append(event)
                self._called.add(event.agent)
                self.card.depth = len(path)
                self.card.notes.append(
                    f"{event.agent} is asked: {wording.one_line(event.question, _QUOTED)}"
                )
                self.refresh()
            case events.RunFinished(result):
                self.card.depth = len(path)
                self.card.warning = result.message or wording.NOT_COMPUTED * (not result.computed)
                self.card.footer = wording.footer(started := self._below.pop(), result.usage)
                if result.text and not self.card.prose:
                    answer = wording.one_line(result.text, _QUOTED)
                    self.card.notes.append(f"{started.agent} answers: {answer}")
                self.settle()
            case _:
                self._follow(event, len(path))

    def _follow(self, event: events.Event, depth: int) -> None:
        card = self.card
        card.depth = depth
        match event:
            case events.ChecksJudged(checks):
                card.checks = list(checks)
                if not all(check.passed for check in checks):
                    return self.settle()
            case events.Notice(text):
                card.notes.append(text)
            case events.Progress():
                card.progress = event
            case events.RequestSent():
                # A reply that is still here gave no step, and the loop has asked for a better one.
                card.forget_reply()
                card.progress, self.activity = None, "Waiting for the model"
                self.replaying = False
                if self.started and event.model and not depth:
                    self.started = replace(self.started, model=event.model)
            case events.ReasoningDelta(text):
                card.reasoning, self.activity = card.reasoning + text, "Thinking"
            case events.TextDelta(text):
                card.prose, self.activity = card.prose + text, "Writing"
            case events.CodeDelta(text):
                card.code, self.activity = card.code + text, "Writing code"
            case events.Retrying(cause, attempt, wait):
                card.forget_reply()
                card.notes.append(f"{cause.rstrip('.')}. Retry {attempt} in {wait:.2g} s.")
                self.activity = "Retrying"
            case events.Replied():
                card.reasoning, card.prose = event.reasoning, event.prose
                self.usage += event.usage
            case events.StepWithheld():
                card.forget_reply()
            case events.StepProposed(step):
                card.step, card.code = step, ""
                is_answer = step.final and not depth
                card.before = self.failed_code if is_answer else None
                card.binding = self._binding(step) if is_answer else ""
                return
            case events.StepDecided(step) if step.state in ("approved", "allowed"):
                card.step, self.activity = step, "Running"
                return self.present()
            case events.StepDecided(step, reason):
                card.step, card.rejection = step, reason if step.state == "rejected" else ""
                return self.settle()
            case events.StepFinished(Step(outcome=Outcome("ok") as outcome) as step) if (
                step.id in self._handed_over
            ):
                # Its code is further up, so only what it changed is left to tell.
                card.notes += map(str, filter(self._is_news, outcome.changes))
            case events.StepFinished(step):
                card.step, card.resumed = step, step.id in self._handed_over
                return self.settle()
            case events.Observed():
                return
        self.refresh()

    def _binding(self, step: Step) -> str:
        if not self.into:
            return ""
        taken = self.into in self._namespace or self.into in step.effects.creates
        return f"its answer {'replaces' if taken else 'goes into'} {self.into}"

    def _is_news(self, change: Change) -> bool:
        """That a sub-agent has changed by answering is not."""
        from cave_magic.agent import Agent

        is_agent = change.name in self._called or type(self._namespace.get(change.name)) is Agent
        return not (is_agent and change.kind == "changed")

    def _finish(self, result: events.Result) -> None:
        if self.into and result.stop_reason == "answered" and result.value is not None:
            kind = type(result.value).__name__
            self.card.notes.append(f"{self.into} now holds the answer ({kind}).")
        if result.stop_reason == "answered" and not result.computed:
            self.card.warning = wording.NOT_COMPUTED
        self.usage = result.usage
        if result.stop_reason == "kept":
            self.card.notes.append(result.message)
        elif self.started and (result.stop_reason == "answered" or not self.replaying):
            self.card.footer = [*self.footer(), wording.duration(result.seconds)]
        self.settle()
