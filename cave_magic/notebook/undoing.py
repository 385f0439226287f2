"""Undo and redo, as the cell whose run they move shows and offers them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cave_magic.errors import UsageError
from cave_magic.events import Event, StateChanged
from cave_magic.notebook.wording import one_line

if TYPE_CHECKING:
    from cave_magic.agent import Agent


class Marks:
    """Keeps a cell's output from showing changes as made once they have been taken back."""

    def __init__(self, agent: Agent) -> None:
        self.redraw: dict[str | None, Callable[[bool], None]] = {}
        """By run id. Each is told whether its run is undone."""
        agent.subscribe(self._listen)

    def _listen(self, event: Event) -> None:
        match event:
            case StateChanged("undo" | "redo" as move) if event.run_id in self.redraw:
                self.redraw[event.run_id](move == "undo")


def run_ids(labels: tuple[str, ...]) -> list[str | None]:
    """Of one side of the timeline."""
    return [getattr(label, "run_id", None) for label in labels]


def require_next(agent: Agent, move: str, cell_id: str) -> None:
    """A cell's button must not move the run of another cell."""
    labels = agent.timeline.undoable if move == "undo" else agent.timeline.redoable
    own = [run.id for run in agent.runs if run.cell_id == cell_id]
    if not own or own[-1] not in run_ids(labels):
        raise UsageError(f"This kernel holds nothing of this cell to {move}.")
    if own[-1] != run_ids(labels)[-1]:
        raise UsageError(f"First {move} “{one_line(labels[-1])}”.")
