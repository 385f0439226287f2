"""Fires watches between cells. It exists only while one is watching, so others pay nothing."""

import sys
import threading
import time
import traceback
from contextlib import nullcontext, suppress
from typing import Any, ClassVar

from cave_magic.triggers.screen import running_shell
from cave_magic.triggers.watch import Setting, roster

_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.002, 0.1


class Pace:
    """Quick in a burst, and slow when nothing happens."""

    def __init__(self) -> None:
        self._pause = _SHORTEST_SECONDS

    def rest(self, *, busy: bool) -> None:
        self._pause = _SHORTEST_SECONDS if busy else min(2 * self._pause, _LONGEST_SECONDS)
        time.sleep(self._pause)


class Idler:
    current: ClassVar[Idler | None] = None
    _changing: ClassVar[threading.Lock] = threading.Lock()

    @classmethod
    def adjust(cls) -> None:
        """Start or stop, as the watches require."""
        with cls._changing:
            needed = any(watch.state == "watching" for watch in roster)
            if needed and not cls.current and (shell := running_shell()):
                cls.current = cls(shell)
            elif cls.current and not needed:
                cls.current._close()
                cls.current = None

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells = 0
        self._turn = threading.RLock()
        self._next = 0
        self._fired = self._closed = False
        self._hooks = {"pre_run_cell": self._cell_begins, "post_run_cell": self._cell_ends}
        for event, hook in self._hooks.items():
            shell.events.register(event, hook)
        threading.Thread(target=self._keep_looking, name="cave_magic watches", daemon=True).start()

    def _close(self) -> None:
        self._closed = True
        for event, hook in self._hooks.items():
            self._shell.events.unregister(event, hook)

    def _cell_begins(self, info: object) -> None:
        """A firing on another thread ends first. IPython would run the cell despite Ctrl+C."""
        while True:
            try:
                with self._turn:
                    self._cells += 1
                return
            except KeyboardInterrupt:
                for watch in list(roster):
                    watch.interrupt()

    def _cell_ends(self, result: object) -> None:
        self._cells = max(self._cells - 1, 0)  # The cell that began all this was not counted.

    @property
    def _cell_is_running(self) -> bool:
        """IPython's own record covers silent cells, but is cleared by a nested one."""
        return bool(self._cells or self._shell.displayhook.exec_result)

    def _keep_looking(self) -> None:
        pace = Pace()
        while not self._closed:
            self._fired = False
            if not self._cell_is_running:
                self._look_on_the_shells_thread()
            pace.rest(busy=self._fired)

    def _look_on_the_shells_thread(self) -> None:
        """There no cell can start meanwhile, and an interrupt reaches the step."""
        done = threading.Event()
        if kernel := getattr(self._shell, "kernel", None):
            kernel.io_loop.add_callback(self._fire_one, done)
            done.wait()
        elif session := getattr(self._shell, "pt_app", None):
            app = session.app
            if app.is_running and (loop := app.loop):
                with suppress(RuntimeError):  # The prompt has just been answered.
                    # The prompt takes Ctrl+C for a key, so for a firing it has to let go.
                    loop.call_soon_threadsafe(self._fire_one, done, app.input.cooked_mode)
                while not done.wait(_LONGEST_SECONDS) and app.loop is loop:
                    pass
        elif _is_at_plain_prompt():
            self._fire_one(done)  # That prompt blocks the shell's thread.

    def _fire_one(self, done: threading.Event, during: Setting = nullcontext) -> None:
        try:
            with self._turn:
                watches = list(roster)
                for _ in watches:
                    if self._fired or self._closed or self._cell_is_running:
                        break
                    self._next = (self._next + 1) % len(watches)
                    watch = watches[self._next]
                    try:
                        # In the context of its own cell, which is where stray output then goes.
                        self._fired = watch.context.copy().run(watch.fire, None, during=during)
                    except BaseException as error:  # Even SystemExit must not reach the loop.
                        watch.pause(f"Stopped by {type(error).__name__}.")
            self.adjust()
        finally:
            done.set()


def _is_at_plain_prompt() -> bool:
    """IPython also runs whole scripts, which are no cells and must not be raced."""
    top = sys._current_frames().get(threading.main_thread().ident or 0)
    frames = traceback.walk_stack(top) if top else ()
    return any(frame.f_code.co_name == "interact" for frame, _ in frames)
