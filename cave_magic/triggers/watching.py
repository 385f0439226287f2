"""The part of `Agent` that starts, lists and serves watches."""

import itertools
import math
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Unpack

from cave_magic.awaiting import awaiting_approval, in_worker, shared_person
from cave_magic.console import available_person
from cave_magic.errors import UsageError
from cave_magic.events import Result
from cave_magic.protocols import Person
from cave_magic.semantic.parts import Parts
from cave_magic.semantic.plan import Options, Plan, checked_name
from cave_magic.semantic.replay.standing import Standing
from cave_magic.transcript import CellAddress
from cave_magic.triggers.choosing import source_for
from cave_magic.triggers.firing import Order
from cave_magic.triggers.idle import Idler, Pace
from cave_magic.triggers.screen import running_shell
from cave_magic.triggers.sources import Name, Queue, Source
from cave_magic.triggers.streams import Stream
from cave_magic.triggers.watch import Watch, listed, require_user, roster, strike

_numbers = itertools.count(1)


class Watching:
    _parts: Parts
    _plan: Callable[..., Plan]

    def watch(
        self,
        source: object,
        question: str,
        *,
        payload: str = "event",
        on_result: Callable[[Result], object] | None = None,
        start: bool = True,
        **options: Unpack[Options],
    ) -> Watch:
        """Answer now if there is cause to, and again whenever `source` changes or yields.

        `source` is a variable's name, a path, a queue or an iterable. IPython fires watches between
        cells, and a script calls `serve`. Without `start`, the watch waits for its `resume`.
        """
        require_user(self)
        workspace = self._parts.workspace
        chosen = source_for(source, workspace)
        name = None if isinstance(chosen, Name) else checked_name(payload)
        if name and name == options.get("into"):
            raise UsageError(f"{name} is the payload's name, so the answer needs another.")
        if on_result is not None and not callable(on_result):
            raise UsageError("`on_result` must be a function that takes a Result.")
        if name and isinstance(question, str):
            question = re.sub(rf"(?<!\w)@{name}\b", name, question)  # It does not exist yet.
        cell = options.get("cell")
        options["cell"] = CellAddress(f"watch:{chosen.label}", cell.notebook if cell else None)
        plan = partial(self._plan_firing, question, options, name)
        plan()  # Bad input is turned down before anything is replaced or read.
        standing = Standing(self._parts.records, workspace, lasting=cell is not None)
        into = options.get("into")
        order = Order(self._parts, chosen, name, into, plan, standing, Idler.adjust)
        watch = Watch(next(_numbers), question, order, self._firing_turn, on_result)
        shell = running_shell()
        watch.cell = (running := shell and shell.displayhook.exec_result) and running.info
        for earlier in [each for each in roster if _supersedes(watch, each)]:
            _hand_over(earlier, watch)
        roster.append(watch)
        if start:
            watch.resume()
        return watch

    @property
    def watches(self) -> list[Watch]:
        """Those that are watching or paused, and those that ended with unanswered items."""
        return [watch for watch in listed() if watch.order.parts is self._parts]

    def cancel_watches(self) -> None:
        for watch in self.watches:
            if watch.state != "ended":
                watch.cancel()

    def serve(
        self, *, until: Callable[[], object] | None = None, timeout: float | None = None
    ) -> bool:
        """Fire watches on this thread. It ends when `until()` is true, or none is watching.

        Gives `until()`, or without it whether every watch has ended with nothing unanswered.
        """
        return self._serve(available_person(), until, timeout, threading.Event())

    async def aserve(
        self, *, until: Callable[[], object] | None = None, timeout: float | None = None
    ) -> bool:
        """`serve`, without blocking the loop. Cancelling it rolls back a firing in progress."""
        halt = threading.Event()

        def stop() -> None:
            halt.set()
            for watch in self.watches:
                watch.interrupt()

        return await in_worker(partial(self._serve, shared_person(), until, timeout, halt), stop)

    @cached_property
    def _firing_turn(self) -> threading.RLock:
        return threading.RLock()

    def _serve(
        self,
        person: Person | None,
        until: Callable[[], object] | None,
        timeout: float | None,
        halt: threading.Event,
    ) -> bool:
        require_user(self)
        self._parts.require_idle()
        deadline, pace = time.monotonic() + (math.inf if timeout is None else timeout), Pace()
        served = self.watches

        def is_over() -> bool:
            return bool(halt.is_set() or (until and until()) or time.monotonic() > deadline)

        def fire(watch: Watch) -> bool:
            fired = not is_over() and watch.fire(person)
            if fired and watch.result and watch.result.stop_reason == "interrupted":
                halt.set()
            return fired

        while not is_over() and (active := [w for w in self.watches if w.state == "watching"]):
            pace.rest(busy=sum(map(fire, active)) > 0)
        for watch in served:
            watch.screen.update(watch, now=True)
        return bool(until()) if until else not self.watches

    def _plan_firing(self, question: str, options: Options, payload: str | None) -> Plan:
        given: Any = {"person": None, **options}
        plan = self._plan(
            question, awaiting_approval(given, self._parts.workspace.settings), "answer"
        )
        if payload and plan.only is not None:
            return replace(plan, only=tuple(sorted({*plan.only, payload})))
        return plan


def _supersedes(new: Watch, old: Watch) -> bool:
    """Running a cell again replaces its watches, and an item can go to only one reader."""
    source, before, now = new.order.source, old.cell, new.cell
    if before and now and before is not now and _cell_key(before) == _cell_key(now):
        return True
    if not source.is_same(old.order.source):
        return False
    shared = new.order.parts.workspace.namespace is old.order.parts.workspace.namespace
    return _is_consumed(source) or (shared and new.question == old.question)


def _cell_key(info: Any) -> str:
    return str(info.cell_id or info.raw_cell)


def _is_consumed(source: Source) -> bool:
    return isinstance(source, Queue) or isinstance(source.origin, Iterator | AsyncIterator)


def _hand_over(old: Watch, new: Watch) -> None:
    """The new watch takes on the read that is under way, and the items that have no answer."""
    source = old.order.source
    same = source.is_same(new.order.source) and _is_consumed(source)
    adopts = same and isinstance(source, Stream) and source.reopen()
    if adopts:
        source.label, new.order.source = new.source, source
    heir = same or (source.has_items and new.order.source.has_items and old.source == new.source)
    if old.state != "ended":
        old.end(f"Replaced by watch {new.number}.", close=not adopts)
    if heir:
        new.unanswered += old.unanswered
        old.unanswered.clear()
        old.heir = new
        if adopts or not source.is_reading:
            strike(old)
    elif old.unanswered:
        old.warn()
