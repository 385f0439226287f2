"""The help that only a small model needs. Nothing outside this package depends on it."""

from cave_magic.semantic import prompt
from cave_magic.semantic.coach import examples, slots
from cave_magic.semantic.coach.reading import read
from cave_magic.semantic.coach.wording import follows_up
from cave_magic.semantic.parser import Reply
from cave_magic.semantic.style import Draft, Style

_EXAMPLES = 4
_CODE_ONLY = r"""
root ::= "```python\n" line{1,24} "```"
line ::= [^`\n]* "\n"
"""


class Coach(Style):
    system = "Answer with short Python code that uses the existing variables."

    def begin(self, question: str, last: tuple[str, str] | None) -> None:
        self._values = self.runtime.privacy == "values"
        self._last = last if follows_up(question) else None
        self._variables = self.runtime.variables()
        favoured = self._last[1] if self._last else ""
        self._reading = read(question, self._variables, values=self._values, favoured=favoured)

    def reminder(self, *, wants_object: bool = False) -> str:
        return ""

    def examples(self) -> list[tuple[str, str]]:
        chosen = []
        if self._reading.tables:
            filled = slots.fill(self._reading, self._variables, values=self._values)
            ranked = examples.ranked(self._reading, filled)[:_EXAMPLES]
            chosen = [(ask, prompt.fenced(code)) for ask, code in reversed(ranked)]
        return [*chosen[1:], self._last] if self._last else chosen

    def grammar(self) -> str | None:
        return _CODE_ONLY

    def review(self, reply: Reply) -> Draft:
        return Draft(reply.code or "", final=True)
