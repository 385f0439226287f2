"""One firing: an ordinary run, with a conversation and an undo history of its own."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cave_magic.errors import UndoError, UsageError
from cave_magic.events import Event, RequestSent, Result, RunFinished, StepDecided, StepFinished
from cave_magic.protocols import Person
from cave_magic.run import Run
from cave_magic.runtime.capture import Diversion, diverted
from cave_magic.runtime.interrupts import Hold
from cave_magic.runtime.transactions import Ledger, Reverted
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.approval import GO_ON, INTERRUPTED
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.parts import Parts
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.replay.standing import Standing
from cave_magic.steps import Decision, Step
from cave_magic.triggers import shapes
from cave_magic.triggers.sources import NOTHING, File, Name, Source

Listener = Callable[[Event], None]

_UNATTENDED_SECONDS = 300.0
_ERROR_CHARACTERS = 300
_REPEATED = (
    "This question is answered again whenever it changes, by running your code again. So write "
    "one `python answer` step that reads `{name}` and works for any value of it."
)
_EACH_TIME = "This question is asked anew whenever it changes."
_STANDING = "Once approved, this runs again on each trigger, without asking."


@dataclass
class Order:
    """What stays the same from one firing to the next."""

    parts: Parts
    source: Source
    payload: str | None
    """The variable that is bound for the length of a firing."""
    into: str | None
    plan: Callable[[], Plan]
    standing: Standing
    on_change: Callable[[], None]
    """Told when the watch starts or stops watching."""


class _Stage(Workspace):
    """The agent's own workspace, but for its undo history and what it says of the payload."""

    def __init__(self, workspace: Workspace) -> None:
        vars(self).update(vars(workspace))
        self.notes = dict(workspace.notes)
        self.ledger = Ledger(
            self.namespace, budget=lambda: self.settings.undo_memory, ignore=self._is_hidden
        )
        self.sealed: str | None = None

    def variables(
        self, scope: Collection[str] | None = None, *, private: bool = False
    ) -> dict[str, object]:
        found = super().variables(scope, private=private)
        return {name: value for name, value in found.items() if name != self.sealed}


class Firing:
    def __init__(self, order: Order, item: object) -> None:
        self.item = item
        self.result = INTERRUPTED
        self.written: set[str] = set()
        self.output = self.prose = ""
        self.asked = self.is_fresh = False
        self.shown = Diversion()
        self._order = order
        self._stage = _Stage(order.parts.workspace)
        self._run: Run | None = None
        self._person: Person | None = None
        self._displays_before = 0
        self._leftover = ""

    @property
    def by_user(self) -> bool:
        """Whether it was a person who ended it."""
        turned_down = any(step.state == "rejected" for step in self.result.steps[-1:])
        return self.result.stop_reason == "interrupted" or bool(self._person and turned_down)

    @property
    def cause(self) -> str:
        """Why it has no answer, in a watch's terms rather than a cell's."""
        message = self.result.message.replace(GO_ON, "").replace("This cell's", "The")
        message = message.replace("Ask again to go on.", "").partition(" Run it interactively")[0]
        failures = (s.outcome.failure for s in self.result.steps[-1:] if s.outcome)
        errors = [f"{f.kind}: {f.message[:_ERROR_CHARACTERS]}." for f in failures if f]
        text = " ".join(" ".join([*errors, message, self._leftover]).split())
        return self._stage.redactor.redact(text)

    def run(self, hold: Hold, person: Person | None, listen: Listener | None) -> None:
        """Whatever goes wrong is in the result, and leaves the variables as they were."""
        order, namespace = self._order, self._stage.namespace
        with bound(namespace, order.payload, self.item):
            try:
                plan = self._prepared(order.plan(), person, listen)
                self._carry_out(plan, hold)
            except KeyboardInterrupt:
                self.result = INTERRUPTED
            except UsageError as error:
                self.result = Result("rejected", message=str(error))
            except BaseException as error:
                self.result = Result("rejected", message=f"{type(error).__name__}: {error}")
            else:
                if self._gave_up:
                    message = f"The model found no code that works: {self.prose}"
                    self.result = replace(self.result, stop_reason="refusal", message=message)
                if self.result.stop_reason == "answered":
                    self.written = self._written(plan)
                    self.item = namespace.get(order.payload or "", NOTHING)
                    return
            # It may be tried again, and must then not count twice.
            try:
                if self._stage.ledger.timeline().undoable:
                    self._stage.ledger.undo()
            except UndoError as error:
                self._leftover = str(error)

    def stop(self) -> None:
        if run := self._run:
            run.stop()

    def undo(self) -> Reverted:
        payload = self._order.payload
        with bound(self._stage.namespace, payload, self.item):
            reverted = self._stage.ledger.undo()
        return replace(reverted, changes=tuple(c for c in reverted.changes if c.name != payload))

    @property
    def _gave_up(self) -> bool:
        """Where there was code for the others, words alone are no answer for this one."""
        last = self.result.steps[-1].outcome if self.result.steps else None
        in_words = self.result.stop_reason == "answered" and not (last and last.status == "ok")
        return in_words and self._order.standing.entry is not None

    def _prepared(self, plan: Plan, person: Person | None, listen: Listener | None) -> Plan:
        if person is None:  # Nobody is there to stop it.
            plan.settings.timeout = plan.settings.timeout or _UNATTENDED_SECONDS
        self.is_fresh, self._person = plan.fresh, plan.person or person

        def follow(event: Event) -> None:
            self._note(event)
            for listener in filter(None, (plan.listen, listen)):
                listener(event)

        self._introduce(plan)
        warned = _Warned(self._person) if self._person and not plan.fresh else self._person
        return replace(plan, person=warned, listen=follow)

    def _note(self, event: Event) -> None:
        match event:
            case RequestSent():
                self.asked = True
            case StepDecided(step):
                # Whoever approves the next step has to see what this one shows.
                self.shown.open = step.final or not (self._person and self.asked)
                self._displays_before = len(self.shown.displays)
            case StepFinished(step) if step.outcome and step.outcome.status != "ok":
                del self.shown.displays[self._displays_before :]
            case StepFinished(step) if step.outcome and self.shown.open:
                self.output += step.outcome.output
            case RunFinished(result):
                self.result = result

    def _introduce(self, plan: Plan) -> None:
        order, stage, item, privacy = self._order, self._stage, self.item, plan.clearance.privacy
        name, shape = order.payload or order.source.label, ""
        if isinstance(order.source, File) and isinstance(item, Path):
            shape = shapes.file_shape(item, privacy)
        elif not isinstance(order.source, Name) or type(item) in shapes.PLAIN:
            shape = shapes.shape(name, item, privacy, stage.labels)
        stage.sealed, order.standing.shape = name if shape else None, shape
        how = _EACH_TIME if plan.fresh else _REPEATED.format(name=name)
        about = (stage.notes.get(name, "") if not order.payload else "", shape and f"{shape}.", how)
        stage.notes[name] = " ".join(filter(None, about))

    def _carry_out(self, plan: Plan, hold: Hold) -> None:
        home = self._order.parts
        own = Conversation(skills=list(home.conversation.skills))
        parts = replace(home, workspace=self._stage, records=self._order.standing, conversation=own)
        try:
            run = hold.allow(lambda: Run(plan, parts))
            home.current = self._run = run
            with diverted(self.shown), closing(run.events()) as events:
                hold.allow(lambda: list(events))
        finally:
            if self._run:
                home.current = self._run = None
            self.prose = "".join(record.prose for record in own.runs)
            home.conversation.usage += own.usage
            home.conversation.sent = own.sent or home.conversation.sent
            home.conversation.history.touched |= own.history.touched - {self._order.payload}

    def _written(self, plan: Plan) -> set[str]:
        outcomes = (step.outcome for step in self.result.steps if step.outcome)
        names = {change.name for outcome in outcomes for change in outcome.changes}
        return (names | ({plan.into} if plan.into else set())) - {self._order.payload}


@dataclass
class _Warned:
    """A person who is told what their approval stands for."""

    person: Person

    def decide(self, step: Step) -> Decision:
        verdict = replace(step.verdict, reasons=(*step.verdict.reasons, _STANDING))
        return self.person.decide(replace(step, verdict=verdict))

    def confirm(self, question: str) -> bool:
        return self.person.confirm(question)


@contextmanager
def bound(namespace: dict[str, object], name: str | None, value: object) -> Iterator[None]:
    """A variable of the user's with that name is hidden meanwhile, and then comes back."""

    def bind(value: object) -> None:
        if name and value is NOTHING:
            namespace.pop(name, None)
        elif name:
            namespace[name] = value

    hidden = namespace.get(name or "", NOTHING)
    bind(value)
    try:
        yield
    finally:
        bind(hidden)
