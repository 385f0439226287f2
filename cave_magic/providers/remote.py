"""What every model behind an HTTP client does alike. A subclass adds one wire format."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from cave_magic.errors import ContextOverflow, ProviderError, UsageError, did_you_mean
from cave_magic.events import ModelEvent, Notice, Progress, ReasoningDelta, StreamEnded, TextDelta
from cave_magic.messages import Image, Request, Usage, estimate_tokens
from cave_magic.protocols import Traits
from cave_magic.providers import prices, servers
from cave_magic.providers.address import THIS_MACHINE, host_of
from cave_magic.providers.background import in_background, wait_for
from cave_magic.providers.connection import Call, Sockets
from cave_magic.providers.faults import Peer, TransientFault, explain, overflow
from cave_magic.providers.plain import PlainClient
from cave_magic.providers.prices import Tokens
from cave_magic.providers.retry import with_retries
from cave_magic.providers.servers import Json, Server

Reason = Literal["complete", "length", "refusal"]

PROBE_SECONDS = 10
# Identifiers and gene sequences take up to this many times the tokens that are estimated.
WORST_UNDERESTIMATE = 3
_FITS_A_HEADER = re.compile(r"[ -~]*[!-~]")


@dataclass(frozen=True)
class Options:
    """The settings that bear on a model, as they were when it was resolved."""

    effort: str = ""
    max_reply_tokens: int | None = None
    context_window: int | None = None
    small_model: bool | None = None


@dataclass(frozen=True)
class Ending:
    reason: Reason
    tokens: Tokens
    """Zero for what the server did not count."""


Piece = TextDelta | ReasoningDelta | Ending


class RemoteModel(ABC):
    provider: ClassVar[str]
    maker: ClassVar[str | None] = None
    """Whose prices apply at an address that genai-prices does not know."""
    key_remedy: ClassVar[str]
    address_remedy: ClassVar[str]
    model_remedy: ClassVar[str] = "Check the name, and that the account may use that model."
    models_path: ClassVar[str] = "/models"

    def __init__(self, model_id: str, url: str, options: Options, client: Any = None) -> None:
        self.model_id = model_id
        self.url = url
        self.options = options
        self.needs_consent = False
        """Found in the environment, and not yet confirmed."""
        self._client = client
        self._sockets = Sockets()
        self._server: Server | None = None
        self._known_ids: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model_id}"

    @property
    def destination(self) -> str:
        # Even on loopback, a hosted provider's address is a relay to somewhere else.
        return host_of(self.url)

    def prepare(self) -> Generator[Notice | Progress, None, Traits]:
        if self.maker and self.maker not in sys.modules:  # The import takes seconds.
            yield Progress(f"Loading the {self.maker} SDK")
        if (known := self._server) and known.is_ollama:
            # The usual answer to an overflow is to restart Ollama with a larger window.
            running = self._blocking(lambda: self._probe(f"{self._root}/api/ps"))
            if servers.ollama_window(running, self.model_id) != known.traits.context_window:
                self._server = None
        return self._ready().traits

    def stream(self, request: Request) -> Generator[ModelEvent]:
        server = self._ready()
        if not server.traits.sees_images:
            turns = tuple(replace(m, images=()) if m.images else m for m in request.messages)
            request = replace(request, messages=turns)
        body = self._body(request, server)
        yield from with_retries(lambda: self._attempt(server, request, body))

    def check(self) -> str:
        """What is known without spending a token. Raises `ProviderError` if it is unusable."""
        return self._blocking(self._check)

    def close(self) -> None:
        """Hang up the connections that wait for another request. Asking again opens a new one."""
        if not self._sockets.calls:
            self._sockets.cut()

    @abstractmethod
    def _build_client(self) -> Any: ...

    @abstractmethod
    def _detect(self) -> Server: ...

    @abstractmethod
    def _check(self) -> str: ...

    @abstractmethod
    def _body(self, request: Request, server: Server) -> Json: ...

    @abstractmethod
    def _send(self, body: Json) -> tuple[Any, Iterator[Json]]:
        """The HTTP response, and its events."""

    @abstractmethod
    def _read(self, events: Iterator[Json]) -> Iterator[Piece]:
        """Deltas, and an `Ending` only if the server said that the reply was over."""

    def _was_cut(self, tokens: Tokens, body: Json, window: int | None) -> bool:
        """Whether a reply that the server calls complete ran out of room."""
        return False

    @property
    def _root(self) -> str:
        return self.url.removesuffix("/v1")

    def _ready(self) -> Server:
        """The server as it describes itself, and as the settings correct that."""
        found = self._server = self._server or self._blocking(self._detect)
        if found.relays and self.destination == THIS_MACHINE:
            raise ProviderError(
                f"Ollama passes {self.model_id} on to its hosted service, which its name hides. "
                "To use it all the same, name it by its tag that ends in cloud."
            )
        small = self.options.small_model
        traits = replace(
            found.traits,
            context_window=found.window(self.options.context_window),
            small=found.traits.small if small is None else small,
        )
        return replace(found, traits=traits)

    def _listed(self) -> list[Json]:
        listed = servers.entries(self._probe(self.models_path))
        self._known_ids = tuple(str(entry.get("id")) for entry in listed)
        return listed

    def _hosted(self, *, has_listing: bool) -> Server:
        """llama.cpp, Ollama and LM Studio speak the hosted formats too, with their own limits."""
        found = Server()
        elsewhere = has_listing and host_of(self.url) != f"api.{self.maker}.com"
        if elsewhere and servers.find(listed := self._listed(), self.model_id):
            found = servers.identify(self._probe, self._root, self.model_id, listed)
        if found.truncates or found.traits.takes_grammar:
            return replace(found, traits=replace(found.traits, takes_grammar=False))
        window = found.traits.context_window or prices.context_window(
            self.model_id, self.url, self.maker
        )
        return Server(Traits(window, sees_images=True))

    def _check_page(self) -> str:
        try:
            self._ask(self._model_path)
        except Exception as error:
            if getattr(error, "status_code", None) == 404:
                return self._check_listing()  # llama.cpp has no page for one model.
            raise
        return "The key is accepted, and the model exists."

    @property
    def _model_path(self) -> str:
        return f"{self.models_path}/{quote(self.model_id, safe='')}"

    def _check_listing(self) -> str:
        listed = servers.entries(self._ask(self.models_path))
        if servers.find(listed, self.model_id):
            return "The server answers, and has the model."
        nearest = did_you_mean(self.model_id, [str(entry.get("id")) for entry in listed])
        raise ProviderError(
            f"{host_of(self.url)} does not list {self.model_id}.{nearest}\n{self.model_remedy}"
        )

    def _require_room(self, server: Server, request: Request) -> None:
        """Keeps from a server what it would cut short in silence."""
        if not (server.truncates and (window := server.traits.context_window)):
            return
        if (estimate := estimate_tokens(whole_text(request))) > window:
            raise overflow(self.model_id, window)
        if server.is_ollama and estimate * WORST_UNDERESTIMATE > window:
            # Only its own API can be told not to truncate. The prompt then waits in its cache.
            turns = [("system", request.system), *((m.role, m.text) for m in request.messages)]
            trial = {
                "model": self.model_id,
                "messages": [{"role": role, "content": sendable(text)} for role, text in turns],
                "stream": False,
                "truncate": False,
                "options": {"num_predict": 1},
            }
            try:
                self._ask(f"{self._root}/api/chat", trial, servers.SECONDS_TO_LOAD)
            except Exception as error:
                if isinstance(explain(error, self._peer()), ContextOverflow):
                    raise overflow(self.model_id, window) from None
                if not hasattr(error, "status_code"):
                    raise

    def _blocking[T](self, work: Callable[[], T]) -> T:
        if self.needs_consent:
            raise UsageError(f"{self.name} is not confirmed. Name it with -m {self.name}.")

        def connected() -> T:
            try:
                self._client = self._client or self._build_client()
                if not all(_FITS_A_HEADER.fullmatch(key) for key in self._peer().secrets):
                    raise ProviderError(
                        f"The key holds a line break or another stray character. {self.key_remedy}"
                    )
                return work()
            except Exception as error:
                raise explain(error, self._peer()) from None

        return wait_for(connected)

    def _attempt(self, server: Server, request: Request, body: Json) -> Generator[ModelEvent]:
        call = Call(self._sockets)
        try:
            yield from in_background(lambda: self._exchange(call, server, request, body))
        finally:
            call.hang_up()

    def _exchange(
        self, call: Call, server: Server, request: Request, body: Json
    ) -> Generator[ModelEvent]:
        written = []
        try:
            with call.in_flight():
                self._require_room(server, request)
                response, events = self._send(body)
                call.answered(response)
                for piece in self._read(events):
                    if isinstance(piece, Ending):
                        call.drain(events)
                        break
                    written.append(piece.text)
                    yield piece
                else:
                    raise TransientFault(f"The reply of {host_of(self.url)} ended early")
        except Exception as error:
            self._server = None  # It may have been loading, or be restarted with another model.
            raise explain(error, self._peer()) from None
        reason = piece.reason
        if reason == "complete" and self._was_cut(piece.tokens, body, server.traits.context_window):
            reason = "length"
        usage = self._usage(piece.tokens, request, "".join(written))
        yield StreamEnded(reason, usage, counted=bool(piece.tokens.input))

    def _usage(self, tokens: Tokens, request: Request, reply: str) -> Usage:
        """The run's budget needs a figure for a missing count, but no price is put on a guess."""
        cost = 0.0 if self.destination == THIS_MACHINE else None
        if cost is None and tokens.input and (tokens.output or not reply):
            cost = prices.cost(tokens, self.model_id, self.url, self.maker)
        read = tokens.input or max(estimate_tokens(whole_text(request)), tokens.cache_read)
        written = tokens.output or (estimate_tokens(reply) if reply else 0)
        return Usage(1, read, tokens.cache_read, written, cost)

    def _reply_cap(self, request: Request, default: int | None = None) -> int | None:
        caps = (self.options.max_reply_tokens or default, request.max_tokens)
        return min((cap for cap in caps if cap), default=None)

    def _probe(self, path: str, body: Json | None = None, seconds: float = PROBE_SECONDS) -> Json:
        """Ask the server about itself. Empty if it has no such page, as gateways often do not."""
        try:
            return self._ask(path, body, seconds)
        except Exception as error:
            if hasattr(error, "status_code") or isinstance(error, ValueError):
                return {}
            raise

    def _ask(self, path: str, body: Json | None = None, seconds: float = PROBE_SECONDS) -> Json:
        options = {"max_retries": 0, "timeout": seconds}
        if isinstance(self._client, PlainClient):
            answer = json.loads(self._client.send(path, body, seconds).read())
        elif body is None:
            answer = self._client.get(path, cast_to=object, options=options)
        else:
            answer = self._client.post(path, cast_to=object, body=body, options=options)
        return answer if isinstance(answer, dict) else {}

    def _peer(self) -> Peer:
        keys = (getattr(self._client, name, None) for name in ("api_key", "auth_token"))
        return Peer(
            host_of(self.url),
            self.model_id,
            self.key_remedy,
            self.address_remedy,
            self.model_remedy,
            self._known_ids,
            tuple(key for key in keys if isinstance(key, str) and len(key) > 5),
        )


def sendable(text: str) -> str:
    """Servers reject an empty message, and UTF-8 has no lone surrogates."""
    if not text or text.isspace():
        return "(empty)"
    return text if text.isascii() else text.encode(errors="replace").decode()


def whole_text(request: Request) -> str:
    return request.system + "".join(message.text for message in request.messages)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def post_to_openai(client: Any, path: str, body: Json) -> tuple[Any, Iterator[Json]]:
    """Send in either of OpenAI's wire formats.

    The SDK's typed methods walk every message of the history on each call. Its own stream drops the
    connection at `[DONE]`, before the response's last bytes.
    """
    import httpx2

    if isinstance(client, PlainClient):
        response = client.send(path, body)
    else:
        import openai

        response = client.post(
            path,
            cast_to=object,
            body=body,
            options={"max_retries": 0, "security": {"bearer_auth": True}},
            stream=True,
            stream_cls=openai.Stream[object],
        ).response
    events = (
        {"type": "done"} if event.data.startswith("[DONE]") else json.loads(event.data)
        for event in httpx2.EventSource(response, max_event_size=None)
        if event.data
    )
    return response, events
