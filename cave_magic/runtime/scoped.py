"""Judged, undoable steps on a workspace, within one run's limits."""

import os
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import cast

from cave_magic import calls
from cave_magic.messages import Privacy
from cave_magic.runtime import injection, policy
from cave_magic.runtime.describe import literals_in
from cave_magic.runtime.executor import Executor, Program
from cave_magic.runtime.interrupts import Hold, held, waiting_for
from cave_magic.runtime.transactions.transaction import Transaction
from cave_magic.runtime.workspace import Workspace
from cave_magic.steps import Effects, Failure, Outcome, Step


@dataclass(frozen=True)
class Above:
    """The run whose step has called this one."""

    runtime: ScopedRuntime
    holders: Collection[str]
    """Its variables that lead to this agent."""

    @contextmanager
    def covering(self, namespace: dict[str, object], effects: Effects) -> Iterator[None]:
        """Have the calling step, and those that it runs within, cover a change to a namespace."""
        with ExitStack() as stack:
            above: Above | None = self
            while above:
                if transaction := above.runtime.transaction:
                    stack.enter_context(transaction.covering(namespace, effects, above.holders))
                above = above.runtime.above
            yield


@dataclass
class ScopedRuntime:
    """The workspace as one run may use it."""

    workspace: Workspace
    scope: set[str] | None
    """The variables of `--with`, and those that the run has made since."""
    privacy: Privacy
    rules: Iterable[object] = ()
    agent: str = ""
    guard: Callable[[set[str]], set[str]] | None = None
    """Picks, from the variables that a step changed, those that the run's checks rely on."""
    above: Above | None = None
    sees_images: bool = False
    on_step_end: Callable[[], None] = lambda: None
    transaction: Transaction | None = None
    """Of the running step."""
    _judged: tuple[str, Program] | None = None

    def variables(self) -> dict[str, object]:
        return self.workspace.variables(self.scope)

    def reuse_injection(self, code: str) -> bool:
        """Whether it has run already. Its functions and classes then join the scope."""
        namespace = self.workspace.namespace
        done = self.workspace.injected.get(injection.path_in(code) or "")
        if not (done and done.code == code and done.bound.keys() <= namespace.keys()):
            return False
        if self.scope is not None:
            self.scope |= {
                n for n, own in done.bound.items() if namespace[n] is own and callable(own)
            }
        return True

    def judge(self, code: str, *, number: int, final: bool) -> Step:
        workspace = self.workspace
        injects = injection.path_in(code) is not None
        executor = Executor({}, None) if injects else workspace.executor
        program = executor.compile(code, final=final)
        effects, verdict = policy.judge(
            program.source,
            program.tree,
            {} if injects else workspace.namespace,
            rules=cast("list[policy.Rule]", self.rules),
            scope=self.scope,
        )
        if injects:
            effects = injection.as_seen_outside(effects, program.tree, workspace.namespace)
        irreversible = effects.irreversible + workspace.ledger.limits(effects)
        step = Step(
            uuid.uuid4().hex,
            number,
            code,
            final,
            replace(effects, irreversible=irreversible),
            verdict,
            agent=self.agent,
        )
        self._judged = step.id, program
        return step

    def made_so_far(self) -> set[str]:
        """By the running step."""
        return self.transaction.created() if self.transaction else set()

    def execute(self, step: Step, timeout: float | None) -> Outcome:
        with self.turn():
            try:
                return self._execute(step, timeout)
            finally:
                self.transaction = None

    def bind(self, name: str, value: object) -> None:
        with self._covered(Effects(creates=frozenset([name]))):
            self.workspace.bind({name: value})

    def _covered(self, effects: Effects) -> AbstractContextManager[None]:
        above = self.above
        return above.covering(self.workspace.namespace, effects) if above else nullcontext()

    def turn(self) -> AbstractContextManager[None]:
        runtime = self
        while runtime.above:
            if (runtime := runtime.above.runtime).workspace.turn is self.workspace.turn:
                return nullcontext()  # The step that called this one has it.
        return waiting_for(self.workspace.turn)

    @contextmanager
    def looking(self) -> Iterator[None]:
        """For checks: without another agent's figures, or its step that may yet be rolled back."""
        with self.turn(), self.workspace.executor.easel.apart():
            yield

    def _execute(self, step: Step, timeout: float | None) -> Outcome:
        assert self._judged and self._judged[0] == step.id, "only the step just judged may run"
        program, workspace, effects = self._judged[1], self.workspace, step.effects
        names = effects.reads | effects.creates | effects.overwrites | effects.mutates
        # What a model wrote without having seen any value cannot be one.
        blind = self.privacy == "schema" and not step.edited
        path = injection.path_in(step.code)
        literals = literals_in(program.source) if blind or path is not None else set()
        watching = workspace.labels.watching(workspace.namespace, names, literals)
        with held(lasting=True) as hold, watching, self._covered(effects):
            self.transaction = transaction = hold.allow(lambda: workspace.ledger.begin(effects))
            try:
                if path is None:
                    outcome = self._run(program, effects, hold, timeout)
                else:
                    outcome = self._inject(path, program, hold, timeout)
                self.on_step_end()
            except BaseException:
                transaction.rollback()
                raise
            if hold.pending:
                outcome = replace(outcome, status="interrupted", value=None)
            elif outcome.status == "ok" and self.guard:
                outcome = _unless_tampered(outcome, self.guard(transaction.changed()))
            if outcome.status != "ok":
                transaction.rollback()
                return outcome
            changes = transaction.commit()
            if self.scope is not None:
                self.scope |= effects.overwrites
                self.scope |= {change.name for change in changes if change.kind == "created"}
            return replace(outcome, changes=changes)

    def _run(
        self, program: Program, effects: Effects, hold: Hold, timeout: float | None
    ) -> Outcome:
        """What it imports from cave_magic lasts for the step alone."""
        workspace, namespace = self.workspace, self.workspace.namespace
        before = {name: namespace[name] for name in effects.overwrites if name in namespace}
        may_see = workspace.has_no_secret if self.sees_images else None
        outcome = workspace.executor.run(program, hold, timeout=timeout, may_see=may_see)
        for name in effects.creates | effects.overwrites:
            if calls.is_ours(namespace.get(name)):
                if name in before:
                    namespace[name] = before[name]
                else:
                    del namespace[name]
        return outcome

    def _inject(self, path: str, program: Program, hold: Hold, timeout: float | None) -> Outcome:
        file = os.path.join(self.workspace.project, os.path.expanduser(path))
        with injection.own_module(file) as module:
            outcome = Executor(module, None).run(program, hold, timeout=timeout, may_see=None)
        if outcome.status == "ok":
            try:
                self.workspace.take_in(path, program.source, injection.exports(module))
            except ValueError as error:
                failure = Failure("ValueError", str(error), library_kind="ValueError")
                outcome = replace(outcome, status="failed", failure=failure)
        return replace(outcome, value=None)


def _unless_tampered(outcome: Outcome, names: Collection[str]) -> Outcome:
    if not names:
        return outcome
    name = min(names)
    text = f"A check relies on {name}, so no step may change it, unless the question has @{name}."
    failure = Failure("PermissionError", text, library_kind="PermissionError")
    return replace(outcome, status="failed", failure=failure, value=None)
