"""One run of the agent, shown in whichever view suits the shell."""

from typing import TYPE_CHECKING, Any

from cave_magic.console import available_person, running_kernel, visible_text
from cave_magic.errors import CaveError
from cave_magic.events import Event, Result
from cave_magic.notebook.view import View, in_one_piece
from cave_magic.runtime.interrupts import held

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


class NoAnswer(CaveError):
    """The run ended without an answer. As the cell's error, it stops Run All and nbconvert."""


def run(extension: "Extension", question: str, arguments: dict[str, Any]) -> Result:
    try:
        result = _run_in_view(extension, question, arguments)
    except KeyboardInterrupt:
        raise NoAnswer("Stopped. Ask again to go on.") from None
    if result.stop_reason not in ("answered", "kept"):
        raise NoAnswer(visible_text(result.message))
    return result


def _run_in_view(extension: "Extension", question: str, arguments: dict[str, Any]) -> Result:
    """Interrupts reach the agent but never the view, which so is never left half drawn."""

    def listen(event: Event) -> None:
        in_one_piece(lambda: view.listen(event))

    with held() as hold:
        # The slow imports happen here, and one that is interrupted can leave a library broken.
        agent = extension.agent
        view = _view(extension)
        person = view if available_person() else None
        try:
            return hold.allow(
                lambda: agent.run(question, person=person, listen=listen, **arguments)
            )
        finally:
            view.close()


def _view(extension: "Extension") -> View:
    if running_kernel():
        from cave_magic.notebook.panel import NotebookView

        return NotebookView(extension.shell, stop=extension.agent.stop)

    from cave_magic.notebook.terminal import TerminalView

    return TerminalView()
