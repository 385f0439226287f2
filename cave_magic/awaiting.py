"""The part of `Agent` that serves asyncio programs: the same run, on a worker thread."""

import contextvars
import inspect
import queue
import threading
import weakref
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

from cave_magic.console import available_person, running_kernel
from cave_magic.errors import UsageError
from cave_magic.events import Event, Result, RunFinished
from cave_magic.protocols import Person
from cave_magic.providers import background
from cave_magic.runtime.interrupts import waiting_for
from cave_magic.semantic.plan import Options
from cave_magic.settings import Cave
from cave_magic.steps import Decision, Step

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


_WAKE_SECONDS = 0.25
_loop: contextvars.ContextVar[AbstractEventLoop | None] = contextvars.ContextVar(
    "the loop that awaits this thread", default=None
)
_prompt = threading.Lock()


class Awaiting:
    settings: Cave
    stream: Callable[..., Generator[Event]]
    stop: Callable[[], None]

    async def arun(self, question: str, **options: Unpack[Options]) -> Result:
        """`run`, without blocking the loop. Cancelling it stops the run and rolls the step back."""
        async with aclosing(self.astream(question, **options)) as events:
            async for event in events:
                last = event
        assert isinstance(last, RunFinished)
        return last.result

    def astream(self, question: str, **options: Unpack[Options]) -> Events:
        """`stream`, for `async for`. Nothing runs between events, and leaving ends the run."""
        options = awaiting_approval(options, self.settings)
        options.setdefault("person", shared_person())
        return Events(partial(self.stream, question, **options), self.stop, self._starting)

    @cached_property
    def _starting(self) -> threading.Lock:
        return threading.Lock()


class Events:
    """Not an async generator, which a `break` would leave open until the loop gets round to it."""

    def __init__(
        self,
        begin: Callable[[], Generator[Event]],
        stop: Callable[[], None],
        starting: threading.Lock,
    ) -> None:
        self._begin, self._stop, self._starting = begin, stop, starting
        self._context = contextvars.copy_context()
        self._events: Generator[Event] | None = None
        self._turn = threading.Lock()
        self._under_way = self._closed = False

    def __aiter__(self) -> _Pass:
        weakref.finalize(through := _Pass(self), self._close)
        return through

    async def __anext__(self) -> Event:
        try:
            event = await in_worker(self._advance, self._interrupt)
        except BaseException:
            self._close()
            raise
        if event is None:
            raise StopAsyncIteration
        return event

    async def aclose(self) -> None:
        await in_worker(partial(self._close, patient=True), self._interrupt, eager=True)

    def _advance(self) -> Event | None:
        try:
            with self._turn:
                self._context.run(_loop.set, _loop.get())
                return None if self._closed else self._context.run(self._next)
        finally:
            if self._closed:
                self._close()

    def _next(self) -> Event | None:
        if self._events is None:
            # Of two runs that begin together, the second must find the agent busy.
            with self._starting:
                self._events = self._begin()
                event: Event | None = next(self._events)
        else:
            event = next(self._events, None)
        self._under_way = not (event is None or isinstance(event, RunFinished))
        return event

    def _interrupt(self) -> None:
        """Before its start or after its end, the agent's run may be somebody else's."""
        if self._under_way:
            self._stop()

    def _close(self, *, patient: bool = False) -> None:
        """If a worker is at it, that worker closes it."""
        self._closed = True
        if self._turn.acquire(blocking=patient):
            try:
                self._under_way = False
                if self._events is not None:
                    self._context.run(self._events.close)
            finally:
                self._turn.release()


@dataclass(eq=False)
class _Pass:
    """What an `async for` holds, and drops as it is left."""

    events: Events

    def __aiter__(self) -> _Pass:
        return self

    async def __anext__(self) -> Event:
        return await anext(self.events)


async def in_worker[T](job: Callable[[], T], stop: Callable[[], None], *, eager: bool = False) -> T:
    """If cancelled, calls `stop` until the job has ended. `eager` does so from the start."""
    import asyncio

    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    outcome: Future[T] = Future()

    def work() -> None:
        token = _loop.set(loop)
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)
        _loop.reset(token)
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(woken.set)

    async def wait_a_while() -> None:
        """Not for ever: ipykernel acts on an interrupt only once something wakes its loop."""
        timer = loop.call_later(_WAKE_SECONDS, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()
            woken.clear()

    background.start(work)
    try:
        while not (eager or outcome.done()):
            await wait_a_while()
    finally:
        while not outcome.done():
            stop()  # Again and again, since code may swallow an interrupt.
            await wait_a_while()
    return outcome.result()


def awaiting_approval(options: Options, settings: Cave) -> Options:
    """Has what an async `approve` returns awaited on the loop, while the worker waits."""
    approve: Any = options.get("approve") or settings.approve

    def decide(step: Step) -> Any:
        answer, loop = approve(step), _loop.get()
        return awaited_on(loop, answer) if loop and inspect.isawaitable(answer) else answer

    return {**options, "approve": decide} if callable(approve) else options


def awaited_on[T](loop: AbstractEventLoop, awaitable: Awaitable[T]) -> T:
    import asyncio

    tasks: list[asyncio.Future[T]] = []
    ended: queue.SimpleQueue[asyncio.Future[T]] = queue.SimpleQueue()

    def start() -> None:
        tasks.append(asyncio.ensure_future(awaitable))
        tasks[0].add_done_callback(ended.put)

    try:
        loop.call_soon_threadsafe(start)
        while True:
            try:
                task = ended.get(timeout=background.POLL_SECONDS)
            except queue.Empty:
                continue
            return task.result()
    finally:
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(lambda: tasks and tasks[0].cancel())


def shared_person() -> Person | None:
    """Whoever is at the console, for runs that may overlap, or outlast their cell."""
    person, kernel = available_person(), running_kernel()
    if person is None:
        return None
    cell = kernel and kernel.shell.displayhook.exec_result
    return _Shared(person, lambda: not kernel or cell is kernel.shell.displayhook.exec_result)


@dataclass
class _Shared:
    person: Person
    is_there: Callable[[], bool]

    def decide(self, step: Step) -> Decision:
        return self._in_turn(partial(self.person.decide, step))

    def confirm(self, question: str) -> bool:
        return self._in_turn(partial(self.person.confirm, question))

    def _in_turn[T](self, ask: Callable[[], T]) -> T:
        """One prompt at a time, so that a yes goes to the code that was shown."""
        with waiting_for(_prompt):
            if not self.is_there():
                raise UsageError(
                    "The cell that started this run has ended, so nobody can approve its step. "
                    "Await the run in its own cell, or pass `approve`."
                )
            return ask()
