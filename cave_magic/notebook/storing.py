"""`%cave export`, `save` and `load`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from cave_magic.errors import UsageError
from cave_magic.notebook.options import Option, parse_command
from cave_magic.notebook.wording import columns, counted, moment, one_line, size

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension

EXPORT_OPTIONS = (Option(("--overwrite",), "overwrite", "Replace the file", constant=True),)
LOAD_OPTIONS = (
    Option(("--trust",), "trust", "Load another person's, which can run any code", constant=True),
    Option(("--last",), "last", "Resume the last conversation, as after a crash", constant=True),
)
_NAMES_SHOWN = 12


def export(extension: Extension, line: str) -> str:
    arguments, name = parse_command(line, EXPORT_OPTIONS)
    if not name.lower().endswith((".py", ".ipynb", ".md", ".jsonl", ".json")):
        raise UsageError(
            "Name a file that ends in .py, .ipynb, .md or .jsonl for the conversation, "
            "or in .json for its approved code: %cave export analysis.py"
        )
    if not extension.agent.runs:
        raise UsageError("There is nothing to export: this conversation has no run yet.")
    try:
        return f"Wrote {extension.agent.export(name, **arguments).absolute()}"
    except UsageError as error:
        raise UsageError(str(error).replace("ask to overwrite it", "add --overwrite")) from None


def save(extension: Extension, line: str) -> str:
    _, name = parse_command(line, ())
    if not name:
        raise UsageError("Give the checkpoint a name, a path or a URL: %cave save before-merge")
    agent = extension.agent
    saved = agent.save(name)
    contents = f"{counted(len(saved.names), 'variable')} and {counted(len(agent.runs), 'run')}"
    return f"Saved {contents} to {saved.location} ({size(saved.size)}).{_left_out(saved.left_out)}"


def load(extension: Extension, line: str) -> str:
    arguments, name = parse_command(line, LOAD_OPTIONS)
    if "last" in arguments:
        if name or "trust" in arguments:
            raise UsageError("--last resumes a conversation from the journal, and stands alone.")
        return _resume(extension)
    if not name:
        if arguments:
            raise UsageError("--trust needs the checkpoint to load: %cave load FILE --trust")
        return _listing(extension)
    found = extension.agent.load(name, **arguments)
    contents = f"{counted(len(found.variables), 'variable')} and {counted(len(found.runs), 'run')}"
    return f"Loaded {contents}. `%cave undo` takes this back.{_left_out(found.left_out)}"


def _listing(extension: Extension) -> str:
    from cave_magic.store.checkpoints import available

    if not (found := available(extension.agent.project)):
        return "This folder has no checkpoints. `%cave save NAME` makes one."
    return columns((each.name, moment(each.time), size(each.size)) for each in found)


def _resume(extension: Extension) -> str:
    agent = extension.agent
    runs = agent.resume()
    report = f"Resumed {counted(len(runs), 'run')}. The last was: {one_line(runs[-1].question)}"
    gone = sorted({name for run in runs for name in run.variables} - agent.namespace.keys())
    if not gone:
        return report
    more = f" and {len(gone) - _NAMES_SHOWN} more" if len(gone) > _NAMES_SHOWN else ""
    return f"{report}\nThese variables are gone: {', '.join(gone[:_NAMES_SHOWN])}{more}."


def _left_out(reasons: Mapping[str, str]) -> str:
    return f"\nLeft out:\n{columns(reasons.items(), '  ')}" if reasons else ""
