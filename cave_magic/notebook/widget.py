"""The live side of the panel: state goes to the page, and clicks come back."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import anywidget
import traitlets

from cave_magic.notebook import cell
from cave_magic.notebook.bridge import COMM_ID, Bridge, Json, LiveRun
from cave_magic.notebook.channel import Open
from cave_magic.notebook.render import asset

_FRAME_SECONDS = 0.06
_STOP_AGAIN_SECONDS = 1.0
# An interrupt that is not a real signal is noticed only between waits.
_POLL_SECONDS = 0.05


class PanelWidget(anywidget.AnyWidget):
    _esm = asset("panel.js")
    _css = asset("card.css") + asset("panel.css")
    state = traitlets.Dict().tag(sync=True)


class Live:
    """One widget for a whole run. Each card in turn is a view of it."""

    _page_was_silent: ClassVar[bool] = False

    def __init__(
        self,
        open_channel: Open,
        bridge: Bridge,
        state: Callable[[], dict[str, Any]],
        outputs: Callable[[], list[Json]],
        stop: Callable[[], None],
    ) -> None:
        self._bridge, self._state, self._stop = bridge, state, stop
        self._widget = PanelWidget()
        # A message that ipywidgets handled would flush a running step's figure into another cell.
        self._widget.comm.on_msg(None)
        self._opened = time.monotonic()
        self._answers: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._greeted, self._stale, self._closing = (threading.Event() for _ in range(3))
        self._painting = threading.RLock()
        self._stopper = threading.Thread(
            target=self._keep_stopping, name="cave_magic stop", daemon=True
        )
        header = cell.request()["header"]
        origin = {"request": header["msg_id"], "page": header["session"], "cell": cell.cell_id()}
        bridge.live = LiveRun(origin, self._receive, outputs)
        receivers = {self._widget.model_id: self._receive, COMM_ID: bridge.receive}
        self._close_channel = open_channel(receivers)
        self._painter = threading.Thread(
            target=contextvars.copy_context().run,
            args=[self._keep_painting],
            name="cave_magic panel",
            daemon=True,
        )
        self._painter.start()

    @property
    def bundle(self) -> dict[str, Any]:
        return dict(self._widget._repr_mimebundle_()[0])  # type: ignore[index]

    @property
    def seen(self) -> bool:
        return self._greeted.is_set()

    def paint(self) -> None:
        with self._painting:
            self._bridge.show(state := self._state())
            self._widget.state = state

    def paint_soon(self) -> None:
        self._stale.set()

    def wait_for_page(self, likely: bool) -> bool:
        """Wait for the hello of a rendered panel: long only where one is likely to come."""
        patience = 10 if likely and not Live._page_was_silent else 2
        while not self.seen and time.monotonic() < self._opened + patience:
            self._greeted.wait(_POLL_SECONDS)
        Live._page_was_silent = not self.seen
        return self.seen

    def answer(self, question_id: str) -> dict[str, Any]:
        """Wait for the answer to this question. A late or repeated click names another."""
        self.paint_soon()
        while True:
            with suppress(queue.Empty):
                message = self._answers.get(timeout=_POLL_SECONDS)
                if message.get("id") == question_id or message["action"] == "stop":
                    return message

    def close(self) -> None:
        self._closing.set()
        self._stale.set()
        self._close_channel()
        for thread in (self._painter, self._stopper):
            if thread.is_alive():
                thread.join()
        self._bridge.end_run()
        self._widget.close()
        self._widget.layout.close()

    def _receive(self, message: dict[str, Any]) -> None:
        match message.get("action"):
            case "hello":
                self._greeted.set()
                Live._page_was_silent = False
            case "stop":
                if self._stopper.ident is None:
                    self._stopper.start()
                self._answers.put(message)  # A confirmation comes before there is a run to stop.
            case "approve" | "approve_rest" | "reject":
                self._answers.put(message)

    def _keep_stopping(self) -> None:
        # Code may swallow an interrupt, and one that lands just before a sleep does not wake it.
        pause = 0.0
        while not self._closing.wait(pause):
            self._stop()
            pause = _STOP_AGAIN_SECONDS

    def _keep_painting(self) -> None:
        pause = 0.0
        while not self._closing.wait(pause):
            self._stale.wait()
            self._stale.clear()
            began = time.thread_time()
            self.paint()
            # However long the reply grows, painting takes at most a fifth of a core.
            pause = max(_FRAME_SECONDS, 4 * (time.thread_time() - began))
