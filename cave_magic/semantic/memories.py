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
from cave_magic.runtime import injection
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic import prompt
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.history import Clearance, Turn
from cave_magic.semantic.observation import shorten
from cave_magic.semantic.parser import ReplyParser
from cave_magic.steps import Step
from cave_magic.store.erasure import SHORTEST_COPY, Copies, quoted_forms
from cave_magic.store.journal import Journal
from cave_magic.transcript import RunRecord

if TYPE_CHECKING:
    from cave_magic.semantic.replay.records import Records
    from cave_magic.store.memory import Entry, Memory

_LABEL_CHARACTERS = 50
_FILED_CHARACTERS = 4_000
_FILED_FIELDS = "text", "name", "kind", "scope", "conversation", "role", "privacy", "variables"
_CODE_LEFT_OUT = "(Code that did not take effect is left out.)"


def line(entry: Entry) -> str:
    """As a model reads it."""
    named = entry.name and entry.author != "agent"
    return f"- {entry.name}: {entry.text}" if named else f"- {entry.text}"


def label(entry: Entry) -> str:
    """As the user is told of it."""
    if entry.name and entry.author != "agent":
        return entry.name
    words = " ".join(entry.text.partition("```")[0].split() or entry.text.split())
    return f"“{words[:_LABEL_CHARACTERS]}{'…' * (len(words) > _LABEL_CHARACTERS)}”"


def pieces(entry: Entry) -> list[Entry]:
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
    def __init__(
        self, folder: Path, workspace: Workspace, journal: Journal, records: Records
    ) -> None:
        self._folder = folder
        self._workspace = workspace
        self._journal = journal
        self._records = records
        self._opened: tuple[tuple[object, object], Memory] | None = None
        self._filed: dict[str, set[str]] = {}
        """The names of the entries that hold a run's code, by its id."""
        self._undone: dict[str, list[Entry]] = {}
        """Those entries, while the run is undone."""
        self._has_expired = False
        self.forgotten: list[Copies] = []

    @property
    def exists(self) -> bool:
        """Whether there is anything to look in. Finding out imports nothing."""
        settings = self._workspace.settings
        stored = settings.memory_store is not None or os.path.exists(self._folder / "memory.db")
        return settings.memory and stored

    @property
    def store(self) -> Memory:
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

    def remember(self, conversation: Conversation, text: str, **details: Any) -> Entry:
        self._workspace.redactor.refresh()
        details.setdefault("kind", "note" if details.get("name") is None else "fact")
        entry = self.store.remember(text, conversation=conversation.history.id, **details)
        # The model must not go on reading what this has replaced.
        earlier = (key for key in conversation.history.shown if key[0] == entry.id)
        conversation.history.stale |= any(key[1] != entry.text for key in earlier)
        return entry

    def relate(self, conversation: Conversation, *parts: str, **details: Any) -> Entry:
        self._workspace.redactor.refresh()
        subject, relation, target = parts
        within = conversation.history.id
        return self.store.relate(subject, relation, target, conversation=within, **details)

    def forget(self, conversation: Conversation, name: str) -> list[Entry]:
        """The entry goes last, so that an erasure which fails can be tried again."""
        if found := self.store.find(name):
            copies = {copy for entry in found for copy in _copies(entry)}
            self.forgotten.append(forgotten := Copies(quoted_forms(copies)))
            erase, shared = forgotten.erase, any(e.scope == "user" for e in found)
            conversation.rewrite(erase)
            self._records.erase(erase, all_projects=shared)
            self._journal.erase(*copies, all_projects=shared)
        if not (gone := self.store.forget(name)):
            raise UsageError(f"Memory has no entry {name!r}. `%cave recall` lists the entries.")
        return gone

    def without_forgotten(self, text: str, since: int = 0) -> str:
        for copies in self.forgotten[since:]:
            text = copies.erase(text)
        return text

    def file_summary(
        self, conversation_id: str, text: str, clearance: Clearance, name: str | None = None
    ) -> None:
        # Before it is cut, since half of a secret or of a forgotten text would not be found.
        text = self.without_forgotten(self._workspace.redactor.redact(text))
        self._file(
            text=shorten(text, _FILED_CHARACTERS),
            name=name,
            kind="summary",
            scope="conversation",
            conversation=conversation_id,
            **needs(clearance),
        )

    def file_runs(self, conversation: Conversation, runs: Sequence[Sequence[Turn]]) -> None:
        """Recall gives single passages, so bad code could come back without its fate."""
        records, redact = (
            {run.id: run for run in conversation.runs},
            self._workspace.redactor.redact,
        )
        for turns in runs:
            if not (run := records.get(turns[0].run_id)) or run.undone:
                continue
            good = {"", *(step.code for step in run.steps if step.status == "ok")}
            texts = [
                t.text if t.kind != "reply" or redact(_code_in(t.text)) in good else _CODE_LEFT_OUT
                for t in turns
            ]
            name, clearance = f"run-{run.id[:12]}", Clearance.covering(t.clearance for t in turns)
            self._filed.setdefault(run.id, set()).add(name)
            text = "Question: " + "\n".join(texts)
            self.file_summary(conversation.history.id, text, clearance, name)

    def file_code(self, run: RunRecord, result: Result, role: str | None) -> None:
        """Code that somebody read and approved. What a mode let through is nobody's choice."""
        steps = [step for step in result.steps if step.outcome and step.outcome.status == "ok"]
        codes = [step.code for step in steps if injection.path_in(step.code) is None]
        if run.stop_reason != "answered" or run.is_firing or not (run.turns and codes):
            return
        if any(step.state != "approved" or writes_memory(step) for step in steps):
            return
        self._filed[run.id] = {name := code_name(run.question)}
        if not run.replayed:
            privacy = "values" if any(step.edited for step in steps) else run.privacy
            text = f"Question: {run.question}\n" + prompt.fenced("\n".join(codes))
            cleared = needs(Clearance.of(privacy, run.scope))
            self._file(text, name=name, kind="code", role=role, **cleared)

    def moved(self, run_id: str, *, undone: bool) -> None:
        """Code that the user has undone is no example to follow."""
        if undone and self.exists:
            names = self._filed.get(run_id, ())
            self._undone[run_id] = [entry for name in names for entry in self.store.withdraw(name)]
        elif not undone:
            for entry in self._undone.pop(run_id, ()):
                self._file(**{field: getattr(entry, field) for field in _FILED_FIELDS})

    def close(self) -> None:
        if self._opened:
            self._opened[1].close()
            self._opened = None

    def _file(self, text: str, **details: Any) -> None:
        """Whoever turns the journal off wants no record of their runs, here either."""
        settings = self._workspace.settings
        if settings.memory and settings.journal:
            if not self._has_expired:  # Old runs hold results, which must not outlast the journal.
                self.store.expire(settings.journal_days)
                self._has_expired = True
            self.store.remember(self.without_forgotten(text), author="agent", **details)


def _code_in(reply: str) -> str:
    parser = ReplyParser()
    list(parser.feed(reply))
    return parser.finish().code or ""


def _copies(entry: Entry) -> list[str]:
    """Every form in which an entry may have been sent or shown. A short one goes by its line."""
    parts = [entry, *pieces(entry)]
    texts = [each.text if len(each.text) >= SHORTEST_COPY else line(each) for each in parts]
    labels = [label(each) for each in parts if label(each) != entry.name]
    return texts + [each for each in labels if texts[0] not in each]
