"""The help that only a small model needs. To remove it, delete this package and its one use."""

import ast

from cave_magic.semantic import prompt
from cave_magic.semantic.coach import calls, doubts, examples, repairs, values
from cave_magic.semantic.coach.reading import read
from cave_magic.semantic.coach.wording import follows_up
from cave_magic.semantic.parser import Reply
from cave_magic.semantic.style import Draft, Style
from cave_magic.steps import Step

_EXAMPLES = 4
_CODE_ONLY = r"""
root ::= "```python\n" line{1,40} "```"
line ::= [^`\n]* "\n"
"""


class Coach(Style):
    system = "Answer with short Python code that uses the existing variables."

    def begin(self, question: str, last: tuple[str, str] | None) -> None:
        self._sees_values = self.runtime.privacy == "values"
        self._last = last if follows_up(question) else None
        self._variables = self.runtime.variables()
        self._reading = read(question, self._variables, self._last, values=self._sees_values)
        self._tools = calls.toolbox(self._variables, question)
        self._objected = self._doubted = False

    def reminder(self, *, wants_object: bool = False) -> str:
        return ""

    def examples(self) -> list[tuple[str, str]]:
        chosen = calls.EXAMPLES if self._tools else []
        if self._reading.tables:
            chosen = examples.likest(self._reading, self._variables, _EXAMPLES)[::-1]
        shown = [(ask, prompt.fenced(code)) for ask, code in chosen]
        return [*shown[1:], self._last] if self._last else shown

    def grammar(self) -> str | None:
        return calls.grammar(self._tools) if self._tools else _CODE_ONLY

    def review(self, reply: Reply) -> Draft:
        code = reply.code or ""
        try:
            body = ast.parse(code).body
        except (SyntaxError, ValueError):
            return Draft(code, final=True)
        if self._tools and all(isinstance(s, ast.Expr) and s.lineno == s.end_lineno for s in body):
            return Draft(calls.gathered(code), final=True)
        code = repairs.repair(
            code, repairs.Setting(self._reading, self.runtime.workspace.namespace)
        )
        if not self._sees_values:
            return Draft(code, final=True)
        code, absent = values.check(code, self._reading, self._variables)
        if not self._objected and (mendable := [each for each in absent if each.candidates]):
            self._objected, first = True, mendable[0]
            options = " or ".join(map(repr, first.candidates))
            return Draft(
                code, True, self._again(f"{first.label} has no {first.value!r}. Use {options}.")
            )
        notes = [f"{each.value!r} does not occur in {each.label!r}." for each in absent]
        return Draft(code, final=True, notice=" ".join(notes))

    def doubt(self, step: Step) -> str:
        assert step.outcome
        if step.outcome.status != "ok":
            return self._again("")
        changed = any(change.kind != "created" for change in step.outcome.changes)
        # A second try would repeat what the first one changed, or overrule the user's own code.
        if self._doubted or changed or step.edited or step.effects.outside:
            return ""
        cause = doubts.wrong_kind(self._reading, step.outcome)
        self._doubted = bool(cause)
        return cause and self._again(cause)

    def _again(self, cause: str) -> str:
        question = self._reading.question
        return f"{cause} {question if len(question) < 200 else ''}".strip()
