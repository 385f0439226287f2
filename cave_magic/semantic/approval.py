"""Who decides on a step: policy first, then the approval mode, then a person or a function."""

import uuid
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Literal

from cave_magic.errors import UsageError
from cave_magic.events import Event, Result, StepDecided, StepFinished, StepProposed
from cave_magic.protocols import Person, Runtime
from cave_magic.roles import MODES
from cave_magic.semantic import prompt
from cave_magic.steps import Decision, Step, Verdict

Approve = Literal["ask", "safe", "all"] | Callable[[Step], bool | Decision]

_UNATTENDED_SECONDS = 300.0
INTERRUPTED = Result("interrupted", message="Stopped. Ask again to go on.")
_REJECTED = Result("rejected", message="Rejected. Ask again, or reject with a reason.")
GO_ON = (
    "Use `--approve safe` to run steps that stay in memory and can be undone, "
    'or `--approve all` for any step. In Python: approve="safe" or "all".'
)


class Concerns(Verdict):
    """What an earlier approval does not cover. No rule of policy asks."""


@dataclass(frozen=True)
class Ruling:
    """What became of a step. With neither an ending nor a refusal, it has run."""

    step: Step
    ending: Result | None = None
    refusal: str = ""
    """For the model, which may try again."""


@dataclass
class Gate:
    runtime: Runtime
    approve: Approve
    person: Person | None
    timeout: float | None

    def put_through(self, step: Step, *, on_record: bool = False) -> Generator[Event, None, Ruling]:
        """Run a step if it may run. `on_record`: the user has approved it for this cell before."""
        ruling = yield from self._rule(step, on_record)
        if ruling.ending or ruling.refusal:
            return ruling
        watched = ruling.step.state == "approved" and not callable(self.approve)
        timeout = self.timeout or (None if watched else _UNATTENDED_SECONDS)
        outcome = self.runtime.execute(ruling.step, timeout)
        yield StepFinished(step := replace(ruling.step, outcome=outcome))
        return Ruling(step, INTERRUPTED if outcome.status == "interrupted" else None)

    def _rule(self, step: Step, on_record: bool) -> Generator[Event, None, Ruling]:
        yield StepProposed(step)
        if step.verdict.action == "deny":
            return (yield from _deny(step))
        if on_record and step.verdict.action == "allow":
            return (yield from _settle(Ruling(replace(step, state="approved"))))
        if _needs_nobody(step, self.approve):
            return (yield from _settle(Ruling(replace(step, state="allowed"))))
        if not (self.person or callable(self.approve)):
            ending = Result("rejected", message=_nobody_to_ask(step))
            refusal = Ruling(replace(step, state="rejected"), ending)
            return (yield from _settle(refusal, "Nobody can approve it here."))
        return (yield from self._consult(step))

    def _consult(self, step: Step) -> Generator[Event, None, Ruling]:
        judged: str | None = step.code
        while (decision := self._decision(step)).action.startswith("approve"):
            if (code := step.code if decision.code is None else decision.code) != judged:
                try:
                    step = self.runtime.judge(code, number=step.number, final=step.final)
                except SyntaxError as error:
                    fault = Verdict("ask", (f"The edit has a syntax error: {error.msg}.",))
                    if callable(self.approve):
                        raise UsageError(fault.reasons[0]) from None
                    judged = None  # Whatever comes back next has to be judged anew.
                    step = replace(step, id=uuid.uuid4().hex, code=code, verdict=fault)
                    yield StepProposed(step)
                    continue
                step = replace(step, edited=True)
                yield StepProposed(step)
                if step.verdict.action == "deny":
                    return (yield from _deny(step))
            if decision.action == "approve_rest":
                self.approve = "all"
            return (yield from _settle(Ruling(replace(step, state="approved"))))
        step = replace(step, state="rejected")
        if decision.action == "stop":
            ruling = Ruling(step, INTERRUPTED)
        elif decision.reason.strip():
            ruling = Ruling(step, refusal=prompt.REJECTED + decision.reason)
        else:
            ruling = Ruling(step, _REJECTED)
        return (yield from _settle(ruling, decision.reason))

    def _decision(self, step: Step) -> Decision:
        if not callable(self.approve):
            assert self.person
            return self.person.decide(step)
        return _as_decision(self.approve(step))


def within(own: Approve, limit: Approve, person: Person | None) -> Approve:
    """The approval under which a step runs only if both would let it."""
    if not callable(own):
        return limit if callable(limit) else min(own, limit, key=MODES.index)

    def decide(step: Step) -> Decision:
        first = _as_decision(own(step))
        if not first.action.startswith("approve"):
            return first
        if first.code not in (None, step.code):
            step = replace(step, code=first.code or "", edited=True)
        if callable(limit):
            second = _as_decision(limit(step))
        elif _needs_nobody(step, limit) and not step.edited:
            second = Decision("approve")
        else:
            second = person.decide(step) if person else Decision("reject")
        return replace(second, code=first.code) if second.code is None else second

    return decide


def _needs_nobody(step: Step, approve: Approve) -> bool:
    unasked = approve == "all" or (approve == "safe" and step.effects.safe)
    return unasked and step.verdict.action == "allow"


def _as_decision(answer: object) -> Decision:
    if isinstance(answer, Decision):
        return answer
    if answer is not None and answer not in (True, False):
        # "no" is truthy, so nothing but a plain yes may count as one.
        raise UsageError(f"`approve` must return a bool or a Decision, not {answer!r}.")
    return Decision("approve" if answer else "reject")


def _settle(ruling: Ruling, reason: str = "") -> Generator[Event, None, Ruling]:
    yield StepDecided(ruling.step, reason)
    return ruling


def _deny(step: Step) -> Generator[Event, None, Ruling]:
    reason = " ".join(step.verdict.reasons)
    told = f"Policy denied this step, so it did not run. {reason}"
    return _settle(Ruling(replace(step, state="denied"), refusal=told), reason)


def _nobody_to_ask(step: Step) -> str:
    effects = step.effects
    causes = [
        *(reason.removesuffix(".") for reason in step.verdict.reasons),
        *(f"{each.kind}: {each.source}" for each in effects.outside),
        *(f"not known to be safe: {call}" for call in effects.unknown),
        *(f"unbounded collect: {call}" for call in effects.collects),
        *effects.irreversible,
    ]
    way_out = "use `--approve all`, which runs all that policy allows"
    if step.verdict.action == "ask" and not isinstance(step.verdict, Concerns):
        way_out = "change the rule that asks for it"
    return (
        f"Step {step.number} needs approval ({'; '.join(causes)}), and nobody can give it here. "
        f"Run it interactively, or {way_out}."
    )
