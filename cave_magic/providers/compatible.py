"""Chat Completions, as llama-server, Ollama, vLLM, LM Studio and gateways speak it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cave_magic.events import ReasoningDelta, TextDelta
from cave_magic.messages import Message, Request
from cave_magic.protocols import Traits
from cave_magic.providers import prices, servers
from cave_magic.providers.address import THIS_MACHINE, host_of, is_loopback
from cave_magic.providers.faults import ErrorEvent
from cave_magic.providers.plain import PlainClient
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

# A small model that has written this much is repeating itself.
SMALL_REPLY_CAP = 1024

REASONS: dict[str, Reason] = {"length": "length", "content_filter": "refusal"}


class CompatibleModel(RemoteModel):
    provider = "compatible"
    key_remedy = "Set CAVE_API_KEY to that server's key."
    address_remedy = "Check that the server is running, and that CAVE_BASE_URL is its address."
    model_remedy = "Check the name, and CAVE_BASE_URL, which for most servers ends in /v1."

    @property
    def destination(self) -> str:
        if self.model_id.endswith((":cloud", "-cloud")) and is_loopback(self.url):
            return "ollama.com"  # Ollama passes these on to its hosted service.
        return THIS_MACHINE if is_loopback(self.url) else host_of(self.url)

    def _key(self) -> str:
        return os.environ.get("CAVE_API_KEY", "").strip() or "none"

    def _build_client(self) -> Any:
        return PlainClient(self.url, self._key(), self._sockets)

    def _detect(self) -> Server:
        found = servers.identify(self._probe, self._root, self.model_id, self._listed())
        if found.traits.context_window or self.destination == THIS_MACHINE:
            return found
        window = prices.context_window(self.model_id, self.url, None)
        return replace(found, traits=replace(found.traits, context_window=window))

    def _check(self) -> str:
        return self._check_listing()

    def _is_steadied(self, traits: Traits) -> bool:
        """Whether to ask for a short, repeatable reply with no thinking."""
        return traits.small

    def _body(self, request: Request, server: Server) -> Json:
        traits = server.traits
        body: Json = {
            "model": self.model_id,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        steadied = self._is_steadied(traits)
        if steadied:
            body["temperature"] = 0
        if self.options.effort:
            body["reasoning_effort"] = self.options.effort
        elif steadied:
            body |= server.no_thinking
        brief = steadied and not self.options.effort
        if cap := self._reply_cap(request, SMALL_REPLY_CAP if brief else None):
            body["max_tokens"] = cap
        if request.grammar and traits.takes_grammar:
            body["grammar"] = sendable(request.grammar)
        lead = [{"role": "system", "content": sendable(request.system)}] if request.system else []
        body["messages"] = lead + [_message(message) for message in request.messages]
        return body

    def _send(self, body: Json) -> tuple[Any, Iterator[Json]]:
        return post_to_openai(self._client, "/chat/completions", body)

    def _read(self, events: Iterator[Json]) -> Iterator[Piece]:
        usage: Json = {}
        finish, refused = None, False
        for chunk in events:
            if chunk.get("type") == "done":
                break
            if chunk.get("error") or chunk.get("object") == "error":
                raise ErrorEvent(chunk)
            usage = chunk.get("usage") or usage
            choice = (chunk.get("choices") or [{}])[0]
            delta = choice.get("delta") or {}
            if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
                yield ReasoningDelta(str(reasoning))
            if text := delta.get("content") or delta.get("refusal"):
                yield from _deltas(text)
            refused = refused or bool(delta.get("refusal"))
            finish = choice.get("finish_reason") or finish
        if finish in ("error", "abort"):
            raise ErrorEvent("the model stopped in the middle of its reply")
        if finish:
            yield Ending("refusal" if refused else REASONS.get(finish, "complete"), _tokens(usage))


class OllamaModel(CompatibleModel):
    provider = "ollama"
    address_remedy = "Start it with `ollama serve`, or set OLLAMA_HOST to its address."
    model_remedy = "`ollama list` shows the models that it has, and `ollama pull` fetches one."

    def _detect(self) -> Server:
        self._listed()
        return servers.ollama(self._probe, self._root, self.model_id) or Server(truncates=True)


def _message(message: Message) -> Json:
    text = sendable(message.text)
    if not message.images:
        return {"role": message.role, "content": text}
    images = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
    return {"role": message.role, "content": [{"type": "text", "text": text}, *images]}


def _deltas(content: str | list[Json]) -> Iterator[TextDelta]:
    """Some servers send a list of parts where a string is due."""
    texts = [content] if isinstance(content, str) else [part.get("text") for part in content]
    return (TextDelta(text) for text in texts if text)


def _tokens(usage: Json) -> Tokens:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Tokens(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0, cached)
