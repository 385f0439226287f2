"""Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from typing import Any

from cave_magic.errors import ProviderError
from cave_magic.events import ReasoningDelta, TextDelta
from cave_magic.messages import Message, Request
from cave_magic.protocols import Traits
from cave_magic.providers.address import anthropic_is_configured
from cave_magic.providers.prices import Tokens
from cave_magic.providers.remote import Ending, Piece, Reason, RemoteModel, sendable
from cave_magic.providers.servers import Json, Server

# The API requires a cap, which thinking counts against. The lower one suits any model.
REPLY_CAP = 32_000
REPLY_CAP_IF_UNKNOWN = 8_192

REASONS: dict[str, Reason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class AnthropicModel(RemoteModel):
    provider = "anthropic"
    maker = "anthropic"
    key_remedy = "Set ANTHROPIC_API_KEY to a valid key, or use -m local."
    address_remedy = "Check the network and ANTHROPIC_BASE_URL, or use -m local."
    models_path = "/v1/models"

    _info: Mapping[str, Any] = {}

    def _build_client(self) -> Any:
        if not anthropic_is_configured():
            raise ProviderError(f"There is no key for {self.destination}. {self.key_remedy}")
        import anthropic

        http_client = anthropic.DefaultHttpxClient(**self._sockets.options(self.url))
        return anthropic.Anthropic(base_url=self.url, max_retries=0, http_client=http_client)

    @property
    def _has_listing(self) -> bool:
        """Bedrock, Vertex and Foundry have no models endpoint."""
        return bool(getattr(type(self._client), "models", None) and self._client.models)

    def _detect(self) -> Server:
        if self._has_listing and not self._info:
            self._info = self._probe(self._model_path)
        if window := self._info.get("max_input_tokens"):
            return Server(Traits(window, sees_images=self._supports("image_input") is not False))
        return self._hosted(has_listing=self._has_listing)

    def _check(self) -> str:
        if not self._has_listing:
            return "This client cannot be checked without asking a question."
        return self._check_page()

    def _supports(self, *path: str) -> bool | None:
        """None where the server does not say."""
        capability = self._info.get("capabilities") or {}
        for key in path:
            capability = capability.get(key) or {}
        return capability.get("supported")

    def _body(self, request: Request, server: Server) -> Json:
        most = self._info.get("max_tokens")
        cap = self._reply_cap(request, REPLY_CAP if most else REPLY_CAP_IF_UNKNOWN)
        body: Json = {
            "model": self.model_id,
            "stream": True,
            "max_tokens": min(cap, most) if cap and most else cap,
            "cache_control": {"type": "ephemeral"},
        }
        if self._supports("thinking", "types", "adaptive"):
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
        if self.options.effort and self._supports("effort") is not False:
            body["output_config"] = {"effort": self.options.effort}
        if request.system:
            body["system"] = sendable(request.system)
        body["messages"] = [_message(message) for message in request.messages]
        return body

    def _send(self, body: Json) -> tuple[Any, Iterator[Json]]:
        import anthropic

        # Plain dicts: building the SDK's typed events costs more than reading them.
        stream = self._client.post(
            "/v1/messages",
            cast_to=object,
            body=dict(body),  # The Bedrock and Vertex clients take keys out of it.
            options={"max_retries": 0},
            stream=True,
            stream_cls=anthropic.Stream[object],
        )
        return stream.response, iter(stream)

    def _read(self, events: Iterator[Json]) -> Iterator[Piece]:
        counts: Json = {}
        for event in events:
            delta = event.get("delta") or {}
            usage = (event.get("message") or event).get("usage") or {}
            # The figures are cumulative, and null where they did not change.
            counts |= {name: count for name, count in usage.items() if count is not None}
            if "message" in event:
                counts.pop("output_tokens", None)  # Counted before the reply was written.
            if delta.get("text"):
                yield TextDelta(delta["text"])
            elif delta.get("thinking"):
                yield ReasoningDelta(delta["thinking"])
            elif delta.get("stop_reason"):
                yield Ending(REASONS.get(delta["stop_reason"], "complete"), _tokens(counts))


def _message(message: Message) -> Json:
    text = sendable(message.text)
    if not message.images:
        return {"role": message.role, "content": text}
    images = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": i.media_type, "data": i.base64},
        }
        for i in message.images
    ]
    return {"role": message.role, "content": [*images, {"type": "text", "text": text}]}


def _tokens(counts: Json) -> Tokens:
    read = counts.get("cache_read_input_tokens", 0)
    written = counts.get("cache_creation_input_tokens", 0)
    whole = counts["input_tokens"] + read + written if "input_tokens" in counts else 0
    return Tokens(whole, counts.get("output_tokens", 0), read, written)
