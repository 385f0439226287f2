"""A namespace under the agent's care: what is in it, and judged, undoable steps on it."""

import os
import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from cave_magic import calls
from cave_magic.messages import Privacy
from cave_magic.privacy import Redactor
from cave_magic.runtime import injection, policy
from cave_magic.runtime.describe import Labels, literals_in
from cave_magic.runtime.executor import Executor, Program
from cave_magic.runtime.interrupts import Hold, held
from cave_magic.runtime.transactions import Ledger
from cave_magic.settings import Cave
from cave_magic.steps import Effects, Failure, Outcome, Step

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_BOOKKEEPING = re.compile(r"__\w+__|_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code")


class Workspace:
    def __init__(
        self, namespace: dict[str, object], shell: "InteractiveShell | None", settings: Cave
    ) -> None:
        self.namespace = namespace
        self.shell = shell
        self.settings = settings
        self.project = os.path.realpath(shell.starting_dir if shell else ".")
        self.executor = Executor(namespace, shell)
        self.ledger = Ledger(namespace, budget=lambda: settings.undo_memory, ignore=self._is_hidden)
        self.labels = Labels()
        self.redactor = Redactor(namespace)
        self.notes: dict[str, str] = {}
        """What the user said about injected variables."""
        self.injected: dict[str, injection.Injected] = {}
        """By the path of each skill's injection that has run."""

    def variables(
        self, scope: Collection[str] | None = None, *, private: bool = False
    ) -> dict[str, object]:
        """Those in `scope`, or else all. Names that start with `_` only on request."""
        return {
            name: value
            for name, value in list(self.namespace.items())
            if isinstance(name, str)
            and (name in scope if scope is not None else private or not name.startswith("_"))
            and not self._is_hidden(name)
        }

    def bind(self, values: Mapping[str, object]) -> None:
        """Assign, as part of the open run, so that undo takes it back."""
        with held():
            transaction = self.ledger.begin(Effects())
            self.namespace.update(values)
            transaction.commit()

    def unnamable(self) -> list[str]:
        """Variables that a step may have named after a value."""
        variables = self.variables(private=True).items()
        return [name for name, value in variables if not self.labels.permits_variable(name, value)]

    def restore(self, values: Mapping[str, object], unnamable: Collection[str]) -> None:
        """Bind stored variables. Those that were `unnamable` count as a step's work again."""
        plain = {name: value for name, value in values.items() if name not in unnamable}
        self.bind(plain)
        if made := {name: value for name, value in values.items() if name in unnamable}:
            with self.labels.watching(self.namespace, plain, ()):
                self.bind(made)

    def take_in(self, path: str, code: str, exports: list[injection.Export]) -> None:
        """Of what exists, only this injection's own earlier functions and classes are replaced."""
        earlier = self.injected[path].bound if path in self.injected else {}
        bound, passed_over = {}, []
        for export in exports:
            name, held_now = export.name, self.namespace.get(export.name)
            own = name in earlier and earlier[name] is held_now
            if name in self.namespace and not own:
                passed_over.append(name)
                continue
            if name not in self.namespace or callable(held_now):
                self.namespace[name] = export.value
            bound[name] = self.namespace[name]
            if export.description:
                self.notes[name] = export.description
        self.injected[path] = injection.Injected(code, bound, tuple(passed_over))

    def has_no_secret(self, text: str) -> bool:
        self.redactor.refresh()
        return self.redactor.redact(text) == text

    def _is_hidden(self, name: str) -> bool:
        shells_own = self.shell.user_ns_hidden if self.shell else {}
        if name in shells_own and shells_own[name] is self.namespace.get(name):
            return True
        return name.startswith("_") and bool(_BOOKKEEPING.fullmatch(name))


@dataclass
class ScopedRuntime:
    """The workspace as one run may use it."""

    workspace: Workspace
    scope: set[str] | None
    """The variables of `--with`, and those that the run has made since."""
    privacy: Privacy
    sees_images: bool = False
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
            rules=cast("list[policy.Rule]", workspace.settings.rules),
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
        )
        self._judged = step.id, program
        return step

    def execute(self, step: Step, timeout: float | None) -> Outcome:
        assert self._judged and self._judged[0] == step.id, "only the step just judged may run"
        program, workspace, effects = self._judged[1], self.workspace, step.effects
        names = effects.reads | effects.creates | effects.overwrites | effects.mutates
        # What a model wrote without having seen any value cannot be one.
        blind = self.privacy == "schema" and not step.edited
        path = injection.path_in(step.code)
        literals = literals_in(program.source) if blind or path is not None else set()
        watching = workspace.labels.watching(workspace.namespace, names, literals)
        with held(lasting=True) as hold, watching:
            transaction = hold.allow(lambda: workspace.ledger.begin(effects))
            try:
                if path is None:
                    outcome = self._run(program, effects, hold, timeout)
                else:
                    outcome = self._inject(path, program, hold, timeout)
            except BaseException:
                transaction.rollback()
                raise
            if hold.pending:
                outcome = replace(outcome, status="interrupted", value=None)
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
