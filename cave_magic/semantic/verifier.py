"""Holds a run's answer to its checks and its type, and words what comes of that."""

from dataclasses import dataclass, replace

from cave_magic.events import Checked, ChecksJudged, Result
from cave_magic.semantic.history import Clearance
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.recorder import Recorder
from cave_magic.steps import Step


@dataclass
class Verifier:
    plan: Plan
    recorder: Recorder
    checks: tuple[Checked, ...] = ()
    """As last judged."""
    is_final: bool = False
    """A failure is not to go back to the model, or has done so in vain."""
    _value: object = None
    _judged: Step | None = None

    @property
    def failed(self) -> list[Checked]:
        return [check for check in self.checks if not check.passed]

    def judge(self, ending: Result) -> list[ChecksJudged]:
        """Gives no event where there is nothing to check."""
        plan, step = self.plan, self.recorder.last_step
        self.is_final = not plan.feedback or bool(self.failed and _adds_nothing(step, self._judged))
        self._judged, typed = step, []
        self._value = step.outcome.value if step and step.outcome else None
        if self._value is None:
            self._value = (
                ending.text or (step and step.outcome and step.outcome.output.strip()) or None
            )
        if plan.returns:
            checked, self._value = plan.returns.judge(self._value)
            typed.append(checked)
        self.checks = (*typed, *plan.checks.judge(self._value))
        return [ChecksJudged(self.checks)] if self.checks else []

    def for_model(self) -> str:
        """An error's message may quote any variable, so a restricted run gets only its class."""
        failed = self.failed
        if self.plan.clearance != Clearance():
            failed = [replace(each, detail=each.detail.partition(":")[0]) for each in failed]
        lines = [f"The user's check failed: {each}" for each in failed]
        return "\n".join([*lines, "Correct your work. In a check, `_` is your answer."])

    def concluded(self, result: Result) -> Result:
        """A run that has run out of steps or of ideas ends as its checks stand."""
        result = replace(result, checks=self.checks)
        if self.failed and result.stop_reason in ("answered", "step_limit"):
            message = f"A check fails: {'; '.join(map(str, self.failed))}."
            result = replace(result, stop_reason="check_failed", message=message)
            return replace(result, value=None, text="") if self.plan.feedback else result
        is_typed = self.plan.returns and result.stop_reason == "answered"
        return replace(result, value=self._value) if is_typed else result


def _adds_nothing(step: Step | None, earlier: Step | None) -> bool:
    if step is None or earlier is None or step is earlier:
        return step is earlier
    return step.code == earlier.code and not (step.outcome and step.outcome.changes)
