"""Answering a question again whenever something happens."""

from cave_magic.triggers.watch import Watch
from cave_magic.triggers.watching import Watching

__all__ = ["Watch", "Watching"]
