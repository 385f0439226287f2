"""Runs a cell's approved steps again, checking each result that a later step was written from."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from cave_magic.events import Event, Notice, Observed, Replaying, Result, StepFinished
from cave_magic.runtime.workspace import ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import Gate
from cave_magic.semantic.history import History, Turn
from cave_magic.semantic.loop import INTERRUPTED
from cave_magic.semantic.observation import observe
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.steps import Step, Verdict
from cave_magic.store.approved import Approved

_OBSERVATION_TOKENS = 400
_KEPT = (
    "This answer was kept as code in a cell of its own, so nothing ran here. --fresh asks again."
)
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
        self.history.add(Turn("user", "question", self.plan.question, self.plan.clearance))
        done: list[Step] = []
        for number, recorded in enumerate(self.entry.steps, 1):
            try:
                step = self.runtime.judge(recorded.code, number=number, final=recorded.final)
            except SyntaxError:
                return f"step {number} is not valid Python here"
            self.history.add_reply(prompt.step(step.code, final=step.final), self.plan.clearance)
            step = self._with_concerns(step, done)
            ruling = yield from self.gate.rule(step, on_record=recorded.by_person)
            if ruling.action == "retry":
                yield self._tell(ruling.message)
                return f"step {number} was {ruling.step.state}"
            if ruling.action != "run":
                return Result(ruling.action, message=ruling.message or INTERRUPTED.message)
            outcome = self.runtime.execute(ruling.step, self.gate.timeout_for(ruling.step))
            done.append(step := replace(ruling.step, outcome=outcome))
            yield StepFinished(step)
            if outcome.status == "interrupted":
                return INTERRUPTED
            self.history.touched |= {change.name for change in outcome.changes}
            workspace, privacy = self.runtime.workspace, self.runtime.privacy
            yield self._tell(observe(step, workspace, privacy, _OBSERVATION_TOKENS))
            if outcome.status != "ok":
                return f"step {number} now fails"
            same = self.proof.results[number] == recorded.result
            same &= recorded.made in ("", self.proof.made[number])
            if not same and number < len(self.entry.steps):
                return f"step {number} gives another result than the next was written from"
        if self.entry.prose and self.proof.prose_basis(done) != self.entry.prose_basis:
            yield Notice(_OLD_PROSE)
            return Result("answered")
        if self.entry.prose:
            self.history.add_reply(self.entry.prose, self.plan.clearance)
        return Result("answered", text=self.entry.prose)

    def _with_concerns(self, step: Step, done: list[Step]) -> Step:
        """What an old approval does not cover."""
        effects, concerns = step.effects, []
        if effects.outside or effects.unknown:
            concerns.append("It may act outside memory, so it needs approval each time.")
        remade = {name for each in done for name in each.effects.creates | each.effects.overwrites}
        changed = (effects.mutates | (effects.overwrites & effects.reads)) - remade
        if self.ran_before and changed:
            concerns.append(f"It has already changed {', '.join(sorted(changed))} once.")
        if not concerns or self.gate.approve == "all" or step.verdict.action != "allow":
            return step
        return replace(step, verdict=Verdict("ask", tuple(concerns)))

    def _tell(self, text: str) -> Observed:
        self.history.add(Turn("user", "observation", text, self.plan.clearance))
        return Observed(self.runtime.workspace.redactor.redact(text))
