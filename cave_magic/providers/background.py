"""Blocking work on a worker thread, so that the calling thread can always be interrupted."""

import contextvars
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

T = TypeVar("T")

# An exception set on a thread from outside is raised only between C calls.
POLL_SECONDS = 0.02


def in_background(produce: Callable[[], Generator[T, None, None]]) -> Generator[T, None, None]:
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
        # The context carries the caller's trace, for an instrumented SDK.
        threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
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


def wait_for(call: Callable[[], T]) -> T:
    def produce() -> Generator[T, None, None]:
        yield call()

    [result] = in_background(produce)
    return result
