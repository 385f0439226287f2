"""What can be watched. A source is asked, and gives nothing until a firing is ready for it."""

import asyncio
import os
import queue
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cave_magic.awaiting import awaited_on
from cave_magic.steps import Step

Steps = tuple[Step, ...]
Namespace = dict[str, object]
NOTHING: Any = object()

_QUIET_SECONDS = 0.25
_BUSY_FILE_SECONDS = 5.0
_READS = re.compile(r"[\w.]*\b(read|scan|load)\w*\(|open\([^,]*\)$|[\w.]+\.(open|stat|exists)\(\)$")


class Source(ABC):
    has_items = False
    """Each thing that it gives counts, and not only the latest."""
    is_reading = False
    """A read is under way that cannot be called off."""

    def __init__(self, origin: object, label: str) -> None:
        self.origin, self.label = origin, label

    @abstractmethod
    def take(self) -> object:
        """What has happened, or NOTHING. It raises the source's error, or `StopIteration`."""

    def take_soon(self) -> object:
        """The same, for somebody who is waiting to approve."""
        return self.take()

    def look(self) -> object:
        """The present state, or NOTHING."""
        return NOTHING

    def is_at(self, state: object) -> bool:
        """Whether what was taken last is that state."""
        return True

    def is_same(self, other: Source) -> bool:
        return self.origin is other.origin

    def was_changed_by(self, steps: Steps, written: set[str], namespace: Namespace) -> bool:
        """By a firing with these steps, which wrote these variables."""
        return False

    def done(self) -> None:  # noqa: B027
        """The firing for the last item is over."""

    def close(self, spill: Callable[[object], None]) -> None:  # noqa: B027
        """`spill` gets whatever was read and not given out, now or later."""


class Latest(Source):
    """Many changes count as one."""

    def __init__(self, origin: object, label: str) -> None:
        super().__init__(origin, label)
        self.seen = NOTHING

    def is_same(self, other: Source) -> bool:
        return isinstance(other, Latest) and self.origin == other.origin

    def is_at(self, state: object) -> bool:
        return self.seen is state

    def settle(self) -> None:
        self.seen = self.look()


class Name(Latest):
    def __init__(self, name: str, namespace: Namespace) -> None:
        super().__init__(name, name)
        self._namespace = namespace

    def is_same(self, other: Source) -> bool:
        return (
            isinstance(other, Name)
            and other._namespace is self._namespace
            and super().is_same(other)
        )

    def look(self) -> object:
        return self._namespace.get(self.label, NOTHING)

    def take(self) -> object:
        before, self.seen = self.seen, self.look()
        return NOTHING if self.seen is before else self.seen

    def was_changed_by(self, steps: Steps, written: set[str], namespace: Namespace) -> bool:
        return namespace is self._namespace and self.label in written


class File(Latest):
    def __init__(self, path: Path, label: str) -> None:
        super().__init__(path, label)
        self._path = path
        self._changing: tuple[object, float, float] | None = None
        """The state at the last look, since when it has held, and when the changes began."""

    def look(self) -> object:
        try:
            if not self._path.is_dir():
                return _stamp(self._path.stat())
            stamps = {}
            for path in self._path.glob("[!.]*"):
                with suppress(FileNotFoundError):
                    stamps[path.name] = _stamp(path.stat())
            return stamps
        except OSError:
            return NOTHING

    def take(self) -> object:
        """Waits for the writer to finish, but not for ever, since a log never does."""
        state, now = self.look(), time.monotonic()
        if state is NOTHING or state == self.seen:
            self._changing = None
            return NOTHING
        last, since, began = self._changing or (state, now, now)
        since = since if state == last else now
        self._changing = state, since, began
        if now - since < _QUIET_SECONDS and now - began < _BUSY_FILE_SECONDS:
            return NOTHING
        return self.take_soon()

    def is_at(self, state: object) -> bool:
        return bool(self.seen == state)

    def take_soon(self) -> object:
        before, self.seen, self._changing = self.seen, self.look(), None
        return NOTHING if self.seen in (NOTHING, before) else self._path

    def was_changed_by(self, steps: Steps, written: set[str], namespace: Namespace) -> bool:
        """Who wrote a file cannot be known, so code that could have is taken for the writer."""
        return any(map(_may_write_files, steps)) and self.look() != self.seen


class Queue(Source):
    """An item stays in the queue until its firing, so the queue's own bound holds."""

    has_items = True

    def __init__(self, origin: Any, label: str) -> None:
        super().__init__(origin, label)
        self._queue = origin
        self._closed = self._owes = False
        self._loop = running_loop() if isinstance(origin, asyncio.Queue) else None

    def take(self) -> object:
        if self._closed:
            raise StopIteration
        try:
            item = self._safely(self._queue.get_nowait)
        except queue.Empty, asyncio.QueueEmpty:
            return NOTHING
        self._owes = True
        return item

    def close(self, spill: Callable[[object], None]) -> None:
        self._closed = True

    def was_changed_by(self, steps: Steps, written: set[str], namespace: Namespace) -> bool:
        puts = (step for step in steps if step.outcome and ".put" in step.code)
        return any(namespace.get(n) is self._queue for step in puts for n in step.effects.mutates)

    def done(self) -> None:
        owed, self._owes = self._owes, False
        if owed and hasattr(self._queue, "task_done"):
            with suppress(ValueError):  # Its owner counts in some other way.
                self._safely(self._queue.task_done)

    def _safely(self, call: Callable[[], object]) -> object:
        """An asyncio queue belongs to its loop's thread."""
        if not (self._loop and self._loop.is_running()) or self._loop is running_loop():
            return call()

        async def on_loop() -> object:
            return call()

        return awaited_on(self._loop, on_loop())


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _stamp(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


def _may_write_files(step: Step) -> bool:
    acts = (each for each in step.effects.outside if each.kind != "network")
    writes = any(each.kind != "files" or not _READS.match(each.source) for each in acts)
    return step.outcome is not None and (writes or bool(step.effects.unknown))
