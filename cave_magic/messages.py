"""What goes to a model, in one format for every provider."""

import re
from dataclasses import dataclass
from typing import Literal

Privacy = Literal["values", "schema"]

_TOKEN = re.compile(r" ?[A-Za-z]{1,5}| +|[\s\S]")


def estimate_tokens(text: str) -> int:
    """A count that errs high, for budgets. Small models spend a token on every digit."""
    return len(_TOKEN.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Request:
    """Messages alternate, starting and ending with the user's."""

    system: str
    messages: tuple[Message, ...]
    conversation_id: str = ""
    grammar: str | None = None
    """GBNF that the reply must match. Set only for a model whose traits allow it."""
    max_tokens: int | None = None
    """Room left for the reply, where the window is tight."""


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    """All of the input, cached or not."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None when the price is unknown."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def uncached_tokens(self) -> int:
        return self.total_tokens - self.cached_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )
