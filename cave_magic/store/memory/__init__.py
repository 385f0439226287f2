"""What lasts beyond a question: facts, notes, documents, relations, summaries and code."""

from cave_magic.store.memory.contract import Embedder, Hit, Passage, Store, View
from cave_magic.store.memory.entry import Author, Entry, Kind, Scope
from cave_magic.store.memory.memory import Memory
from cave_magic.store.memory.qdrant import QdrantStore

__all__ = [
    "Author",
    "Embedder",
    "Entry",
    "Hit",
    "Kind",
    "Memory",
    "Passage",
    "QdrantStore",
    "Scope",
    "Store",
    "View",
]
