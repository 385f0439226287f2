"""Serves a step's calls to memory and skills, and puts skills' injections up for approval."""

from collections.abc import Callable, Generator, Sized
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cave_magic import calls
from cave_magic.errors import UsageError
from cave_magic.events import Event, Notice, Result
from cave_magic.runtime import injection
from cave_magic.runtime.describe import literals_in
from cave_magic.runtime.scoped import ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import Gate
from cave_magic.semantic.desk import Desk
from cave_magic.semantic.history import Clearance
from cave_magic.semantic.memories import needs
from cave_magic.semantic.team import Team
from cave_magic.skills import Shelf, Skill
from cave_magic.skills.skill import INJECTION
from cave_magic.steps import Outcome, Step

if TYPE_CHECKING:
    from cave_magic.store.memory import Entry

_DETAILS = ("name", "kind", "tags", "scope", "pinned")
_FILTERS = ("tags", "kinds", "limit")
_FILE_CHARACTERS = 2_000_000


@dataclass
class Attendant:
    """The runtime as the loop and the gate know it."""

    runtime: ScopedRuntime
    desk: Desk
    shelf: Shelf
    team: Team
    steps: Sized
    """Those that the run has proposed so far."""
    has_reading: bool = False
    """The last step asked for a skill, so it is not yet the answer."""
    _awaiting: list[Skill] = field(default_factory=list)
    _step: Step | None = None
    _writes: list[Callable[[], object]] = field(default_factory=list)

    def judge(self, code: str, *, number: int, final: bool) -> Step:
        return self.runtime.judge(code, number=number, final=final)

    def execute(self, step: Step, timeout: float | None) -> Outcome:
        """What a step writes to memory waits for its end, so a failed step writes nothing."""
        self._step, self._writes, self.has_reading = step, [], False
        with self.team.at_work(step), calls.served_by(self):
            outcome = self.runtime.execute(step, timeout)
        for write in self._writes if outcome.status == "ok" else ():
            self.desk.store(self._carry_out, write)
        return outcome

    def equip(self, gate: Gate) -> Generator[Event, None, Result | None]:
        """Run the injections of the skills just activated. Gives the run's ending, if it ends."""
        while self._awaiting and self.desk.plan.task != "play":
            skill = self._awaiting.pop(0)
            try:
                outcome = yield from self._inject(skill, gate)
            except (UsageError, SyntaxError) as error:
                outcome = str(error)
            if isinstance(outcome, str):
                failed = f"The injection of the skill {skill.name} did not run. {outcome}"
                if self.desk.plan.task == "activate":
                    outcome = Result("rejected", message=failed)
                else:
                    # An error may quote data, but the user's own reason may always be sent.
                    by_user = outcome.startswith(prompt.REJECTED)
                    self.desk.show(failed if by_user else failed.removesuffix(f" {outcome}"))
                    yield Notice(failed)
            if isinstance(outcome, Result):
                self.desk.conversation.deactivate(skill.name)
                return outcome
        return None

    def activate_skill(self, name: str) -> None:
        self.desk.skills[name] = skill = self._allowed_skill(name)
        self.desk.conversation.activate(name)
        self._awaiting.append(skill)
        self.has_reading = True

    def skill_file(self, skill: str, name: str, *, start: int) -> Path:
        found = self._allowed_skill(skill)
        path, text = found.path, found.body
        if name:
            with (path := found.file(name)).open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_FILE_CHARACTERS)
        self.desk.show_file(found, name, "(Not text.)" if "\0" in text else text, max(start, 0))
        return path

    def recall(self, query: str, **filters: Any) -> list[Entry]:
        _only(filters, _FILTERS)
        self.desk.show_entries(found := self.desk.recall(query, **filters))
        return found

    def remember(self, text: str, **details: Any) -> None:
        self._store(self.desk.memories.remember, text, **details)

    def relate(self, subject: str, relation: str, object: str, **details: Any) -> None:
        self._store(self.desk.memories.relate, subject, relation, object, **details)

    def forget(self, name: str) -> None:
        self._require_shown(name)
        self._writes.append(partial(self.desk.memories.forget, self.desk.conversation, name))

    def _allowed_skill(self, name: str) -> Skill:
        plan = self.desk.plan
        if plan.allowed_skills is not None and name not in plan.allowed_skills:
            raise UsageError(f"{plan.agent} has no skill {name}.")
        return self.shelf.checked(name)

    def _store(self, write: Callable[..., object], *texts: str, **details: Any) -> None:
        _only(details, _DETAILS)
        step = self._require_shown(*texts, *details.values())
        clearance = self.desk.plan.clearance
        # The user's own code may hold values.
        clearance = Clearance("values", clearance.scope) if step.edited else clearance
        details |= {"author": "model", "role": self.desk.plan.memory_scope, **needs(clearance)}
        self._writes.append(partial(write, self.desk.conversation, *texts, **details))

    def _require_shown(self, *values: object) -> Step:
        """Whoever approved the step must have been able to read what it stores."""
        step = self._step
        assert step
        if not self.desk.plan.settings.memory:
            raise UsageError("Memory is off for this run.")
        if step.effects.safe and step.state != "approved":
            raise UsageError("A write to memory needs approval. Make it a plain call of its own.")
        spelt = literals_in(step.code)
        items = (each for v in values for each in (v if isinstance(v, list | tuple) else [v]))
        if not all(type(each) in (str, bool, type(None)) and each in spelt for each in items):
            raise UsageError("Give memory literal strings, so that the user can read them.")
        return step

    def _carry_out(self, write: Callable[[], object]) -> None:
        try:
            write()
        except Exception:
            self.desk.show("The write to memory failed.")
            raise
        finally:
            self.desk.memory_changed()

    def _inject(self, skill: Skill, gate: Gate) -> Generator[Event, None, Result | str | None]:
        """Gives an ending, or why it did not run, or None if all is well."""
        workspace = self.runtime.workspace
        # Checked again, since a step has run since the activation.
        if (source := self.shelf.checked(skill.name).injection()) is None:
            return None
        code = injection.as_step(skill.name, skill.folder / INJECTION, source, workspace.project)
        if self.desk.plan.task == "answer" and self.runtime.reuse_injection(code):
            return None
        ruling = yield from gate.put_through(
            self.judge(code, number=len(self.steps) + 1, final=False)
        )
        if ruling.ending or not (outcome := ruling.step.outcome):
            return ruling.ending or ruling.refusal
        if outcome.status != "ok":
            failure = outcome.failure
            return f"{failure.kind}: {failure.message}" if failure else "It ran out of time."
        self.desk.conversation.history.touched |= {change.name for change in outcome.changes}
        done = workspace.injected.get(injection.path_in(ruling.step.code) or "")
        if done and (names := ", ".join(done.passed_over)):
            text = f"The skill {skill.name} did not define {names}: a variable has that name."
            self.desk.show(text)
            yield Notice(text)
        return None


def _only(given: dict[str, Any], allowed: tuple[str, ...]) -> None:
    if unknown := given.keys() - set(allowed):
        raise UsageError(f"There is no option {min(unknown)}. There are: {', '.join(allowed)}.")
