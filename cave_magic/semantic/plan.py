"""A question and its options, settled and checked before any model is called."""

import keyword
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, cast

from traitlets import TraitError

from cave_magic.errors import UsageError, did_you_mean
from cave_magic.events import Event
from cave_magic.messages import Privacy
from cave_magic.protocols import Person
from cave_magic.roles import Role
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.approval import Approve, within
from cave_magic.semantic.checks import ANSWER, Check, Checks
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.history import Clearance
from cave_magic.semantic.reliance import Reliance
from cave_magic.semantic.returns import Returns
from cave_magic.settings import Cave
from cave_magic.skills import Stock, catalogue
from cave_magic.transcript import CellAddress

Task = Literal["answer", "activate", "play"]
"""An activation asks no model. A playback gets no skill or memory: its replies are on record."""

_LONGEST_QUESTION = 1_000_000
_NO_SETTINGS = "into", "only", "cell", "fresh", "person", "listen", "check", "returns", "feedback"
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
    role: Role | str | None
    check: Check | Sequence[Check] | None
    returns: object
    feedback: bool | None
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
    checks: Checks
    returns: Returns | None
    feedback: bool
    """A failed check goes back to the model."""
    role: Role | None
    confined: bool
    """The model was chosen for this run, which is a choice of where its data goes."""
    agent: str = ""
    allowed_skills: Collection[str] | None = None
    parent: str | None = None
    depth: int = 0

    @property
    def memory_scope(self) -> str | None:
        return self.role.memory_scope if self.role else None

    @property
    def active_skills(self) -> list[str]:
        """Its role's, and those that the question names."""
        wanted = dict.fromkeys([*((self.role and self.role.skills) or ()), *self.skills])
        return [n for n in wanted if self.allowed_skills is None or n in self.allowed_skills]

    @property
    def clearance(self) -> Clearance:
        return Clearance.of(privacy_of(self.settings), self.only)


def privacy_of(settings: Cave) -> Privacy:
    return cast("Privacy", settings.privacy)


def make_plan(
    question: str,
    options: Options,
    workspace: Workspace,
    stock: Stock,
    conversation: Conversation,
    task: Task,
) -> Plan:
    if not isinstance(question, str) or not question.strip():
        raise UsageError("There is no question. Write one on the line below `%%cave`.")
    if len(question) > _LONGEST_QUESTION:
        raise UsageError(
            f"The question has {len(question):,} characters, and the limit is "
            f"{_LONGEST_QUESTION:,}. Put the data in a variable, and ask about that."
        )
    question = question.replace("\r\n", "\n")  # So that it matches a colleague's approved code.
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    own = {key: given.pop(key) for key in _NO_SETTINGS if key in given}
    into, only = own.get("into"), own.get("only")
    settings = Cave(**workspace.settings.trait_values(config=True))
    configure(settings, given)
    if only is not None:
        only = (only,) if isinstance(only, str) else tuple(sorted(only))
        require(workspace, only)
    if role := find_role(settings, workspace):
        _take_on(role, settings, given)
        only = _variables_of(role, only, workspace, conversation.made_by(role.name, question))
        if role.skills is not None:
            stock = replace(stock, skills={n: stock.get(n) for n in role.skills}, untrusted={})
    if settings.privacy == "schema":
        workspace.withdraw_hearsay()
    named, mentioned = _named_in(question, stock, workspace)
    if only is not None and (outside := set(mentioned) - set(only)):
        raise UsageError(f"@{min(outside)} is not among the variables that this run may use.")
    into = None if into is None else checked_name(into)
    answers = {ANSWER, into or ANSWER}
    reliance = Reliance(
        workspace.namespace, answers, question, conversation.created, {*answers, *mentioned}
    )
    return Plan(
        question,
        settings,
        overrides=given,
        into=into,
        only=only,
        cell=own.get("cell"),
        fresh=bool(own.get("fresh")),
        person=own.get("person"),
        listen=own.get("listen"),
        stock=stock,
        skills=tuple(name for name in named if name in stock.skills),
        task=task,
        checks=Checks(own.get("check", ()), reliance),
        returns=Returns(own["returns"]) if "returns" in own else None,
        feedback=own.get("feedback", True),
        role=role,
        confined="model" in given or bool("role" in given and role and role.model),
        agent=role.name if role else "",
        allowed_skills=role.skills if role else None,
    )


def known_roles(settings: Cave, workspace: Workspace) -> dict[str, Role]:
    """Those of Cave.roles, and those that variables hold."""
    if wrong := [each for each in settings.roles if not isinstance(each, Role)]:
        raise UsageError(f"Each of Cave.roles is a Role, not {wrong[0]!r}.")
    held = [value for value in workspace.variables().values() if type(value) is Role]
    return {role.name: role for role in (*held, *cast("list[Role]", settings.roles))}


def find_role(settings: Cave, workspace: Workspace) -> Role | None:
    wanted = settings.role
    if not wanted or isinstance(wanted, Role):
        return wanted or None
    roles = known_roles(settings, workspace)
    if not isinstance(wanted, str) or wanted not in roles:
        hint = f" There are: {', '.join(roles)}." if roles else " Make one with cave_magic.Role."
        raise UsageError(f"There is no role {wanted}.{did_you_mean(str(wanted), roles) or hint}")
    return roles[wanted]


def _take_on(role: Role, settings: Cave, given: dict[str, Any]) -> None:
    if role.model is not None and "model" not in given:
        settings.model = role.model
    told = f"Your role is {role.name}. {role.instructions}".strip()
    settings.instructions = f"{settings.instructions}\n{told}".strip()
    settings.approve = within(role.trust, cast("Approve", settings.approve), None)
    settings.privacy = "schema" if role.privacy == "schema" else settings.privacy
    settings.memory &= role.memory is not False


def _variables_of(
    role: Role, only: tuple[str, ...] | None, workspace: Workspace, made: dict[str, int]
) -> tuple[str, ...] | None:
    """Besides those that it is given, a role may use what it has made."""
    if role.variables is None:
        return only
    variables = workspace.variables({*role.variables, *made})
    own = {n for n, value in variables.items() if n in role.variables or made[n] == id(value)}
    if outside := set(only or ()) - own:
        raise UsageError(f"The role {role.name} may not use {min(outside)}.")
    return tuple(sorted(own)) if only is None else only


def _named_in(question: str, stock: Stock, workspace: Workspace) -> tuple[list[str], list[str]]:
    """The skills that a question names, and the variables that it points at."""
    named = catalogue.named(question, stock.skills | stock.untrusted, workspace.namespace)
    rest = question
    for name in named:
        if name not in workspace.namespace:
            rest, pointed = re.subn(catalogue.pointer(name), "", rest, flags=re.IGNORECASE)
            if pointed:
                stock.get(name)  # It says why an untrusted one cannot be used.
    mentioned = [name for name in _MENTION.findall(rest) if name]
    require(workspace, mentioned, prefix="@")
    return list(named), mentioned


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
