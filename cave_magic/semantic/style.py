"""How a model is addressed. A capable one needs the protocol and nothing else."""

from dataclasses import dataclass

from cave_magic.runtime.scoped import ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.history import Exchange
from cave_magic.semantic.parser import Reply
from cave_magic.steps import Step


@dataclass(frozen=True)
class Draft:
    """A reply's code on its way to the user."""

    code: str
    final: bool
    objection: str = ""
    """Why it goes back to the model instead."""
    stuck: bool = False
    """The model has run out of ideas, so the run ends."""
    repeats: Step | None = None
    """The model stands by this step, which has run, so its result is the answer."""
    notice: str = ""
    """What the user should know of it."""


class Style:
    system = prompt.SYSTEM

    def __init__(self, runtime: ScopedRuntime) -> None:
        self.runtime = runtime

    def begin(self, question: str, last: Exchange | None) -> None:
        """Called once, before any other call."""

    def reminder(self, *, wants_object: bool = False) -> str:
        """What to say just before the question."""
        if self.runtime.privacy == "schema":
            return prompt.SCHEMA_ONLY
        return prompt.WANTS_OBJECT if wants_object else ""

    def examples(self) -> list[tuple[str, str]]:
        """Questions and replies to put before this one."""
        return []

    def grammar(self) -> str | None:
        return None

    def review(self, reply: Reply, *, may_retry: bool) -> Draft:
        return Draft(reply.code or "", reply.final)

    def refused(self) -> None:
        """The user or a rule turned a step down, and the model is told why."""

    def doubt(self, step: Step, *, may_retry: bool) -> str:
        """After a step has run: what the model should be told, before it tries again."""
        return ""
