"""The public class, where the parts are wired together."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Unpack, cast

from cave_magic.awaiting import Awaiting
from cave_magic.console import available_person
from cave_magic.errors import UsageError
from cave_magic.events import Event, Result, RunFinished, StateChanged
from cave_magic.knowledge import Knowledge
from cave_magic.messages import Privacy, Request, Usage
from cave_magic.persistence import Persistence
from cave_magic.protocols import Model, Teammate
from cave_magic.run import Run
from cave_magic.runtime.describe import brief
from cave_magic.runtime.interrupts import held
from cave_magic.runtime.scoped import Above
from cave_magic.runtime.transactions import Reverted, Timeline
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic import prompt, rights
from cave_magic.semantic.conversation import Conversation, Label
from cave_magic.semantic.memories import Memories
from cave_magic.semantic.observation import fix_question
from cave_magic.semantic.parts import Parts
from cave_magic.semantic.plan import (
    Options,
    Plan,
    Task,
    checked_name,
    configure,
    find_role,
    known_roles,
    make_plan,
    privacy_of,
    require,
)
from cave_magic.semantic.replay.records import Records
from cave_magic.semantic.team import Team, supervisor_of
from cave_magic.settings import Cave, home
from cave_magic.skills import Shelf
from cave_magic.store.approved import ApprovedStore
from cave_magic.store.journal import Journal, playback
from cave_magic.tracing import Tracer
from cave_magic.transcript import RunRecord
from cave_magic.triggers import Watching

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


_LISTING_TOKENS = 20_000


class Agent(Knowledge, Persistence, Watching, Awaiting, Teammate):
    """Answers questions by running Python in a namespace, which it uses directly, not a copy."""

    def __init__(
        self,
        namespace: dict[str, Any] | None = None,
        *,
        shell: InteractiveShell | None = None,
        settings: Cave | None = None,
        **overrides: Any,
    ) -> None:
        self.settings = self._latest_settings = settings = settings or Cave()
        configure(settings, overrides)
        self._named = frozenset(overrides)
        self._made_by_step = supervisor_of(self) is not None
        self.namespace = shell.user_ns if shell else {} if namespace is None else namespace
        if not isinstance(self.namespace, dict):
            raise UsageError("`namespace` must be a dict of names and objects.")
        self._workspace = Workspace(self.namespace, shell, settings)
        self.project = self._workspace.project
        """The folder that approved code, checkpoints, memory and the journal belong to."""
        redact = self._workspace.redactor.redact
        self.journal = Journal(
            home(), project=self.project, redact=redact, days=lambda: settings.journal_days
        )
        records = Records(ApprovedStore(home(), self.project), self._workspace)
        memories = Memories(home(), self._workspace, self.journal, records)
        shelf = Shelf(self.project, lambda: settings.skills_home)
        self._parts = Parts(self._workspace, records, memories, shelf, self._archive)
        self.subscribe(self._write_journal)
        self.subscribe(Tracer(lambda: settings.trace_content, redact).listen)

    def run(self, question: str, **options: Unpack[Options]) -> Result:
        """Answer a question. Bad input raises `UsageError`; any other ending is in the result."""
        return _to_the_end(self.stream(question, **options))

    def stream(self, question: str, **options: Unpack[Options]) -> Generator[Event]:
        """The same, event by event. Nothing runs between events, and closing it ends the run."""
        return self._events(self._plan(question, options, "answer"))

    def activate_skill(self, name: str, **options: Unpack[Options]) -> Result:
        """Have the model follow a skill. Its injection is a step, which needs approval."""
        self._parts.require_idle()
        if self._parts.shelf.checked(name).injection() is None:
            self.revision += 1
            self._parts.conversation.activate(name)
            return Result("answered")
        plan = self._plan(f"Activate the skill {name}", options, "activate")
        return _to_the_end(self._events(replace(plan, skills=(name,), cell=None)))

    def stop(self) -> None:
        """Interrupt the run in progress, from any thread."""
        if run := self._parts.current:
            run.stop()

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Follow every event from now on. Returns the function that unsubscribes."""
        return self._parts.audience.subscribe(listener)

    def inject(self, name: str, value: object, description: str = "") -> None:
        checked_name(name)
        if team := supervisor_of(self):
            rights.hand_over(team, self, self._workspace, name, value, description)
        else:
            self.namespace[name] = value
        self._parts.conversation.history.touched.add(name)
        self._workspace.notes.pop(name, None)
        if description:
            self._workspace.notes[name] = description

    def retrieve(self, name: str) -> Any:
        if team := supervisor_of(self):
            rights.require_in_reach(team, self._workspace, name)
        require(self._workspace, [name])
        return self.namespace[name]

    def introduce(self) -> str:
        role = find_role(self.settings, self._workspace)
        return prompt.sub_agent(f"{role.name}: {role.instructions}" if role else "")

    def role_names(self) -> list[str]:
        return list(known_roles(self.settings, self._workspace))

    def undo(self) -> Reverted:
        """Take back the last run that changed anything."""
        return self._revert(undo=True)

    def redo(self) -> Reverted:
        return self._revert(undo=False)

    def reset(self) -> None:
        """Forget the conversation. Variables and undo are untouched."""
        self._parts.require_idle()
        self._parts.audience.publish(StateChanged("reset"))
        self._parts.conversation = Conversation()

    def play(self, run_id: str, **options: Unpack[Options]) -> tuple[Result, str | None]:
        """Run a journaled run's replies again, offline. Also gives where it diverged, if so."""
        recording, listen = playback(self.journal, run_id), options.get("listen")

        def follow(event: Event) -> None:
            recording.listen(event)
            if listen:
                listen(event)

        chosen: Any = {**options, **recording.options, "model": recording.model, "listen": follow}
        if any(entry.data.get("edited") for entry in self.journal.entries(recording.run_id)):
            chosen["privacy"] = "values"  # The user's code may hold some, and joins the history.
        events = self._events(self._plan(recording.question, chosen, "play"))
        return recording.conclude(_to_the_end(events)), recording.divergence

    def close(self) -> None:
        """Release connections, files, figures and the embedded engine. It can be asked again."""
        self.cancel_watches()
        self._workspace.executor.easel.clear()
        for part in (self._parts.models, self._parts.records, self._parts.memories, self.journal):
            part.close()

    @property
    def usage(self) -> Usage:
        """Of the whole conversation."""
        return self._parts.conversation.usage

    @property
    def sent(self) -> Request | None:
        """The last request, exactly as it left."""
        return self._parts.conversation.sent

    @property
    def timeline(self) -> Timeline:
        """What undo can take back, and what redo can restore."""
        return self._workspace.ledger.timeline()

    @property
    def context_tokens(self) -> int:
        """How much history the next request carries."""
        return self._parts.conversation.history.size

    @property
    def model(self) -> Model:
        return self._parts.models.get(self.settings)

    @property
    def summary_model(self) -> Model | None:
        """The model that is set apart to summarise old turns, if any."""
        return self._parts.models.for_summaries(self.settings)

    def context_window(self) -> int | None:
        """Of the latest run's model, if it is known. This starts a model that has not replied."""
        settings = self._latest_settings
        preparing = self._parts.models.get(settings).prepare()
        try:
            while True:
                next(preparing)
        except StopIteration as ready:
            stated = ready.value.context_window or settings.context_window
        return min(filter(None, (stated, self._parts.conversation.history.window)), default=None)

    def diagnose(self) -> tuple[bool, str]:
        """Whether the model is usable, and if not, the remedy."""
        from cave_magic.providers.diagnose import diagnose

        try:
            return diagnose(self.model)
        except UsageError as error:
            return False, str(error)

    def names(self) -> list[str]:
        return list(self._workspace.variables())

    def variables(self) -> str:
        """The variables, as the model would be told of them."""
        workspace = self._workspace
        briefing = brief(
            workspace.variables(),
            "",
            told={},
            touched=self._parts.conversation.history.touched,
            privacy=privacy_of(self.settings),
            labels=workspace.labels,
            budget=_LISTING_TOKENS,
        )
        workspace.redactor.refresh()
        return workspace.redactor.redact(briefing.text)

    def fix_question(
        self, privacy: Privacy | None = None, failed: tuple[str, str] | None = None
    ) -> str:
        """A question that asks to repair a cell: its source and error, or the last to fail."""
        return fix_question(self._workspace, privacy or privacy_of(self.settings), failed)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Agent holds live connections, so make it anew where it is needed")

    def _plan(self, question: str, options: Options, task: Task) -> Plan:
        options.setdefault("person", available_person())
        self._workspace.redactor.refresh()
        stock, conversation = self._parts.shelf.look(), self._parts.conversation
        plan = make_plan(question, options, self._workspace, stock, conversation, task)
        self._latest_settings = plan.settings
        return plan

    def _events(self, plan: Plan) -> Generator[Event]:
        if team := supervisor_of(self):
            return self._events_under(team, plan)
        return Run(plan, self._parts).events()

    def _events_under(self, team: Team, plan: Plan) -> Generator[Event]:
        chosen_by_step = self._made_by_step or "model" in plan.overrides
        with team.turn(self.stop):
            plan = rights.subordinate(plan, team, self, self._workspace, self._named)
            rights.require_same_reach(plan, team, self._parts.models, chosen_by_step=chosen_by_step)
            yield from Run(plan, self._parts, Above(team.runtime, team.holders(self))).events()

    def _revert(self, *, undo: bool) -> Reverted:
        parts, ledger = self._parts, self._workspace.ledger
        parts.require_idle()
        with held():
            reverted = ledger.undo() if undo else ledger.redo()
            label, workspace = cast("Label", reverted.label), self._workspace
            if side := label.other_side:
                label.other_side = parts.conversation, workspace.notes
                conversation, workspace.notes = side
                self._switch_to(conversation)
            parts.conversation.history.touched |= {change.name for change in reverted.changes}
            if run_id := label.run_id:
                parts.conversation.mark(run_id, undone=undo)
                parts.audience.store(lambda: parts.records.moved(run_id, undone=undo))
                parts.audience.store(lambda: parts.memories.moved(run_id, undone=undo))
            changes = "; ".join(map(str, reverted.changes))
            parts.audience.publish(StateChanged("undo" if undo else "redo", changes, run_id))
        return reverted

    def _write_journal(self, event: Event) -> None:
        conversation = self._parts.conversation.history.id
        if self.settings.journal and isinstance(event, StateChanged):
            self.journal.note(conversation, event.kind, event.detail, event.run_id)
        elif self._latest_settings.journal and not isinstance(event, StateChanged):
            self.journal.write(conversation, event)

    def _archive(self, run: RunRecord) -> None:
        if self._latest_settings.journal:
            self.journal.finish(self._parts.conversation.history.id, run)


def _to_the_end(events: Generator[Event]) -> Result:
    with closing(events):
        event = next(events)
        while not isinstance(event, RunFinished):
            try:
                while not isinstance(event, RunFinished):
                    event = next(events)
            except KeyboardInterrupt as stop:
                event = events.throw(stop)  # It landed between two events.
    return event.result
