"""Loopback HTTP servers: their plumbing, and an instant model that follows a script."""

import json
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def log_message(self, *_: Any) -> None:
        pass

    def body(self) -> Any:
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def send(self, status: int, content: bytes, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def refuse(self, status: int, message: str) -> None:
        self.send(status, json.dumps({"error": {"message": message}}).encode())


class Server(ThreadingHTTPServer):
    """Serves from a thread until its `with` block ends."""

    def __init__(self, handler: type[Handler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up at any time.
            super().handle_error(request, client_address)


@dataclass(frozen=True)
class Received:
    time: float
    port: int
    """The client's, which tells one connection from another."""
    body: dict[str, Any]


class Scripted(Server):
    """Answers each chat request with `reply()`. Its usage figures count characters."""

    def __init__(self, reply: Callable[[], str]) -> None:
        self.reply = reply
        self.received: list[Received] = []
        super().__init__(_ScriptedHandler)


class _ScriptedHandler(Handler):
    def do_GET(self) -> None:
        if not self.path.endswith("/models"):
            return self.refuse(404, "Not found")
        self.send(
            200, json.dumps({"data": [{"id": "scripted", "max_model_len": 128_000}]}).encode()
        )

    def do_POST(self) -> None:
        body = self.body()
        self.server.received.append(Received(time.time(), self.client_address[1], body))
        message = {"role": "assistant", "content": self.server.reply()}
        sent, written = len(prompt_text(body)), len(message["content"])
        usage = {
            "prompt_tokens": sent,
            "completion_tokens": written,
            "total_tokens": sent + written,
        }
        field = "delta" if body.get("stream") else "message"
        choice = {"index": 0, field: message, "finish_reason": "stop"}
        reply = json.dumps({"id": "0", "model": "scripted", "choices": [choice], "usage": usage})
        if body.get("stream"):
            self.send(200, f"data: {reply}\n\ndata: [DONE]\n\n".encode(), "text/event-stream")
        else:
            self.send(200, reply.encode())


def prompt_text(body: dict[str, Any]) -> str:
    """The text of a chat request's messages."""
    contents = [message["content"] for message in body["messages"]]
    return "\n".join(
        content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        for content in contents
    )
