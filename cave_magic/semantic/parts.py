"""What an agent keeps from one run to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from cave_magic.errors import UsageError
from cave_magic.providers.pool import Pool
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.audience import Audience
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.memories import Memories
from cave_magic.semantic.replay.records import Records
from cave_magic.skills import Shelf
from cave_magic.transcript import RunRecord


class Running(Protocol):
    def stop(self) -> None: ...

    def close_if_stopped(self) -> None: ...


@dataclass
class Parts:
    workspace: Workspace
    records: Records
    memories: Memories
    shelf: Shelf
    archive: Callable[[RunRecord], None]
    models: Pool = field(default_factory=Pool)
    audience: Audience = field(default_factory=Audience)
    conversation: Conversation = field(default_factory=Conversation)
    current: Running | None = None

    def require_idle(self) -> None:
        if self.current:
            self.current.close_if_stopped()
        if self.current:
            raise UsageError("This agent is in the middle of a run. Finish that, or call stop().")
