"""Which approved code belongs to a cell, and putting a finished run on record."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from cave_magic.events import Result
from cave_magic.privacy import REDACTED
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.memories import writes_memory
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.replay import evidence
from cave_magic.semantic.replay.evidence import Evidence
from cave_magic.store import approved
from cave_magic.store.approved import Approved, ApprovedStep, ApprovedStore
from cave_magic.transcript import CellAddress, RunRecord


@dataclass(frozen=True)
class Match:
    entry: Approved | None = None
    cause: str = ""
    """Why code that is on record cannot be used."""


class Records:
    def __init__(self, store: ApprovedStore, workspace: Workspace) -> None:
        self._applied: set[str] = set()
        """Entries whose code has run in this kernel, and has not been undone."""
        self._traces: dict[str, RunRecord] = {}
        """Other runs that have left changes here: loaded ones, and those that broke off."""
        self._store = store
        self._workspace = workspace
        self._order: list[Approved] = []
        """This kernel's answered cells, in the order in which they first ran."""
        self._entries: dict[str, Approved] = {}
        """By the id of each run that made or replayed one."""

    def match(self, plan: Plan, runs: Sequence[RunRecord]) -> Match:
        if plan.cell is None or plan.fresh:
            return Match()
        own = self._candidates(plan)
        shared = plan.settings.approved_file
        entries = approved.read_file(Path(shared).expanduser()) if shared else []
        match = self._choose(plan, own, runs)
        if match.entry is None and (theirs := [e for e in entries if _belongs(e, plan)]):
            return self._choose(plan, theirs, runs)
        if not own and self._candidates(plan, withdrawn=True):
            return Match(cause="its run was undone")
        return match

    def ran_before(self, entry: Approved) -> bool:
        """Whether the variables may already hold this entry's changes."""
        return entry.run_id in self._applied or any(
            run.question == entry.question and not run.undone for run in self._traces.values()
        )

    def trace(self, runs: Sequence[RunRecord]) -> None:
        self._traces |= {run.id: run for run in runs if run.wrote}

    def finished(
        self,
        plan: Plan,
        result: Result,
        runs: Sequence[RunRecord],
        proof: Evidence,
        replayed: Approved | None,
    ) -> None:
        """`runs` ends with this run's own record."""
        run = runs[-1]
        if plan.cell is None:
            return
        if result.stop_reason != "answered":
            self.trace([run])
            return
        codes = [step.code for step in result.steps]
        if replayed and result.replayed and codes == [step.code for step in replayed.steps]:
            self._remember(run, replayed, plan.cell)
            return
        # With no id, --fresh on the same words as last time is the same cell, and takes its place.
        previous = replayed.previous if replayed else self._previous(plan)[-1 if plan.fresh else 0]
        cell, options = plan.cell, options_of(plan)
        entry = Approved(
            run.id, time.time(), run.question, options, previous, cell.id, cell.notebook
        )
        entry = self._with_code(entry, plan, result, runs, proof)
        self._remember(run, entry, cell)
        gone = replayed and replayed.run_id
        replacing = [e for e in self._candidates(plan) if e.run_id == gone or _replaces(entry, e)]
        if entry.steps or replacing:
            self._store.put(entry, replacing)

    def moved(self, run_id: str, *, undone: bool) -> None:
        if run_id in self._traces:
            self._traces[run_id] = replace(self._traces[run_id], undone=undone)
        # Kept code still stands in its own cell, so this cell must stay silent.
        if (entry := self._entries.get(run_id)) and not entry.kept:
            (self._applied.discard if undone else self._applied.add)(entry.run_id)
            self._store.set_withdrawn(entry.run_id, undone)

    def keep(self, run: RunRecord, *, cell_stays: bool) -> None:
        """The code has become an ordinary cell, which is no longer `the question before`."""
        if entry := self._entry_of(run):
            for before, after in pairwise(self._order):
                if before.run_id == entry.run_id:
                    self._move_up(after, entry.previous)
            self._order = [each for each in self._order if each.run_id != entry.run_id]
            self._entries[run.id] = replace(entry, kept=cell_stays, steps=(), prose="")
            self._store.put(self._entries[run.id], [])

    def erase(self, change: Callable[[str], str], *, all_projects: bool) -> None:
        """From memory too, or an export, a keep or the next cell would write the text again."""
        self._store.erase(change, all_projects=all_projects)
        left = {run_id: approved.erased(entry, change) for run_id, entry in self._entries.items()}
        self._entries = {run_id: entry for run_id, entry in left.items() if entry}
        self._order = [
            replace(entry, question=change(entry.question), previous=change(entry.previous))
            for entry in self._order
        ]

    def export(self, runs: Sequence[RunRecord], path: Path, *, overwrite: bool) -> None:
        """The latest approved code of each cell in this conversation, unless it holds a secret."""
        standing = (r for r in runs if r.stop_reason in ("answered", "kept") and not r.undone)
        entries = filter(None, map(self._entry_of, standing))
        latest = {e.cell_id or (e.question, e.previous): e for e in entries}
        sound = [
            e
            for e in latest.values()
            if (e.steps or e.kept)
            and self._workspace.has_no_secret(
                "\n".join([e.question, e.previous, *e.leans_on, *(s.code for s in e.steps)])
            )
        ]
        approved.write_file(sound, path, overwrite=overwrite)

    def close(self) -> None:
        self._store.close()

    def _move_up(self, entry: Approved, previous: str) -> None:
        for stored in self._store.find(entry.question):
            if stored.run_id == entry.run_id:
                self._store.put(replace(stored, previous=previous), [])
        for run_id, known in self._entries.items():
            if known.run_id == entry.run_id:
                self._entries[run_id] = replace(known, previous=previous)

    def _entry_of(self, run: RunRecord) -> Approved | None:
        """A run that was loaded or resumed is known only to the store."""
        if run.id in self._entries:
            return self._entries[run.id]
        stored = self._store.find(run.question)
        own = [e for e in stored if e.run_id == run.id]
        alike = [e for e in stored if e.cell_id == run.cell_id]
        replayed = run.replayed or run.stop_reason == "kept"
        return next(iter(own or (alike if replayed and len(alike) == 1 else ())), None)

    def _candidates(self, plan: Plan, *, withdrawn: bool = False) -> list[Approved]:
        found = self._store.find(self._question(plan), withdrawn=withdrawn)
        return [entry for entry in found if _in_cell(entry, plan)]

    def _question(self, plan: Plan) -> str:
        return self._workspace.redactor.redact(plan.question)

    def _choose(self, plan: Plan, entries: list[Approved], runs: Sequence[RunRecord]) -> Match:
        assert plan.cell
        for entry in entries:
            if entry.kept and entry.cell_id and entry.cell_id == plan.cell.id:
                return Match(entry)
        before = self._previous(plan) + self._previous(plan, with_undone=True)
        follows = ([e for e in entries if e.previous == asked] for asked in before)
        placed = [e for e in next(filter(None, follows), []) if e.steps or e.kept]
        if not placed:
            known = any(e.steps and e.cell_id and e.cell_id == plan.cell.id for e in entries)
            return Match(cause="the question before it has changed" * known)
        causes = {entry.run_id: self._objection(entry, plan, runs) for entry in placed}
        usable = [entry for entry in placed if not causes[entry.run_id]]
        if len({(e.kept, *(step.code for step in e.steps)) for e in usable}) > 1:
            return Match(cause="several cells with these words have different approved code")
        if not usable:
            return Match(cause=causes[placed[-1].run_id])
        current = evidence.still_hold(usable[-1].prose_leans_on, runs)
        return Match(usable[-1] if current else replace(usable[-1], prose_basis=""))

    def _objection(self, entry: Approved, plan: Plan, runs: Sequence[RunRecord]) -> str:
        if entry.kept:
            return ""
        if entry.options != options_of(plan):
            return "its options have changed"
        namespace = self._workspace.namespace
        for name, then in entry.inputs.items():
            if name not in namespace:
                return f"{name} does not exist"
            now = evidence.schema_of(namespace[name])
            for key, kind in then.items():
                if now.get(key) != kind:
                    what = name if key == evidence.TYPE else name + key
                    return f"{what} is now {now[key]}" if key in now else f"{what} is gone"
        if not evidence.still_hold(entry.leans_on, runs):
            return "it quotes an earlier answer that has changed"
        return ""

    def _previous(self, plan: Plan, *, with_undone: bool = False) -> list[str]:
        """The question before this cell. With no id, a repeat may also be the same cell again."""
        assert plan.cell
        order, question = self._order, self._question(plan)
        ids = [entry.cell_id for entry in order]
        end = ids.index(plan.cell.id) if plan.cell.id and plan.cell.id in ids else len(order)
        order = [entry for entry in order[:end] if with_undone or entry.run_id in self._applied]
        asked = ["", *(entry.question for entry in order)]
        repeat = not plan.cell.id and asked[-1] == question
        return [asked[-1], order[-1].previous] if repeat else asked[-1:]

    def _remember(self, run: RunRecord, entry: Approved, cell: CellAddress) -> None:
        self._entries[run.id] = entry
        self._applied.add(entry.run_id)
        placed = replace(entry, cell_id=cell.id)
        for index, old in enumerate(self._order):
            if cell.id and old.cell_id == cell.id:
                self._order[index] = placed
                return
        self._order.append(placed)

    def _with_code(
        self,
        entry: Approved,
        plan: Plan,
        result: Result,
        runs: Sequence[RunRecord],
        proof: Evidence,
    ) -> Approved:
        """Left without steps if they could not be trusted later."""
        run = runs[-1]
        ran = [(step, step.outcome) for step in result.steps if step.outcome]
        steps = [step for step, outcome in ran if outcome.status == "ok"]
        # What a failed attempt printed cannot be checked again, since that attempt is not rerun.
        unverifiable = any(o.status != "ok" and o.output.strip() for _, o in ran)
        gave_up = bool(result.steps) and (not steps or steps[-1] is not result.steps[-1])
        written = [run.question, run.prose, *(step.code for step in run.steps)]
        if not steps or unverifiable or gave_up or any(REDACTED in text for text in written):
            return entry
        if any(map(writes_memory, steps)):
            return entry  # It would be a copy that `forget` does not reach.
        inputs = proof.inputs(steps)
        codes = [step.code for step in steps]

        def quoted(after: int) -> set[object]:
            return evidence.quoted_values(codes[after:], plan.question, inputs)

        errors = "\n".join(o.failure.message for _, o in ran if o.failure)
        if errors and any(evidence.occurs(v, errors) for v in quoted(0) if len(str(v)) > 1):
            return entry
        # Nor can this cell's own last answer, which a model that is asked again may just retype.
        for same in (each for each in runs[:-1] if each.question == run.question):
            spelt = evidence.quoted_values([step.code for step in same.steps], "", {})
            if evidence.leans_on(quoted(0) - spelt, [same]):
                return entry
        recorded = tuple(
            ApprovedStep(
                step.code,
                step.final,
                step.state == "approved" or plan.settings.approve == "ask",
                proof.results[step.number],
                proof.made[step.number] if quoted(index + 1) else "",
                withheld=step.edited and plan.settings.privacy == "schema",
                undoable=not step.effects.irreversible,
            )
            for index, step in enumerate(steps)
        )
        earlier = [each for each in runs[:-1] if each.question != run.question]
        return replace(
            entry,
            inputs=inputs,
            leans_on=evidence.leans_on(quoted(0), earlier),
            steps=recorded,
            prose=run.prose,
            prose_basis=proof.prose_basis(steps) if run.prose else "",
            prose_leans_on=evidence.leans_on(evidence.quoted_in_prose(run), earlier),
        )


def options_of(plan: Plan) -> str:
    given = {k: v for k, v in plan.overrides.items() if isinstance(v, str | int | float)}
    given |= {"privacy": plan.settings.privacy, "into": plan.into or ""}
    given["with"] = "" if plan.only is None else f"[{','.join(plan.only)}]"
    given["instructions"] = plan.settings.instructions and evidence.digest(
        plan.settings.instructions
    )
    return " ".join(f"{name}={value}" for name, value in sorted(given.items()) if value)


def _belongs(entry: Approved, plan: Plan) -> bool:
    return entry.question == plan.question and _in_cell(entry, plan)


def _in_cell(entry: Approved, plan: Plan) -> bool:
    """An id or a path only narrows the match, since a headless run may send neither."""
    assert plan.cell
    if entry.cell_id and plan.cell.id and entry.cell_id != plan.cell.id:
        return False
    here, there = plan.cell.notebook, entry.notebook
    # If the other notebook is gone, it was most likely renamed to this one.
    return not (here and there and here != there and os.path.exists(there))


def _replaces(new: Approved, old: Approved) -> bool:
    if new.cell_id and old.cell_id:
        return True
    return old.cell_id is None and (old.previous, old.options) == (new.previous, new.options)
