"""The runs so far, and the history that the model reads of them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from cave_magic.errors import UsageError
from cave_magic.events import Result
from cave_magic.messages import Request, Usage
from cave_magic.roles import Role
from cave_magic.semantic import prompt
from cave_magic.semantic.history import HARMLESS, Clearance, History, Turn
from cave_magic.transcript import RunRecord


@dataclass
class Conversation:
    history: History = field(default_factory=History)
    runs: list[RunRecord] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    sent: Request | None = None
    skills: list[str] = field(default_factory=list)
    """The active ones."""
    role: Role | None = None
    """Of the latest run."""
    made: dict[str, dict[str, int]] = field(default_factory=dict)
    """By the id of each run in a role: the variables that it made, and their objects' ids."""
    created: set[str] = field(default_factory=set)
    """The variables that its runs have brought into being."""

    @classmethod
    def resumed(cls, runs: Sequence[RunRecord], present: Collection[str]) -> Conversation:
        """Carry on from stored runs, in a namespace that has the variables in `present`."""
        conversation = cls(runs=list(runs), usage=sum((run.usage for run in runs), Usage()))
        conversation.skills = list(runs[-1].skills) if runs else []
        history, gone = conversation.history, dict[Clearance, set[str]]()
        for run in runs:
            if not run.turns:
                continue  # No model has read its question.
            clearance = Clearance.of(run.privacy, run.scope)
            history.begin_run(run.id)
            history.add_question(run.question, clearance)
            for role, text in run.turns:
                if role == "assistant":
                    history.add_reply(text, clearance)
                elif not (run.agent and text.startswith(prompt.RECALLED)):
                    history.add(Turn(role, "observation", text, clearance))
            if run.undone:
                conversation.tell(prompt.UNDONE)
            # Only names that the model has met: another may have been withheld from it.
            met = {run.into, *re.findall(r"\w+", " ".join(text for _, text in run.turns))}
            missing = (name for name in run.variables if name in met and name not in present)
            gone.setdefault(clearance, set()).update(missing)
        for clearance, names in gone.items():
            if names:
                history.add(Turn("user", "observation", prompt.gone(names), clearance))
        return conversation

    def tell(self, notice: str) -> None:
        """One of our own fixed sentences, which goes out with the next question."""
        self.history.add(Turn("user", "observation", notice, HARMLESS))

    def switch_to(self, role: Role | None) -> None:
        """One role's skills and memories must not reach another."""
        if role != self.role:
            for skill in self.role.skills or () if self.role else ():
                self.deactivate(skill)
            self.role, self.history.stale = role, True
            turns = self.history.turns
            turns[:] = [turn for turn in turns if not turn.text.startswith(prompt.RECALLED)]

    def note_made(self, run: RunRecord, result: Result, namespace: Mapping[str, object]) -> None:
        changes = [c for step in result.steps if step.outcome for c in step.outcome.changes]
        is_bound = result.stop_reason == "answered" and result.value is not None
        bound = {run.into} if run.into and is_bound else set()
        self.created |= {change.name for change in changes if change.kind == "created"} | bound
        if run.agent:
            names = ({change.name for change in changes} | bound) & namespace.keys()
            self.made[run.id] = {name: id(namespace[name]) for name in names}

    def made_by(self, role: str, question: str) -> dict[str, int]:
        """Before this question was first asked, so that a cell has the same scope each time."""
        runs = takewhile(lambda run: run.question != question, self.runs)
        made = (self.made.get(run.id, {}) for run in runs if run.agent == role)
        return {name: identity for each in made for name, identity in each.items()}

    def activate(self, skill: str) -> None:
        if skill not in self.skills:
            self.skills.append(skill)

    def deactivate(self, skill: str) -> None:
        self.skills = [name for name in self.skills if name != skill]
        self.history.stale |= any(what == f"skill {skill}" for what, _ in self.history.shown)

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Change every text of the conversation, which starts a new prefix."""
        history = self.history
        for turns in (history.turns, history.latest):
            turns[:] = [replace(turn, text=change(turn.text)) for turn in turns]
        self.runs[:] = [run.with_text(change) for run in self.runs]
        self.sent, history.stale = None, True

    def find(self, run_id: str | None) -> RunRecord:
        """The run with this id, or with None the last one that has code to show for itself."""
        for run in reversed(self.runs):
            ran = run.stop_reason == "answered" and run.steps and not run.undone
            if run.id == run_id or (run_id is None and ran):
                return run
        raise UsageError("There is no such run with code in this conversation.")

    def mark(self, run_id: str | None, *, undone: bool) -> None:
        """Note that undo or redo has moved a run, if it is one of this conversation's."""
        for index, run in enumerate(self.runs):
            if run.id == run_id:
                self.runs[index] = replace(run, undone=undone)
                self.tell(prompt.UNDONE if undone else prompt.REDONE)


class Label(str):
    """The name of an entry in undo's history. It comes back on undo, with what belongs to it."""

    run_id: str | None = None
    other_side: tuple[Conversation, dict[str, str]] | None = None
    """Of a load: the conversation and the notes that the next undo or redo brings back."""
