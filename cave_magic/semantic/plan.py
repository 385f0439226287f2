"""A question and its options, settled and checked before any model is called."""

import keyword
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, cast

from traitlets import TraitError

from cave_magic.errors import UsageError, did_you_mean
from cave_magic.events import Event
from cave_magic.messages import Privacy
from cave_magic.protocols import Person
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.approval import Approve
from cave_magic.semantic.history import Clearance
from cave_magic.settings import Cave
from cave_magic.skills import Stock, catalogue
from cave_magic.transcript import CellAddress

Task = Literal["answer", "activate", "play"]
"""An activation asks no model. A playback gets no skill or memory: its replies are on record."""

_MENTION = re.compile(
    r"""```.*?``` | `[^`\n]*`                 # quoted as code
      | ^@[\w.]+(?:\(.*?\))?\n(?=@|def\b|class\b|async\b)   # a decorator
      | (?<![\w@'"/)\]]) @([^\W\d]\w*)        # not an e-mail address or a matrix product
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


class Options(TypedDict, total=False):
    """For one run. Whatever is missing or None comes from the settings."""

    model: object
    approve: Approve | None
    privacy: Privacy | None
    max_steps: int | None
    timeout: float | None
    into: str | None
    only: Collection[str] | None
    cell: CellAddress | None
    fresh: bool | None
    person: Person | None
    listen: Callable[[Event], None] | None


@dataclass(frozen=True)
class Plan:
    question: str
    settings: Cave
    overrides: dict[str, Any]
    """The settings that were given for this run alone."""
    into: str | None
    only: tuple[str, ...] | None
    cell: CellAddress | None
    fresh: bool
    person: Person | None
    listen: Callable[[Event], None] | None
    stock: Stock
    skills: tuple[str, ...]
    """Those that the user has just named."""
    task: Task

    @property
    def clearance(self) -> Clearance:
        return Clearance.of(privacy_of(self.settings), self.only)


def privacy_of(settings: Cave) -> Privacy:
    return cast("Privacy", settings.privacy)


def make_plan(
    question: str, options: Options, workspace: Workspace, stock: Stock, task: Task
) -> Plan:
    if not isinstance(question, str) or not question.strip():
        raise UsageError("There is no question. Write one on the line below `%%cave`.")
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    into, only, cell, fresh, person, listen = (
        given.pop(key, None) for key in ("into", "only", "cell", "fresh", "person", "listen")
    )
    settings = Cave(**workspace.settings.trait_values(config=True))
    configure(settings, given)
    if only is not None:
        only = (only,) if isinstance(only, str) else tuple(sorted(only))
        require(workspace, only)
    named = catalogue.named(question, stock.skills | stock.untrusted, workspace.namespace)
    rest = question
    for name in named:
        if name not in workspace.namespace:
            rest, pointed = re.subn(catalogue.pointer(name), "", rest, flags=re.IGNORECASE)
            if pointed:
                stock.get(name)  # It says why an untrusted one cannot be used.
    mentioned = [name for name in _MENTION.findall(rest) if name]
    require(workspace, mentioned, prefix="@")
    if only is not None and (outside := set(mentioned) - set(only)):
        raise UsageError(f"@{min(outside)} is not among the variables of --with.")
    into = None if into is None else checked_name(into)
    skills = tuple(name for name in named if name in stock.skills)
    return Plan(
        question,
        settings,
        given,
        into,
        only,
        cell,
        bool(fresh),
        person,
        listen,
        stock,
        skills,
        task,
    )


def configure(settings: Cave, values: dict[str, Any]) -> None:
    known = settings.trait_names(config=True)
    for name, value in values.items():
        if name not in known:
            raise UsageError(f"There is no setting {name}.{did_you_mean(name, known)}")
        try:
            setattr(settings, name, value)
        except TraitError as error:
            raise UsageError(str(error)) from None


def require(workspace: Workspace, names: Collection[str], prefix: str = "") -> None:
    for name in names:
        if name not in workspace.namespace:
            nearest = did_you_mean(prefix + name, (prefix + n for n in workspace.variables()))
            raise UsageError(f"There is no variable {prefix}{name}.{nearest}")


def checked_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError(f"{name!r} cannot be the name of a variable.")
    return name
