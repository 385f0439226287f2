"""One run of the agent, shown in whichever view suits the shell."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from cave_magic.console import available_person, running_kernel, visible_text
from cave_magic.errors import CaveError
from cave_magic.events import Event, Result, RunFinished
from cave_magic.notebook.view import View

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension

T = TypeVar("T")


class NoAnswer(CaveError):
    """The run ended without an answer. As the cell's error, it stops Run All and nbconvert."""


def run(extension: "Extension", question: str, arguments: dict[str, Any]) -> Result:
    try:
        result = _run_in_view(extension, question, arguments)
    except KeyboardInterrupt:
        raise NoAnswer("Interrupted. Run the cell again to ask again.") from None
    if result.stop_reason != "answered":
        raise NoAnswer(visible_text(result.message))
    return result


def _run_in_view(extension: "Extension", question: str, arguments: dict[str, Any]) -> Result:
    with _Gate() as gate:
        # Slow imports happen here, and one that is interrupted can leave a library broken.
        agent = extension.agent
        view = _view(extension)

        def listen(event: Event) -> None:
            gate.call(lambda: view.listen(event), opened=False)
            if not isinstance(event, RunFinished):
                gate.release()

        def work() -> Result:
            gate.release()
            person = view if available_person() else None
            return agent.run(question, person=person, listen=listen, **arguments)

        try:
            return gate.call(work, opened=True)
        finally:
            view.close()


def _view(extension: "Extension") -> View:
    if running_kernel():
        from cave_magic.notebook.panel import NotebookView

        return NotebookView(extension.shell, stop=extension.agent.stop)

    from cave_magic.notebook.terminal import TerminalView

    return TerminalView()


class _Gate:
    """Holds interrupts back except while it is open, so that a view is never left half drawn."""

    def __init__(self) -> None:
        self._opened = self._held = False
        # Only the main thread is ever interrupted.
        self._applies = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        if self._applies:
            self._previous = signal.signal(signal.SIGINT, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        if self._applies:
            signal.signal(signal.SIGINT, self._previous)

    def call(self, function: Callable[[], T], *, opened: bool) -> T:
        # Not a context manager: an interrupt could land in its exit, before the gate shuts.
        before = self._opened
        try:
            self._opened = opened
            return function()
        finally:
            self._opened = before

    def release(self) -> None:
        """Raise the interrupt that was held back, if there is one."""
        if self._held:
            self._held = False
            signal.raise_signal(signal.SIGINT)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._opened:
            raise KeyboardInterrupt
        self._held = True
