"""Agent Skills (agentskills.io) and a project's AGENTS.md: finding, reading and trusting them."""

from cave_magic.skills.shelf import Shelf, Stock
from cave_magic.skills.skill import Skill

__all__ = ["Shelf", "Skill", "Stock"]
