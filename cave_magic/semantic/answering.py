"""How a run gets to its ending: by replay if that holds, otherwise by the model."""

from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from functools import partial

from cave_magic.errors import StoreError, UsageError
from cave_magic.events import (
    Event,
    Notice,
    Result,
    RunFinished,
    RunStarted,
)
from cave_magic.protocols import Model, Traits
from cave_magic.providers.consent import require_consent
from cave_magic.runtime.scoped import Above, ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import GO_ON, Gate
from cave_magic.semantic.attendant import Attendant
from cave_magic.semantic.desk import Desk
from cave_magic.semantic.dialogue import Dialogue
from cave_magic.semantic.history import Turn
from cave_magic.semantic.loop import Loop
from cave_magic.semantic.parts import Parts
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.recorder import Recorder
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.semantic.replay.records import Match
from cave_magic.semantic.replay.rerun import Rerun
from cave_magic.semantic.style import Style
from cave_magic.semantic.summary import Summarist
from cave_magic.semantic.team import Team
from cave_magic.semantic.verifier import Verifier
from cave_magic.store.approved import Approved


class Answering:
    def __init__(self, plan: Plan, parts: Parts, above: Above | None) -> None:
        """Raises `UsageError` for whatever rules the run out before it starts."""
        self._plan, self._parts, workspace = plan, parts, parts.workspace
        scope, privacy = None if plan.only is None else set(plan.only), plan.clearance.privacy
        self.runtime = ScopedRuntime(
            workspace, scope, privacy, plan.settings.rules, plan.agent, plan.checks.guard, above
        )
        self.recorder = Recorder(plan, workspace)
        self.verifier = Verifier(plan, self.recorder, self.runtime.looking)
        self.proof = Evidence(workspace, self.recorder)
        self.desk = Desk(plan, parts.conversation, parts.memories, workspace)
        self.match = Match()
        try:
            self.match = parts.records.match(plan, parts.conversation.runs)
        except StoreError as error:
            parts.audience.report(error)
        if not self.match.entry and plan.task != "activate":
            self._require_model(self.match.cause)

    def events(self, announce: Callable[[Event], None]) -> Generator[Event]:
        """`announce` takes what sub-agents do while a step runs."""
        yield self._started()
        ending = yield from self._ending(announce)
        # Binding or undoing beside another agent's step would fall under that step's rollback.
        with self.runtime.turn() if self._plan.into or self.verifier.failed else nullcontext():
            yield RunFinished(ending)

    def _started(self) -> RunStarted:
        plan, name, destination = self._plan, "none", "none"
        with suppress(UsageError):  # A replay needs no model, not even a well-named one.
            model = self._parts.models.get(plan.settings)
            name, destination = model.name, model.destination
        where = name, destination, plan.clearance.privacy, plan.cell.id if plan.cell else None
        return RunStarted(self.recorder.id, plan.question, *where, plan.agent, plan.parent)

    def _ending(self, announce: Callable[[Event], None]) -> Generator[Event, None, Result]:
        plan, parts, settings = self._plan, self._parts, self._plan.settings
        team = Team(plan, self.runtime, self.recorder, announce)
        attendant = Attendant(self.runtime, self.desk, parts.shelf, team, self.recorder.steps)
        team.gate = gate = Gate(attendant, settings.approve, plan.person, settings.timeout)
        yield from map(Notice, parts.audience.unheard(plan.stock.notices()))
        for skill in plan.active_skills:
            self.desk.store(attendant.activate_skill, skill)
        if plan.task == "activate":
            return (yield from attendant.equip(gate)) or Result("answered")
        cause = self.match.cause
        if entry := self.match.entry:
            ending = yield from self._replay(entry, attendant, gate)
            if isinstance(ending, Result):
                return ending
            cause = ending
        if cause:
            yield Notice(
                f"Asking the model, since this cell's approved code does not hold: {cause}."
            )
        ended = yield from attendant.equip(gate)
        return ended or (yield from self._ask_model(attendant, gate))

    def _replay(
        self, entry: Approved, attendant: Attendant, gate: Gate
    ) -> Generator[Event, None, Result | str]:
        """Ends with a result, or with why the model is asked after all."""
        history, verifier = self.desk.conversation.history, self.verifier
        ran_before = self._parts.records.ran_before(entry)
        rerun = Rerun(entry, self._plan, attendant.runtime, gate, history, self.proof, ran_before)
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
        self.desk.conversation.tell(prompt.REPLAY_BROKE_OFF)
        return cause

    def _ask_model(self, attendant: Attendant, gate: Gate) -> Generator[Event, None, Result]:
        settings, runtime, desk = self._plan.settings, attendant.runtime, self.desk
        model = self._parts.models.get(settings)
        traits = yield from model.prepare()
        desk.small = traits.small
        runtime.sees_images = traits.sees_images and settings.privacy == "values"
        style = Style(runtime)
        if traits.small:
            from cave_magic.semantic.coach import Coach

            style = Coach(runtime)
        keep = partial(desk.store, desk.memories.file_summary, self.desk.conversation.history.id)
        summarist = Summarist(runtime.workspace, partial(self._summary_model, model, traits), keep)
        dialogue = Dialogue(model, traits, runtime, style, desk, summarist)
        dialogue.open()
        limits = settings.max_steps, settings.max_tokens
        return (yield from Loop(dialogue, attendant, gate, style, self.verifier, *limits).run())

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

    def _require_model(self, cause: str) -> None:
        plan = self._plan
        if plan.settings.approve == "ask" and not plan.person:
            why = f"This cell's approved code cannot be replayed: {cause}.\n" if cause else ""
            why += "".join(f"{notice.text}\n" for notice in self._parts.audience.notices())
            raise UsageError(f"{why}Nobody can approve steps here. {GO_ON}")
        model = self._parts.models.get(plan.settings)
        require_consent(model, plan.person.confirm if plan.person else None)
