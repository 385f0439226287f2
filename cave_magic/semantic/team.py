"""A run as the supervisor of the agents that its steps call."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from itertools import islice
from types import ModuleType

from cave_magic.errors import CaveError, UsageError
from cave_magic.events import Delegated, Event, Result, RunFinished, RunStarted
from cave_magic.protocols import Teammate
from cave_magic.runtime.interrupts import held, passed_on, timeout_paused, waiting_for
from cave_magic.runtime.scoped import ScopedRuntime
from cave_magic.runtime.transactions.states import instance_dict
from cave_magic.semantic.approval import Gate
from cave_magic.semantic.plan import Plan
from cave_magic.semantic.recorder import Recorder
from cave_magic.steps import Decision, Step

_SECONDS_TO_STOP = 10
_MOST_MEMBERS = 200

_current: ContextVar[Team | None] = ContextVar("cave_magic's team", default=None)
_at_work: list[Team] = []


def supervisor_of(agent: object) -> Team | None:
    """The run whose step is calling this agent, if any."""
    if (team := _current.get()) and team.step:
        return team
    # A thread that a step has started does not inherit its context.
    return next((team for team in reversed(_at_work[:]) if team.holders(agent)), None)


@dataclass(eq=False)
class Team:
    plan: Plan
    runtime: ScopedRuntime
    recorder: Recorder
    announce: Callable[[Event], None]
    gate: Gate = field(init=False)
    step: Step | None = None
    """The one that is running."""
    ending: Result | None = None
    """The user has stopped or rejected a sub-agent, which ends this run too."""
    calls: int = 0
    _halted: bool = False
    """The running step has been interrupted, or is over."""
    _member: tuple[int, Callable[[], None]] | None = None
    """The thread of the sub-agent that is at work, and how to stop it."""
    _finished: tuple[str, Result] | None = None

    @contextmanager
    def at_work(self, step: Step) -> Iterator[None]:
        self.step, self._thread, self._outside = step, threading.get_ident(), copy_context()
        self._turn, self._halted, self._member = threading.Lock(), False, None
        token = _current.set(self)
        _at_work.append(self)
        self.runtime.on_step_end = self._dismiss
        try:
            with passed_on(self._halt):
                yield
        finally:
            self.step = None
            _at_work.remove(self)
            _current.reset(token)

    def _halt(self) -> None:
        """A step may swallow its interrupt, or wait for its threads before it gives way."""
        self._halted = True
        if (member := self._member) and member[0] != self._thread:
            member[1]()

    def _dismiss(self) -> None:
        """No sub-agent outlasts the step that called it, on whichever thread it is."""
        self.step, self._halted = None, True
        if member := self._member:
            member[1]()
            if member[0] == self._thread:
                self._member = None  # The step has dropped its stream half way.
                return
            with held():
                if self._turn.acquire(timeout=_SECONDS_TO_STOP):
                    self._turn.release()

    def holders(self, agent: object) -> list[str]:
        """The variables through which the running step reaches an agent."""
        step, namespace = self.step, self.runtime.workspace.namespace
        reads = sorted(step.effects.reads | step.effects.creates) if step else []
        return [name for name in reads if _holds(namespace.get(name), agent)]

    def outside[A, T](self, work: Callable[[A], T]) -> Callable[[A], T]:
        """As if no step were running: what it prints or asks is not the step's."""
        return lambda argument: self._outside.copy().run(work, argument)

    def decide(self, step: Step) -> Decision:
        assert self.plan.person
        return self.outside(self.plan.person.decide)(step)

    def confirm(self, question: str) -> bool:
        assert self.plan.person
        return self.outside(self.plan.person.confirm)(question)

    def hear(self, name: str, event: Event) -> None:
        path, event = (event.path, event.event) if isinstance(event, Delegated) else ((), event)
        self.outside(self.announce)(Delegated((name, *path), event))
        if isinstance(event, RunFinished) and not path:
            self._finished = name, event.result
        elif self._halted and self._member and isinstance(event, RunStarted):
            self._member[1]()  # It was told to stop before it had begun.

    @contextmanager
    def turn(self, stop: Callable[[], None]) -> Iterator[None]:
        """One sub-agent works at a time, since they share a panel and a budget."""
        if (member := self._member) and member[0] == threading.get_ident():
            raise UsageError("A sub-agent is still at work. Let it finish before the next starts.")
        self.runtime.workspace.executor.easel.give_way()
        with waiting_for(self._turn), timeout_paused(self._thread):
            if self.ending or self._halted:
                raise UsageError("The step that called this agent has ended.")
            self._finished, self._member = None, (member := (threading.get_ident(), stop))
            try:
                yield
            finally:
                if self._member is member:  # A dropped stream may be closed long after its step.
                    self._member = None
                    if self._finished:
                        self._insist_on_answer(*self._finished)

    def _insist_on_answer(self, name: str, result: Result) -> None:
        """The calling code would otherwise go on with a value of None."""
        if result.stop_reason == "answered":
            return
        if result.stop_reason in ("interrupted", "rejected"):
            self.ending = Result(result.stop_reason, message=result.message)
        if result.stop_reason == "interrupted":
            raise KeyboardInterrupt
        raise CaveError(f"{name} gave no answer ({result.stop_reason}). {result.message}")


def _holds(value: object, agent: object, depth: int = 3) -> bool:
    if value is agent or not depth or isinstance(value, ModuleType | Teammate):
        return value is agent
    if not isinstance(value, list | tuple | set | deque):
        value = (value if isinstance(value, dict) else instance_dict(value)).values()
    return any(_holds(each, agent, depth - 1) for each in list(islice(value, _MOST_MEMBERS)))
