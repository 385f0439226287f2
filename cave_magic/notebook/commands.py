"""What `%%cave` and each `%cave` command do."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from cave_magic.console import visible_text
from cave_magic.errors import StoreError, UsageError, did_you_mean
from cave_magic.notebook import (
    cell,
    doctor,
    fixing,
    keeping,
    knowing,
    log,
    options,
    storing,
    watching,
)
from cave_magic.notebook.options import Option
from cave_magic.notebook.running import shown
from cave_magic.notebook.wording import columns, cost, counted, moment, request, tokens

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


def ask(extension: Extension, line: str, body: str) -> None:
    arguments, start = options.parse(line)
    question = f"{start}\n{body}".strip("\r\n")
    if not question.strip():
        raise UsageError("The cell is empty. Write a question on the lines below %%cave.")
    if start in COMMANDS and not body.strip():
        raise UsageError(f"A command takes a single %. Did you mean %cave {start}?")
    if cell.wishes().get("fresh"):
        arguments["fresh"] = True
    with shown(extension, arguments.get("into")) as show:
        # Not where other code calls the magic: that code would be lost.
        show.view.can_keep = cell.source().startswith("%%cave")
        show.run(partial(show.agent.run, question, cell=cell.address(), **arguments))
    if show.view.wants_keep:
        keeping.replace_cell(extension)


def dispatch(extension: Extension, line: str) -> None:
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


def _state(extension: Extension, _: str) -> str:
    agent, settings = extension.agent, extension.settings
    usage, summaries = agent.usage, {}
    if apart := agent.summary_model:
        summaries = {"Summary model": apart.name, "Its data goes to": apart.destination}
    state = columns(
        {
            "Model": agent.model.name,
            "Data goes to": agent.model.destination,
            **summaries,
            "Approval": "your own function" if callable(settings.approve) else settings.approve,
            "Privacy": str(settings.privacy),
            "Tokens": f"{tokens(usage)} in {counted(usage.calls, 'call')}",
            "Cost": cost(usage),
        }.items()
    )
    with suppress(StoreError):  # The state is still worth showing.
        if not agent.runs and (earlier := agent.journal.runs(limit=1)):
            when = moment(earlier[0].started)
            state += f"\n\n`%cave load --last` resumes this folder's conversation of {when}."
    return state


def _variables(extension: Extension, _: str) -> str:
    return extension.agent.variables() or "There are no variables yet."


def _sent(extension: Extension, _: str) -> str:
    return request(extension.agent.sent)


def _undo(extension: Extension, _: str) -> str:
    reverted = extension.agent.undo()
    return "\n  ".join([f"Undid: {reverted.label}", *map(str, reverted.changes)])


def _redo(extension: Extension, _: str) -> str:
    reverted = extension.agent.redo()
    return "\n  ".join([f"Redid: {reverted.label}", *map(str, reverted.changes)])


def _reset(extension: Extension, _: str) -> str:
    extension.agent.reset()
    return "The conversation is cleared. Your variables are as they were."


def _doctor(extension: Extension, _: str) -> str:
    return columns(
        (name, f"{'ok' if healthy else 'PROBLEM':7}  {text}")
        for name, (healthy, text) in doctor.examine(extension).items()
    )


def _help(extension: Extension, _: str) -> str:
    commands = []
    for name, command in {"": _STATE, **COMMANDS}.items():
        commands.append((f"%cave {name} {command.arguments}", command.help))
        own = (option for option in command.options if option not in options.OPTIONS)
        commands += [(f"    {option.usage}", option.help) for option in own]
    return "\n".join(
        [
            "%%cave [options]",
            "Your question, sent as typed. @name points the model at a variable.",
            "\nOptions",
            columns(((option.usage, option.help) for option in options.OPTIONS), "  "),
            "\nCommands",
            columns(commands, "  "),
            "\n`%config Cave` lists the settings.",
        ]
    )


@dataclass(frozen=True)
class Command:
    run: Callable[[Extension, str], str | None]
    """Takes the rest of the line, and returns what to print."""
    help: str
    arguments: str = ""
    """As help shows them. A command without any turns down whatever follows its name."""
    options: Sequence[Option] = ()


_STATE = Command(_state, "Show the model, where data goes, the mode, tokens and cost")
COMMANDS = {
    "vars": Command(_variables, "Show the variables as the model sees them"),
    "sent": Command(_sent, "Show exactly what the model last received"),
    "fix": Command(
        fixing.fix, "Repair the cell that just failed", "[options] [hint]", options.OPTIONS
    ),
    "keep": Command(keeping.keep_last, "Turn the last answer into a cell of ordinary code"),
    "undo": Command(_undo, "Take back the last run's changes"),
    "redo": Command(_redo, "Restore what undo took back"),
    "reset": Command(_reset, "Clear the conversation, and keep the variables"),
    "export": Command(
        storing.export,
        "Write the conversation (.py, .ipynb, .md, .jsonl) or its approved code (.json)",
        "FILE",
        storing.EXPORT_OPTIONS,
    ),
    "save": Command(storing.save, "Store the variables and the conversation", "NAME"),
    "load": Command(
        storing.load, "Go back to a checkpoint, or list them", "[NAME]", storing.LOAD_OPTIONS
    ),
    "log": Command(log.log, "List or search past runs, or show one", "[WORDS|ID]", log.OPTIONS),
    "remember": Command(
        knowing.remember, "Keep something for later questions", "TEXT", knowing.REMEMBER_OPTIONS
    ),
    "recall": Command(
        knowing.recall, "Search memory, or list it", "[WORDS]", knowing.RECALL_OPTIONS
    ),
    "forget": Command(knowing.forget, "Erase an entry of memory, and its copies", "NAME|ID"),
    "skills": Command(
        knowing.skills, "List skills, or activate, deactivate, check or trust", "[ACTION] [NAME]"
    ),
    "watch": Command(
        watching.watch,
        "Answer again when a variable, file or queue changes, or list the watches",
        "[options] [SOURCE QUESTION]",
        watching.OPTIONS,
    ),
    "doctor": Command(_doctor, "Check the model, the panel and the kernel"),
    "help": Command(_help, "Show this list"),
}
