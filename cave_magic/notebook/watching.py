"""`%cave watch`: start a watch, or list, cancel, resume or undo one."""

import re
from typing import TYPE_CHECKING

from cave_magic.console import available_person, visible_text
from cave_magic.errors import UsageError
from cave_magic.notebook import cell, options
from cave_magic.notebook.options import Option
from cave_magic.notebook.running import NoAnswer, shown
from cave_magic.notebook.view import in_one_piece
from cave_magic.notebook.wording import one_line
from cave_magic.triggers import Watch, screen
from cave_magic.triggers.watch import listed

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension

ACTIONS = (
    Option(("--cancel",), "cancel", "End a watch, or `all`", "N", expects="a watch's number"),
    Option(("--resume",), "resume", "Go on, and approve here", "N", expects="a watch's number"),
    Option(("--undo",), "undo", "Take back its last firing", "N", expects="a watch's number"),
)
_STARTING = (
    Option(("--payload",), "payload", "The payload's variable. Default: event", "NAME"),
    *options.OPTIONS,
)
OPTIONS = (*ACTIONS, *_STARTING)
_SOURCE = re.compile(r"""(?:"([^"]*)"|'([^']*)'|@?(\S*))\s*""")


def watch(extension: Extension, line: str) -> str | None:
    if not line.strip():
        return _listing()
    known, arguments = options.by_flag(OPTIONS), dict[str, object]()
    source = _SOURCE.match(options.take_options(line.strip(), known, arguments))
    assert source  # It can match nothing.
    question = options.take_options(source.string[source.end() :], known, arguments)
    if actions := [option.keyword for option in ACTIONS if option.keyword in arguments]:
        if source[0] or len(arguments) > 1:
            raise UsageError(f"--{actions[0]} takes a watch's number, and nothing else.")
        return _act(extension, actions[0], str(arguments[actions[0]]))
    options.parse(question)  # It turns down an option that comes too late.
    if not question.strip():
        raise UsageError("Name what to watch, then ask: %cave watch orders What is the total?")
    named = source[1] or source[2] or source[3] or ""
    begin = extension.agent.watch
    _resume(extension, begin(named, question, start=False, cell=cell.address(), **arguments))  # type: ignore[arg-type]
    return None


def _listing() -> str:
    entries = []
    for each in listed():
        head, *advice = screen.summary(each).split("\n")
        entries.append("\n  ".join([head, one_line(each.question, 100), *advice]))
    return "\n".join(entries) or "There is no watch. Start one with %cave watch SOURCE QUESTION."


def _act(extension: Extension, action: str, number: str) -> str | None:
    everything = action == "cancel" and number == "all"
    chosen = [each for each in listed() if everything or str(each.number) == number]
    if not (chosen or everything):
        raise UsageError(f"There is no watch {visible_text(number)}. `%cave watch` lists them.")
    if action == "resume":
        _resume(extension, chosen[0])
        return None
    if action == "undo":
        reverted = chosen[0].undo()
        return "\n  ".join([f"Undid a firing of: {reverted.label}", *map(str, reverted.changes)])
    for each in chosen:
        each.cancel()
    return "\n".join(map(screen.headline, chosen)) or "There is no watch."


def _resume(extension: Extension, chosen: Watch) -> None:
    """A firing that is due now gets the panel, since this is when somebody can approve."""
    with shown(extension, chosen.order.into) as show:
        view = show.view
        result = show.hold.allow(
            lambda: chosen.resume(
                person=view if available_person() else None,
                listen=lambda event: in_one_piece(lambda: view.listen(event)),
            )
        )
    if result and result.stop_reason != "answered":
        raise NoAnswer(visible_text(result.message))
