"""`%cave log`: reading the journal."""

import re
from collections.abc import Iterator
from functools import partial
from textwrap import indent
from typing import TYPE_CHECKING, Any

from cave_magic.console import visible_code
from cave_magic.errors import StoreError, UsageError
from cave_magic.events import Checked
from cave_magic.messages import Usage
from cave_magic.notebook import options, wording
from cave_magic.notebook.options import Option
from cave_magic.notebook.running import shown
from cave_magic.steps import Change

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension
    from cave_magic.store.journal import Entry, Journal

OPTIONS = (
    Option(
        ("--limit",),
        "limit",
        "How many runs to list. Default: 20",
        "N",
        convert=options.positive(int),
        expects="a whole number above 0",
    ),
    Option(("--all",), "all_projects", "Include other folders", constant=True),
    Option(("--cost",), "cost", "Show tokens and cost for each model", constant=True),
    Option(("--verify",), "verify", "Check that no entry was altered", constant=True),
    Option(("--play",), "play", "Run a past run's replies again", "ID", expects="a run's id"),
    options.BY_FLAG["--approve"],
    options.BY_FLAG["-y"],
)
ID_LENGTH = 8
_GOES_WITH = {"play": {"approve"}, "verify": set(), "cost": {"all_projects"}}
_LISTED = 20


def log(extension: Extension, line: str) -> str:
    arguments, words = options.parse_command(line, OPTIONS)
    journal = extension.agent.journal
    mode = next((name for name in _GOES_WITH if name in arguments), None)
    if mode and (words or arguments.keys() - {mode, *_GOES_WITH[mode]}):
        raise UsageError(f"--{mode} does not go with the rest of this line. See `%cave help`.")
    if mode == "play":
        return _play(extension, arguments.pop("play"), arguments)
    if "approve" in arguments:
        raise UsageError("An approval mode only goes with --play ID.")
    if mode == "verify":
        if not (verification := journal.verify()).ok:
            raise StoreError(str(verification))
        return str(verification)
    if mode == "cost":
        return _cost(journal.usage_by_model("all_projects" in arguments))
    if entries := _run_named(journal, words):
        return "\n".join(_in_full(entries))
    off = "" if extension.settings.journal else "\nThe journal is off: see Cave.journal."
    return _listing(journal, words, **arguments) + off


def _run_named(journal: Journal, words: str) -> list[Entry]:
    """A word such as `202412` or `decade` is a search, unless a run's id starts so."""
    try:
        return journal.entries(words) if re.fullmatch(r"[0-9a-f]{6,32}", words) else []
    except UsageError:
        return []


def _listing(journal: Journal, words: str, limit: int = _LISTED, all_projects: bool = False) -> str:
    runs = journal.runs(words, limit + 1, all_projects)
    if not runs:
        where = "" if all_projects else " from this folder"
        return f"The journal has no run{where}{f' that holds {words!r}' if words else ''}."
    table = wording.columns(
        (
            run.id[:ID_LENGTH],
            wording.moment(run.started),
            wording.ending(run),
            wording.tokens(run.usage),
            wording.cost(run.usage),
            wording.one_line(f"{run.agent}: {run.question}" if run.agent else run.question),
        )
        for run in runs[:limit]
    )
    more = " There are older ones: raise --limit." if len(runs) > limit else ""
    return f"{table}\n\n`%cave log ID` shows a run in full.{more}"


def _cost(by_model: dict[str, Usage]) -> str:
    rows = [*sorted(by_model.items()), ("Total", sum(by_model.values(), Usage()))]
    return wording.columns(
        (name, wording.counted(usage.calls, "call"), wording.tokens(usage), wording.cost(usage))
        for name, usage in rows
        if usage.calls or name == "Total"
    )


def _play(extension: Extension, run_id: str, arguments: dict[str, Any]) -> str:
    with shown(extension) as show:
        _, divergence = show.run(partial(extension.agent.play, run_id, **arguments))
    return f"It diverged. {divergence}" if divergence else "It played as recorded."


def _in_full(entries: list[Entry]) -> Iterator[str]:
    yield f"Run {entries[0].run_id}, {wording.moment(entries[0].time)}"
    for entry in entries:
        if section := _section(entry):
            title, text = section
            yield f"\n{title}"
            if text.strip():
                yield indent(text.strip("\n"), "    ")


def _section(entry: Entry) -> tuple[str, str] | None:
    data = entry.data
    match entry.kind:
        case "started":
            reader = f"{data['model']} at {data['destination']}, privacy: {data['privacy']}"
            whom = data["agent"] and f" to {data['agent']}"
            return f"Question{whom} ({reader})", data["question"]
        case "request" if entry.request:
            messages = entry.request.messages
            return f"Sent {wording.counted(len(messages), 'message')}, ending", messages[-1].text
        case "replied":
            reasoning = data["reasoning"] and f"Reasoning: {data['reasoning']}\n\n"
            return f"Reply ({_spent(data)})", reasoning + data["text"]
        case "retrying":
            return f"Retry {data['attempt']}", data["cause"]
        case "withheld":
            return "Sent back to the model", data["reason"]
        case "decided":
            edited = "edited and " if data["edited"] else ""
            reason = data["reason"] and f": {data['reason']}"
            title = f"Step {data['number']}, {edited}{data['state']}{reason}"
            return title, visible_code(data["code"])
        case "ran":
            failure = data["failure"] and "{kind}: {message}".format(**data["failure"])
            changes = [str(Change(**each)) for each in data["changes"]]
            lines = filter(None, [data["output"].rstrip(), failure, *changes])
            return f"Step {data['number']}: {data['status'].replace('_', ' ')}", "\n".join(lines)
        case "checked":
            return "Checks", "\n".join(wording.checks([Checked(**c) for c in data["checks"]]))
        case "delegated":
            return f"Asked {data['agent']}, in run {data['id'][:ID_LENGTH]}", data["question"]
        case "replaying":
            return wording.replaying(data["approved_at"]), ""
        case "finished":
            ending = f"Ending: {data['stop_reason'].replace('_', ' ')} ({_spent(data)})"
            return ending, data["message"] or data["text"]
        case "observed" | "notice" | "undo" | "redo" | "keep":
            return entry.kind.capitalize(), data["text"]
    return None


def _spent(data: dict[str, Any]) -> str:
    usage = Usage(**data["usage"])
    return f"{wording.tokens(usage)}, {wording.cost(usage)}"
