"""What a step prints and displays, capped as it is written."""

import builtins
import getpass
import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from cave_magic.messages import Image
from cave_magic.runtime import figures

HEAD, TAIL = 20_000, 5_000
_DISPLAY_CHARACTERS = 20_000_000
_DISPLAYS = 500
_FIGURE_TYPES = ("image/", "application/vnd.plotly", "application/vnd.vega")

_current: ContextVar["Capture | None"] = ContextVar("capture", default=None)


class Capture:
    def __init__(self, *, echo: bool, reads_figures: bool) -> None:
        self.echo = echo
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
        data = message["content"].get("data")
        if not data or message["header"]["msg_type"] != "display_data":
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
        return message if self.echo else None


class _Tee:
    """Stands in for a stream. Writes from outside a step, then or later, pass straight through."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if (capture := _current.get()) is None:
            return self._stream.write(text)
        if (live := capture.write(text)) and capture.echo:
            self._stream.write(live)
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _unanswerable(prompt: Callable[..., str]) -> Callable[..., str]:
    def refuse_in_step(*args: Any, **kwargs: Any) -> str:
        if _current.get() is not None:
            raise RuntimeError("A step cannot wait for input. Ask the user in prose instead.")
        return prompt(*args, **kwargs)

    return refuse_in_step


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original, was_own = getattr(owner, name), name in vars(owner)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if was_own:
            setattr(owner, name, original)
        else:
            delattr(owner, name)


class _Streams:
    """The process's streams, replaced for as long as a step is running in any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._steps = 0
        self._originals = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._steps += 1
            if self._steps == 1:
                for owner, name, value in (
                    (sys, "stdout", _Tee(sys.stdout)),
                    (sys, "stderr", _Tee(sys.stderr)),
                    (sys, "stdin", io.StringIO()),
                    (builtins, "input", _unanswerable(input)),
                    (getpass, "getpass", _unanswerable(getpass.getpass)),
                ):
                    self._originals.enter_context(replaced(owner, name, value))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._steps -= 1
            if self._steps == 0:
                self._originals.close()


_streams = _Streams()


@contextmanager
def capturing(capture: Capture) -> Iterator[None]:
    token = _current.set(capture)
    try:
        with _streams:
            yield
    finally:
        _current.reset(token)
        if capture.echo:
            print(capture.ending, end="", flush=True)
            sys.stderr.flush()
