"""What an embedder and a store must do. Scopes, redaction and relevance are not their job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from cave_magic.store.memory.entry import Entry

Vector = Sequence[float]


@dataclass(frozen=True)
class View:
    """The entries of `project` and of the user that meet every other field.

    An entry tied to a conversation or a role is seen only from there, or with `everywhere`.
    It must have all of `tags`, and one of `kinds` if any are given.
    """

    project: str
    conversation: str | None = None
    role: str | None = None
    everywhere: bool = False
    tags: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    pinned_only: bool = False
    fingerprint: str | None = None
    name: str | None = None
    by_agent: bool | None = None
    """Whether its author is the agent."""
    newest: int | None = None
    """`entries` may leave out all but this many, which were put last."""


@dataclass(frozen=True)
class Passage:
    """The unit of search. `terms` are its words, ready to be matched exactly."""

    text: str
    terms: Sequence[str]


@dataclass(frozen=True)
class Hit:
    """A passage that was found: `entry.text` is that passage alone."""

    entry: Entry
    terms: Sequence[str]
    score: float


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Vectors made under another name are made again."""

    @property
    def threshold(self) -> float:
        """The cosine from which two texts are about the same thing."""

    def embed(self, texts: Sequence[str]) -> Sequence[Vector]: ...


class Store(Protocol):
    """Reading creates nothing. Failures are `StoreError`."""

    def put(self, entry: Entry, passages: Sequence[Passage]) -> None:
        """Store an entry, in place of any with its id."""

    def entries(self, view: View) -> list[Entry]:
        """Whole entries, in any order."""

    def count(self, view: View) -> int: ...

    def remove(self, ids: Sequence[str]) -> None: ...

    def scrub(self) -> None:
        """Clear what is left of removed and replaced entries."""

    def by_words(self, view: View, terms: Sequence[str], limit: int) -> list[Hit]:
        """Passages with any of the terms, best first, with scores above 0."""

    def by_meaning(self, view: View, embedder: str, vector: Vector, limit: int) -> list[Hit]:
        """The nearest passages first, scored by dot product."""

    def unembedded(self, project: str, embedder: str, limit: int) -> dict[str, Entry]:
        """Passages of the project and the user with no vector from `embedder`, by any key."""

    def attach(self, embedder: str, vectors: Mapping[str, Vector]) -> None:
        """Keep vectors for those keys, passing over passages that have gone since."""

    def close(self) -> None: ...
