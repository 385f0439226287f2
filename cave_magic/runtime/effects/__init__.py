"""What a step may do, told from its text and the live namespace without running any of it."""

from cave_magic.runtime.effects.analysis import analyse
from cave_magic.runtime.effects.wording import summary

__all__ = ["analyse", "summary"]
