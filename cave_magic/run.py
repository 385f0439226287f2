"""One question, from its plan to its result: by replay if that holds, otherwise by the model."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from cave_magic.errors import ProviderError, StoreError, UsageError
from cave_magic.events import (
    Event,
    Notice,
    RequestSent,
    Result,
    RunFinished,
    RunStarted,
    StepFinished,
)
from cave_magic.providers.consent import require_consent
from cave_magic.providers.pool import Pool
from cave_magic.runtime.interrupts import held, interrupt
from cave_magic.runtime.workspace import ScopedRuntime, Workspace
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import GO_ON, Gate
from cave_magic.semantic.audience import Audience
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.dialogue import Dialogue
from cave_magic.semantic.loop import INTERRUPTED, Loop
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.recorder import Recorder
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.semantic.replay.records import Match, Records
from cave_magic.semantic.replay.rerun import Rerun
from cave_magic.semantic.style import Style
from cave_magic.transcript import RunRecord


@dataclass
class Parts:
    """What lasts from one run to the next."""

    workspace: Workspace
    records: Records
    archive: Callable[[RunRecord], None]
    models: Pool = field(default_factory=Pool)
    audience: Audience = field(default_factory=Audience)
    conversation: Conversation = field(default_factory=Conversation)
    running_in: int | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)

    def require_idle(self) -> None:
        if self.running_in is not None:
            raise UsageError("This agent is in the middle of a run. Finish or close that first.")

    def stop(self) -> None:
        with self.lock:
            if self.running_in is not None:
                interrupt(self.running_in)


class Run:
    def __init__(self, plan: Plan, parts: Parts) -> None:
        """Raises `UsageError` for whatever rules the run out before it starts."""
        parts.require_idle()
        self._plan, self._parts = plan, parts
        self._conversation = parts.conversation
        self._recorder = Recorder(plan, parts.workspace)
        self._proof = Evidence(parts.workspace, self._recorder)
        self._match = Match()
        try:
            self._match = parts.records.match(plan, self._conversation.runs)
        except StoreError as error:
            parts.audience.report(error)
        if not self._match.entry:
            self._require_model(self._match.cause)

    def events(self) -> Generator[Event, None, None]:
        """Ends with a result and a record, whatever happens."""
        parts, ending = self._parts, INTERRUPTED
        parts.require_idle()
        try:
            parts.running_in = threading.get_ident()
            parts.workspace.ledger.open_run(self._plan.question)
            with closing(self._work()) as events:
                for event in events:
                    if isinstance(event, RunFinished):
                        ending = event.result
                        break
                    self._announce(event)
                    yield event
        except KeyboardInterrupt:
            pass
        except ProviderError as error:
            ending = Result("provider_error", message=parts.workspace.redactor.redact(str(error)))
        finally:
            with held():
                with parts.lock:
                    parts.running_in = None
                closing_events = self._finish(ending)
        yield from closing_events

    def _require_model(self, cause: str) -> None:
        plan = self._plan
        if plan.settings.approve == "ask" and not plan.person:
            why = f"This cell's approved code cannot be replayed: {cause}.\n" if cause else ""
            why += "".join(f"{notice.text}\n" for notice in self._parts.audience.notices())
            raise UsageError(f"{why}Nobody can approve steps here. {GO_ON}")
        model = self._parts.models.get(plan.settings)
        require_consent(model, plan.person.confirm if plan.person else None)

    def _announce(self, event: Event) -> None:
        if isinstance(event, StepFinished):
            self._parts.workspace.redactor.refresh()  # The step may have made a secret.
        self._recorder.note(event)
        if self._plan.cell:
            self._proof.note(event)
        if isinstance(event, RequestSent):
            self._conversation.sent = event.request
        self._parts.audience.publish(event)
        if self._plan.listen:
            self._plan.listen(event)

    def _work(self) -> Generator[Event, None, None]:
        plan, parts, settings = self._plan, self._parts, self._plan.settings
        name = destination = "none"
        with suppress(UsageError):  # A replay needs no model, not even a well-named one.
            model = parts.models.get(settings)
            name, destination = model.name, model.destination
        cell_id = plan.cell and plan.cell.id
        yield RunStarted(
            self._recorder.id, plan.question, name, destination, settings.privacy, cell_id
        )
        scope = None if plan.only is None else set(plan.only)
        runtime = ScopedRuntime(parts.workspace, scope, settings.privacy)
        gate = Gate(runtime, settings.approve, plan.person, settings.timeout)
        history, cause = self._conversation.history, self._match.cause
        if entry := self._match.entry:
            ran_before = entry.run_id in parts.records.applied
            ending = yield from Rerun(
                entry, plan, runtime, gate, history, self._proof, ran_before
            ).run()
            if isinstance(ending, Result):
                yield RunFinished(ending)
                return
            cause = ending
            self._conversation.tell(prompt.REPLAY_BROKE_OFF)
            try:
                self._require_model(cause)
            except UsageError as error:
                yield RunFinished(Result("rejected", message=str(error)))
                return
        if cause:
            yield Notice(
                f"Asking the model, since this cell's approved code does not hold: {cause}."
            )
        yield RunFinished((yield from self._ask_model(runtime, gate)))

    def _ask_model(self, runtime: ScopedRuntime, gate: Gate) -> Generator[Event, None, Result]:
        plan, settings = self._plan, self._plan.settings
        model = self._parts.models.get(settings)
        traits = yield from model.prepare()
        runtime.sees_images = traits.sees_images and settings.privacy == "values"
        style = Style(runtime)
        if traits.small:
            from cave_magic.semantic.coach import Coach

            style = Coach(runtime)
        dialogue = Dialogue(self._conversation.history, model, traits, runtime, style)
        dialogue.open(plan.question, plan.clearance, wants_object=plan.into is not None)
        limits = settings.max_steps, settings.max_tokens
        loop = Loop(dialogue, runtime, gate, style, *limits, steps=len(self._recorder.steps))
        return (yield from loop.run())

    def _finish(self, ending: Result) -> list[Event]:
        plan, parts, conversation = self._plan, self._parts, self._conversation
        result, events = self._recorder.result(ending), list[Event]()
        if result.stop_reason in ("interrupted", "rejected"):
            outcome = result.steps[-1].outcome if result.steps else None
            applied = not result.steps or (outcome and outcome.status == "ok")
            conversation.tell(prompt.STOPPED if applied else prompt.NOT_APPLIED)
        elif plan.into and result.stop_reason == "answered":
            if result.value is None:
                events.append(Notice(f"The answer is no object, so {plan.into} is as it was."))
            else:
                parts.workspace.bind({plan.into: result.value})
        parts.workspace.ledger.close_run()
        conversation.usage += result.usage
        conversation.runs.append(record := self._recorder.record(ending))
        store, runs = parts.audience.store, conversation.runs
        store(parts.records.finished, plan, result, runs, self._proof, self._match.entry)
        store(parts.archive, record)
        events += [*parts.audience.notices(), RunFinished(result)]
        for event in events:
            self._announce(event)
        return events
