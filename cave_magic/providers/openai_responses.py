"""OpenAI's Responses API."""

import math
from collections.abc import Iterator
from typing import Any

from cave_magic.errors import ProviderError
from cave_magic.events import ReasoningDelta, TextDelta
from cave_magic.messages import Message, Request
from cave_magic.providers.address import openai_is_configured
from cave_magic.providers.faults import ErrorEvent
from cave_magic.providers.prices import Tokens
from cave_magic.providers.remote import (
    Ending,
    Piece,
    Reason,
    RemoteModel,
    data_url,
    post_to_openai,
    sendable,
)
from cave_magic.providers.servers import Json, Server

SMALLEST_REPLY_CAP = 16
LONGEST_CACHE_KEY = 64


class OpenAIModel(RemoteModel):
    provider = "openai"
    maker = "openai"
    key_remedy = "Set OPENAI_API_KEY to a valid key, or use -m local."
    address_remedy = "Check the network and OPENAI_BASE_URL, or use -m local."
    model_remedy = "Check the name. A server with only Chat Completions needs -m compatible:ID."

    def _build_client(self) -> Any:
        if not openai_is_configured():
            raise ProviderError(f"There is no key for {self.destination}. {self.key_remedy}")
        import openai

        http_client = openai.DefaultHttpxClient(**self._sockets.options(self.url))
        return openai.OpenAI(base_url=self.url, max_retries=0, http_client=http_client)

    @property
    def _is_azure(self) -> bool:
        return hasattr(self._client, "_azure_deployment")

    def _detect(self) -> Server:
        return self._hosted(has_listing=not self._is_azure)

    def _check(self) -> str:
        if self._is_azure:
            return "An Azure deployment cannot be checked without asking a question."
        return self._check_page()

    def _was_cut(self, tokens: Tokens, body: Json, window: int | None) -> bool:
        # llama.cpp and Ollama report every reply as completed.
        capped = tokens.output >= body.get("max_output_tokens", math.inf)
        return capped or tokens.input + tokens.output == window

    def _body(self, request: Request, server: Server) -> Json:
        body: Json = {"model": self.model_id, "stream": True, "store": False}
        if request.conversation_id:
            body["prompt_cache_key"] = request.conversation_id[:LONGEST_CACHE_KEY]
        if self.options.effort:
            body["reasoning"] = {"effort": self.options.effort, "summary": "auto"}
        if cap := self._reply_cap(request):
            body["max_output_tokens"] = max(cap, SMALLEST_REPLY_CAP)
        # A developer message is part of the cached prefix, which `instructions` may not be.
        lead = (
            [{"role": "developer", "content": sendable(request.system)}] if request.system else []
        )
        body["input"] = lead + [_message(message) for message in request.messages]
        return body

    def _send(self, body: Json) -> tuple[Any, Iterator[Json]]:
        return post_to_openai(self._client, "/responses", body)

    def _read(self, events: Iterator[Json]) -> Iterator[Piece]:
        reason: Reason = "complete"
        for event in events:
            match event.get("type", "error" if event.get("error") else ""):
                case "response.output_text.delta":
                    yield TextDelta(event["delta"])
                case "response.refusal.delta":
                    reason = "refusal"
                    yield TextDelta(event["delta"])
                case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                    yield ReasoningDelta(event["delta"])
                case "response.reasoning_summary_part.added" if event.get("summary_index"):
                    yield ReasoningDelta("\n\n")
                case "response.completed":
                    yield Ending(reason, _tokens(event["response"]))
                case "response.incomplete":
                    cause = (event["response"].get("incomplete_details") or {}).get("reason")
                    reason = "refusal" if cause == "content_filter" else "length"
                    yield Ending(reason, _tokens(event["response"]))
                case "response.failed":
                    raise ErrorEvent(event["response"].get("error"))
                case "error":
                    raise ErrorEvent(event)


def _message(message: Message) -> Json:
    text = sendable(message.text)
    if not message.images:
        # llama.cpp turns down an assistant's turn that has no type.
        return {"type": "message", "role": message.role, "content": text}
    images = [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
        for image in message.images
    ]
    return {"role": message.role, "content": [{"type": "input_text", "text": text}, *images]}


def _tokens(response: Json) -> Tokens:
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return Tokens(usage.get("input_tokens") or 0, usage.get("output_tokens") or 0, read, written)
