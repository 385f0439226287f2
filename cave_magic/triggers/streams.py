"""Iterables, which block. Each is read apart, one item at a time and only when that is wanted."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncIterable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from cave_magic.triggers.sources import NOTHING, Source, running_loop

_FIRST_ITEM_SECONDS = 0.3


class Stream(Source):
    has_items = True

    def __init__(self, origin: Any, label: str) -> None:
        super().__init__(origin, label)
        self._iterable = origin
        self._loop = running_loop() if isinstance(origin, AsyncIterable) else None
        self._context = contextvars.copy_context()
        self._lock = threading.RLock()
        self._started = False
        self._news = threading.Event()
        self._item = NOTHING
        self._ending: BaseException | None = None
        self._go_on: Future[bool] | None = None
        """What the reader waits for after an item."""
        self._spill: Callable[[object], None] | None = None
        self._task: asyncio.Task[Any] | None = None

    def take(self) -> object:
        with self._lock:
            self._news.clear()
            if self._spill:
                raise StopIteration
            if not self._started:
                self._start()
            elif self._item is not NOTHING:
                item, self._item = self._item, NOTHING
                return item
            elif self._ending:
                raise self._ending
            else:
                self._release(go_on=True)
            return NOTHING

    def take_soon(self) -> object:
        item = self.take()
        # Waiting would only keep the reader's own loop from running.
        if item is NOTHING and not (self._loop and self._loop is running_loop()):
            self._news.wait(_FIRST_ITEM_SECONDS)
            return self.take()
        return item

    def close(self, spill: Callable[[object], None]) -> None:
        with self._lock:
            self._spill = spill
            item, self._item = self._item, NOTHING
            self._release(go_on=False)
            if self._task:
                with suppress(RuntimeError):  # Its loop is closed.
                    self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        if item is not NOTHING:
            spill(item)

    def reopen(self) -> bool:
        """For the next watch of the same iterator, which cannot be read twice at once."""
        with self._lock:
            if self._spill and (self._task or not self.is_reading):
                return False
            self._spill = None
            return True

    def _start(self) -> None:
        self._started = self.is_reading = True
        if self._loop:
            self._context.run(asyncio.run_coroutine_threadsafe, self._read_async(), self._loop)
        else:
            reader = threading.Thread(target=self._context.run, args=[self._read], daemon=True)
            reader.name = "cave_magic source"
            reader.start()

    def _release(self, *, go_on: bool) -> None:
        waiting, self._go_on = self._go_on, None
        if waiting and waiting.set_running_or_notify_cancel():
            self.is_reading = go_on
            waiting.set_result(go_on)

    def _read(self) -> None:
        if isinstance(self._iterable, AsyncIterable):
            return asyncio.run(self._read_async())
        try:
            for item in self._iterable:
                if not self._deliver(item).result():
                    break
            self._end(StopIteration())
        except BaseException as error:
            self._end(error)

    async def _read_async(self) -> None:
        try:
            with self._lock:
                self._task = asyncio.current_task()
            if not self._spill:
                async for item in self._iterable:
                    if not await asyncio.wrap_future(self._deliver(item)):
                        break
            self._end(StopIteration())
        except BaseException as error:
            self._end(error)

    def _deliver(self, item: object) -> Future[bool]:
        go_on: Future[bool] = Future()
        with self._lock:
            if spill := self._spill:
                spill(item)
                go_on.set_result(False)
            else:
                self._item, self._go_on = item, go_on
            self.is_reading = False
            self._news.set()
        return go_on

    def _end(self, ending: BaseException) -> None:
        if not isinstance(ending, Exception):  # Such as SystemExit, which must not be raised again.
            ending = RuntimeError(f"its reader ended with {type(ending).__name__}")
        with self._lock:
            self._ending, self.is_reading = ending, False
            self._news.set()
