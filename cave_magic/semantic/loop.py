"""The agent's loop: ask the model, parse, judge, get approval, run, observe."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from cave_magic.events import Event, Notice, Result, StepWithheld
from cave_magic.semantic import prompt
from cave_magic.semantic.approval import Gate
from cave_magic.semantic.attendant import Attendant
from cave_magic.semantic.dialogue import Dialogue, Heard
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
    _empty_replies: int = 0

    def run(self) -> Generator[Event, None, Result]:
        for replies_left in reversed(range(self.max_steps)):
            if ending := self._out_of_tokens() or (yield from self.runtime.equip(self.gate)):
                return ending
            heard = yield from self.dialogue.ask()
            ending = yield from self._act(heard, may_retry=replies_left > 0)
            if ending and (yield from self._stands(ending)):
                return ending
        limit = f"No answer within the step limit of {self.max_steps}."
        return Result("step_limit", message=f"{limit} Reword the question, or raise --max-steps.")

    def _out_of_tokens(self) -> Result | None:
        if self.verifier.recorder.usage.uncached_tokens < self.max_tokens:
            return None
        limit = f"The run used up its {self.max_tokens:,} tokens."
        return Result("budget", message=f"{limit} Ask it to go on, or raise Cave.max_tokens.")

    def _act(self, heard: Heard, *, may_retry: bool) -> Generator[Event, None, Result | None]:
        reply = heard.reply
        if heard.ending == "refusal":
            return _REFUSED
        if reply.code:
            return (yield from self._step(reply, may_retry=may_retry))
        if reply.unclosed or heard.ending == "length":
            yield self.dialogue.tell(prompt.CUT_OFF)
            return None
        if reply.prose:
            return Result("answered", text=reply.prose)
        self._empty_replies += 1
        if self._empty_replies >= min(_EMPTY_REPLIES, self.max_steps):
            return _SILENT
        yield self.dialogue.tell(prompt.EMPTY)
        return None

    def _stands(self, ending: Result) -> Generator[Event, None, bool]:
        """An answer that fails a check goes back to the model."""
        if ending.stop_reason != "answered":
            return True
        yield from self.verifier.judge(ending)
        if self.verifier.is_final or not self.verifier.failed:
            return True
        yield self.dialogue.tell(self.verifier.for_model())
        return False

    def _step(self, reply: Reply, *, may_retry: bool) -> Generator[Event, None, Result | None]:
        draft = self.style.review(reply, may_retry=may_retry)
        if draft.stuck:
            return _STUCK
        if draft.code != reply.code:
            self.dialogue.amend(draft.code)
        if draft.repeats and draft.repeats.number == len(self.runtime.steps):
            yield self.dialogue.report(draft.repeats)
            return Result("answered")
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
            self.style.refused()
            yield self.dialogue.tell(ruling.refusal)
            return None
        doubt = self.style.doubt(step := ruling.step, may_retry=may_retry)
        yield self.dialogue.report(step, doubt)
        done = step.final and step.outcome and step.outcome.status == "ok"
        return Result("answered") if done and not (doubt or self.runtime.has_reading) else None
