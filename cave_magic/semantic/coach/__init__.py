"""The help that only a small model needs. To remove it, delete this package and its one use."""

import ast
from dataclasses import replace

from cave_magic.semantic import prompt
from cave_magic.semantic.coach import calls, doubts, examples, omissions, repairs, shapes, values
from cave_magic.semantic.coach.reading import read
from cave_magic.semantic.coach.wording import follows_up, is_elliptical, wants_prose
from cave_magic.semantic.history import Exchange
from cave_magic.semantic.parser import Reply
from cave_magic.semantic.style import Draft, Style
from cave_magic.steps import Step

_EXAMPLES = 3
_CODE_ONLY = r"""
root ::= "```python\n" [^`\n] line{1,24} "```"
line ::= [^`\n]* "\n"
"""


class Coach(Style):
    system = "Answer with short Python code that uses the existing variables."

    def begin(self, question: str, last: Exchange | None) -> None:
        self._last = last if follows_up(question) else None
        self._variables = self.runtime.variables()
        sees_values = self.runtime.privacy == "values"
        self._reading = reading = read(
            question, self._variables, self._last, sees_values=sees_values
        )
        self._tools = calls.toolbox(self._variables, question)
        self._prose = wants_prose(question)
        self._examples = calls.EXAMPLES if self._tools else []
        # `What about 2020?` has its best example just above it.
        elliptical = self._last and is_elliptical(question)
        if reading.tables and not self._prose and not elliptical:
            self._examples = examples.likest(
                reading, self._variables, self._last, 1 if self._last else _EXAMPLES
            )
        self._withheld: tuple[Draft, int] | None = None
        self._objected = self._doubted = False
        self._failed: set[str] = set()
        self._retries = 0
        self._held_to_form = False

    def reminder(self, *, wants_object: bool = False) -> str:
        if self._prose:
            return "Reply in words this time."
        return self._last.result if self._last and self._examples else ""

    def examples(self) -> list[tuple[str, str]]:
        shown = [(ask, prompt.fenced(code)) for ask, code in reversed(self._examples)]
        if self._last and shown:
            # What stands last is what gets built on, so that is the answer before or its sequel.
            sequel = self._last.reply.rstrip("`\n") in shown[-1][1]
            shown.insert(0 if sequel else len(shown), (self._last.question, self._last.reply))
        return shown

    def grammar(self) -> str | None:
        if self._prose:
            return None
        if self._tools:
            return calls.grammar(self._tools)
        if self._held_to_form:
            return shapes.grammar([code for _, code in self._examples[:1]], self._reading)
        return _CODE_ONLY

    def review(self, reply: Reply, *, may_retry: bool) -> Draft:
        code, self._held_to_form = reply.code or "", False
        try:
            body = ast.parse(code).body
        except (SyntaxError, ValueError):
            return Draft(code, final=True)
        if self._tools and all(isinstance(s, ast.Expr) and s.lineno == s.end_lineno for s in body):
            return Draft(calls.gathered(code), final=True)
        reading, namespace = self._reading, self.runtime.workspace.namespace
        code = repairs.repair(code, repairs.Setting(reading, namespace))
        code, absent = values.check(code, reading, self._variables)
        if code in self._failed:
            return Draft(code, final=True, stuck=True)
        faults = [each.remedy for each in absent if each.candidates]
        omitted = omissions.find(code, reading) if reading.tables else []
        faults += omitted
        notes = [*map(str, absent), *(f"Check this code. {fault}" for fault in omitted[:1])]
        draft = Draft(code, final=True, notice=" ".join(notes))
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
            return self._again("")
        changed = any(change.kind != "created" for change in step.outcome.changes)
        # A second try would repeat what the first one changed, or overrule the user's own code.
        if self._doubted or not may_retry or changed or step.edited or not step.effects.safe:
            return ""
        cause = doubts.wrong_kind(self._reading, step.outcome) if self._reading.tables else ""
        self._doubted = bool(cause)
        return cause and self._again(cause)

    def _again(self, cause: str) -> str:
        question = self._reading.question
        self._retries += 1
        # Left free, a small model writes its mistake again. A long task fits no example's form.
        self._held_to_form = self._retries == 1 and bool(self._examples) and self._reading.is_short
        return f"{question if self._reading.is_short else ''} {cause}".strip()
