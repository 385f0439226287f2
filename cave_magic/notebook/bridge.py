"""The kernel's end of the JupyterLab extension.

One comm with a fixed id, which neither side opens: a page that is reloaded while a cell blocks
could not open one. The page asks and is answered, so an ordinary cell costs nothing here. Only a
run with a live panel speaks unasked. labextension/src/protocol.ts has the shape of each message.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import comm

from cave_magic.errors import CaveError

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension

COMM_ID = "cave_magic"
Json = dict[str, Any]


@dataclass
class LiveRun:
    origin: Json
    """The request, its page and its cell."""
    receive: Callable[[Json], None]
    outputs: Callable[[], list[Json]]
    """What its cell has shown so far, for a page that has lost it."""
    shown: Json | None = None


class Bridge:
    def __init__(self, extension: Extension) -> None:
        self._extension = extension
        self.live: LiveRun | None = None
        self._comm = comm.create_comm(comm_id=COMM_ID, target_name=COMM_ID, primary=False)
        # Not `on_msg`, which would run the hooks that belong around the user's cells.
        self._comm.handle_msg = self._handle  # type: ignore[method-assign]
        comm.get_comm_manager().register_comm(self._comm)

    def close(self) -> None:
        self._comm.close()

    @property
    def cell_is_running(self) -> bool:
        """A message can get through to a live run, and past a cell that awaits."""
        return bool(self.live or self._extension.shell.displayhook.exec_result)

    def show(self, state: Json) -> None:
        """Pass on the panel's state, less the streaming text, which only the cell shows."""
        if not (live := self.live):
            return
        before = live.shown
        now = {**live.origin, **state, "html": state["html"] if state["asking"] else ""}
        live.shown = now
        if before is None or any(before[key] != now[key] for key in ("asking", "activity", "html")):
            self._comm.send({"live": now})

    def end_run(self) -> None:
        self.live = None
        self._comm.send({"live": None})

    def receive(self, message: Json) -> None:
        """During a run this is called on the channel's thread, which no error may end."""
        if "ticket" not in message:
            if live := self.live:
                live.receive(message)
            return
        from cave_magic.notebook.services import serve

        try:
            reply = {"result": serve(self._extension, self, message)}
        except CaveError as error:
            reply = {"error": str(error)}
        except Exception as error:
            logging.getLogger("cave_magic").exception("A request from the side panel failed.")
            reply = {"error": f"Unexpected {type(error).__name__}. See the kernel's log."}
        self._comm.send({"ticket": message["ticket"], **reply})

    def _handle(self, msg: Json) -> None:
        self.receive(msg["content"]["data"]["content"])
