"""Holds a run's answer to its checks and its type, and words what comes of that."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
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
    looking: Callable[[], AbstractContextManager[None]]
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
        outcome = step.outcome if step else None
        value = outcome.value if outcome else None
        text = ending.text or (outcome and outcome.output.strip()) or None
        self._value = text if value is None else value
        if plan.returns:
            checked, self._value = plan.returns.judge(self._value)
            # The last step may only have looked around, before an answer in words.
            if not checked.passed and ending.text and plan.returns.judge(text)[0].passed:
                checked, self._value = plan.returns.judge(text)
            typed.append(checked)
        # Mere words are not bound, so a check of that name is about the variable as it is.
        into = plan.into if plan.returns or value is not None else None
        with self.looking() if plan.checks else nullcontext():
            self.checks = (*typed, *plan.checks.judge(self._value, into))
        return [ChecksJudged(self.checks)] if self.checks else []

    def for_model(self) -> str:
        """An error's message may quote any variable, so a restricted run gets only its class."""
        failed = self.failed
        if self.plan.clearance != Clearance():
            failed = [replace(each, detail=each.detail.partition(":")[0]) for each in failed]
        lines = [f"The user's check failed: {each}" for each in failed]
        return "\n".join([*lines, "Correct your work. In a check, `_` is your answer."])

    def has_failed(self, result: Result) -> bool:
        """The run has ended with a check still failing, and not at the user's word."""
        return bool(self.failed) and result.stop_reason not in ("interrupted", "rejected")

    def concluded(self, result: Result) -> Result:
        """A run that has run out of steps or of ideas ends as its checks stand."""
        result = replace(result, checks=self.checks)
        if self.failed:
            message = f"A check fails: {'; '.join(map(str, self.failed))}."
            if result.stop_reason not in ("answered", "step_limit"):
                return replace(result, message=f"{result.message} {message}")
            result = replace(result, stop_reason="check_failed", message=message)
            return replace(result, value=None, text="") if self.plan.feedback else result
        is_typed = self.plan.returns and result.stop_reason == "answered"
        return replace(result, value=self._value) if is_typed else result


def _adds_nothing(step: Step | None, earlier: Step | None) -> bool:
    if step is None or earlier is None or step is earlier:
        return step is earlier
    return step.code == earlier.code and not (step.outcome and step.outcome.changes)
