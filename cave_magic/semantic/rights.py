"""A sub-agent never has more rights than the run whose step calls it."""

from collections.abc import Collection
from dataclasses import replace

from cave_magic.errors import CaveError, UsageError
from cave_magic.events import Event
from cave_magic.providers.address import THIS_MACHINE
from cave_magic.providers.pool import Pool
from cave_magic.runtime.describe import literals_in
from cave_magic.runtime.policy import Rule
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.approval import within
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.team import Team
from cave_magic.settings import Cave
from cave_magic.steps import Effects
from cave_magic.transcript import CellAddress

_OF_THE_MODEL = "model client base_url effort max_reply_tokens context_window small_model"


def subordinate(
    plan: Plan, team: Team, agent: object, workspace: Workspace, named: Collection[str]
) -> Plan:
    """`named` are the settings that the agent was made with. The others follow the supervisor."""
    above, settings, defaults = team.plan, plan.settings, Cave()
    if above.depth >= above.settings.max_depth:
        raise CaveError(f"Sub-agents go at most {above.settings.max_depth} deep: Cave.max_depth.")
    if (left := above.settings.max_tokens - team.recorder.usage.uncached_tokens) <= 0:
        raise CaveError("No tokens are left for a sub-agent.")
    _require_no_data(team, plan.question)

    def is_own(name: str) -> bool:
        given = name in named or name in plan.overrides
        return given or getattr(settings, name) != getattr(defaults, name)

    if not (is_own("model") or is_own("client")):
        for name in _OF_THE_MODEL.split():
            setattr(settings, name, getattr(above.settings, name))
    person = team if above.person else None
    # The gate's, not the setting, since the user may have approved the rest of the run.
    approve = within(settings.approve if is_own("approve") else "all", team.gate.approve, person)
    settings.approve = team.outside(approve) if callable(approve) else approve
    settings.rules = [*above.settings.rules, *(r for r in settings.rules if not _allows(r))]
    settings.privacy = "schema" if above.settings.privacy == "schema" else settings.privacy
    settings.timeout = min(filter(None, (settings.timeout, above.settings.timeout)), default=None)
    settings.max_tokens = min(settings.max_tokens, left)
    settings.max_depth = min(above.settings.max_depth, above.depth + 1 + settings.max_depth)
    settings.journal &= above.settings.journal
    settings.memory &= above.settings.memory
    settings.summary_model = None
    _share_what_is_held_back(team.runtime.workspace, workspace)

    name = plan.agent or _name_of(agent, team)

    def listen(event: Event) -> None:
        team.hear(name, event)
        if plan.listen:
            team.outside(plan.listen)(event)

    team.calls += 1
    cell = above.cell and CellAddress(
        above.cell.id and f"{above.cell.id}/{team.calls}", above.cell.notebook
    )
    return replace(
        plan,
        agent=name,
        depth=above.depth + 1,
        parent=team.recorder.id,
        only=_scope(plan, team, workspace),
        cell=cell,
        fresh=above.fresh,
        person=person,
        listen=listen,
        confined=above.confined or plan.confined,
    )


def require_same_reach(plan: Plan, team: Team, models: Pool, *, chosen_by_step: bool) -> None:
    """Only the user chooses where data goes, and their choice for one run covers its sub-agents."""
    if not (chosen_by_step or team.plan.confined):
        return
    allowed = {THIS_MACHINE, models.get(team.plan.settings).destination}
    if (destination := models.get(plan.settings).destination) not in allowed:
        raise CaveError(f"{plan.agent} would send data to {destination}, and this run may not.")


def hand_over(
    team: Team, agent: object, workspace: Workspace, name: str, value: object, description: str
) -> None:
    """Bind a step's object in a sub-agent's namespace, with all that is held back of it."""
    _require_no_data(team, name, description)
    if name in workspace.namespace:
        require_in_reach(team, workspace, name)
    team.runtime.protect(
        workspace.namespace, Effects(creates=frozenset([name])), team.holders(agent)
    )
    above = team.runtime.workspace
    with workspace.labels.watching(workspace.namespace, (), {name}):
        workspace.namespace[name] = value
    # The step may have made labels from data. Those that the supervisor may show are not such.
    shown = above.labels.view("schema", made_by_step=True).permits
    with workspace.labels.watching(
        workspace.namespace, (), filter(shown, workspace.labels.withheld())
    ):
        _share_what_is_held_back(above, workspace)


def require_in_reach(team: Team, workspace: Workspace, name: str) -> None:
    if name in _out_of_reach(team, workspace):
        raise UsageError(f"{name} is not among the variables that this run may use.")
    team.runtime.workspace.redactor.learn_from(workspace.redactor)


def _share_what_is_held_back(above: Workspace, workspace: Workspace) -> None:
    workspace.redactor.learn_from(above.redactor)
    above.redactor.learn_from(workspace.redactor)
    workspace.labels.withhold(set(above.labels.withheld()))


def _require_no_data(team: Team, *texts: str) -> None:
    assert team.step
    if team.plan.settings.privacy == "schema" and {*texts} - {"", *literals_in(team.step.code)}:
        raise UsageError("Values are withheld, so give a sub-agent only literal strings.")


def _out_of_reach(team: Team, workspace: Workspace) -> set[str]:
    """The sub-agent's names for what its supervisor may not use."""
    if (scope := team.runtime.scope) is None:
        return set()
    above, mine = team.runtime.workspace, workspace.variables(private=True)
    allowed = scope | team.runtime.made_so_far()
    if workspace.namespace is above.namespace:
        return mine.keys() - allowed
    theirs = above.variables(private=True)
    hidden = {id(value) for name, value in theirs.items() if name not in allowed}
    hidden -= {id(value) for name, value in theirs.items() if name in allowed}
    # Python shares its small numbers, so being the same object says nothing of them.
    return {n for n, v in mine.items() if id(v) in hidden and not isinstance(v, int | None)}


def _scope(plan: Plan, team: Team, workspace: Workspace) -> tuple[str, ...] | None:
    out = _out_of_reach(team, workspace)
    if plan.into in out:
        raise UsageError(f"{plan.into} is not among the variables that this run may use.")
    if not out:
        return plan.only
    return tuple(sorted(set(workspace.variables() if plan.only is None else plan.only) - out))


def _name_of(agent: object, team: Team) -> str:
    namespace = team.runtime.workspace.namespace
    return next((name for name in team.holders(agent) if namespace[name] is agent), "sub-agent")


def _allows(rule: object) -> bool:
    return isinstance(rule, Rule) and rule.action == "allow"
