"""Remember, recall and forget, over any store."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import time
from typing import Any, get_args

from cave_magic.errors import CaveError, StoreError, UsageError, did_you_mean
from cave_magic.store.erasure import SHORTEST_COPY, Copies, quoted_forms
from cave_magic.store.memory import ranking, words
from cave_magic.store.memory.contract import Embedder, Hit, Store, Vector, View
from cave_magic.store.memory.embedding import LocalEmbedder
from cave_magic.store.memory.entry import (
    EVERY_PROJECT,
    Author,
    Clearance,
    Entry,
    Kind,
    Scope,
    digest,
    fingerprint,
    identity,
)
from cave_magic.store.memory.passages import passages
from cave_magic.store.memory.sqlite import SqliteStore

_BATCH = 64
_SHORTEST_ID = 6
_LONGEST_TEXT = 5_000_000


class Memory:
    """One project's memory, with what was stored for the user. Looking creates no file."""

    def __init__(
        self,
        folder: Path,
        *,
        project: str,
        redact: Callable[[str], str],
        embedder: Embedder | str | None = None,
        store: Store | None = None,
    ) -> None:
        if isinstance(embedder, str):
            _choice("embedder", embedder, ("local",))
            embedder = LocalEmbedder()
        self._project = digest(project)
        self._redact = redact
        self._embedder = embedder
        self._store = SqliteStore(Path(folder, "memory.db")) if store is None else store

    def remember(
        self,
        text: str,
        *,
        name: str | None = None,
        kind: Kind = "note",
        tags: Iterable[str] = (),
        scope: Scope = "project",
        conversation: str | None = None,
        role: str | None = None,
        pinned: bool = False,
        author: Author = "user",
        privacy: Clearance = "values",
        variables: tuple[str, ...] | None = None,
    ) -> Entry:
        """A name replaces the entry of that name in that scope. A text is stored only once."""
        _choice("kind", kind, get_args(Kind))
        _choice("scope", scope, get_args(Scope))
        _choice("author", author, get_args(Author))
        _choice("privacy level", privacy, get_args(Clearance))
        entry = Entry(
            text=self._clean("text to remember", text),
            name=None if name is None else self._clean("name", name),
            kind=kind,
            tags=self._tags(tags),
            scope=scope,
            conversation=_text("conversation", conversation) if scope == "conversation" else None,
            role=_text("role", role) if role else None,
            pinned=bool(pinned),
            author=author,
            privacy=privacy,
            variables=None if variables is None else _texts("variable", variables),
            time=time(),
            project=EVERY_PROJECT if scope == "user" else self._project,
        )
        same = View(self._project, everywhere=True, fingerprint=fingerprint(entry))
        twins = self._store.entries(same)
        entry = self._put(_repeated(twins[0], entry) if twins and name is None else entry)
        if unnamed := [twin.id for twin in twins if twin.name is None and entry.name is not None]:
            self._store.remove(unnamed)
        self._embed_new()
        return entry

    def relate(self, subject: str, relation: str, object: str, **same: Any) -> Entry:
        """`relate("orders.customer_id", "joins", "customers.id")`, with `remember`'s options."""
        parts = _text("subject", subject), _text("relation", relation), _text("object", object)
        same["kind"] = "relation"
        return self.remember(" ".join(parts), **same)

    def recall(
        self,
        query: str,
        *,
        conversation: str | None = None,
        role: str | None = None,
        tags: Iterable[str] = (),
        kinds: Iterable[str] = (),
        limit: int = 5,
        allowed: Callable[[Entry], bool] | None = None,
    ) -> list[Entry]:
        """Relevant entries, best first. A long entry comes as its most relevant passage."""
        if not isinstance(limit, int) or limit < 0:
            raise UsageError(f"The limit must be a whole number from 0, not {limit!r}.")
        view = self._view(conversation, role, tags, kinds)
        query = self._redact(_text("query", query, may_be_empty=True))
        if not (limit and (asked := words.query_terms(query))):
            return []
        gather = partial(ranking.gather, allowed=allowed or (lambda entry: True), limit=limit)
        by_words = gather(partial(self._store.by_words, view, asked))
        by_meaning: list[Hit] = []
        threshold = 0.0
        if embedder := self._embedder:
            self._embed_new()
            (vector,), threshold = _unit_vectors(embedder, [query]), embedder.threshold
            search = partial(self._store.by_meaning, view, embedder.name, vector)
            by_meaning = gather(search, floor=threshold)
        return ranking.rank(by_words, by_meaning, asked, threshold)[:limit]

    def pinned(self, conversation: str | None = None, role: str | None = None) -> list[Entry]:
        """The entries that join every question, whole and oldest first."""
        view = replace(self._view(conversation, role, (), ()), pinned_only=True)
        return sorted(self._store.entries(view), key=lambda entry: entry.time)

    def entries(
        self,
        *,
        conversation: str | None = None,
        role: str | None = None,
        tags: Iterable[str] = (),
        kinds: Iterable[str] = (),
        everywhere: bool = False,
    ) -> list[Entry]:
        """Whole entries, newest first. `everywhere` adds the project's other conversations and
        roles, but never another project."""
        view = replace(self._view(conversation, role, tags, kinds), everywhere=everywhere)
        return self._newest_first(view)

    def foremost(
        self,
        limit: int,
        *,
        conversation: str | None = None,
        role: str | None = None,
        tags: Iterable[str] = (),
    ) -> tuple[list[Entry], int]:
        """The start of a listing, and its whole length: pinned, then taught, then filed entries."""
        view = replace(self._view(conversation, role, tags, ()), newest=limit)
        groups = (
            replace(view, pinned_only=True),
            *(replace(view, by_agent=filed) for filed in (False, True)),
        )
        found = {entry.id: entry for group in groups for entry in self._newest_first(group)}
        return list(found.values())[:limit], self._store.count(view)

    def find(self, name_or_id: str) -> list[Entry]:
        """The entries with this name, else this id or text, whole."""
        wanted = _text("name or id to forget", name_or_id)
        spellings = dict.fromkeys([wanted, self._redact(wanted)])
        named = [entry for name in spellings for entry in self._anywhere(name=name)]
        return named or _called(self._anywhere(), wanted, spellings)

    def withdraw(self, name: str) -> list[Entry]:
        """Remove what the agent filed under a name. It is no secret, so nothing is rebuilt."""
        if gone := self._anywhere(name=name, by_agent=True):
            self._store.remove([entry.id for entry in gone])
        return gone

    def forget(self, name_or_id: str) -> list[Entry]:
        """Erase the entries that `find` gives, and give them back."""
        gone = self.find(name_or_id)
        if ids := [entry.id for entry in gone]:
            self._blank_quotes(gone)
            self._store.remove(ids)
        # Even with no match, so that trying again finishes an erasure that a lock cut short.
        self._store.scrub()
        return gone

    def expire(self, days: float) -> None:
        """Erase the summaries that the agent filed in this project more than `days` ago."""
        summaries = self._anywhere(kinds=("summary",), by_agent=True)
        cutoff = time() - days * 86_400
        if ids := [entry.id for entry in summaries if entry.time < cutoff]:
            self._store.remove(ids)
            self._store.scrub()

    def close(self) -> None:
        self._store.close()

    def _newest_first(self, view: View) -> list[Entry]:
        return sorted(self._store.entries(view), key=lambda entry: entry.time, reverse=True)

    def _anywhere(self, **fields: Any) -> list[Entry]:
        return self._newest_first(View(self._project, everywhere=True, **fields))

    def _put(self, entry: Entry) -> Entry:
        entry = replace(entry, id=identity(entry))
        self._store.put(entry, passages(entry))
        return entry

    def _blank_quotes(self, gone: list[Entry]) -> None:
        """A summary that quotes a forgotten text, or a passage of it, would bring it back."""
        taught = [entry for entry in gone if entry.author != "agent"]
        texts = [e.text for e in gone] + [part.text for e in taught for part in passages(e)]
        if not (forms := quoted_forms(text for text in texts if len(text) >= SHORTEST_COPY)):
            return
        copies = Copies(forms)
        for entry in self._anywhere(by_agent=True):
            if entry not in gone and copies.occur_in(entry.text):
                blanked = self._put(replace(entry, text=copies.erase(entry.text)))
                if blanked.id != entry.id:
                    self._store.remove([entry.id])

    def _embed_new(self) -> None:
        """Whoever stored them, and whenever. An interrupt keeps the batches that are done."""
        while (embedder := self._embedder) and (
            waiting := self._store.unembedded(self._project, embedder.name, _BATCH)
        ):
            texts = [f"{e.name}: {e.text}" if e.name else e.text for e in waiting.values()]
            vectors = _unit_vectors(embedder, texts)
            self._store.attach(embedder.name, dict(zip(waiting, vectors, strict=True)))

    def _view(
        self, conversation: str | None, role: str | None, tags: Iterable[str], kinds: Iterable[str]
    ) -> View:
        kinds = _texts("kind", kinds)
        for kind in kinds:
            _choice("kind", kind, get_args(Kind))
        return View(
            self._project,
            _text("conversation", conversation) if conversation else None,
            _text("role", role) if role else None,
            tags=self._tags(tags),
            kinds=kinds,
        )

    def _clean(self, what: str, text: str) -> str:
        return self._redact(_text(what, text))

    def _tags(self, tags: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._redact, _texts("tag", tags))))


def _repeated(earlier: Entry, again: Entry) -> Entry:
    """Saying it again refreshes an entry. Only the user changes whose it is, or its clearance."""
    if again.author == "user":
        earlier = replace(earlier, author="user", privacy=again.privacy, variables=again.variables)
    tags = tuple(dict.fromkeys(earlier.tags + again.tags))
    return replace(earlier, time=again.time, tags=tags, pinned=earlier.pinned or again.pinned)


def _called(entries: list[Entry], wanted: str, spellings: Container[str]) -> list[Entry]:
    by_id = [e for e in entries if len(wanted) >= _SHORTEST_ID and e.id.startswith(wanted)]
    if len(by_id) > 1:
        raise UsageError(f"{len(by_id)} ids start with {wanted}. Give more of the id.")
    return by_id or [entry for entry in entries if entry.text in spellings]


def _unit_vectors(embedder: Embedder, texts: Sequence[str]) -> list[Vector]:
    try:
        vectors = [list(map(float, v)) for _, v in zip(texts, embedder.embed(texts), strict=True)]
    except CaveError:
        raise
    except Exception as error:
        raise StoreError(f"The embedder {embedder.name} failed ({error!r}).") from error
    lengths = [math.hypot(*vector) or 1.0 for vector in vectors]
    return [[x / length for x in vector] for vector, length in zip(vectors, lengths, strict=True)]


def _text(what: str, value: object, *, may_be_empty: bool = False) -> str:
    if not isinstance(value, str):
        raise UsageError(f"The {what} must be a string, not {type(value).__name__}.")
    if len(value) > _LONGEST_TEXT:
        raise UsageError(
            f"The {what} has {len(value):,} characters, and memory takes {_LONGEST_TEXT:,}. "
            "Split it, or keep it in a variable."
        )
    value = value.removeprefix("\ufeff").replace("\r\n", "\n")  # As Windows saves a text.
    if not (value.strip() or may_be_empty):
        raise UsageError(f"The {what} is empty.")
    return value.strip().encode(errors="backslashreplace").decode()


def _texts(what: str, values: object) -> tuple[str, ...]:
    many = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(_text(what, value) for value in many)


def _choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(
            f"Memory has no {what} {value!r}. It has: {', '.join(choices)}."
            + did_you_mean(str(value), choices)
        )
