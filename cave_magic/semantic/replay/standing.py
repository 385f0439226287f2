"""A watch's approved code. It was approved for being repeated, which a cell's code never is."""

import ast
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from cave_magic.events import Result
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.replay import evidence
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.semantic.replay.records import Match, Records, options_of
from cave_magic.steps import Effects, Step
from cave_magic.store.approved import Approved
from cave_magic.transcript import RunRecord

_PREVIOUS = "(a trigger)"
"""In the place of the question before, so that no cell takes the record for its own."""


@dataclass(frozen=True)
class Repeated(Approved):
    covered: frozenset[object] = frozenset()
    """The reach that was last allowed. It is not stored, so a new kernel asks once more."""
    shape: str = ""
    """What the model is told of the payload."""

    def covers(self, effects: Effects) -> bool:
        return _reach(effects) <= self.covered

    def stands_without(self, step: Step, namespace: dict[str, object]) -> bool:
        """Whether the later steps work from this one's variables, and not from what it showed."""
        later = [each.code for each in self.steps[step.number :]]
        try:
            nodes = [node for code in later for node in ast.walk(ast.parse(code))]
        except SyntaxError:
            return False
        effects = step.effects
        names = {node.id for node in nodes if isinstance(node, ast.Name)} & namespace.keys()
        names &= effects.reads | effects.creates | effects.overwrites
        schemas = self.inputs | {name: evidence.schema_of(namespace[name]) for name in names}
        quoted = evidence.quoted_values(later, f"{self.question}\n{self.shape}", schemas)
        return bool(names) and not quoted


class Standing(Records):
    def __init__(self, records: Records, workspace: Workspace, *, lasting: bool) -> None:
        """`lasting` puts the code in the store as well, for when the notebook is run again."""
        super().__init__(records._store, workspace)
        self.entry: Approved | None = None
        self.shape = ""
        self._lasting = lasting
        self._covered: frozenset[object] = frozenset()

    def match(self, plan: Plan, runs: Sequence[RunRecord]) -> Match:
        if plan.fresh:
            return Match()
        if (entry := self.entry or next(iter(self._stored(plan)), None)) is None:
            return Match()
        if cause := self._objection(entry, plan, runs):
            return Match(cause=cause)
        self.entry = entry
        known = {field.name: getattr(entry, field.name) for field in fields(Approved)}
        return Match(Repeated(**known, covered=self._covered, shape=self.shape))

    def has_code(self, plan: Plan) -> bool:
        return not plan.fresh and bool(self.entry or self._stored(plan))

    def ran_before(self, entry: Approved) -> bool:
        return True

    def finished(
        self,
        plan: Plan,
        result: Result,
        runs: Sequence[RunRecord],
        proof: Evidence,
        replayed: Approved | None,
    ) -> None:
        """Code that cannot be trusted later leaves the earlier code standing."""
        assert plan.cell
        if result.stop_reason != "answered" or plan.fresh:
            return
        run, codes = runs[-1], [step.code for step in result.steps]
        is_new = not (replayed and codes == [step.code for step in replayed.steps])
        if is_new:
            blank = Approved(run.id, time.time(), run.question, options_of(plan), _PREVIOUS)
            entry = self._with_code(blank, plan, result, runs, proof)
            if not entry.steps:
                return
            # Words were about one payload.
            self.entry = replace(
                entry, cell_id=plan.cell.id, notebook=plan.cell.notebook, prose="", prose_basis=""
            )
        ran = (step for step in result.steps if step.outcome and step.outcome.status == "ok")
        self._covered = frozenset().union(*(_reach(step.effects) for step in ran))
        if is_new and self._lasting and self.entry:
            self._store.put(self.entry, self._stored(plan))

    def withdraw(self) -> None:
        entry, self.entry, self._covered = self.entry, None, frozenset()
        if entry and self._lasting:
            self._store.set_withdrawn(entry.run_id, True)

    def _stored(self, plan: Plan) -> list[Approved]:
        found = self._candidates(plan) if self._lasting else []
        return [entry for entry in found if entry.previous == _PREVIOUS]


def _reach(effects: Effects) -> frozenset[object]:
    """How a step goes beyond what can be undone."""
    return frozenset([*effects.outside, *effects.unknown, *[True] * bool(effects.irreversible)])
