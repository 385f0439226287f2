"""Runs a cell's approved steps again, checking each result that a later step was written from."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from cave_magic.events import Event, Notice, Observed, Replaying, Result
from cave_magic.runtime.scoped import ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import Concerns, Gate
from cave_magic.semantic.history import History, Turn
from cave_magic.semantic.observation import observe
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.semantic.replay.standing import Repeated
from cave_magic.steps import Step
from cave_magic.store.approved import Approved, ApprovedStep

_OBSERVATION_TOKENS = 400
_KEPT = (
    "This answer was kept as code in a cell of its own, so nothing ran here. --fresh asks again."
)
_NOT_COVERED = "It does more than this watch has been allowed so far."
_OLD_PROSE = "The figures have changed, so the earlier explanation is left out. --fresh asks again."


@dataclass
class Rerun:
    entry: Approved
    plan: Plan
    runtime: ScopedRuntime
    gate: Gate
    history: History
    proof: Evidence
    ran_before: bool
    """In this kernel."""

    def run(self) -> Generator[Event, None, Result | str]:
        """Ends with a result, or with why the model is needed after all."""
        if self.entry.kept:
            return Result("kept", message=_KEPT)
        yield Replaying(self.entry.approved_at)
        self.history.add_question(self.plan.question, self.plan.clearance)
        done: list[Step] = []
        for number, recorded in enumerate(self.entry.steps, 1):
            try:
                step = self._judge(recorded, number)
            except SyntaxError:
                return f"step {number} is not valid Python here"
            reply = prompt.step(step.code, final=step.final)
            self.history.add_reply(
                prompt.EDITED_CODE if recorded.withheld else reply, self.plan.clearance
            )
            step = self._with_concerns(replace(step, edited=recorded.withheld), recorded, done)
            ruling = yield from self.gate.put_through(step, on_record=recorded.by_person)
            if ruling.ending:
                return ruling.ending
            done.append(step := ruling.step)
            if not (outcome := step.outcome):
                yield self._tell(ruling.refusal)
                return f"step {number} was {step.state}"
            self.history.touched |= {change.name for change in outcome.changes}
            workspace, privacy = self.runtime.workspace, self.runtime.privacy
            value = self.proof.recorder.values.get(number, "")
            yield self._tell(observe(step, workspace, privacy, _OBSERVATION_TOKENS, value))
            if outcome.status != "ok":
                return f"step {number} now fails"
            same = self.proof.results[number] == recorded.result
            same &= recorded.made in ("", self.proof.made[number])
            if isinstance(self.entry, Repeated) and not same:
                same = self.entry.stands_without(step, workspace.namespace)
            if not same and number < len(self.entry.steps):
                return f"step {number} gives another result than the next was written from"
        if self.entry.prose and self.proof.prose_basis(done) != self.entry.prose_basis:
            yield Notice(_OLD_PROSE)
            return Result("answered")
        if self.entry.prose:
            self.history.add_reply(self.entry.prose, self.plan.clearance)
        return Result("answered", text=self.entry.prose)

    def _judge(self, recorded: ApprovedStep, number: int) -> Step:
        """Under `--with`, a step may replace what it made itself the last time."""
        runtime, scope = self.runtime, self.runtime.scope
        step = runtime.judge(recorded.code, number=number, final=recorded.final)
        if scope is None or not self.ran_before:
            return step
        try:
            runtime.scope = scope | (step.effects.overwrites - step.effects.reads)
            return runtime.judge(recorded.code, number=number, final=recorded.final)
        finally:
            runtime.scope = scope

    def _with_concerns(self, step: Step, recorded: ApprovedStep, done: list[Step]) -> Step:
        """What an old approval does not cover."""
        concerns = self._concerns(step, recorded, done)
        if not concerns or self.gate.approve == "all" or step.verdict.action != "allow":
            return step
        return replace(step, verdict=Concerns("ask", tuple(concerns)))

    def _concerns(self, step: Step, recorded: ApprovedStep, done: list[Step]) -> list[str]:
        effects, concerns = step.effects, []
        if isinstance(self.entry, Repeated):
            return [] if self.entry.covers(effects) else [_NOT_COVERED]
        if effects.outside or effects.unknown:
            concerns.append("It may act outside memory, so it needs approval each time.")
        if effects.irreversible and recorded.undoable:
            concerns.append("It could be undone when it was approved, but not now.")
        remade = {name for each in done for name in each.effects.creates | each.effects.overwrites}
        inputs = set(self.entry.inputs)
        # An input may be read in one step and replaced in a later one, or by the answer.
        changed = (effects.mutates - remade) | (effects.overwrites & inputs)
        if step.number == len(self.entry.steps):
            changed |= inputs & {self.plan.into}
        if self.ran_before and changed:
            concerns.append(f"It has already changed {', '.join(sorted(changed))} once.")
        return concerns

    def _tell(self, text: str) -> Observed:
        self.history.add(Turn("user", "observation", text, self.plan.clearance))
        return Observed(self.runtime.workspace.redactor.redact(text))
