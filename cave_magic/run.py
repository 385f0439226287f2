"""One question, from its plan to its result and its record, however it is interrupted."""

import threading
import weakref
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from cave_magic.errors import ProviderError, UndoError
from cave_magic.events import (
    Delegated,
    Event,
    Notice,
    RequestSent,
    Result,
    RunFinished,
    StepFinished,
)
from cave_magic.runtime.interrupts import Hold, held, interrupt
from cave_magic.runtime.patching import filters_kept
from cave_magic.runtime.scoped import Above
from cave_magic.semantic import prompt
from cave_magic.semantic.answering import Answering
from cave_magic.semantic.approval import INTERRUPTED
from cave_magic.semantic.conversation import Label
from cave_magic.semantic.parts import Parts
from cave_magic.semantic.plan import Plan

_TAKEN_BACK = "What the run changed is undone, and redo brings it back."


class Run:
    def __init__(self, plan: Plan, parts: Parts, above: Above | None = None) -> None:
        """Raises `UsageError` for whatever rules the run out before it starts."""
        parts.require_idle()
        self._plan, self._parts, self._conversation = plan, parts, parts.conversation
        self._answering = Answering(plan, parts, above)
        self._recorder, self._desk = self._answering.recorder, self._answering.desk
        self._label = Label(plan.question)
        self._label.run_id = self._recorder.id
        self._delegated: list[Event] = []
        """Announced while a step ran, when the stream could not yield."""
        self._lock = threading.RLock()
        self._thread: int | None = None
        """Where it is at work. None between two events, when the thread is its consumer's."""
        self._stopped = False
        self._stream: Callable[[], Generator[Event] | None] = lambda: None
        self._closing: list[Event] = []
        self._forgotten_before = len(parts.memories.forgotten)

    def events(self) -> Generator[Event]:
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

    def _events(self) -> Generator[Event]:
        parts, work = self._parts, self._answering.events(self._announce)
        parts.require_idle()
        try:
            with held() as hold:
                parts.current, self._conversation = self, parts.conversation
                self._desk.conversation = self._conversation
                self._conversation.history.begin_run(self._recorder.id)
                self._conversation.switch_to(self._plan.role)
                parts.workspace.ledger.open_run(self._label)
            self._stopped |= hold.pending
            while True:
                with held() as hold, filters_kept():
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

    def _advance(self, work: Generator[Event], hold: Hold) -> Event:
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

    def _announce(self, event: Event) -> None:
        if isinstance(event, StepFinished):
            self._parts.workspace.redactor.refresh()  # The step may have made a secret.
        self._recorder.note(event)
        if self._plan.cell:
            self._answering.proof.note(event)
        if isinstance(event, Delegated):
            self._delegated.append(event)
        if isinstance(event, RequestSent):
            self._conversation.sent = event.request
        self._parts.audience.publish(event)
        self._tell_caller(event)

    def _tell_caller(self, event: Event) -> None:
        if self._plan.listen:
            self._plan.listen(event)

    def _finish(self, work: Generator[Event], ending: Result) -> None:
        plan, parts, verifier = self._plan, self._parts, self._answering.verifier
        parts.current = None
        with closing(work):  # It holds the namespace's turn until then.
            result = verifier.concluded(self._recorder.result(ending))
            self._settle(result)
            parts.workspace.ledger.close_run()
            if undone := verifier.has_failed(result) and plan.feedback and self._take_back():
                result = replace(result, message=f"{result.message} {_TAKEN_BACK}")
                self._conversation.tell(prompt.UNDONE)
        ending = replace(ending, stop_reason=result.stop_reason, message=result.message)
        self._file(ending, result, undone=undone)
        self._closing += [*self._desk.notices(), *parts.audience.notices(), RunFinished(result)]
        for event in self._closing:
            parts.audience.publish(event)
        for event in self._closing:
            with suppress(KeyboardInterrupt):  # There is nothing left to stop.
                self._tell_caller(event)

    def _settle(self, result: Result) -> None:
        """Bind the answer, or tell the model that it was cut short."""
        history, into = self._conversation.history, self._plan.into
        history.add()
        if result.stop_reason in ("interrupted", "rejected") and history.latest:
            outcome = result.steps[-1].outcome if result.steps else None
            applied = not result.steps or (outcome and outcome.status == "ok")
            self._conversation.tell(prompt.STOPPED if applied else prompt.NOT_APPLIED)
        elif into and result.stop_reason == "answered":
            if result.value is None:
                self._closing.append(Notice(f"The answer is no object, so {into} is as it was."))
            else:
                self._answering.runtime.bind(into, result.value)

    def _file(self, ending: Result, result: Result, *, undone: bool) -> None:
        plan, parts, conversation = self._plan, self._parts, self._conversation
        conversation.usage += result.usage
        record = self._recorder.record(ending, conversation.history.latest[1:], conversation.skills)
        if len(parts.memories.forgotten) > (since := self._forgotten_before):
            record = record.with_text(partial(parts.memories.without_forgotten, since=since))
        conversation.runs.append(record := replace(record, undone=undone))
        conversation.note_made(record, result, parts.workspace.namespace)
        store, proof, match = parts.audience.store, self._answering.proof, self._answering.match
        store(parts.records.finished, plan, result, conversation.runs, proof, match.entry)
        store(parts.archive, record)
        if plan.settings.memory and plan.settings.journal:
            self._desk.store(parts.memories.file_code, record, result, plan.memory_scope)

    def _take_back(self) -> bool:
        ledger = self._parts.workspace.ledger
        with suppress(UndoError):
            if any(label is self._label for label in ledger.timeline().undoable[-1:]):
                self._conversation.history.touched |= {c.name for c in ledger.undo().changes}
                return True
        return False
