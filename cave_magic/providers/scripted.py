"""A model that says what it is told to, for tests and demonstrations."""

import copy
import time
from collections import deque
from collections.abc import Callable, Generator

from cave_magic.errors import ProviderError
from cave_magic.events import ModelEvent, Notice, Progress, StreamEnded, TextDelta
from cave_magic.messages import Request, Usage, estimate_tokens
from cave_magic.protocols import Traits

Line = str | BaseException | Callable[[Request], str]


class ScriptedModel:
    """Gives each reply in turn. A function is called with the request; an exception is raised."""

    name = "scripted"

    def __init__(
        self,
        *replies: Line,
        traits: Traits | None = None,
        destination: str = "this machine",
        chunk_size: int = 16,
        latency: float = 0.0,
    ) -> None:
        self.replies = deque(replies)
        self.requests: list[Request] = []
        self.traits = traits or Traits()
        self.destination = destination
        self.chunk_size = chunk_size
        self.latency = latency
        """Seconds before each reply."""

    def afresh(self) -> ScriptedModel:
        """One with its own place in the script, which notes its requests in the same list."""
        other = copy.copy(self)
        other.replies = self.replies.copy()
        return other

    def prepare(self) -> Generator[Notice | Progress, None, Traits]:
        yield from ()
        return self.traits

    def stream(self, request: Request) -> Generator[ModelEvent]:
        self.requests.append(request)
        if not self.replies:
            raise ProviderError("The scripted model has no reply left. Add one to its `replies`.")
        line = self.replies.popleft()
        time.sleep(self.latency)
        if isinstance(line, BaseException):
            raise line
        text = line if isinstance(line, str) else line(request)
        for start in range(0, len(text), self.chunk_size):
            yield TextDelta(text[start : start + self.chunk_size])
        sent = request.system + "".join(message.text for message in request.messages)
        yield StreamEnded("complete", Usage(1, estimate_tokens(sent), 0, estimate_tokens(text)))
