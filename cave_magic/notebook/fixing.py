"""`%cave fix`, typed or from a failed cell's button."""

from functools import partial
from typing import TYPE_CHECKING

from cave_magic.events import Result
from cave_magic.notebook import cell, options
from cave_magic.notebook.running import shown
from cave_magic.notebook.view import View

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


def fix(extension: Extension, line: str) -> None:
    arguments, hint = options.parse(line)
    failed = _named_by_page()
    question = extension.agent.fix_question(arguments.get("privacy"), failed)
    with shown(extension, arguments.get("into")) as show:
        show.view.failed_code = failed[0] if failed else None
        result = show.run(partial(show.agent.run, f"{question}\n{hint}".strip(), **arguments))
        worked = [step for step in result.steps if step.outcome and step.outcome.status == "ok"]
        code = "\n\n".join(step.code.strip("\n") for step in worked)
        if code and (not failed or show.hold.allow(lambda: _accepted(show.view, result, code))):
            extension.shell.set_next_input(code, replace=bool(failed))


def _named_by_page() -> tuple[str, str] | None:
    match cell.wishes():
        case {"fix": {"source": str(source), "error": str(error)}}:
            return source, error
    return None


def _accepted(view: View, result: Result, code: str) -> bool:
    """The cell changes only to code that the user has approved as a diff."""
    last = result.steps[-1]
    if last.final and last.state == "approved" and last.code.strip("\n") == code:
        return True
    view.card.proposal, view.card.before = code, view.failed_code
    return view.confirm("Replace the cell's code with this?")
