"""Follows a run's events, and turns them into its result and its record."""

import re
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace

from cave_magic.events import (
    Delegated,
    Event,
    Replaying,
    Replied,
    RequestSent,
    Result,
    RunStarted,
    StepDecided,
    StepFinished,
    StepProposed,
)
from cave_magic.messages import Usage
from cave_magic.runtime import figures, injection
from cave_magic.runtime.describe import preview
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.history import Turn
from cave_magic.semantic.observation import shorten
from cave_magic.semantic.plan import Plan
from cave_magic.steps import Step
from cave_magic.transcript import RunRecord, StepRecord

_VALUE_TOKENS = 1_000
_OUTPUT_CHARACTERS = 6_000


class Recorder:
    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        self.id = uuid.uuid4().hex
        self.steps: dict[int, Step] = {}
        self.values: dict[int, str] = {}
        """Each step's value as text, taken before a later step could change it."""
        self._plan = plan
        self._workspace = workspace
        self._model = ""
        self.usage = Usage()
        """Its sub-agents' too."""
        self._own_usage = Usage()
        self._replayed = False
        self._started, self._clock = time.time(), time.perf_counter()

    @property
    def last_step(self) -> Step | None:
        return next(reversed(self.steps.values()), None)

    def note(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._model = event.model
            case Replaying():
                self._replayed = True
            case RequestSent():
                self._replayed, self._model = False, event.model or self._model
            case Replied():
                self.usage += event.usage
                self._own_usage += event.usage
            case Delegated(event=RequestSent()):
                self._replayed = False
            case Delegated(event=Replied(usage=usage)):
                self.usage += usage
            case StepProposed(step) | StepDecided(step) | StepFinished(step):
                self.steps[step.number] = step
                if step.outcome and (value := step.outcome.value) is not None:
                    self.values[step.number] = (
                        "" if figures.is_drawing(value) else self._text(value)
                    )

    def result(self, ending: Result) -> Result:
        steps = tuple(self.steps.values())
        seconds = time.perf_counter() - self._clock
        result = replace(
            ending, steps=steps, usage=self.usage, seconds=seconds, replayed=self._replayed
        )
        if self._plan.task != "activate":
            result = replace(result, preparing=frozenset(s.number for s in steps if _prepares(s)))
        if ending.stop_reason != "answered" or not steps or not (outcome := steps[-1].outcome):
            return result
        text = ending.text or self.values.get(steps[-1].number) or outcome.output.strip()
        return replace(result, value=outcome.value, text=text)

    def record(self, ending: Result, turns: Sequence[Turn], skills: Sequence[str]) -> RunRecord:
        plan, redact = self._plan, self._workspace.redactor.redact
        steps = tuple(map(self._step_record, self.steps.values()))
        used = {name for step in steps for name in step.reads + step.writes} | {plan.into}
        return RunRecord(
            id=self.id,
            started=self._started,
            question=redact(plan.question),
            model=self._model,
            privacy=plan.clearance.privacy,
            stop_reason=ending.stop_reason,
            scope=plan.only,
            into=plan.into,
            cell_id=plan.cell.id if plan.cell else None,
            prose=redact(ending.text),
            message=redact(ending.message),
            steps=steps,
            turns=tuple((turn.role, redact(turn.text)) for turn in turns),
            variables=tuple(sorted(n for n in used if n and n in self._workspace.namespace)),
            usage=self._own_usage,
            seconds=time.perf_counter() - self._clock,
            replayed=self._replayed,
            skills=tuple(skills),
            agent=plan.agent,
            parent=plan.parent,
        )

    def _text(self, value: object) -> str:
        return preview(value, privacy="values", labels=self._workspace.labels, budget=_VALUE_TOKENS)

    def _step_record(self, step: Step) -> StepRecord:
        outcome, effects, redact = step.outcome, step.effects, self._workspace.redactor.redact
        if outcome is None:
            if step.state == "rejected" or step.state == "denied":
                return StepRecord(redact(step.code), step.state, step.final)
            return StepRecord(redact(step.code), "interrupted", step.final)
        error = f"{outcome.failure.kind}: {outcome.failure.message}" if outcome.failure else ""
        shown = [outcome.output.rstrip(), self.values.get(step.number, ""), error]
        return StepRecord(
            code=redact(step.code),
            status=outcome.status,
            final=step.final,
            output=shorten(redact("\n".join(filter(None, shown))), _OUTPUT_CHARACTERS),
            changes=tuple(redact(str(change)) for change in outcome.changes),
            reads=tuple(sorted(effects.reads)),
            writes=tuple(change.name for change in outcome.changes),
            outside=bool(effects.outside or effects.unknown),
            figures=outcome.figures,
        )


def _prepares(step: Step) -> bool:
    if injection.path_in(step.code) is not None:
        return True
    asks = re.search(r"\b(activate_skill|skill_file)\(", step.code)
    return bool(asks) and step.effects.safe and not step.effects.reads
