"""`%cave remember`, `recall`, `forget` and `skills`."""

import re
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from cave_magic.console import available_person
from cave_magic.errors import UsageError, did_you_mean
from cave_magic.notebook import cell
from cave_magic.notebook.options import Option, parse_command
from cave_magic.notebook.running import shown
from cave_magic.notebook.wording import columns, one_line
from cave_magic.settings import home

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension
    from cave_magic.store.memory import Entry

_WORDS = partial(re.findall, r"[^\s,@]+")
_TAGS = Option(("--tags",), "tags", "Labels to find it by", "A,B", convert=_WORDS)
_ROLE = Option(("--as",), "role", "In the memory of this role", "ROLE", expects="a role")
REMEMBER_OPTIONS = (
    Option(("--name",), "name", "Replace the entry of this name", "NAME", expects="a name"),
    Option(("--file",), "file", "Remember a text file", "PATH", expects="a path"),
    Option(("--pin",), "pinned", "Send it with every question", constant=True),
    Option(
        ("--scope",),
        "scope",
        "Where it holds. Default: project",
        choices=("conversation", "project", "user"),
    ),
    _TAGS,
    _ROLE,
    Option(
        ("--privacy",),
        "privacy",
        "schema: it holds no value, so it may always be sent",
        choices=("values", "schema"),
    ),
    Option(
        ("--with",),
        "variables",
        "It is about these variables alone, so --with may send it",
        "A,B",
        convert=_WORDS,
        names_variables=True,
    ),
)
RECALL_OPTIONS = (_TAGS, _ROLE)
_ACTIONS = ("activate", "deactivate", "check", "trust")
_LISTED = 30
_ID = 8
_marked: set[Path] = set()


def remember(extension: Extension, line: str) -> str:
    details, text = parse_command(line, REMEMBER_OPTIONS)
    if file := details.pop("file", None):
        from cave_magic.skills.skill import read_text

        if text:
            raise UsageError("Give a text or --file, not both. Quote a path that holds spaces.")
        path = Path(file).expanduser()
        whole, project = path.resolve(), extension.agent.project
        # By its path, or one folder's README would replace another's.
        name = (whole.relative_to(project) if whole.is_relative_to(project) else whole).as_posix()
        text, details = read_text(path), {"name": name, "kind": "document", **details}
    elif not text:
        raise UsageError("Say what to remember: %cave remember The fiscal year starts in April")
    entry = extension.agent.remember(text, **details)
    report = f"Remembered, for this {entry.scope}. `%cave forget {_handle(entry)}` erases it."
    if extension.settings.privacy == "schema" and entry.privacy == "values":
        report += "\nSchema privacy holds it back. If it may be sent, add --privacy schema."
    return report


def recall(extension: Extension, line: str) -> str:
    filters, query = parse_command(line, RECALL_OPTIONS)
    if query:
        found = extension.agent.recall(query, **filters)
        blocks = (f"{'  '.join(_heading(entry))}\n{entry.text}" for entry in found)
        return "\n\n".join(blocks) or "Memory has nothing on that."
    entries, total = extension.agent.foremost_memories(_LISTED, **filters)
    if not entries:
        return "Memory has no such entry." if filters else "Memory is empty."
    table = columns((*_heading(entry), one_line(entry.text)) for entry in entries)
    rest = total - len(entries)
    return f"{table}\n{rest:,} more. Give words to search for." if rest > 0 else table


def forget(extension: Extension, line: str) -> str:
    _, name = parse_command(line, ())
    if not name:
        raise UsageError("Give the name or id to forget. `%cave recall` lists them.")
    gone = extension.agent.forget(name)
    erased = f"Erased {', '.join(map(_handle, gone))} from memory"
    if all(entry.author == "agent" for entry in gone):
        return f"{erased}. The runs that it was made from stay in the journal."
    return f"{erased}, the journal and this conversation."


def skills(extension: Extension, line: str) -> str:
    action, rest = [*line.split(maxsplit=1), "", ""][:2]
    agent, (_, name) = extension.agent, parse_command(rest, ())
    if not action:
        return _listing(extension)
    if action not in _ACTIONS:
        hint = did_you_mean(action, _ACTIONS)
        raise UsageError(f"%cave skills takes one of: {', '.join(_ACTIONS)}.{hint}")
    if action == "check":
        return _check(extension, name)
    if action == "trust":
        return _trust(extension, name)
    if not name:
        raise UsageError(f"Say which skill: %cave skills {action} NAME")
    if action == "deactivate":
        agent.deactivate_skill(name)
        return f"The skill {name} is no longer active."
    if any(each.name == name and each.trusted and each.injection() for each in agent.skills()):
        with shown(extension) as show:
            show.run(partial(agent.activate_skill, name))
    else:
        agent.activate_skill(name)
    return f"The skill {name} is active."


def _trust(extension: Extension, name: str) -> str:
    """A cell that is run again, as by Run All, must not trust what has arrived since."""
    agent, place = extension.agent, cell.cell_id() or ""
    mark = home() / "trusted" / sha256(f"{agent.project}\0{place}".encode()).hexdigest()
    awaiting = ", ".join(each for each in agent.awaiting_trust() if name in ("", each))
    # With no id, only another kernel shows that this is a rerun.
    if awaiting and mark.exists() and (place or mark not in _marked):
        person = available_person()
        if not (person and person.confirm(f"New or changed since: {awaiting}. Trust that too?")):
            raise UsageError(
                f"Not trusted, since it is new or has changed since this last ran: {awaiting}. "
                "Read it, then confirm in a live notebook, or call cave_magic.current().trust()."
            )
    if not (trusted := ", ".join(agent.trust(name or None))):
        return "Nothing awaits trust."
    mark.touch()
    _marked.add(mark)
    return f"Trusted until changed: {trusted}"


def _handle(entry: Entry) -> str:
    return entry.name or entry.id[:_ID]


def _heading(entry: Entry) -> Sequence[str]:
    marks = ["pinned"] * entry.pinned + ["by the model"] * (entry.author == "model")
    return _handle(entry), ", ".join([entry.kind, entry.scope, *marks, *entry.tags])


def _listing(extension: Extension) -> str:
    rows = [
        (
            skill.name,
            skill.origin + (", active" if skill.active else "" if skill.trusted else ", untrusted"),
            one_line(skill.description),
        )
        for skill in extension.agent.skills()
    ]
    none = "There are no skills. Put one in .agents/skills/NAME/SKILL.md, here or in your home."
    return "\n\n".join([columns(rows) or none, *extension.agent.skill_notices()])


def _check(extension: Extension, name: str) -> str:
    every = extension.agent.skills()
    chosen = [skill for skill in every if name in ("", skill.name)]
    lines = [f"{each.path}: {' '.join(each.faults()) or 'ok'}" for each in chosen]
    if name and not chosen:
        lines.append(f"There is no skill {name}.{did_you_mean(name, (s.name for s in every))}")
    return "\n".join(lines + extension.agent.skill_notices()) or "There are no skills."
