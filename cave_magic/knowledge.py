"""The part of `Agent` that tends its memory and its skills."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cave_magic.errors import UsageError, did_you_mean
from cave_magic.roles import Role
from cave_magic.semantic.parts import Parts
from cave_magic.semantic.plan import known_roles
from cave_magic.skills import Skill

if TYPE_CHECKING:
    from cave_magic.store.memory import Entry


class Knowledge:
    _parts: Parts
    revision = 0
    """Goes up with each call that may change memory or the skills, which no event tells of."""

    def remember(self, text: str, **details: Any) -> Entry:
        """Details: `name`, `kind`, `tags`, `scope`, `role`, `pinned`, `privacy`, `variables`."""
        self.revision += 1
        parts = self._parts
        return parts.memories.remember(parts.conversation, text, **self._in_scope(details))

    def relate(self, subject: str, relation: str, object: str, **details: Any) -> Entry:
        """Such as `relate("orders.customer_id", "joins", "customers.id")`."""
        self.revision += 1
        parts, details = self._parts, self._in_scope(details)
        return parts.memories.relate(parts.conversation, subject, relation, object, **details)

    def recall(self, query: str, **filters: Any) -> list[Entry]:
        """The relevant entries, best first. Filters: `tags`, `kinds`, `role`, `limit`."""
        within = self._parts.conversation.history.id
        return self._parts.memories.store.recall(
            query, conversation=within, **self._in_scope(filters)
        )

    def memories(self, **filters: Any) -> list[Entry]:
        """Every entry, newest first. Filters: `tags`, `kinds`, `role`, `everywhere`."""
        memories, within = self._parts.memories, self._parts.conversation.history.id
        filters = self._in_scope(filters)
        return memories.store.entries(conversation=within, **filters) if memories.exists else []

    def foremost_memories(self, limit: int, **filters: Any) -> tuple[list[Entry], int]:
        """For a listing: pinned, then taught, then filed entries, and how many there are in all."""
        memories, within = self._parts.memories, self._parts.conversation.history.id
        filters = self._in_scope(filters)
        if not memories.exists:
            return [], 0
        return memories.store.foremost(limit, conversation=within, **filters)

    def forget(self, name: str) -> list[Entry]:
        """Erase an entry by its name or id, with its copies in the journal and the conversation."""
        self._parts.require_idle()
        self.revision += 1
        return self._parts.memories.forget(self._parts.conversation, name)

    def skills(self) -> list[Skill]:
        """Those that are there now, trusted or not. Nothing is run."""
        stock, active = self._parts.shelf.look(), self._parts.conversation.skills
        usable = [replace(skill, active=name in active) for name, skill in stock.skills.items()]
        return sorted([*usable, *stock.untrusted.values()], key=lambda skill: skill.name)

    def skill_notices(self) -> list[str]:
        """What was skipped and why, and what awaits trust."""
        return self._parts.shelf.look().notices()

    def skill_file(self, skill: str, name: str = "", *, start: int = 0) -> Path:
        """A bundled file's path. `start` is taken so that a step's code also runs as a cell."""
        found = self._parts.shelf.checked(skill)
        return found.file(name) if name else found.path

    def deactivate_skill(self, name: str) -> None:
        """Its instructions are no longer sent. What its injection defined stays."""
        self._parts.require_idle()
        if name not in (active := self._parts.conversation.skills):
            raise UsageError(f"The skill {name} is not active.{did_you_mean(name, active)}")
        self.revision += 1
        self._parts.conversation.deactivate(name)

    def awaiting_trust(self) -> list[str]:
        return list(self._parts.shelf.look().awaiting.values())

    def trust(self, name: str | None = None) -> list[str]:
        """Trust the project's skills and AGENTS.md as they are now, or just one of them."""
        self.revision += 1
        return self._parts.shelf.trust(name)

    def _in_scope(self, details: dict[str, Any]) -> dict[str, Any]:
        """With the memory scope of the role that is named, or else of the agent's own."""
        workspace = self._parts.workspace
        role = details.get("role") or workspace.settings.role
        if isinstance(role, str):
            role = known_roles(workspace.settings, workspace).get(role, role)
        return details | {"role": role.memory_scope if isinstance(role, Role) else role}
