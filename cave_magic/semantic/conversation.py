"""The runs so far, and the history that the model reads of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from cave_magic.errors import UsageError
from cave_magic.messages import Request, Usage
from cave_magic.semantic import prompt
from cave_magic.semantic.history import HARMLESS, Clearance, History, Turn
from cave_magic.transcript import RunRecord


@dataclass
class Conversation:
    history: History = field(default_factory=History)
    runs: list[RunRecord] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    sent: Request | None = None

    @classmethod
    def resumed(cls, runs: Sequence[RunRecord], present: Collection[str]) -> "Conversation":
        """Carry on from stored runs, in a namespace that has the variables in `present`."""
        conversation = cls(runs=list(runs))
        history, gone = conversation.history, dict[Clearance, set[str]]()
        for run in runs:
            clearance = Clearance.of(run.privacy, run.scope)
            history.add(Turn("user", "question", run.question, clearance))
            for role, text in run.turns:
                kind = "reply" if role == "assistant" else "observation"
                history.add(Turn(role, kind, text, clearance))  # type: ignore[arg-type]
            if run.undone:
                conversation.tell(prompt.UNDONE)
            gone.setdefault(clearance, set()).update(n for n in run.variables if n not in present)
        for clearance, names in gone.items():
            if names:
                history.add(Turn("user", "observation", prompt.gone(names), clearance))
        return conversation

    def tell(self, notice: str) -> None:
        """One of our own fixed sentences, which goes out with the next question."""
        self.history.add(Turn("user", "observation", notice, HARMLESS))

    def find(self, run_id: str | None) -> RunRecord:
        """The run with this id, or with None the last one that has code to show for itself."""
        for run in reversed(self.runs):
            ran = run.stop_reason == "answered" and run.steps and not run.undone
            if run.id == run_id or (run_id is None and ran):
                return run
        raise UsageError("There is no such run with code in this conversation.")

    def mark(self, question: str, *, undone: bool) -> RunRecord | None:
        """Note that undo or redo has moved the run that asked this."""
        asked = [i for i, run in enumerate(self.runs) if run.question == question and run.wrote]
        movable = [i for i in asked if self.runs[i].undone != undone]
        if not movable:
            return None
        # Redo takes the oldest of those undone since the last run that still stands.
        standing = max(
            (i for i, run in enumerate(self.runs) if run.wrote and not run.undone), default=-1
        )
        index = movable[-1] if undone else next((i for i in movable if i > standing), movable[-1])
        self.runs[index] = replace(self.runs[index], undone=undone)
        return self.runs[index]
