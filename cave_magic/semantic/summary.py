"""A summary of old turns: by a model where one is fit for it, and otherwise as a list."""

import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from cave_magic.errors import ProviderError, UsageError
from cave_magic.events import (
    Event,
    Notice,
    Replied,
    RequestSent,
    Retrying,
    StreamEnded,
    TextDelta,
)
from cave_magic.messages import Request, Usage, estimate_tokens
from cave_magic.protocols import Model
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic import prompt
from cave_magic.semantic.exit import release
from cave_magic.semantic.history import Clearance, History, Turn
from cave_magic.semantic.observation import opening, shorten
from cave_magic.semantic.parser import ReplyParser

_TRANSCRIPT_TOKENS = 60_000
_TURN_CHARACTERS = 600
_QUESTION_CHARACTERS = 100
_RUN_ON_CHARACTERS = 20_000
_ASKED = "- Asked: "
_MADE = " → made "
_SPEAKERS = {"summary": "", "question": "User: ", "reply": "Assistant: ", "observation": ""}


@dataclass
class Summarist:
    workspace: Workspace
    model: Callable[[], Model | None]
    """Asked for only when a summary is due. None means that no model writes it."""
    keep: Callable[[str, Clearance], None]
    """Takes each summary that a model wrote."""

    def summarise(
        self, turns: Sequence[Turn], clearance: Clearance, budget: int
    ) -> Generator[Event, None, str]:
        try:
            if model := self.model():
                text = opening((yield from self._written(model, turns, clearance, budget)), budget)
                self.keep(text, clearance)
                return text
        except (ProviderError, UsageError) as error:
            cause = self.workspace.redactor.redact(str(error))
            yield Notice(f"The summary is made without a model. {cause}")
        return self._listed(turns, budget)

    def _written(
        self, model: Model, turns: Sequence[Turn], clearance: Clearance, budget: int
    ) -> Generator[Event, None, str]:
        window = (yield from model.prepare()).context_window or 2 * _TRANSCRIPT_TOKENS
        system = prompt.summarise(words=budget // 2)
        room = min(_TRANSCRIPT_TOKENS, window * 3 // 4 - budget - estimate_tokens(system))
        if not (transcript := self._transcript(turns, room)):
            raise UsageError(f"The window of {model.name} is too small.")
        history = History(system=system, turns=[Turn("user", "question", transcript, clearance)])
        left = window - history.tokens
        request = release(
            history,
            clearance,
            self.workspace.redactor,
            grammar=None,
            max_tokens=left if left < prompt.REPLY_TOKENS else None,
        )
        yield Notice(f"Summarising old questions with {model.name}, on {model.destination}.")
        yield RequestSent(request)
        return (yield from self._heard(model, request))

    def _heard(self, model: Model, request: Request) -> Generator[Event, None, str]:
        written, ended = "", None
        with closing(model.stream(request)) as stream:
            for event in stream:
                match event:
                    case TextDelta(text):
                        written += text
                    case Retrying(cause):
                        raise ProviderError(cause)  # The list is better than a wait.
                    case StreamEnded():
                        ended = event
                if len(written) > _RUN_ON_CHARACTERS:
                    break
        parser = ReplyParser()
        list(parser.feed(written))
        reply, usage = parser.finish(), ended.usage if ended else Usage(1, cost=None)
        yield Replied(reply.text, "", "", usage)
        if not ended or ended.reason == "refusal" or reply.code or not reply.prose:
            raise ProviderError(f"The reply of {model.name} was no summary.")
        return self.workspace.redactor.redact(reply.prose)

    def _transcript(self, turns: Sequence[Turn], room: int) -> str:
        """The last summary and the questions come first, then the newest of the rest."""

        def line(turn: Turn) -> str:
            text = self.workspace.redactor.redact(turn.text)
            cut = text if turn.kind == "summary" else shorten(text, _TURN_CHARACTERS)
            return _SPEAKERS[turn.kind] + cut

        ranks = {"summary": 0, "question": 1}
        return _best(list(map(line, turns)), [ranks.get(turn.kind, 2) for turn in turns], room)

    def _listed(self, turns: Sequence[Turn], budget: int) -> str:
        """Each question, and the variables that it made. Those that made none are cut first."""
        lines: list[str] = []
        for turn in turns:
            if turn.kind == "summary":
                lines += turn.text.splitlines()[1:]
            elif turn.kind == "question":
                words = " ".join(self.workspace.redactor.redact(turn.text).split())
                more = "…" * (len(words) > _QUESTION_CHARACTERS)
                lines.append(f"{_ASKED}{words[:_QUESTION_CHARACTERS]}{more}")
            elif turn.kind == "reply" and lines:
                bound = re.findall(r"(?m)^(?:(?:def|class) +(\w+)|(\w+) *=(?!=))", turn.text)
                made = self.workspace.variables({a or b for a, b in bound})
                if names := ", ".join(made):
                    lines[-1] += (", " if _MADE in lines[-1] else _MADE) + names
        ranks = [(1 if _MADE in line else 2) if line.startswith(_ASKED) else 0 for line in lines]
        return _best(lines, ranks, budget)


def _best(lines: Sequence[str], ranks: Sequence[int], budget: int) -> str:
    """As many as fit, in their own order: the lowest ranks, and of one rank the newest."""
    chosen = []
    for place in sorted(range(len(lines)), key=lambda place: (ranks[place], -place)):
        if (cost := estimate_tokens(lines[place]) + 1) <= budget:
            budget -= cost
            chosen.append(place)
    return "\n".join(lines[place] for place in sorted(chosen))
