"""A namespace under the agent's care: what is in it, and judged, undoable steps on it."""

import os
import re
import sys
import threading
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast
from weakref import WeakValueDictionary

from cave_magic import calls
from cave_magic.messages import Privacy
from cave_magic.privacy import Redactor
from cave_magic.runtime import injection, policy
from cave_magic.runtime.describe import Labels, literals_in
from cave_magic.runtime.executor import Executor, Program
from cave_magic.runtime.interrupts import Hold, held, waiting_for
from cave_magic.runtime.transactions import Ledger
from cave_magic.runtime.transactions.transaction import Transaction
from cave_magic.settings import Cave
from cave_magic.steps import Effects, Failure, Outcome, Step

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_BOOKKEEPING = re.compile(r"__\w+__|_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code")
_turns: "WeakValueDictionary[int, threading.RLock]" = WeakValueDictionary()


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
        self.turn = _turns.setdefault(id(namespace), threading.RLock())
        """Agents on one namespace step in turn, or a rollback would take another's work too."""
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
            transaction = self.ledger.begin(Effects(creates=frozenset(values)))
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
        # A notebook's `globals()` holds IPython's own names, whether or not its shell was given.
        shell = self.shell or ((ipython := sys.modules.get("IPython")) and ipython.get_ipython())
        shells_own = shell.user_ns_hidden if shell and shell.user_ns is self.namespace else {}
        if name in shells_own and shells_own[name] is self.namespace.get(name):
            return True
        return name.startswith("_") and bool(_BOOKKEEPING.fullmatch(name))


@dataclass(frozen=True)
class Above:
    """The run whose step has called this one."""

    runtime: "ScopedRuntime"
    holders: Collection[str]
    """Its variables that lead to this agent."""

    def protect(self, namespace: dict[str, object], effects: Effects) -> None:
        self.runtime.protect(namespace, effects, self.holders)


@dataclass
class ScopedRuntime:
    """The workspace as one run may use it."""

    workspace: Workspace
    scope: set[str] | None
    """The variables of `--with`, and those that the run has made since."""
    privacy: Privacy
    rules: Iterable[object] = ()
    agent: str = ""
    guarded: frozenset[str] = frozenset()
    """Variables that the run's checks rely on."""
    above: Above | None = None
    sees_images: bool = False
    on_step_end: Callable[[], None] = lambda: None
    _judged: tuple[str, Program] | None = None
    _transaction: Transaction | None = None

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

    def protect(
        self, namespace: dict[str, object], effects: Effects, holders: Iterable[str] = ()
    ) -> None:
        """Have the running step, and those that it runs within, cover a change to a namespace."""
        if self._transaction:
            self._transaction.protect(namespace, effects, holders)
        if self.above:
            self.above.protect(namespace, effects)

    def made_so_far(self) -> set[str]:
        """By the running step."""
        return self._transaction.created() if self._transaction else set()

    def execute(self, step: Step, timeout: float | None) -> Outcome:
        with self._turn():
            try:
                if self.above:
                    self.above.protect(self.workspace.namespace, step.effects)
                return self._execute(step, timeout)
            finally:
                self._transaction = None

    def _turn(self) -> AbstractContextManager[None]:
        runtime = self
        while runtime.above:
            if (runtime := runtime.above.runtime).workspace.turn is self.workspace.turn:
                return nullcontext()  # The step that called this one has it.
        return waiting_for(self.workspace.turn)

    def _execute(self, step: Step, timeout: float | None) -> Outcome:
        assert self._judged and self._judged[0] == step.id, "only the step just judged may run"
        program, workspace, effects = self._judged[1], self.workspace, step.effects
        names = effects.reads | effects.creates | effects.overwrites | effects.mutates
        # What a model wrote without having seen any value cannot be one.
        blind = self.privacy == "schema" and not step.edited
        path = injection.path_in(step.code)
        literals = literals_in(program.source) if blind or path is not None else set()
        watching = workspace.labels.watching(workspace.namespace, names, literals)
        with held(lasting=True) as hold, watching:
            self._transaction = transaction = hold.allow(lambda: workspace.ledger.begin(effects))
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
            elif outcome.status == "ok" and self.guarded:
                outcome = _unless_tampered(outcome, self.guarded & transaction.changed())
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
