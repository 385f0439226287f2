"""Stop, the kernel's interrupt and the timeout are all a KeyboardInterrupt in the run's thread."""

import ctypes
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from cave_magic.runtime.patching import replaced

_holds: dict[int, Hold] = {}
_deadlines: dict[int, list[Deadline]] = {}
_followers: dict[int, list[Callable[[], None]]] = {}
_delivery = threading.RLock()


class Hold:
    """Keeps interrupts out of work that must not be left half done, such as a rollback."""

    def __init__(self) -> None:
        self.open = False
        self.pending = False

    def allow[T](self, work: Callable[[], T]) -> T:
        """Do interruptible work. Not a context manager, whose own exit could be interrupted."""
        try:
            self.open = True
            if self.pending:
                self.pending = False
                raise KeyboardInterrupt
            return work()
        finally:
            self.open = False
            with _delivery:
                pass  # An interrupt that is already on its way lands here, not in what follows.

    def on_signal(self, *_: object) -> None:
        _pass_on(threading.get_ident())
        if self.open:
            raise KeyboardInterrupt
        self.pending = True


@contextmanager
def held(*, lasting: bool = False) -> Iterator[Hold]:
    """Hold interrupts back. One that is left `pending` also waits in any enclosing hold.

    `lasting` keeps that hold shut for the rest of its work, which then can report what was done.
    """
    thread, hold = threading.get_ident(), Hold()
    on_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, hold.on_signal) if on_main else None
    with _delivery:
        outer, _holds[thread] = _holds.get(thread), hold
    try:
        with _never_dropped(thread) if on_main and not outer else nullcontext():
            yield hold
    finally:
        if outer and lasting:
            outer.open = False
        with _delivery:
            if outer:
                _holds[thread] = outer
            else:
                del _holds[thread]
        if on_main:
            signal.signal(signal.SIGINT, handler or signal.SIG_DFL)
        if outer and hold.pending:
            outer.pending = True


@contextmanager
def _never_dropped(thread: int) -> Iterator[None]:
    """Python prints and drops an interrupt that lands in a finaliser, so it is sent again."""
    ended, report, show = threading.Event(), sys.unraisablehook, sys.excepthook

    def send_again() -> None:
        ended.wait(0.02)  # Until the finaliser has been left.
        with _delivery:
            if not ended.is_set():
                interrupt(thread)

    def on_unraisable(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt and threading.get_ident() == thread:
            threading.Thread(target=send_again, daemon=True).start()
        else:
            report(dropped)

    def on_uncaught(kind: type[BaseException], *details: Any) -> None:
        if kind is not KeyboardInterrupt:  # Cython shows it this way first.
            show(kind, *details)

    with replaced(sys, "unraisablehook", on_unraisable), replaced(sys, "excepthook", on_uncaught):
        try:
            yield
        finally:
            with _delivery:
                ended.set()


@contextmanager
def passed_on(follower: Callable[[], None]) -> Iterator[None]:
    """Call `follower` when this thread is interrupted, since it may be waiting for another."""
    followers = _followers.setdefault(thread := threading.get_ident(), [])
    followers.append(follower)
    try:
        yield
    finally:
        followers.remove(follower)
        if not followers:
            del _followers[thread]


def _pass_on(thread: int) -> None:
    for follower in _followers.get(thread, [])[-1:]:
        follower()


def interrupt(thread: int) -> None:
    _pass_on(thread)
    with _delivery:
        hold = _holds.get(thread)
        raises = hold or signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if hold and not hold.open:
            hold.pending = True
        elif thread == threading.main_thread().ident and raises and hasattr(signal, "pthread_kill"):
            signal.pthread_kill(thread, signal.SIGINT)  # Only a signal wakes a sleep or a read.
        else:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
            )


@contextmanager
def waiting_for(lock: threading.Lock | threading.RLock) -> Iterator[None]:
    """Hold a lock, in a wait that an interrupt can end on any thread."""
    acquired = False
    try:
        while not acquired:
            acquired = lock.acquire(timeout=0.05)
        yield
    finally:
        if acquired:
            lock.release()


@contextmanager
def timeout_paused(thread: int) -> Iterator[None]:
    """This time does not count against the step that is running on a thread."""
    deadlines, began = _deadlines.get(thread, [])[-1:], time.monotonic()
    for deadline in deadlines:
        deadline.paused = True
    try:
        yield
    finally:
        for deadline in deadlines:
            deadline.due += time.monotonic() - began
            deadline.paused = False


class Deadline:
    """Interrupts the calling thread once time is up, and again while the code swallows it."""

    def __init__(self, seconds: float | None) -> None:
        self.expired = self.paused = False
        self.due = time.monotonic() + (seconds or math.inf)
        self._thread = threading.get_ident()
        self._cancelled = threading.Event()

    def __enter__(self) -> Deadline:
        _deadlines.setdefault(self._thread, []).append(self)
        if self.due < math.inf:
            threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with _delivery:
            self._cancelled.set()
        _deadlines[self._thread].remove(self)
        if not _deadlines[self._thread]:
            del _deadlines[self._thread]

    def _watch(self) -> None:
        wait = self.due - time.monotonic()
        while not self._cancelled.wait(min(wait, threading.TIMEOUT_MAX)):
            wait = self._look()

    def _look(self) -> float:
        """Gives the seconds until the next look."""
        with _delivery:
            wait = 0.1 if self.paused else self.due - time.monotonic()
            if wait <= 0 and not self._cancelled.is_set():
                self.expired, wait = True, 0.5
                interrupt(self._thread)
            return wait
