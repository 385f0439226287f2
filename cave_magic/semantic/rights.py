"""A sub-agent never has more rights than the run whose step calls it."""

import ast
from collections.abc import Collection
from dataclasses import replace
from typing import cast

from cave_magic.errors import CaveError, UsageError
from cave_magic.events import Event
from cave_magic.providers.address import THIS_MACHINE
from cave_magic.providers.pool import Pool
from cave_magic.runtime.describe import literals_in
from cave_magic.runtime.interrupts import held
from cave_magic.runtime.policy import Rule, judge
from cave_magic.runtime.scoped import Above
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.approval import Approve, within
from cave_magic.semantic.plan import Options, Plan
from cave_magic.semantic.team import Team
from cave_magic.settings import Cave
from cave_magic.skills import Stock
from cave_magic.steps import Effects
from cave_magic.transcript import CellAddress

_OF_THE_MODEL = "model client base_url effort max_reply_tokens context_window small_model"


def subordinate(
    plan: Plan, team: Team, agent: object, workspace: Workspace, named: Collection[str]
) -> Plan:
    """`named` are the settings that the agent was made with. The others follow the supervisor."""
    above = team.plan
    _require_room(team)
    _require_no_data(team, plan.question)
    _require_plain_options(plan, workspace)
    person = team if above.person else None
    _narrow(plan, team, workspace.settings, named)
    _share_what_is_held_back(team.runtime.workspace, workspace)
    if plan.settings.privacy == "schema":
        workspace.withdraw_hearsay()
    only, skills = _scope(plan, team, workspace), _skills(plan, above)
    _require_allowed_checks(plan, team, workspace)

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
        only=only,
        allowed_skills=skills,
        stock=plan.stock if skills is None else _offering(plan.stock, skills),
        cell=cell,
        fresh=above.fresh,
        person=person,
        listen=listen,
        confined=above.confined or plan.confined,
    )


def _require_room(team: Team) -> None:
    above = team.plan
    if above.task == "play":
        raise CaveError("A playback asks no model, so it cannot call a sub-agent.")
    if above.depth >= above.settings.max_depth:
        raise CaveError(f"Sub-agents go at most {above.settings.max_depth} deep: Cave.max_depth.")
    if _tokens_left(team) <= 0:
        raise CaveError("No tokens are left for a sub-agent.")


def _tokens_left(team: Team) -> int:
    return team.plan.settings.max_tokens - team.recorder.usage.uncached_tokens


def _require_plain_options(plan: Plan, workspace: Workspace) -> None:
    """What the user set on an agent is not a step's to replace."""
    allowed = Options.__annotations__.keys() - ({"role"} if workspace.settings.role else set())
    if refused := plan.overrides.keys() - allowed:
        raise UsageError(f"A step may not set a sub-agent's {min(refused)}.")


def _require_allowed_checks(plan: Plan, team: Team, workspace: Workspace) -> None:
    """An expression is code that the calling step's own judgement took for a string."""
    plan.checks.hidden = hidden = _out_of_reach(team, workspace)
    namespace = {name: v for name, v in workspace.namespace.items() if name not in hidden}
    rules = cast("list[Rule]", plan.settings.rules)
    for code in plan.checks.expressions:
        _, verdict = judge(code, ast.parse(code), namespace, rules=rules)
        if verdict.action != "allow":
            raise UsageError(f"Policy does not allow this check. {' '.join(verdict.reasons)}")


def _narrow(plan: Plan, team: Team, standing: Cave, named: Collection[str]) -> None:
    """Hold the run's settings to the supervisor's, and to the agent's `standing` ones."""
    settings, above, defaults = plan.settings, team.plan.settings, Cave()

    def is_own(name: str) -> bool:
        return name in named or getattr(standing, name) != getattr(defaults, name)

    chosen = "model" in plan.overrides or (plan.role and plan.role.model is not None)
    if not (chosen or is_own("model") or is_own("client")):
        for name in _OF_THE_MODEL.split():
            setattr(settings, name, getattr(above, name))
    person = team if team.plan.person else None
    # The gate's, not the setting, since the user may have approved the rest of the run.
    approve = within(plan.role.trust if plan.role else "all", team.gate.approve, person)
    for own in (is_own("approve") and standing.approve, plan.overrides.get("approve")):
        approve = within(cast("Approve", own or "all"), approve, person)
    settings.approve = team.outside(approve) if callable(approve) else approve
    settings.rules = [*above.rules, *(rule for rule in settings.rules if not _allows(rule))]
    if "schema" in (above.privacy, standing.privacy):
        settings.privacy = "schema"
    settings.timeout = min(filter(None, (settings.timeout, above.timeout)), default=None)
    settings.max_tokens = min(settings.max_tokens, _tokens_left(team))
    settings.max_depth = min(above.max_depth, team.plan.depth + 1 + settings.max_depth)
    settings.journal &= above.journal
    settings.memory &= above.memory
    settings.summary_model = None


def _skills(plan: Plan, above: Plan) -> Collection[str] | None:
    own, limit = plan.allowed_skills, above.allowed_skills
    return own if limit is None else {name for name in limit if own is None or name in own}


def _offering(stock: Stock, names: Collection[str]) -> Stock:
    return replace(
        stock, skills={n: s for n, s in stock.skills.items() if n in names}, untrusted={}
    )


def require_same_reach(plan: Plan, team: Team, models: Pool, *, chosen_by_step: bool) -> None:
    """Only the user chooses where data goes, and their choice for one run covers its sub-agents."""
    chosen_by_step |= "role" in plan.overrides
    if chosen_by_step and plan.memory_scope not in (None, team.plan.memory_scope):
        plan.settings.memory = False  # Naming a role does not open that role's memory.
    confined = chosen_by_step or team.plan.confined
    if not confined and plan.settings.privacy == team.plan.settings.privacy:
        return
    allowed = {THIS_MACHINE, models.get(team.plan.settings).destination}
    if (destination := models.get(plan.settings).destination) in allowed:
        return
    if confined:
        raise CaveError(f"{plan.agent} would send data to {destination}, and this run may not.")
    if not _may_ask(plan, team, destination):
        raise CaveError(
            f"{plan.agent} may send no values to {destination}, so its question must be a "
            "literal string that the user has approved."
        )


def _may_ask(plan: Plan, team: Team, destination: str) -> bool:
    """A supervisor that sees values could put one into its question to an agent that may not."""
    assert team.step
    approved = team.step.state == "approved" or team.gate.approve == "all"
    if approved and plan.question in literals_in(team.step.code):
        return True
    asked = f"{plan.agent} may send no values to {destination}. Send {plan.question!r} there?"
    return bool(team.plan.person) and team.confirm(asked)


def hand_over(
    team: Team, agent: object, workspace: Workspace, name: str, value: object, description: str
) -> None:
    """Bind a step's object in a sub-agent's namespace, with all that is held back of it."""
    _require_no_data(team, name, description)
    if name in workspace.namespace:
        require_in_reach(team, workspace, name)
    assert team.step
    above, namespace = team.runtime.workspace, workspace.namespace
    with (
        held(),
        Above(team.runtime, team.holders(agent)).covering(
            namespace, Effects(creates=frozenset([name]))
        ),
        workspace.labels.watching(namespace, (), {name} & literals_in(team.step.code)),
    ):
        namespace[name] = value
    if team.plan.settings.privacy == "values":
        workspace.hearsay[name] = description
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
    if team.runtime.scope is None:
        return plan.only
    # Even with nothing out of reach, so that its memories and earlier turns are narrowed too.
    return tuple(sorted(set(workspace.variables() if plan.only is None else plan.only) - out))


def _name_of(agent: object, team: Team) -> str:
    namespace = team.runtime.workspace.namespace
    return next((name for name in team.holders(agent) if namespace[name] is agent), "sub-agent")


def _allows(rule: object) -> bool:
    return isinstance(rule, Rule) and rule.action == "allow"
