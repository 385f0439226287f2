"""Blocking work on a worker thread, so that the calling thread can always be interrupted."""

import contextvars
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from typing import Any, ClassVar

# An exception set on a thread from outside is raised only between C calls.
POLL_SECONDS = 0.02
IDLE_SECONDS = 120


class _Worker(threading.Thread):
    """Kept for the next job, since on a busy machine a new thread takes milliseconds to start.

    The standard thread pool would make the kernel's exit wait for a silent server.
    """

    idle: ClassVar[list[_Worker]] = []

    def __init__(self) -> None:
        super().__init__(name="cave_magic worker", daemon=True)
        self.jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            try:
                self.jobs.get(timeout=IDLE_SECONDS)()
            except queue.Empty:
                with suppress(ValueError):  # Just now taken for a job.
                    return self.idle.remove(self)
            else:
                self.idle.append(self)


def start(job: Callable[[], object]) -> None:
    try:
        while not (worker := _Worker.idle.pop()).is_alive():
            pass  # A fork inherits the list, but not the threads.
    except IndexError:
        worker = _Worker()
    # The context carries the caller's trace, for an instrumented SDK.
    worker.jobs.put(partial(contextvars.copy_context().run, job))


def in_background[T](produce: Callable[[], Generator[T]]) -> Generator[T]:
    """Yield what `produce` yields and raise what it raises. Once closed, drop whatever follows."""
    inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    abandoned = False

    def work() -> None:
        try:
            with closing(produce()) as items:
                for item in items:
                    if abandoned:
                        return
                    inbox.put(("item", item))
            inbox.put(("end", None))
        except BaseException as error:
            inbox.put(("error", error))

    try:
        start(work)
        while True:
            try:
                kind, value = inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if kind == "end":
                return
            if kind == "error":
                raise value
            yield value
    finally:
        abandoned = True


def wait_for[T](call: Callable[[], T]) -> T:
    def produce() -> Generator[T]:
        yield call()

    [result] = in_background(produce)
    return result
