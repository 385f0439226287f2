"""The journal of every run."""

from cave_magic.store.journal.chain import Verification
from cave_magic.store.journal.journal import Journal
from cave_magic.store.journal.playing import Playback, playback
from cave_magic.store.journal.reading import Entry

__all__ = ["Entry", "Journal", "Playback", "Verification", "playback"]
