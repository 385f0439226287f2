"""A namespace under the agent's care: what is in it, and judged, undoable steps on it."""

import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from cave_magic.messages import Privacy
from cave_magic.privacy import Redactor
from cave_magic.runtime import policy
from cave_magic.runtime.describe import Labels, literals_in
from cave_magic.runtime.executor import Executor, Program
from cave_magic.runtime.interrupts import held
from cave_magic.runtime.transactions import Ledger
from cave_magic.settings import Cave
from cave_magic.steps import Effects, Outcome, Step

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
        self.executor = Executor(namespace, shell)
        self.ledger = Ledger(namespace, budget=lambda: settings.undo_memory, ignore=self._is_hidden)
        self.labels = Labels()
        self.redactor = Redactor(namespace)
        self.notes: dict[str, str] = {}
        """What the user said about injected variables."""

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

    def judge(self, code: str, *, number: int, final: bool) -> Step:
        workspace = self.workspace
        program = workspace.executor.compile(code, final=final)
        effects, verdict = policy.judge(
            program.source,
            program.tree,
            workspace.namespace,
            rules=cast("list[policy.Rule]", workspace.settings.rules),
            scope=self.scope,
        )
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
        literals = literals_in(program.source) if blind else set()
        may_see = workspace.has_no_secret if self.sees_images else None
        watching = workspace.labels.watching(workspace.namespace, names, literals)
        with held(lasting=True) as hold, watching:
            transaction = hold.allow(lambda: workspace.ledger.begin(effects))
            try:
                outcome = workspace.executor.run(program, hold, timeout=timeout, may_see=may_see)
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
