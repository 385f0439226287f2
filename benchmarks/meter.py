"""A proxy in front of the model: the one place where every system is limited and counted."""

import json
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from benchmarks.endpoint import Endpoint
from benchmarks.loopback import Handler, Server, prompt_text


@dataclass
class Call:
    prompt: str
    connection: HTTPConnection
    reply: str = ""
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cancelled: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    def note(self, chunk: dict[str, Any]) -> None:
        for choice in chunk.get("choices") or []:
            self.reply += (choice.get("delta") or choice.get("message") or {}).get("content") or ""
        if timings := chunk.get("timings"):
            self.cached_tokens, self.output_tokens = timings["cache_n"], timings["predicted_n"]
            self.input_tokens = timings["cache_n"] + timings["prompt_n"]
        elif usage := chunk.get("usage"):
            self.input_tokens, self.output_tokens = (
                usage["prompt_tokens"],
                usage["completion_tokens"],
            )
            self.cached_tokens = (usage.get("prompt_tokens_details") or {}).get(
                "cached_tokens"
            ) or 0


class Meter(Server):
    def __init__(self, endpoint: Endpoint, max_calls: int, reply_tokens: int) -> None:
        self.endpoint, self.max_calls, self.reply_tokens = endpoint, max_calls, reply_tokens
        self.calls: list[Call] = []
        self.fault: str | None = None
        """The server failed, which is no system's wrong answer."""
        try:
            with closing(self.connect()) as connection:
                self.llama = self.forward(connection, "/props").status == 200
        except OSError as error:
            raise SystemExit(f"No answer from {endpoint.url}: {error}") from None
        super().__init__(_MeterHandler)

    def connect(self) -> HTTPConnection:
        url = urlsplit(self.endpoint.url)
        return (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc)

    def forward(self, connection: HTTPConnection, path: str, body: Any = None) -> HTTPResponse:
        root = urlsplit(self.endpoint.url).path.rstrip("/").removesuffix("/v1")
        headers = {
            "Authorization": f"Bearer {self.endpoint.key}",
            "Content-Type": "application/json",
        }
        connection.request(
            "POST" if body else "GET", root + path, body and json.dumps(body), headers
        )
        return connection.getresponse()

    def level(self, body: dict[str, Any]) -> dict[str, Any]:
        """The request, with the settings that are the same for all."""
        asked = [body.pop(name, None) for name in ("max_tokens", "max_completion_tokens")]
        cap = min([self.reply_tokens, *filter(None, asked)])
        body["model"] = self.endpoint.model
        if body.get("stream"):
            body["stream_options"] = {"include_usage": True}
            if self.llama:
                body["timings_per_token"] = True  # So that a dropped stream is counted too.
        if self.endpoint.hosted:
            kept = {k: v for k, v in body.items() if k not in ("temperature", "top_p", "stop")}
            return kept | {"max_completion_tokens": cap}
        return body | {"temperature": 0, "max_tokens": cap}

    def take(self) -> list[Call]:
        """The calls since the last time. One that nobody waits for any more is cancelled."""
        calls, self.calls = self.calls, []
        for call in calls:
            if not call.ended.wait(1 if self.llama else 60):
                call.cancelled = True
                with suppress(OSError, AttributeError):
                    call.connection.sock.shutdown(socket.SHUT_RDWR)
        return calls


class _MeterHandler(Handler):
    server: Meter

    def do_GET(self) -> None:
        with closing(self.server.connect()) as connection:
            response = self.server.forward(connection, self.path)
            self.send(response.status, response.read())

    def do_POST(self) -> None:
        meter, body = self.server, self.body()
        if not self.path.endswith("/chat/completions"):
            return self.refuse(404, "Only chat completions are metered.")
        if len(meter.calls) >= meter.max_calls:
            return self.refuse(400, "The benchmark allows no more calls for this question.")
        call = Call(prompt_text(body), meter.connect())
        meter.calls.append(call)
        try:
            self._relay(meter.forward(call.connection, self.path, meter.level(body)), call)
        except (OSError, HTTPException) as error:
            self.close_connection = True
            if not call.cancelled:
                meter.fault = repr(error)
        finally:
            call.connection.close()
            call.ended.set()

    def _relay(self, response: HTTPResponse, call: Call) -> None:
        if "event-stream" not in response.getheader("Content-Type", ""):
            content = response.read()
            if response.status == 200:
                call.note(json.loads(content))
            elif response.status in (401, 403, 404, 429, 503):
                self.server.fault = content.decode()
            with suppress(ConnectionError):
                self.send(response.status, content)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for line in response:
            if line.startswith(b"data: {"):
                call.note(json.loads(line[6:]))
            # Other servers give their usage last, so their streams are read to the end.
            if not self._chunk(line) and self.server.llama:
                return
        self._chunk(b"")

    def _chunk(self, data: bytes) -> bool:
        """False once the client has gone."""
        try:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        except ConnectionError:
            self.close_connection = True
        return not self.close_connection
