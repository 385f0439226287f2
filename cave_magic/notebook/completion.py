"""Tab completion of commands, options, their values and `@names`."""

import re
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleCompletion

from cave_magic.notebook.commands import COMMANDS
from cave_magic.notebook.options import BY_FLAG

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


def complete(extension: "Extension", context: CompletionContext) -> dict[str, Any]:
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
    extension: "Extension", context: CompletionContext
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
    option = BY_FLAG.get(before[-1])
    if option is None or option.constant is not None:
        return typed, "param", list(BY_FLAG)
    if option.names_variables:
        return typed.rpartition(",")[2], "variable", extension.agent.names()
    return typed, "keyword", list(option.choices)
