"""A question that stands, and what has become of it so far."""

import contextvars
import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Literal

from cave_magic.console import available_person
from cave_magic.errors import UndoError, UsageError
from cave_magic.events import Result
from cave_magic.protocols import Person
from cave_magic.runtime.interrupts import Hold, held, waiting_for
from cave_magic.runtime.transactions import Reverted
from cave_magic.semantic.team import supervisor_of
from cave_magic.triggers import screen
from cave_magic.triggers.firing import Firing, Listener, Order
from cave_magic.triggers.sources import NOTHING, Latest

Setting = Callable[[], AbstractContextManager[object]]

FAILURES_IN_A_ROW = 3
MOST_UNANSWERED = 100
MOST_ASKED = 20
_SECONDS_TO_STOP = 5
_NO_CODE_YET = (
    "Its code is written for the first trigger, so it will then pause for your approval. "
    "With -y, code that stays in memory runs unasked."
)

roster: list[Watch] = []
"""Of every agent, since a cell that is run again may make a new one."""

_log = logging.getLogger("cave_magic")


class Watch:
    def __init__(
        self,
        number: int,
        question: str,
        order: Order,
        turn: threading.RLock,
        on_result: Callable[[Result], object] | None,
    ) -> None:
        self.number, self.question = number, question
        self.state: Literal["watching", "paused", "ended"] = "paused"
        self.message = ""
        """What went wrong, or why it has paused or ended."""
        self.answered = 0
        self.asked = 0
        """How many firings have called the model."""
        self.result: Result | None = None
        """Of the latest firing."""
        self.unanswered: list[object] = []
        """Items that have left the source and have no answer, oldest first."""
        self.order = order
        self.screen = screen.for_this_shell()
        self.context = contextvars.copy_context()
        self.cell: object = None
        """The execution that made it."""
        self.heir: Watch | None = None
        self._turn, self._on_result = turn, on_result
        self._retries = self._failures = self._asked_before = 0
        self._firing: Firing | None = None
        self._undoable: Firing | None = None
        self._causes: frozenset[Watch] = frozenset()
        """The watches whose firings have brought the source to the state `_caused`."""
        self._caused = NOTHING

    @property
    def source(self) -> str:
        return self.order.source.label

    @property
    def _will_need_approval(self) -> bool:
        if self.state != "watching" or not self.screen.is_seen:
            return False
        plan = self.order.plan()
        return plan.settings.approve == "ask" and not self.order.standing.has_code(plan)

    def __repr__(self) -> str:
        return f"<{screen.headline(self)}>"

    def resume(
        self, *, person: Person | None = None, listen: Listener | None = None
    ) -> Result | None:
        """Go on, with the unanswered items first. Fires here and now if there is cause to."""
        require_user(self)
        if self.state == "ended" and not self.unanswered:
            raise UsageError(f"Watch {self.number} has ended. Start a new one.")
        with waiting_for(self._turn):
            self.order.parts.require_idle()
            unsettled = self.result is None or self.result.stop_reason != "answered"
            if isinstance(source := self.order.source, Latest) and unsettled:
                source.seen = NOTHING
            self.state, self.message = "watching", ""
            self._retries, self._failures, self._asked_before = len(self.unanswered), 0, self.asked
            try:
                fired = self.fire(person or available_person(), listen, soon=True)
                if not fired and self._will_need_approval:
                    self.message = _NO_CODE_YET
            finally:
                self.screen.show(self)
                self.order.on_change()
        return self.result if fired else None

    def pause(self, message: str = "Paused.") -> None:
        if self.state != "ended":
            self.state = "paused"
            self._report(message)
            if not self._firing:
                self.screen.update(self, now=True)

    def cancel(self) -> None:
        """It stays listed while it has unanswered items, until it is cancelled once more."""
        if self.state == "ended":
            return strike(self)
        self.end("Cancelled.")

    def undo(self) -> Reverted:
        """Take back the last firing that changed anything. That code does not run again."""
        with waiting_for(self._turn), held():
            self.order.parts.require_idle()
            if self._undoable is None:
                raise UndoError(f"Watch {self.number} has no firing to undo.")
            reverted, self._undoable = self._undoable.undo(), None
            self.order.standing.withdraw()
            self.order.parts.conversation.history.touched |= {c.name for c in reverted.changes}
            self.result = None
            self.screen.take(None)
            self.pause("Its last firing was undone.")
        return reverted

    def end(self, message: str, *, close: bool = True) -> None:
        self.state, self.message = "ended", message
        self.interrupt()
        if self._turn.acquire(timeout=_SECONDS_TO_STOP):
            self._turn.release()
        if close:
            self.order.source.close(self._spill)
        self._causes = frozenset()
        if not (self.unanswered or (close and self.order.source.is_reading)):
            strike(self)
        self.screen.touch()
        self.screen.update(self, now=True)
        self.order.on_change()

    def interrupt(self) -> None:
        if firing := self._firing:
            firing.stop()

    def fire(
        self,
        person: Person | None,
        listen: Listener | None = None,
        *,
        soon: bool = False,
        during: Setting = nullcontext,
    ) -> bool:
        """Answer once, if something has happened and the agent is free."""
        with held() as hold:
            if not self._turn.acquire(blocking=False):
                return False
            try:
                idle = self.state == "watching" and not self.order.parts.current
                item = self._take(soon=soon) if idle else NOTHING
                if fired := item is not NOTHING:
                    with during():
                        self._answer(item, hold, person, listen)
                if not soon:
                    self.screen.update(self, now=self.state != "watching")
            finally:
                self._turn.release()
        if hold.pending:
            raise KeyboardInterrupt
        if fired and self._on_result and self.result:
            try:
                self._on_result(self.result)
            except Exception as error:
                self._report(f"on_result raised {type(error).__name__}: {error}")
        return fired

    def _take(self, *, soon: bool) -> object:
        source = self.order.source
        if self._retries and self.unanswered:
            self._retries -= 1
            return self.unanswered.pop(0)
        self._retries = 0
        try:
            return source.take_soon() if soon else source.take()
        except StopIteration:
            self.end("Its source has nothing more for it.")
        except Exception as error:
            self.end(message := f"Its source failed. {type(error).__name__}: {error}")
            self._report(message)
        return NOTHING

    def _answer(
        self, item: object, hold: Hold, person: Person | None, listen: Listener | None
    ) -> None:
        source = self.order.source
        if not source.is_at(self._caused):
            self._causes = frozenset()
        self._caused = NOTHING
        self._firing = firing = Firing(self.order, item)
        firing.run(hold, person, listen)
        self.result = firing.result
        self.asked += firing.asked
        self.screen.take(firing)
        if firing.result.stop_reason == "answered":
            self._answered(firing)
        else:
            self.unanswered += [item] * source.has_items
            self._failed(firing)
        self._break_circles(firing)
        source.done()
        self._firing = None
        if self.asked - self._asked_before >= MOST_ASKED and not firing.is_fresh:
            self.pause(f"{MOST_ASKED} firings have needed the model, since its code does not hold.")

    def _answered(self, firing: Firing) -> None:
        self.answered, self._failures = self.answered + 1, 0
        if firing.written:
            self._undoable = firing
        if not self.unanswered and self.state == "watching":
            self.message = ""
        if not firing.result.computed:
            self.message = "Not computed: no code ran for this answer."
        elif not (self.order.standing.entry or firing.is_fresh):
            self.message = "This answer has no code that can be reused: the next needs the model."

    def _failed(self, firing: Firing) -> None:
        self._failures += 1
        hopeless = not self.order.standing.entry and firing.result.stop_reason == "rejected"
        drains = self._failures >= FAILURES_IN_A_ROW or len(self.unanswered) >= MOST_UNANSWERED
        cause = firing.cause
        self.result = replace(firing.result, message=cause)
        if firing.by_user or hopeless or (drains and self.order.source.has_items):
            self.pause(cause)
        elif self.state == "watching":
            self._report(cause)

    def _break_circles(self, firing: Firing) -> None:
        """What a watch has caused, even by way of other watches, does not trigger it."""
        causes, self._causes = self._causes | {self}, frozenset()
        steps, namespace = firing.result.steps, self.order.parts.workspace.namespace
        for watch in list(roster):
            source = watch.order.source
            if not source.was_changed_by(steps, firing.written, namespace):
                continue
            if watch not in causes:
                watch._causes, watch._caused = causes, source.look()
            elif isinstance(source, Latest):
                source.settle()
                if watch is not self or watch.order.payload:
                    watch.message = (
                        f"{source.label} changed during a firing that this watch set off, "
                        "whose code may be the cause. That change started no firing."
                    )
                    watch.screen.touch()
            else:
                watch.pause("What it sets off puts items in its own queue.")

    def _report(self, message: str) -> None:
        self.message = message
        self.screen.touch()
        if not self.screen.is_seen:
            self.warn()

    def warn(self) -> None:
        _log.warning("%s", screen.summary(self))

    def _spill(self, item: object) -> None:
        """On the reader's thread, when a read that was under way at the end brings an item."""
        if self.heir:
            strike(self)
            return self.heir._spill(item)
        self.unanswered.append(item)
        if self not in roster:
            roster.append(self)
        self._report("A read that was under way when a watch ended has brought an item.")
        self.context.copy().run(self.screen.update, self, now=True)


def listed() -> list[Watch]:
    return [watch for watch in list(roster) if watch.state != "ended" or watch.unanswered]


def strike(watch: Watch) -> None:
    roster[:] = [each for each in roster if each is not watch]


def require_user(caller: object) -> None:
    if supervisor_of(caller):
        raise UsageError("A step cannot start or serve a watch, which would outlast its approval.")
