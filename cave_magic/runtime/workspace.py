"""A namespace under the agent's care: what is in it, and what is known of that."""

import os
import re
import sys
import threading
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from cave_magic.privacy import Redactor
from cave_magic.runtime import injection
from cave_magic.runtime.describe import Labels
from cave_magic.runtime.executor import Executor
from cave_magic.runtime.interrupts import held
from cave_magic.runtime.transactions import Ledger
from cave_magic.settings import Cave
from cave_magic.steps import Effects

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_BOOKKEEPING = re.compile(r"__\w+__|_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code")
_turns: WeakValueDictionary[int, threading.RLock] = WeakValueDictionary()


class Workspace:
    def __init__(
        self, namespace: dict[str, object], shell: InteractiveShell | None, settings: Cave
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
        self.hearsay: dict[str, str] = {}
        """Those notes that a supervisor wrote while it could see values."""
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

    def withdraw_hearsay(self) -> None:
        for name, note in self.hearsay.items():
            if self.notes.get(name) == note:
                del self.notes[name]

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
