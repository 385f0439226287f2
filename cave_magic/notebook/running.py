"""One run of the agent, shown in whichever view suits the shell."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cave_magic.console import available_person, running_kernel, visible_text
from cave_magic.errors import CaveError
from cave_magic.events import Event, Result, RunFinished
from cave_magic.notebook.view import View, in_one_piece
from cave_magic.runtime.interrupts import Hold, held

if TYPE_CHECKING:
    from cave_magic.agent import Agent
    from cave_magic.notebook.extension import Extension


class NoAnswer(CaveError):
    """The run ended without an answer. As the cell's error, it stops Run All and nbconvert."""


@dataclass
class Show:
    """Interrupts reach the agent but never the view, which so is never left half drawn."""

    agent: Agent
    view: View
    hold: Hold
    result: Result | None = None

    def run[T](self, start: Callable[..., T]) -> T:
        """`start` takes `person` and `listen`, as `Agent.run` does."""
        person = self.view if available_person() else None
        returned = self.hold.allow(lambda: start(person=person, listen=self._listen))
        assert self.result
        if self.result.stop_reason not in ("answered", "kept"):
            raise NoAnswer(visible_text(self.result.message))
        return returned

    def _listen(self, event: Event) -> None:
        if isinstance(event, RunFinished):
            self.result = event.result
            if event.result.replayed:
                # No reply brought it, and the result's text may be just the value.
                self.view.card.prose = self.agent.runs[-1].prose
        in_one_piece(lambda: self.view.listen(event))


@contextmanager
def shown(extension: Extension, into: str | None = None) -> Iterator[Show]:
    try:
        with held() as hold:
            # The slow imports happen here, and one that is interrupted can leave a library broken.
            show = Show(extension.agent, _view(extension), hold)
            show.view.into = into
            try:
                yield show
            finally:
                show.view.close()
    except KeyboardInterrupt:
        raise NoAnswer("Stopped. Ask again to go on.") from None


def _view(extension: Extension) -> View:
    if running_kernel():
        from cave_magic.notebook.panel import NotebookView

        return NotebookView(extension)

    from cave_magic.notebook.terminal import TerminalView

    return TerminalView(extension.shell.user_ns)
