"""A model server on loopback that speaks Anthropic Messages, OpenAI Responses and Chat Completions.

    with Loopback("first reply", Status(429), Reply("second", reasoning="hmm")) as server:
        os.environ.update(server.environment)     # points every provider at the server
        ...                                       # anthropic:x, openai:x, compatible:x, ollama:x
        server.requests[0].json, server.requests[0].raw, server.connections

Each model request takes the next item of `server.script`: a str, a `Reply`, a `Status`, or a
function from the `Received` request to one of those. After the last comes `server.default`.
`server.routes` answers everything else, by path, with JSON or a `Status`; those requests are
kept in `server.probes`. Standard library only.
"""

import json
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "loopback-key-0123456789"


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    ending: str = "complete"
    """complete, length or refusal. Anything else goes out as the wire's own stop reason."""
    fault: str | None = None
    """After the text: `cut` the connection, end `early` but cleanly, send an `error` event,
    report the response `failed`, or `stall` until the client hangs up."""
    delay: float = 0.0
    """Seconds of silence before the headers. The client hanging up ends it."""
    chunk_delay: float = 0.0
    chunk_size: int = 16
    input_tokens: int = 100
    """All of the input, of which `cached_tokens` were read from the cache."""
    cached_tokens: int = 0
    output_tokens: int = 20

    def pieces(self, text):
        return [text[at : at + self.chunk_size] for at in range(0, len(text), self.chunk_size)]


@dataclass
class Status:
    """An HTTP error. `error` holds more fields of the error object, such as `code`."""

    status: int
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)
    error: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A 200 with exactly this body."""

    body: str
    content_type: str = "text/event-stream"


@dataclass
class Received:
    path: str
    headers: dict
    """With names in lower case."""
    body: bytes
    raw: bytes
    """The request line, the headers and the body."""
    arrived: float
    """`time.perf_counter()` when the last byte had been read."""

    @property
    def json(self):
        return json.loads(self.body)


def messages_events(reply, model):
    usage = {
        "input_tokens": reply.input_tokens - reply.cached_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "ping"}
    blocks = [("thinking", reply.reasoning)] * bool(reply.reasoning) + [("text", reply.text)]
    for index, (kind, text) in enumerate(blocks):
        block = {"type": kind, kind: ""}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in reply.pieces(text):
            delta = {"type": f"{kind}_delta", kind: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if reply.fault in ("error", "failed"):
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    if reply.fault:
        return
    reason = {"complete": "end_turn", "length": "max_tokens"}.get(reply.ending, reply.ending)
    usage = {"input_tokens": None, "output_tokens": reply.output_tokens}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(reply, model):
    response = {"id": "resp_1", "object": "response", "created_at": 0, "model": model, "output": []}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    for piece in reply.pieces(reply.reasoning):
        yield {"type": "response.reasoning_summary_text.delta", **place, "delta": piece}
    kind = "refusal" if reply.ending == "refusal" else "output_text"
    for piece in reply.pieces(reply.text):
        yield {"type": f"response.{kind}.delta", **place, "delta": piece}
    error = {"code": "server_error", "message": "Overloaded"}
    if reply.fault == "error":
        yield {"type": "error", **error}
    if reply.fault == "failed":
        yield {"type": "response.failed", "response": {**response, "error": error}}
    if reply.fault:
        return
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    response["output"] = [{"id": "msg_1", "type": "message", "content": content}]
    response["usage"] = {
        "input_tokens": reply.input_tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": reply.output_tokens,
    }
    if reply.ending in ("complete", "refusal"):
        yield {"type": "response.completed", "response": {**response, "status": "completed"}}
    else:
        reason = "max_output_tokens" if reply.ending == "length" else reply.ending
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        yield {"type": "response.incomplete", "response": response}


def chat_usage(reply):
    return {
        "prompt_tokens": reply.input_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }


def chat_events(reply, model):
    base = {"id": "chat_1", "object": "chat.completion.chunk", "created": 0, "model": model}

    def chunk(finish_reason=None, **delta):
        return {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield {**base, "choices": []}
    yield chunk(role="assistant", content=None)
    for piece in reply.pieces(reply.reasoning):
        yield chunk(reasoning_content=piece)
    for piece in reply.pieces(reply.text):
        yield chunk(content=piece)
    if reply.fault in ("error", "failed"):
        yield {"error": {"type": "server_error", "message": "Overloaded"}}
    if reply.fault:
        return
    yield chunk({"complete": "stop", "refusal": "content_filter"}.get(reply.ending, reply.ending))
    yield {**base, "choices": [], "usage": chat_usage(reply)}
    yield "[DONE]"


def chat_completion(reply, model):
    """For clients that do not stream."""
    message = {"role": "assistant", "content": reply.text}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    base = {"id": "chat_1", "object": "chat.completion", "created": 0, "model": model}
    return {**base, "choices": choices, "usage": chat_usage(reply)}


FORMATS = {
    "/messages": messages_events,
    ":streamRawPredict": messages_events,
    "/responses": responses_events,
    "/chat/completions": chat_events,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.sockets.append(self.connection)
        with suppress(OSError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        arrived = time.perf_counter()
        headers = {name.lower(): value for name, value in self.headers.items()}
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        raw = self.raw_requestline + head.encode("latin-1") + b"\r\n" + body
        request = Received(self.path.partition("?")[0], headers, body, raw, arrived)
        events = next((f for end, f in FORMATS.items() if request.path.endswith(end)), None)
        if events:
            self.server.requests.append(request)
            answer = self.server.script.popleft() if self.server.script else self.server.default
        else:
            self.server.probes.append(request)
            answer = self.server.routes.get(request.path, Status(404, "No such route."))
        if callable(answer):
            answer = answer(request)
        if isinstance(answer, str):
            answer = Reply(answer)

        if isinstance(answer, Status):
            error = {"type": "error", "error": {"message": answer.message, **answer.error}}
            self.send_whole(json.dumps(error), status=answer.status, headers=answer.headers)
        elif isinstance(answer, Raw):
            self.send_whole(answer.body, answer.content_type)
        elif not isinstance(answer, Reply):
            self.send_whole(json.dumps(answer))
        elif not self.hangs_up_within(answer.delay):
            asked = request.json
            if events is chat_events and not asked.get("stream"):
                self.send_whole(json.dumps(chat_completion(answer, asked["model"])))
            else:
                self.send_stream(answer, events(answer, asked.get("model")))

    do_GET = do_POST

    def send_whole(self, text, content_type="application/json", status=200, headers=None):
        body = text.encode()
        self.send_response(status)
        own = {"content-type": content_type, "content-length": len(body)}
        for name, value in (own | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def send_stream(self, reply, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
            block = f"{name}data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(block), block))
            if self.hangs_up_within(reply.chunk_delay):
                return
        if reply.fault == "stall":
            self.hangs_up_within(600)
        if reply.fault in ("cut", "stall"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def hangs_up_within(self, seconds):
        if not seconds or not select.select([self.connection], [], [], seconds)[0]:
            return False
        self.close_connection = True
        self.server.hung_up.set()
        return True


class Loopback(ThreadingHTTPServer):
    def __init__(self, *script, default=None, routes=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = deque(script)
        self.default = Status(400, "The script has no reply left.") if default is None else default
        self.routes = routes or {}
        self.requests = []
        self.probes = []
        self.sockets = []
        self.hung_up = threading.Event()
        """Set when a client leaves during a delay or a stall."""
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):
        # HTTPServer's own would look up a host name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    @property
    def connections(self):
        return len(self.sockets)

    @property
    def environment(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "CAVE_BASE_URL": f"{self.url}/v1",
            "OLLAMA_HOST": self.url,
        }

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in self.sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *exception):
        self.close()
