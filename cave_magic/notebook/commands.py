"""What `%%cave` and each `%cave` command do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cave_magic.console import visible_text
from cave_magic.errors import UsageError, did_you_mean
from cave_magic.notebook import doctor, options
from cave_magic.notebook.running import run
from cave_magic.notebook.wording import cost, tokens

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


def ask(extension: "Extension", line: str, cell: str) -> None:
    arguments, start = options.parse(line)
    question = f"{start}\n{cell}".strip("\r\n")
    if not question.strip():
        raise UsageError("The cell is empty. Write a question on the lines below %%cave.")
    if start in COMMANDS and not cell.strip():
        raise UsageError(f"A command takes a single %. Did you mean %cave {start}?")
    run(extension, question, arguments)


def dispatch(extension: "Extension", line: str) -> None:
    name, rest = [*line.split(maxsplit=1), "", ""][:2]
    command = COMMANDS.get(name) if name else _STATE
    if command is None:
        hint = did_you_mean(name, COMMANDS) or " `%cave help` lists the commands."
        question = " A question goes in a %%cave cell." if rest else ""
        raise UsageError(f"Unknown command {visible_text(name)}.{hint}{question}")
    if rest and not command.arguments:
        raise UsageError(f"%cave {name} takes no arguments.")
    if report := command.run(extension, rest):
        print(visible_text(report))


def _columns(rows: Iterable[tuple[str, str]], indent: str = "") -> str:
    rows = list(rows)
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{indent}{label:{width}}  {text}" for label, text in rows)


def _state(extension: "Extension", _: str) -> str:
    agent, settings = extension.agent, extension.settings
    usage = agent.usage
    return _columns(
        {
            "Model": agent.model.name,
            "Data goes to": agent.model.destination,
            "Approval": "your own function" if callable(settings.approve) else settings.approve,
            "Privacy": str(settings.privacy),
            "Tokens": f"{tokens(usage)} in {usage.calls} call{'' if usage.calls == 1 else 's'}",
            "Cost": cost(usage),
        }.items()
    )


def _variables(extension: "Extension", _: str) -> str:
    return extension.agent.variables() or "There are no variables yet."


def _sent(extension: "Extension", _: str) -> str:
    if (request := extension.agent.sent) is None:
        return "Nothing has been sent."
    parts = [f"──── system ────\n{request.system}"]
    for message in request.messages:
        parts.append(f"──── {message.role} ────\n{message.text}")
        parts += [f"──── image: {image.media_type} ────" for image in message.images]
    return "\n\n".join(parts)


def _fix(extension: "Extension", line: str) -> None:
    arguments, hint = options.parse(line)
    question = extension.agent.fix_question(arguments.get("privacy"))
    result = run(extension, f"{question}\n{hint}".strip(), arguments)
    worked = [step.code for step in result.steps if step.outcome and step.outcome.status == "ok"]
    if worked:
        extension.shell.set_next_input("\n\n".join(code.strip("\n") for code in worked))


def _undo(extension: "Extension", _: str) -> str:
    reverted = extension.agent.undo()
    return "\n  ".join([f"Undid: {reverted.label}", *map(str, reverted.changes)])


def _redo(extension: "Extension", _: str) -> str:
    reverted = extension.agent.redo()
    return "\n  ".join([f"Redid: {reverted.label}", *map(str, reverted.changes)])


def _reset(extension: "Extension", _: str) -> str:
    extension.agent.reset()
    return "The conversation is cleared. Your variables are as they were."


def _doctor(extension: "Extension", _: str) -> str:
    return _columns(
        (name, f"{'ok' if healthy else 'PROBLEM':7}  {text}")
        for name, (healthy, text) in doctor.examine(extension).items()
    )


def _help(extension: "Extension", _: str) -> str:
    commands = {"": _STATE, **COMMANDS}
    return "\n".join(
        [
            "%%cave [options]",
            "Your question, sent as typed. @name points the model at a variable.",
            "\nOptions",
            _columns(((option.usage, option.help) for option in options.OPTIONS), "  "),
            "\nCommands",
            _columns(
                ((f"%cave {name} {each.arguments}", each.help) for name, each in commands.items()),
                "  ",
            ),
            "\n`%config Cave` lists the settings.",
        ]
    )


@dataclass(frozen=True)
class Command:
    run: Callable[["Extension", str], str | None]
    """Takes the rest of the line, and returns what to print."""
    help: str
    arguments: str = ""
    """As help shows them. A command without any turns down whatever follows its name."""


_STATE = Command(_state, "Show the model, where data goes, the mode, tokens and cost")
COMMANDS = {
    "vars": Command(_variables, "Show the variables as the model sees them"),
    "sent": Command(_sent, "Show exactly what the model last received"),
    "fix": Command(_fix, "Repair the cell that just failed", "[options] [hint]"),
    "undo": Command(_undo, "Take back the last run's changes"),
    "redo": Command(_redo, "Restore what undo took back"),
    "reset": Command(_reset, "Clear the conversation, and keep the variables"),
    "doctor": Command(_doctor, "Check the model, the panel and the kernel"),
    "help": Command(_help, "Show this list"),
}
