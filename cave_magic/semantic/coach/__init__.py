"""The help that only a small model needs. To remove it, delete this package and its one use.

Before the request, `reading` links the question's words to columns and values, `parts` sorts those
into filters, keys and measures, and `examples` fills the likest of the `recipes` with them. After
the reply come `repairs`, then objections from `values` and `omissions`, then `doubts`.
"""

import ast
from dataclasses import replace

from cave_magic.semantic import prompt
from cave_magic.semantic.coach import (
    calls,
    doubts,
    examples,
    omissions,
    repairs,
    sequels,
    shapes,
    values,
)
from cave_magic.semantic.coach.reading import read
from cave_magic.semantic.coach.wording import wants_prose
from cave_magic.semantic.history import Exchange
from cave_magic.semantic.parser import Reply
from cave_magic.semantic.style import Draft, Style
from cave_magic.steps import Step


class Coach(Style):
    system = "Answer with short Python code that uses the existing variables."

    def begin(self, question: str, last: Exchange | None) -> None:
        # A grammar may quote the question word by word, where no later redaction would know a key.
        question = self.runtime.workspace.redactor.redact(question)
        self._last = last if sequels.follows_up(question) else None
        self._variables = self.runtime.variables()
        sees_values = self.runtime.privacy == "values"
        self._reading = reading = read(
            question, self._variables, self._last, sees_values=sees_values
        )
        # Its grammar quotes the values that an argument may take.
        self._tools = (
            calls.Toolbox.of(self._variables, question, self._last) if sees_values else None
        )
        self._prose = wants_prose(question)
        self._examples = self._tools.examples() if self._tools else []
        # `What about 2020?` has its best example just above it.
        elliptical = self._last and sequels.is_elliptical(question)
        if on_fit := self._last and sequels.about_fit(question, self._last):
            self._examples = on_fit
        elif reading.tables and not self._prose and not elliptical:
            self._examples = examples.likest(reading, self._variables, self._last)
        self._likest = self._examples[0][1] if self._examples else ""
        self._withheld: tuple[Draft, int] | None = None
        self._doubted: Step | None = None
        self._objected = self._overruled = False
        self._failed: set[str] = set()
        self._retries = 0
        self._held_to_form = self._lacked_name = False

    def reminder(self, *, wants_object: bool = False) -> str:
        if self._prose:
            return "Reply in words this time."
        return self._last.result if self._last and self._recalls_last() else ""

    def examples(self) -> list[tuple[str, str]]:
        shown = [(ask, prompt.fenced(code)) for ask, code in reversed(self._examples)]
        if self._last and self._recalls_last():
            shown.append((self._last.question, self._last.reply))
        return shown

    def _recalls_last(self) -> bool:
        """What stands last is what gets built on, so that is the answer before or its sequel."""
        figures = self._last and sequels.figures(self._last)
        return bool(self._likest) and not (figures and figures in self._likest)

    def grammar(self) -> str | None:
        if self._prose:
            return None
        if self._tools:
            return self._tools.grammar()
        if self._reading.keys and not self._lacked_name:
            return shapes.keyed(self._reading, self._likest if self._held_to_form else "")
        if self._held_to_form:
            return shapes.like(self._likest, self._reading)
        long_task = self._reading.tables and not self._reading.is_short
        return shapes.NO_IMPORTS if long_task and not self._lacked_name else shapes.CODE_ONLY

    def review(self, reply: Reply, *, may_retry: bool) -> Draft:
        code, self._held_to_form = reply.code or "", False
        try:
            body = ast.parse(code).body
        except SyntaxError, ValueError:
            return Draft(code, final=True)
        tools = self._tools
        if tools and calls.are_calls(body):
            faults = tools.faults(code)
            draft = Draft(tools.gathered(code), final=True, notice=_caution(faults))
            if draft.code in self._failed:
                return replace(draft, stuck=True)
            draft = self._judged(draft, faults, may_retry=may_retry)
            self._tools = tools.with_room_for(code) if draft.objection else tools.afresh()
            return draft
        reading, namespace = self._reading, self.runtime.workspace.namespace
        code = repairs.repair(code, repairs.Setting(reading, namespace, self._likest))
        code, absent = values.check(code, reading, self._variables)
        if code in self._failed:
            return Draft(code, final=True, stuck=True)
        if self._doubted and code == self._doubted.code:
            return Draft(code, final=True, repeats=self._doubted)
        omitted = omissions.find(code, reading) if reading.tables and not self._overruled else []
        notice = " ".join([*map(str, absent), _caution(omitted)]).strip()
        faults = [each.remedy for each in absent if each.candidates] + omitted
        return self._judged(Draft(code, final=True, notice=notice), faults, may_retry=may_retry)

    def _judged(self, draft: Draft, faults: list[str], *, may_retry: bool) -> Draft:
        if faults and may_retry and not self._objected:
            self._objected, self._withheld = True, (draft, len(faults))
            return replace(draft, objection=self._again(" ".join(faults[:2])))
        # An objection is only a guess, so a second draft that is no better gives way to the first.
        withheld, self._withheld, self._objected = self._withheld, None, True
        return withheld[0] if withheld and len(faults) >= withheld[1] else draft

    def doubt(self, step: Step, *, may_retry: bool) -> str:
        assert step.outcome
        if step.outcome.status != "ok":
            self._failed.add(step.code)
            failure = step.outcome.failure
            self._lacked_name |= bool(failure and failure.kind == "NameError")
            return self._again("")
        changed = any(change.kind != "created" for change in step.outcome.changes)
        # A second try would repeat what the first one changed, or overrule the user's own code.
        by_user = step.edited or self._overruled
        if self._doubted or not may_retry or changed or by_user or not step.effects.safe:
            return ""
        cause = doubts.wrong_kind(self._reading, step.outcome) if self._reading.tables else ""
        self._doubted = step if cause else None
        return cause and self._again(cause)

    def refused(self) -> None:
        self._overruled = True  # The reason given may contradict the question's wording.

    def _again(self, cause: str) -> str:
        question = self._reading.question
        self._retries += 1
        # Left free, a small model writes its mistake again.
        self._held_to_form = self._retries == 1 and self._example_fits()
        return f"{question if self._reading.is_short else ''} {cause}".strip()

    def _example_fits(self) -> bool:
        """A second try is not held to a form that has no place for a column that was named."""
        named = [m for m in self._reading.columns if m.sure and self._reading.is_short]
        held = {mention.start for mention in named if str(mention.column.label) in self._likest}
        return bool(self._likest) and all(mention.start in held for mention in named)


def _caution(omitted: list[str]) -> str:
    return f"This code may not fit your question. A likely fix: “{omitted[0]}”" if omitted else ""
