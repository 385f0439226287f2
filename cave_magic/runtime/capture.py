"""What a step prints and displays, capped as it is written."""

import builtins
import functools
import getpass
import io
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO

from cave_magic.messages import Image
from cave_magic.runtime import figures
from cave_magic.runtime.patching import replaced, replacing

HEAD, TAIL = 20_000, 5_000
_DISPLAY_CHARACTERS = 20_000_000
_DISPLAYS = 500
_NAP_SECONDS = 0.05
_FIGURE_TYPES = ("image/", "application/vnd.plotly", "application/vnd.vega")

_current: ContextVar[Capture | None] = ContextVar("capture", default=None)
_diversion: ContextVar[Diversion | None] = ContextVar("diversion", default=None)


@dataclass
class Diversion:
    """Takes what steps would show, for somebody who shows it elsewhere."""

    open: bool = True
    displays: list[dict[str, Any]] = field(default_factory=list)
    """Each as a MIME bundle."""


class Capture:
    def __init__(self, *, echo: bool, reads_figures: bool) -> None:
        diversion = _diversion.get()
        self._diversion = diversion if diversion and diversion.open else None
        self.echo = echo and not self._diversion
        self.over = False
        self._last_message: object = None
        self.wording: list[str] = []
        """The text drawn into the images, if asked for."""
        self._reads_figures = reads_figures
        self.figures = 0
        self.images: list[Image] = []
        self._recording = True
        self._head = io.StringIO()
        self._tail = ""
        self._written = 0
        self._displays = 0
        self._displayed = 0

    def write(self, text: str) -> str:
        """Record text, and return the part that may still be shown as it happens."""
        if not self._recording:
            return text[:HEAD]
        live = text[: max(HEAD - self._written, 0)]
        self._written += len(text)
        self._head.write(live)
        if len(live) < len(text):
            self._tail = (self._tail + text[max(len(live), len(text) - TAIL) :])[-TAIL:]
        return live

    def read(self, drawn: list[Any]) -> None:
        if self._reads_figures:
            self.wording.append(figures.wording(drawn))

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For what the user is shown but the model is told in another way."""
        self._recording = False
        try:
            yield
        finally:
            self._recording = True

    @property
    def ending(self) -> str:
        """What was not shown live: a note of the cut, and the tail."""
        cut = self._written - HEAD - len(self._tail)
        return f"\n[… {cut:,} characters cut …]\n{self._tail}" if cut > 0 else self._tail

    @property
    def text(self) -> str:
        return self._head.getvalue() + self.ending

    def on_display(self, message: dict[str, Any]) -> dict[str, Any] | None:
        """A hook for the kernel's display publisher. Returning None drops the message."""
        # Nested steps each have a hook on the thread, and the message is the innermost one's.
        capture = _active()
        if capture is None or capture._last_message is message:
            return message
        capture._last_message = message
        # ipykernel 6 would send it to whichever cell ran last. Its streams know better.
        if parent := getattr(sys.stdout, "parent_header", None):
            message["parent_header"] = parent
        return capture._take(message)

    def _take(self, message: dict[str, Any]) -> dict[str, Any] | None:
        data, kind = message["content"].get("data"), message["header"]["msg_type"]
        if kind == "clear_output" and not self.echo:
            return None
        if not data or kind != "display_data":
            return message
        is_figure = any(kind.startswith(_FIGURE_TYPES) for kind in data)
        if is_figure:
            self.figures += 1
            if isinstance(png := data.get("image/png"), str):
                self.images.append(Image("image/png", png.strip()))
                self.read(figures.open_figures())
        else:
            self.write(data.get("text/plain", "") + "\n")
        if self._displays > _DISPLAYS or self._displayed > _DISPLAY_CHARACTERS:
            return None
        self._displays += 1
        self._displayed += sum(len(part) for part in data.values() if isinstance(part, str))
        if self._displays > _DISPLAYS or self._displayed > _DISPLAY_CHARACTERS:
            message["content"]["data"] = {"text/plain": "[… too much to display …]"}
        if self._diversion:
            self._diversion.displays.append(message["content"]["data"])
        return message if self.echo else None


def _active() -> Capture | None:
    """A thread or a task may carry a step's context beyond its end."""
    capture = _current.get()
    return None if capture is None or capture.over else capture


class _Tee:
    """Stands in for a stream. Writes from outside a step, then or later, pass straight through."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if (capture := _active()) is None:
            return self._stream.write(text)
        if (live := capture.write(text)) and capture.echo:
            self._stream.write(live)
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Input:
    """Empty for a step, and the real thing for a person who is asked meanwhile."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(io.StringIO() if _active() else self._stream, name)

    def __iter__(self) -> Iterator[str]:
        return iter(() if _active() else self._stream)


def _unanswerable(prompt: Callable[..., str]) -> Callable[..., str]:
    def refuse_in_step(*args: Any, **kwargs: Any) -> str:
        if _active():
            raise RuntimeError("A step cannot wait for input. Ask the user in prose instead.")
        return prompt(*args, **kwargs)

    return refuse_in_step


def _wakeful(sleep: Callable[[float], None]) -> Callable[[float], None]:
    """Off the main thread an interrupt lands only between calls, so a long sleep is many short."""

    @functools.wraps(sleep)
    def nap(seconds: float, /) -> None:
        if not _active() or not seconds > _NAP_SECONDS:
            return sleep(seconds)
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            sleep(min(left, _NAP_SECONDS))

    return nap


@contextmanager
def _teed(name: str) -> Iterator[None]:
    """An enclosing step may have redirected the stream, past the stand-in."""
    stream = getattr(sys, name)
    if isinstance(stream, _Tee):
        yield
        return
    setattr(sys, name, tee := _Tee(stream))
    try:
        yield
    finally:
        if getattr(sys, name) is tee:
            setattr(sys, name, stream)


@contextmanager
def _standing_in() -> Iterator[None]:
    with ExitStack() as stack:
        with replacing:
            for owner, name, stand_in in (
                (sys, "stdout", _Tee),
                (sys, "stderr", _Tee),
                (sys, "stdin", _Input),
                (builtins, "input", _unanswerable),
                (getpass, "getpass", _unanswerable),
            ):
                stack.enter_context(replaced(owner, name, stand_in(getattr(owner, name))))
            if threading.current_thread() is not threading.main_thread():
                stack.enter_context(replaced(time, "sleep", _wakeful(time.sleep)))
            stack.enter_context(_teed("stdout"))
            stack.enter_context(_teed("stderr"))
        yield


@contextmanager
def _set(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def uncaptured() -> AbstractContextManager[None]:
    """Inside a step, for what is not the step's own: another agent's panel, or its prompt."""
    return _set(_current, None)


def diverted(diversion: Diversion) -> AbstractContextManager[None]:
    return _set(_diversion, diversion)


@contextmanager
def capturing(capture: Capture) -> Iterator[None]:
    try:
        with _set(_current, capture), _standing_in():
            yield
    finally:
        capture.over = True
        if capture.echo:
            with uncaptured():
                print(capture.ending, end="", flush=True)
                sys.stderr.flush()
