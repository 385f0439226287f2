"""The agent's loop: ask the model, parse, judge, get approval, run, observe."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from cave_magic.events import Event, Notice, Result, StepWithheld
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import Gate
from cave_magic.semantic.attendant import Attendant
from cave_magic.semantic.dialogue import Dialogue
from cave_magic.semantic.parser import Reply
from cave_magic.semantic.style import Style
from cave_magic.semantic.verifier import Verifier

_REFUSED = Result("refusal", message="The model declined. Reword the question, or change model.")
_SILENT = Result("provider_error", message="The model's replies were empty. Try another model.")
_STUCK = Result(
    "step_limit",
    message="The model repeats code that failed. Reword the question, or change model.",
)
_EMPTY_REPLIES = 3


@dataclass
class Loop:
    dialogue: Dialogue
    runtime: Attendant
    gate: Gate
    style: Style
    verifier: Verifier
    max_steps: int
    max_tokens: int

    def run(self) -> Generator[Event, None, Result]:
        empty = 0
        for replies_left in reversed(range(self.max_steps)):
            if self.verifier.recorder.usage.uncached_tokens >= self.max_tokens:
                limit = f"The run used up its {self.max_tokens:,} tokens."
                return Result(
                    "budget", message=f"{limit} Ask it to go on, or raise Cave.max_tokens."
                )
            if ending := (yield from self.runtime.equip(self.gate)):
                return ending
            heard = yield from self.dialogue.ask()
            reply = heard.reply
            if heard.ending == "refusal":
                return _REFUSED
            if reply.code:
                result = yield from self._step(reply, may_retry=replies_left > 0)
                if result and (result := (yield from self._verified(result))):
                    return result
            elif reply.unclosed or heard.ending == "length":
                yield self.dialogue.tell(prompt.CUT_OFF)
            elif reply.prose:
                if result := (yield from self._verified(Result("answered", text=reply.prose))):
                    return result
            elif (empty := empty + 1) >= min(_EMPTY_REPLIES, self.max_steps):
                return _SILENT
            else:
                yield self.dialogue.tell(prompt.EMPTY)
        limit = f"No answer within the step limit of {self.max_steps}."
        return Result("step_limit", message=f"{limit} Reword the question, or raise --max-steps.")

    def _verified(self, result: Result) -> Generator[Event, None, Result | None]:
        if result.stop_reason != "answered":
            return result
        yield from self.verifier.judge(result)
        if self.verifier.is_final or not self.verifier.failed:
            return result
        yield self.dialogue.tell(self.verifier.for_model())
        return None

    def _step(self, reply: Reply, *, may_retry: bool) -> Generator[Event, None, Result | None]:
        draft = self.style.review(reply, may_retry=may_retry)
        if draft.stuck:
            return _STUCK
        if draft.code != reply.code:
            self.dialogue.amend(draft.code)
        try:
            number = len(self.runtime.steps) + 1
            step = self.runtime.judge(draft.code, number=number, final=draft.final)
        except SyntaxError as error:
            draft = replace(draft, objection=f"SyntaxError at line {error.lineno}: {error.msg}")
        if draft.objection:
            yield StepWithheld(draft.code, draft.objection)
            yield self.dialogue.tell(draft.objection)
            return None
        if draft.notice:
            yield Notice(draft.notice)
        ruling = yield from self.gate.put_through(step)
        if ending := self.runtime.team.ending or ruling.ending:
            return ending
        if ruling.refusal:
            yield self.dialogue.tell(ruling.refusal)
            return None
        doubt = self.style.doubt(step := ruling.step, may_retry=may_retry)
        yield self.dialogue.report(step, doubt)
        done = step.final and step.outcome and step.outcome.status == "ok"
        return Result("answered") if done and not (doubt or self.runtime.has_reading) else None
