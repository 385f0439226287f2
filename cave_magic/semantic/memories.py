"""The agent's memory: opened on first use, filled from its runs, and erased from everywhere."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cave_magic.errors import UsageError
from cave_magic.events import Result
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic import prompt
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.history import Clearance, Turn
from cave_magic.semantic.observation import shorten
from cave_magic.steps import Step
from cave_magic.store.journal import Journal
from cave_magic.store.journal.upkeep import ERASED
from cave_magic.transcript import RunRecord

if TYPE_CHECKING:
    from cave_magic.store.memory import Entry, Memory

_LABEL_CHARACTERS = 50
_FILED_CHARACTERS = 4_000
# A shorter text, such as "0.2", occurs elsewhere by chance, so only its own line is erased.
_SHORTEST_COPY = 8


def line(entry: "Entry") -> str:
    """As a model reads it."""
    named = entry.name and entry.author != "agent"
    return f"- {entry.name}: {entry.text}" if named else f"- {entry.text}"


def label(entry: "Entry") -> str:
    """As the user is told of it."""
    if entry.name and entry.author != "agent":
        return entry.name
    words = " ".join(entry.text.partition("```")[0].split() or entry.text.split())
    return f"“{words[:_LABEL_CHARACTERS]}{'…' * (len(words) > _LABEL_CHARACTERS)}”"


def pieces(entry: "Entry") -> list["Entry"]:
    """Memory is never cut anywhere else, so that `forget` can find every copy."""
    from cave_magic.store.memory.passages import passages

    return [replace(entry, text=passage.text) for passage in passages(entry)]


def needs(clearance: Clearance) -> dict[str, Any]:
    """A clearance, as an entry records it."""
    scope = clearance.scope
    return {"privacy": clearance.privacy, "variables": scope if scope is None else sorted(scope)}


def code_name(question: str) -> str:
    return f"code-{hashlib.sha256(question.encode(errors='replace')).hexdigest()[:12]}"


def writes_memory(step: Step) -> bool:
    sources = (each.source for each in step.effects.outside if each.kind == "database")
    return any(re.search(r"\b(remember|relate|forget)\(", source) for source in sources)


class Memories:
    def __init__(self, folder: Path, workspace: Workspace, journal: Journal) -> None:
        self._folder = folder
        self._workspace = workspace
        self._journal = journal
        self._opened: tuple[tuple[object, object], Memory] | None = None
        self._code: dict[str, dict[str, Any]] = {}
        """What was stored for each run, by its id."""
        self._forgotten: list[re.Pattern[str]] = []

    @property
    def exists(self) -> bool:
        """Whether there is anything to look in. Finding out imports nothing."""
        settings = self._workspace.settings
        stored = settings.memory_store is not None or os.path.exists(self._folder / "memory.db")
        return settings.memory and stored

    @property
    def store(self) -> "Memory":
        workspace, settings = self._workspace, self._workspace.settings
        if not settings.memory:
            raise UsageError("Memory is off. Set Cave.memory = True.")
        embedder, store = parts = settings.memory_embedder, settings.memory_store
        if not self._opened or self._opened[0] != parts:
            from cave_magic.store.memory import Memory

            self.close()
            project, redact = workspace.project, workspace.redactor.redact
            memory = Memory(
                self._folder, project=project, redact=redact, embedder=embedder, store=store
            )
            self._opened = parts, memory
        return self._opened[1]

    def remember(self, conversation: Conversation, text: str, **details: Any) -> "Entry":
        self._workspace.redactor.refresh()
        details.setdefault("kind", "note" if details.get("name") is None else "fact")
        if isinstance(text, str):
            text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        entry = self.store.remember(text, conversation=conversation.history.id, **details)
        # The model must not go on reading what this has replaced.
        earlier = (key for key in conversation.history.shown if key[0] == entry.id)
        conversation.history.stale |= any(key[1] != entry.text for key in earlier)
        return entry

    def relate(self, conversation: Conversation, *parts: str, **details: Any) -> "Entry":
        self._workspace.redactor.refresh()
        subject, relation, target = parts
        within = conversation.history.id
        return self.store.relate(subject, relation, target, conversation=within, **details)

    def forget(self, conversation: Conversation, name: str) -> list["Entry"]:
        if not (gone := self.store.forget(name)):
            raise UsageError(f"Memory has no entry {name!r}. `%cave recall` lists the entries.")
        copies = list(dict.fromkeys(copy for entry in gone for copy in _copies(entry)))
        self._forgotten.append(re.compile("|".join(map(re.escape, copies)), re.IGNORECASE))
        conversation.rewrite(lambda text: self._forgotten[-1].sub(ERASED, text))
        for copy in copies:
            self._journal.erase(copy)
        return gone

    def without_forgotten(self, text: str) -> str:
        for pattern in self._forgotten:
            text = pattern.sub(ERASED, text)
        return text

    def file_summary(self, conversation_id: str, text: str, clearance: Clearance) -> None:
        self._file(
            text=shorten(self._workspace.redactor.redact(text), _FILED_CHARACTERS),
            kind="summary",
            scope="conversation",
            conversation=conversation_id,
            **needs(clearance),
        )

    def file_runs(self, conversation_id: str, runs: Sequence[Sequence[Turn]]) -> None:
        for run in runs:
            text = "Question: " + "\n".join(turn.text for turn in run)
            clearance = Clearance.covering(turn.clearance for turn in run)
            self.file_summary(conversation_id, text, clearance)

    def file_code(self, run: RunRecord, result: Result) -> None:
        """Code that somebody read and approved. What a mode let through is nobody's choice."""
        steps = [step for step in result.steps if step.outcome and step.outcome.status == "ok"]
        if run.stop_reason != "answered" or run.replayed or not run.turns:
            return
        if any(step.state != "approved" or writes_memory(step) for step in steps):
            return
        if not (codes := [step.code for step in steps if "__exports__" not in step.code]):
            return
        privacy = "values" if any(step.edited for step in steps) else run.privacy
        self._code[run.id] = {
            "text": f"Question: {run.question}\n" + prompt.fenced("\n".join(codes)),
            "name": code_name(run.question),
            "kind": "code",
            **needs(Clearance.of(privacy, run.scope)),
        }
        self._file(**self._code[run.id])

    def moved(self, run_id: str, *, undone: bool) -> None:
        """Code that the user has undone is no example to follow."""
        if (stored := self._code.get(run_id)) and self.exists:
            if undone:
                self.store.forget(stored["name"])
            else:
                self._file(**stored)

    def close(self) -> None:
        if self._opened:
            self._opened[1].close()
            self._opened = None

    def _file(self, text: str, **details: Any) -> None:
        """Whoever turns the journal off wants no record of their runs, here either."""
        settings = self._workspace.settings
        if settings.memory and settings.journal:
            self.store.remember(self.without_forgotten(text), author="agent", **details)


def _copies(entry: "Entry") -> list[str]:
    """Every form in which an entry may have been sent or shown, the longest first."""
    parts = [entry, *pieces(entry)]
    texts = [each.text if len(each.text) >= _SHORTEST_COPY else line(each) for each in parts]
    labels = [label(each) for each in parts if label(each) != entry.name]
    return texts + [each for each in labels if texts[0] not in each]
