"""Memories and skills, as the side panel lists them. All of it is text."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from cave_magic.console import visible_text
from cave_magic.errors import CaveError
from cave_magic.events import Event, RunFinished, StateChanged
from cave_magic.notebook.wording import one_line
from cave_magic.skills import Skill

if TYPE_CHECKING:
    from cave_magic.agent import Agent
    from cave_magic.store.memory import Entry

_ROWS = 30
_NAME = 60
_TEXT = 200


class Known:
    """Reading them goes to the disk, so it is done again only when Cave has been used."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._lists: dict[str, Any] | None = None
        self._read_at: object = None
        agent.subscribe(self._listen)

    def expire(self) -> None:
        self._read_at = None

    def look(self, *, may_read: bool) -> dict[str, Any] | None:
        agent, settings = self._agent, self._agent.settings
        now = agent.revision, settings.memory, settings.memory_store, settings.skills_home
        if may_read and now != self._read_at:
            self._lists = {
                "memories": _listing(agent.foremost_memories, _memory),
                "skills": _listing(self._skills, _skill),
            }
            self._read_at = now
        return self._lists

    def _skills(self, limit: int) -> tuple[list[Skill], int]:
        every = sorted(self._agent.skills(), key=lambda skill: not skill.active)
        return every[:limit], len(every)

    def _listen(self, event: Event) -> None:
        if isinstance(event, RunFinished | StateChanged):
            self.expire()


def _listing[T](
    read: Callable[[int], tuple[Sequence[T], int]], row: Callable[[T], object]
) -> dict[str, Any]:
    try:
        found, total = read(_ROWS)
    except CaveError as error:  # The rest of the panel is still worth showing.
        return {"rows": [], "total": 0, "problem": visible_text(str(error))}
    return {"rows": [row(each) for each in found], "total": total, "problem": ""}


def _memory(entry: Entry) -> dict[str, str]:
    name = entry.kind if entry.author == "agent" else entry.name or ""
    return _row(name, entry.text, "pinned" if entry.pinned else "")


def _skill(skill: Skill) -> dict[str, str]:
    mark = "active" if skill.active else "" if skill.trusted else "untrusted"
    return _row(skill.name, skill.description, mark)


def _row(name: str, text: str, mark: str) -> dict[str, str]:
    name, text = one_line(name, _NAME), one_line(text, _TEXT)
    return {"name": visible_text(name), "text": visible_text(text), "mark": mark}
