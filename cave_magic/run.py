"""One question, from its plan to its result: by replay if that holds, otherwise by the model."""

import threading
import weakref
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from cave_magic.errors import ProviderError, StoreError, UndoError, UsageError
from cave_magic.events import (
    Delegated,
    Event,
    Notice,
    RequestSent,
    Result,
    RunFinished,
    RunStarted,
    StepFinished,
)
from cave_magic.protocols import Model, Traits
from cave_magic.providers.consent import require_consent
from cave_magic.providers.pool import Pool
from cave_magic.runtime.interrupts import Hold, held, interrupt
from cave_magic.runtime.workspace import Above, ScopedRuntime, Workspace
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import GO_ON, INTERRUPTED, Gate
from cave_magic.semantic.attendant import Attendant
from cave_magic.semantic.audience import Audience
from cave_magic.semantic.conversation import Conversation, Label
from cave_magic.semantic.desk import Desk
from cave_magic.semantic.dialogue import Dialogue
from cave_magic.semantic.history import Turn
from cave_magic.semantic.loop import Loop
from cave_magic.semantic.memories import Memories
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.recorder import Recorder
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.semantic.replay.records import Match, Records
from cave_magic.semantic.replay.rerun import Rerun
from cave_magic.semantic.style import Style
from cave_magic.semantic.summary import Summarist
from cave_magic.semantic.team import Team
from cave_magic.semantic.verifier import Verifier
from cave_magic.skills import Shelf
from cave_magic.steps import Effects
from cave_magic.store.approved import Approved
from cave_magic.transcript import RunRecord

_TAKEN_BACK = "What the run changed is undone, and redo brings it back."


@dataclass
class Parts:
    """What lasts from one run to the next."""

    workspace: Workspace
    records: Records
    memories: Memories
    shelf: Shelf
    archive: Callable[[RunRecord], None]
    models: Pool = field(default_factory=Pool)
    audience: Audience = field(default_factory=Audience)
    conversation: Conversation = field(default_factory=Conversation)
    current: "Run | None" = None

    def require_idle(self) -> None:
        if self.current:
            self.current.close_if_stopped()
        if self.current:
            raise UsageError("This agent is in the middle of a run. Finish that, or call stop().")


class Run:
    def __init__(self, plan: Plan, parts: Parts, above: Above | None = None) -> None:
        """Raises `UsageError` for whatever rules the run out before it starts."""
        parts.require_idle()
        self._plan, self._parts, self._above = plan, parts, above
        self._conversation = parts.conversation
        self._recorder = Recorder(plan, parts.workspace)
        self._verifier = Verifier(plan, self._recorder)
        self._delegated: list[Event] = []
        """Announced while a step ran, when the stream could not yield."""
        self._proof = Evidence(parts.workspace, self._recorder)
        self._desk = Desk(plan, parts.conversation, parts.memories, parts.workspace)
        self._lock = threading.RLock()
        self._thread: int | None = None
        """Where it is at work. None between two events, when the thread is its consumer's."""
        self._stopped = False
        self._stream: Callable[[], Generator[Event, None, None] | None] = lambda: None
        self._closing: list[Event] = []
        self._forgotten_before = len(parts.memories.forgotten)
        self._match = Match()
        try:
            self._match = parts.records.match(plan, self._conversation.runs)
        except StoreError as error:
            parts.audience.report(error)
        if not self._match.entry and plan.task != "activate":
            self._require_model(self._match.cause)

    def events(self) -> Generator[Event, None, None]:
        """Ends with a result and a record, whatever happens."""
        stream = self._events()
        self._stream = weakref.ref(stream)  # So that dropping the stream closes it.
        return stream

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._thread is not None:
                interrupt(self._thread)

    def close_if_stopped(self) -> None:
        """Its consumer may never ask for another event."""
        if self._stopped and self._thread is None and (stream := self._stream()):
            with suppress(ValueError):  # Another thread has just gone on with it.
                stream.close()

    def _events(self) -> Generator[Event, None, None]:
        parts, work = self._parts, self._work()
        parts.require_idle()
        try:
            with held() as hold:
                parts.current, self._conversation = self, parts.conversation
                self._desk.conversation = self._conversation
                self._conversation.history.begin_run(self._recorder.id)
                self._conversation.switch_to(self._plan.role)
                self._label = label = Label(self._plan.question)
                label.run_id = self._recorder.id
                parts.workspace.ledger.open_run(label)
            self._stopped |= hold.pending
            while True:
                with held() as hold:
                    event = self._advance(work, hold)
                    if isinstance(event, RunFinished):
                        self._finish(work, event.result)
                        break
                    self._announce(event)
                self._stopped |= hold.pending
                delegated, self._delegated = self._delegated, []
                yield from [*delegated, event]
        except KeyboardInterrupt:
            pass
        finally:
            if parts.current is self:
                with held():
                    self._finish(work, INTERRUPTED)
        yield from self._closing

    def _advance(self, work: Generator[Event, None, None], hold: Hold) -> Event:
        """Only this can be interrupted, so an event that has happened is always recorded."""
        try:
            with self._lock:
                self._thread = threading.get_ident()
                hold.pending |= self._stopped
            return hold.allow(lambda: next(work))
        except KeyboardInterrupt:
            return RunFinished(INTERRUPTED)
        except ProviderError as error:
            message = self._parts.workspace.redactor.redact(str(error))
            return RunFinished(Result("provider_error", message=message))
        finally:
            with self._lock:
                self._thread = None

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
        if isinstance(event, Delegated):
            self._delegated.append(event)
        if isinstance(event, RequestSent):
            self._conversation.sent = event.request
        self._parts.audience.publish(event)
        self._tell_caller(event)

    def _tell_caller(self, event: Event) -> None:
        if self._plan.listen:
            self._plan.listen(event)

    def _work(self) -> Generator[Event, None, None]:
        plan, parts, settings = self._plan, self._parts, self._plan.settings
        name = destination = "none"
        with suppress(UsageError):  # A replay needs no model, not even a well-named one.
            model = parts.models.get(settings)
            name, destination = model.name, model.destination
        cell_id, privacy = plan.cell.id if plan.cell else None, plan.clearance.privacy
        yield RunStarted(
            self._recorder.id,
            plan.question,
            name,
            destination,
            privacy,
            cell_id,
            plan.agent,
            plan.parent,
        )
        scope = None if plan.only is None else set(plan.only)
        runtime = ScopedRuntime(
            parts.workspace,
            scope,
            privacy,
            settings.rules,
            plan.agent,
            plan.checks.guarded,
            self._above,
        )
        team = Team(plan, runtime, self._recorder, self._announce)
        attendant = Attendant(runtime, self._desk, parts.shelf, team, self._recorder.steps)
        team.gate = gate = Gate(attendant, settings.approve, plan.person, settings.timeout)
        yield from map(Notice, parts.audience.unheard(plan.stock.notices()))
        for skill in dict.fromkeys([*((plan.role and plan.role.skills) or ()), *plan.skills]):
            self._desk.store(attendant.activate_skill, skill)
        if plan.task == "activate":
            yield RunFinished((yield from attendant.equip(gate)) or Result("answered"))
            return
        cause = self._match.cause
        if entry := self._match.entry:
            ending = yield from self._replay(entry, attendant, gate)
            if isinstance(ending, Result):
                yield RunFinished(ending)
                return
            cause = ending
        if cause:
            yield Notice(
                f"Asking the model, since this cell's approved code does not hold: {cause}."
            )
        ended = yield from attendant.equip(gate)
        yield RunFinished(ended or (yield from self._ask_model(attendant, gate)))

    def _replay(
        self, entry: Approved, attendant: Attendant, gate: Gate
    ) -> Generator[Event, None, Result | str]:
        """Ends with a result, or with why the model is asked after all."""
        history, verifier = self._conversation.history, self._verifier
        ran_before = self._parts.records.ran_before(entry)
        rerun = Rerun(entry, self._plan, attendant.runtime, gate, history, self._proof, ran_before)
        ending = yield from rerun.run()
        if isinstance(ending := attendant.team.ending or ending, Result):
            if ending.stop_reason == "answered":
                yield from verifier.judge(ending)
            if verifier.is_final or not verifier.failed:
                return ending
        cause = ending if isinstance(ending, str) else "a check fails"
        try:
            self._require_model(cause)
        except UsageError as error:
            return ending if isinstance(ending, Result) else Result("rejected", message=str(error))
        if verifier.failed:
            history.add(Turn("user", "observation", verifier.for_model(), self._plan.clearance))
        self._conversation.tell(prompt.REPLAY_BROKE_OFF)
        return cause

    def _ask_model(self, attendant: Attendant, gate: Gate) -> Generator[Event, None, Result]:
        settings, runtime, desk = self._plan.settings, attendant.runtime, self._desk
        model = self._parts.models.get(settings)
        traits = yield from model.prepare()
        desk.small = traits.small
        runtime.sees_images = traits.sees_images and settings.privacy == "values"
        style = Style(runtime)
        if traits.small:
            from cave_magic.semantic.coach import Coach

            style = Coach(runtime)
        keep = partial(desk.store, desk.memories.file_summary, self._conversation.history.id)
        summarist = Summarist(runtime.workspace, partial(self._summary_model, model, traits), keep)
        dialogue = Dialogue(model, traits, runtime, style, desk, summarist)
        dialogue.open()
        limits = settings.max_steps, settings.max_tokens
        return (yield from Loop(dialogue, attendant, gate, style, self._verifier, *limits).run())

    def _summary_model(self, main: Model, traits: Traits) -> Model | None:
        plan, settings = self._plan, self._plan.settings
        if plan.task == "play":
            return None
        apart = self._parts.models.for_summaries(settings)
        # Naming a model for one cell is a choice of where that cell's data goes.
        if apart and (not plan.confined or apart.destination == main.destination):
            require_consent(apart, plan.person.confirm if plan.person else None)
            return apart
        # A small model takes long to read the old turns, and then gets them wrong.
        return None if traits.small else main

    def _finish(self, work: Generator[Event, None, None], ending: Result) -> None:
        plan, parts, conversation = self._plan, self._parts, self._conversation
        parts.current = None
        work.close()
        result, events = self._verifier.concluded(self._recorder.result(ending)), self._closing
        history = conversation.history
        history.add()
        if result.stop_reason in ("interrupted", "rejected") and history.latest:
            outcome = result.steps[-1].outcome if result.steps else None
            applied = not result.steps or (outcome and outcome.status == "ok")
            conversation.tell(prompt.STOPPED if applied else prompt.NOT_APPLIED)
        elif plan.into and result.stop_reason == "answered":
            if result.value is None:
                events.append(Notice(f"The answer is no object, so {plan.into} is as it was."))
            else:
                if self._above:
                    binding = Effects(creates=frozenset([plan.into]))
                    self._above.protect(parts.workspace.namespace, binding)
                parts.workspace.bind({plan.into: result.value})
        parts.workspace.ledger.close_run()
        if undone := result.stop_reason == "check_failed" and plan.feedback and self._take_back():
            result = replace(result, message=f"{result.message} {_TAKEN_BACK}")
            conversation.tell(prompt.UNDONE)
        conversation.usage += result.usage
        ending = replace(ending, stop_reason=result.stop_reason, message=result.message)
        record = self._recorder.record(ending, history.latest[1:], conversation.skills)
        if len(parts.memories.forgotten) > (since := self._forgotten_before):
            record = record.with_text(partial(parts.memories.without_forgotten, since=since))
        conversation.runs.append(record := replace(record, undone=undone))
        if plan.role:
            changes = (c for step in result.steps if step.outcome for c in step.outcome.changes)
            made = {change.name for change in changes} | {plan.into or ""}
            variables = parts.workspace.variables(made & set(record.variables))
            conversation.made[record.id] = {name: id(value) for name, value in variables.items()}
        store, runs = parts.audience.store, conversation.runs
        store(parts.records.finished, plan, result, runs, self._proof, self._match.entry)
        store(parts.archive, record)
        if plan.settings.memory and plan.settings.journal:
            self._desk.store(parts.memories.file_code, record, result, plan.memory_scope)
        events += [*self._desk.notices(), *parts.audience.notices(), RunFinished(result)]
        for event in events:
            parts.audience.publish(event)
        for event in events:
            with suppress(KeyboardInterrupt):  # There is nothing left to stop.
                self._tell_caller(event)

    def _take_back(self) -> bool:
        ledger = self._parts.workspace.ledger
        with suppress(UndoError):
            if any(label is self._label for label in ledger.timeline().undoable[-1:]):
                self._conversation.history.touched |= {c.name for c in ledger.undo().changes}
                return True
        return False
