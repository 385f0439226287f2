"""The HTTP connection under a client: kept open between requests, and cut on Stop."""

import socket
import ssl
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cave_magic.providers.address import is_loopback
from cave_magic.providers.background import start

# The SDKs' five seconds are over before a person has read one step.
KEEP_ALIVE_SECONDS = 120
DRAIN_SECONDS = 0.5


class Sockets:
    """The sockets of one client, and the calls that are using them."""

    def __init__(self) -> None:
        self.recent: deque[socket.socket] = deque(maxlen=16)
        self.calls: set[Call] = set()

    def options(self, url: str) -> dict[str, Any]:
        """For the `httpx2.Client` that talks to this address."""
        import httpx2

        limits = httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS)
        options: dict[str, Any] = {"limits": limits}
        if is_loopback(url):
            # With a transport of its own, a client ignores the proxy variables.
            # Plain HTTP needs no certificates, which take longer to load than all the rest.
            verify = url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            options = {"transport": httpx2.HTTPTransport(limits=limits, verify=verify)}
        return options | {"event_hooks": {"request": [self._watch]}}

    def cut(self) -> None:
        _shut_down(list(self.recent))

    def _watch(self, request: Any) -> None:
        request.extensions["trace"] = self._note_new_socket

    def _note_new_socket(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self.recent.append(details["return_value"].get_extra_info("socket"))


class Call:
    """One request in flight, which another thread may hang up."""

    def __init__(self, sockets: Sockets) -> None:
        self._sockets = sockets
        self._response: Any = None
        self._hung_up = False

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        self._sockets.calls.add(self)
        try:
            yield
        finally:
            self._sockets.calls.discard(self)
            if self._response is not None:
                self._response.close()

    def answered(self, response: Any) -> None:
        self._response = response
        if self._hung_up:
            self.hang_up()

    def hang_up(self) -> None:
        """Wakes the thread that is reading, and tells the server to stop generating."""
        self._hung_up = True
        _shut_down(self._own_sockets())

    def _own_sockets(self) -> list[socket.socket]:
        response = self._response
        if response is None:
            # Until the headers come nothing says which socket is this call's, unless it is alone.
            alone = all(call._hung_up for call in list(self._sockets.calls))
            return list(self._sockets.recent) if alone and self in self._sockets.calls else []
        stream = response.extensions.get("network_stream")
        if response.is_closed or stream is None or response.http_version == "HTTP/2":
            return []
        return [stream.get_extra_info("socket")]

    def drain(self, rest: Iterator[object]) -> None:
        """Only a response that was read to its end gives its connection back for reuse."""
        drained = threading.Event()

        def give_up() -> None:
            if not drained.wait(DRAIN_SECONDS):
                self.hang_up()

        start(give_up)
        with suppress(Exception):
            for _ in rest:
                pass
        drained.set()


def _shut_down(connections: list[socket.socket]) -> None:
    for connection in connections:
        with suppress(OSError):
            # Below TLS, whose state belongs to the reading thread.
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
