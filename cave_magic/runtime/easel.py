"""Gives each agent a pyplot of its own, though pyplot has one list of figures for the process."""

import importlib
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from cave_magic.runtime import figures
from cave_magic.runtime.interrupts import Hold
from cave_magic.runtime.patching import replaced, replacing

_SECONDS_TO_WAIT = 30
_POLL_SECONDS = 0.01

Managers = OrderedDict[Any, Any]
"""pyplot's list: the manager of each open figure by its number, and the current one last."""


@dataclass
class Sheet:
    """The figures that pyplot has, as far as one step can tell."""

    managers: Managers = field(default_factory=OrderedDict)
    over: bool = False
    """A thread or a task may carry a step's context beyond its end."""

    @property
    def figures(self) -> list[Any]:
        return [manager.canvas.figure for manager in self.managers.values()]


_sheet: ContextVar[Sheet | None] = ContextVar("sheet", default=None)
_owners: WeakKeyDictionary[Any, Easel] = WeakKeyDictionary()
"""By manager. The user's own figures have no entry."""
_at_work: dict[str, Easel] = {}


@dataclass
class _Switch:
    """Stands in for pyplot's list. Outside a step it is the real one."""

    shared: Managers

    def __get__(self, *_: object) -> Managers:
        sheet = _sheet.get()
        return self.shared if sheet is None or sheet.over else sheet.managers


class Easel:
    @contextmanager
    def turn(self, hold: Hold, *, drawing: bool) -> Iterator[Sheet]:
        """For one step. Those that may draw take turns, since matplotlib is not thread-safe."""
        try:
            if drawing:
                self._wait(hold)
                with suppress(ImportError):
                    importlib.import_module(figures.REGISTRY)
            with self.apart(drawing=drawing) as sheet:
                self._close_own(sheet)  # As in a notebook, a plot starts on new axes.
                yield sheet
        finally:
            self.give_way()

    def give_way(self) -> None:
        """Let others draw during the rest of this step. Its figures stay its own."""
        if _at_work.get("pyplot") is self:
            _at_work.pop("pyplot", None)

    def clear(self) -> None:
        """Close the figures that the last step left open."""
        with self.apart(drawing=False) as sheet:
            self._close_own(sheet)

    @contextmanager
    def apart(self, *, drawing: bool = True) -> Iterator[Sheet]:
        """pyplot has only this agent's figures and, to draw on the main thread, the user's."""
        sheet, registry = Sheet(), getattr(sys.modules.get(figures.REGISTRY), "Gcf", None)
        if registry is None:
            yield sheet
            return
        # Beside another thread, the user may be half way through a figure.
        with_users = drawing and threading.current_thread() is threading.main_thread()
        in_view = (self, None) if with_users else (self,)
        with replaced(registry, "figs", _Switch(registry.figs)):
            shared = vars(registry)["figs"].shared
            lent = {n: each for n, each in list(shared.items()) if _owners.get(each) in in_view}
            sheet.managers.update(lent)
            token = _sheet.set(sheet)
            try:
                yield sheet
            finally:
                with replacing:
                    self._hand_back(sheet, lent, shared, registry)
                sheet.over = True
                _sheet.reset(token)

    def _wait(self, hold: Hold) -> None:
        """Not for ever: the other step may take an hour, or be waiting for this one."""
        end = time.monotonic() + _SECONDS_TO_WAIT
        while _at_work.setdefault("pyplot", self) is not self:
            if hold.pending or time.monotonic() > end:
                return
            time.sleep(_POLL_SECONDS)

    def _close_own(self, sheet: Sheet) -> None:
        own = [each for each in sheet.managers.values() if _owners.get(each) is self]
        figures.close([each.canvas.figure for each in own])

    def _hand_back(
        self, sheet: Sheet, lent: dict[Any, Any], shared: Managers, registry: Any
    ) -> None:
        """What is left open joins the real list, so that a later `plt.show()` finds it."""
        for number, manager in lent.items():
            if shared.get(number) is manager:
                del shared[number]
        users = [number for number, each in list(shared.items()) if each not in _owners]
        for manager in list(sheet.managers.values()):
            if shared.get(manager.num) is manager:
                continue  # The step asked for it by name, as in `plt.sca(ax)`.
            if manager not in lent.values():
                _owners[manager] = self
            if manager.num in shared:
                manager.num = 1 + max(n for n in (*shared, *sheet.managers) if type(n) is int)
                registry._set_new_active_manager(manager)
            shared[manager.num] = manager
        for number in users[-1:]:
            with suppress(KeyError):  # The user has just closed it.
                shared.move_to_end(number)
