"""How a click reaches a cell that is still running.

A widget's messages queue behind the running cell. So for the length of a run we look at the
kernel's shell socket ourselves, take the panel's messages, and pass on every other in its order.
This rests on ipykernel's internals: all use of them is here, and they are detected by feature.
"""

import hmac
import threading
from collections.abc import Callable, Mapping
from typing import Any

Receiver = Callable[[dict[str, Any]], None]
Close = Callable[[], None]
Open = Callable[[Mapping[str, Receiver]], Close]
_Take = Callable[[list[Any]], bool]


def channel_for(kernel: Any) -> Open | None:
    """A function that gives each comm's custom messages to its receiver, on another thread."""
    stream = getattr(kernel, "shell_stream", None)
    if not getattr(stream, "_recv_callback", None):
        return None
    if getattr(kernel, "shell_channel_thread", None):
        intercept = _intercept_on_shell_thread
    elif hasattr(kernel, "schedule_dispatch"):
        intercept = _intercept_on_own_thread
    else:
        return None

    def open_channel(receivers: Mapping[str, Receiver]) -> Close:
        def take(frames: list[Any]) -> bool:
            message = _custom_message(kernel.session, frames)
            if message is None or message[0] not in receivers:
                return False
            receivers[message[0]](message[1])
            return True

        return intercept(kernel, take)

    return open_channel


def _custom_message(session: Any, frames: list[Any]) -> tuple[str, dict[str, Any]] | None:
    # Not `session.deserialize`, after which the kernel would take the message for a replay.
    try:
        _, parts = session.feed_identities(frames, copy=False)
        signature, header, parent, metadata, packed = (part.bytes for part in parts[:5])
        if not hmac.compare_digest(signature, session.sign([header, parent, metadata, packed])):
            return None
        if session.unpack(header)["msg_type"] != "comm_msg":
            return None
        content = session.unpack(packed)
        return str(content["comm_id"]), dict(content["data"]["content"])
    except KeyError, TypeError, ValueError:
        return None


def _intercept_on_shell_thread(kernel: Any, take: _Take) -> Close:
    """ipykernel 7 reads the socket on a thread of its own, so we stand in for its callback."""
    stream, forward = kernel.shell_stream, kernel.shell_channel_thread_main

    async def look(frames: list[Any]) -> None:
        if not take(frames):
            await forward(frames)

    stream.io_loop.add_callback(stream.on_recv, look, copy=False)
    return lambda: stream.io_loop.add_callback(stream.on_recv, forward, copy=False)


def _intercept_on_own_thread(kernel: Any, take: _Take) -> Close:
    """ipykernel 6 reads the socket on the thread that the run blocks, so we borrow the socket."""
    stream = kernel.shell_stream
    socket, loop = stream.socket, stream.io_loop
    held: list[list[Any]] = []
    closing = threading.Event()

    def read() -> None:
        while not closing.is_set():
            if socket.poll(20) and not take(frames := socket.recv_multipart(copy=False)):
                held.append(frames)

    def close() -> None:
        closing.set()
        reader.join()
        loop.add_handler(socket, stream._handle_events, loop.READ)
        for frames in held:
            kernel.schedule_dispatch(kernel.dispatch_shell, frames)

    # A socket serves one thread at a time, and a step might re-enter the kernel's event loop.
    loop.remove_handler(socket)
    reader = threading.Thread(target=read, name="cave_magic channel", daemon=True)
    reader.start()
    return close
