"""Tab completion of commands, options, their values and `@names`."""

import glob
import os
import re
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleCompletion

from cave_magic.errors import StoreError
from cave_magic.notebook import watching
from cave_magic.notebook.commands import COMMANDS
from cave_magic.notebook.log import ID_LENGTH
from cave_magic.notebook.options import BY_FLAG, by_flag
from cave_magic.triggers.watch import listed

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


def complete(extension: Extension, context: CompletionContext) -> dict[str, Any]:
    """A result for IPython's matcher API. It silences the matchers for Python, where it applies."""
    found = _candidates(extension, context)
    if found is None:
        return {"completions": []}
    typed, kind, words = found
    # IPython replaces its own idea of the last word, which may be longer or shorter than ours.
    token = context.token
    kept, skipped = token[: max(len(token) - len(typed), 0)], max(len(typed) - len(token), 0)
    matches = [kept + word[skipped:] for word in words if word.startswith(typed)]
    return {
        "completions": [SimpleCompletion(match, type=kind) for match in matches],
        "suppress": True,
    }


def _candidates(
    extension: Extension, context: CompletionContext
) -> tuple[str, str, list[str]] | None:
    line = context.text_until_cursor
    on_magic_line = re.match(r"\s*(%%?)cave\s", line)
    if not (on_magic_line or re.match(r"\s*%%cave\s", context.full_text)):
        return None
    if mention := re.search(r"(?<!\w)@(\w*)$", line):
        return mention[1], "variable", extension.agent.names()
    if not on_magic_line:
        return None
    *before, typed = re.split(r"[\s=]+", line.lstrip())
    if on_magic_line[1] == "%" and len(before) == 1:
        return typed, "keyword", list(COMMANDS)
    command = COMMANDS.get(before[1]) if on_magic_line[1] == "%" else None
    flags = by_flag(command.options) if command else BY_FLAG
    option = flags.get(before[-1])
    if command and not typed.startswith("-"):
        if before[1] == "log" and before[-1] in ("log", "--play"):
            return typed, "text", _run_ids(extension)
        if before[1] == "watch" and (option is None or option.constant is not None):
            return typed, "variable", extension.agent.names() + _paths(typed)
        if before[1] == "watch" and option in watching.ACTIONS:
            return typed, "text", [str(watch.number) for watch in listed()]
        if before[1] in ("export", "save", "load"):
            name = re.sub(r"""^\s*%cave\s+\w+\s+(--\S+\s+)*["']?""", "", line)
            return name, "path", _places(extension, before[1], name)
    if option is None or option.constant is not None:
        return typed, "param", list(flags)
    if option.names_variables:
        return typed.rpartition(",")[2], "variable", extension.agent.names()
    if option.keyword == "role":
        return typed, "keyword", extension.agent.role_names()
    return typed, "keyword", list(option.choices)


def _run_ids(extension: Extension) -> list[str]:
    try:
        return [run.id[:ID_LENGTH] for run in extension.agent.journal.runs()]
    except StoreError:
        return []


def _places(extension: Extension, command: str, typed: str) -> list[str]:
    """Checkpoints by name, or else files and folders, spelled as they were begun."""
    if command != "export" and not os.path.dirname(typed):
        from cave_magic.store.checkpoints import available

        return [each.name for each in available(extension.agent.project)]
    return _paths(typed)


def _paths(typed: str) -> list[str]:
    start = os.path.expanduser(typed)
    paths = glob.glob(f"{glob.escape(start)}*")
    return [typed + path[len(start) :] + "/" * os.path.isdir(path) for path in paths]
