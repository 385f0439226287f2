"""One run's side of the conversation: writing the turns, fitting the window, reading replies."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from cave_magic.errors import ContextOverflow
from cave_magic.events import (
    Event,
    Notice,
    Observed,
    ReasoningDelta,
    Replied,
    RequestSent,
    Retrying,
    StreamEnded,
    TextDelta,
)
from cave_magic.messages import Image, Request, Usage, estimate_tokens
from cave_magic.protocols import Model, Traits
from cave_magic.providers.address import THIS_MACHINE
from cave_magic.runtime.cells import changed_in_place, recent_cells
from cave_magic.runtime.describe import brief
from cave_magic.runtime.workspace import ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.exit import release
from cave_magic.semantic.history import HARMLESS, Clearance, History, Turn
from cave_magic.semantic.observation import observe, recount_cells
from cave_magic.semantic.parser import Reply, ReplyParser
from cave_magic.semantic.style import Style
from cave_magic.steps import Step

_DESCRIPTION_TOKENS = 2_000
_OBSERVATION_TOKENS = 1_000
_CELL_TOKENS = 150
_REPLY_TOKENS = 8_000
_IMAGES_PER_STEP = 4
# Hanging up loses the usage figures and the connection, so a few closing words are waited for.
_RUN_ON_CHARACTERS = 600
_OVERFLOW_TRIES = 3


@dataclass(frozen=True)
class Heard:
    reply: Reply
    ending: Literal["complete", "length", "refusal"]


class Dialogue:
    def __init__(
        self, history: History, model: Model, traits: Traits, runtime: ScopedRuntime, style: Style
    ) -> None:
        self.usage = Usage()
        self._history = history
        self._model = model
        self._runtime = runtime
        self._workspace = runtime.workspace
        self._style = style
        self._window = traits.context_window
        self._takes_grammar = traits.takes_grammar
        self._clearance = HARMLESS
        self._question = ""
        self._wants_object = False

    def open(self, question: str, clearance: Clearance, *, wants_object: bool) -> None:
        self._question, self._clearance, self._wants_object = question, clearance, wants_object
        history = self._history
        reader = self._model.name, self._model.destination, self._style.system
        if reader != history.reader or not history.allowed(clearance):
            self._start_prefix()
            history.reader = reader
        self._style.begin(question, history.last_exchange())
        history.turns += self._context(self._new_cells())
        history.add(Turn("user", "question", question, clearance))

    def ask(self) -> Generator[Event, None, Heard]:
        if self._history.touched:
            self._history.turns += self._turns(self._describe())
        for tries_left in reversed(range(_OVERFLOW_TRIES)):
            yield from self._fit()
            try:
                return (yield from self._hear(self._request()))
            except ContextOverflow as overflow:
                if not tries_left:
                    raise
                size = self._history.tokens
                self._window = min(overflow.window or size, size)
        raise AssertionError("the last try returns or raises")

    def amend(self, code: str) -> None:
        """Put repaired code in the last reply's place, so that the model builds on what ran."""
        self._history.amend_reply(prompt.fenced(code))

    def tell(self, text: str, images: tuple[Image, ...] = ()) -> Observed:
        self._history.add(Turn("user", "observation", text, self._clearance, images))
        return Observed(self._workspace.redactor.redact(text))

    def report(self, step: Step, remark: str = "") -> Observed:
        assert step.outcome
        self._history.touched |= {change.name for change in step.outcome.changes}
        tokens = self._share(_OBSERVATION_TOKENS, 12)
        text = observe(step, self._workspace, self._clearance.privacy, tokens)
        images = step.outcome.images[:_IMAGES_PER_STEP] if self._runtime.sees_images else ()
        return self.tell(f"{text}\n{remark}".strip(), images)

    def _start_prefix(self) -> None:
        history, instructions = self._history, self._workspace.settings.instructions
        history.start_prefix(self._clearance)
        standing = [prompt.standing(instructions)] if instructions else []
        history.system = "\n\n".join([self._style.system, *standing])
        history.instructions = instructions

    def _share(self, most: int, parts: int) -> int:
        return min(most, self._window // parts) if self._window else most

    def _turns(self, *texts: str) -> list[Turn]:
        return [Turn("user", "context", text, self._clearance) for text in texts if text]

    def _context(self, cells: str = "") -> list[Turn]:
        """All that goes before the question."""
        history, instructions = self._history, self._workspace.settings.instructions
        turns = self._turns(self._describe(), self._notes())
        if instructions != history.instructions:
            history.instructions = instructions
            turns.append(Turn("user", "context", prompt.standing(instructions), HARMLESS))
        for asked, answered in self._style.examples():
            turns += [*self._turns(asked), Turn("assistant", "context", answered, self._clearance)]
        return turns + self._turns(cells, self._style.reminder(wants_object=self._wants_object))

    def _describe(self) -> str:
        history, variables = self._history, self._runtime.variables()
        # What an earlier run made may be out of this one's scope, but it has not been deleted.
        hidden = self._workspace.variables(history.told).keys() - variables.keys()
        briefing = brief(
            variables,
            self._question,
            told={name: told for name, told in history.told.items() if name not in hidden},
            touched=history.touched,
            privacy=self._clearance.privacy,
            labels=self._workspace.labels,
            budget=self._share(_DESCRIPTION_TOKENS, 4),
        )
        history.told, history.touched = briefing.told, set()
        return briefing.text

    def _notes(self) -> str:
        notes, noted, scope = self._workspace.notes, self._history.noted, self._runtime.scope
        new = {
            name: note
            for name, note in notes.items()
            if noted.get(name) != note
            and name in self._workspace.namespace
            and (scope is None or name in scope)
        }
        noted |= new
        return "\n".join(f"About {name}: {note}" for name, note in new.items())

    def _new_cells(self) -> str:
        history, shell = self._history, self._workspace.shell
        if not shell or not (cells := recent_cells(shell, after=history.last_cell)):
            return ""
        history.last_cell = cells[-1].number
        if history.told:
            history.touched |= changed_in_place(shell, cells)
        # Source holds literals and other variables' names, so any restriction keeps it back.
        if self._clearance != Clearance():
            return ""
        return recount_cells(cells, self._workspace, self._share(_CELL_TOKENS, 40))

    def _fit(self) -> Generator[Event, None, None]:
        """Make room in one large step, so that the cache holds until the next."""
        history, window = self._history, self._window
        if not window or history.tokens <= (room := window - self._share(_REPLY_TOKENS, 8)):
            return
        earlier = sum(turn.kind == "question" for turn in history.turns)
        self._start_prefix()
        history.forget_oldest(keep_tokens=window // 3)
        asked = [index for index, turn in enumerate(history.turns) if turn.kind == "question"]
        history.turns[asked[-1] : asked[-1]] = self._context()
        if history.tokens > room:
            size = history.tokens
            del history.turns[asked[-1] :]
            history.awaiting_reply, history.latest = False, []
            history.start_prefix(self._clearance)
            raise ContextOverflow(
                f"The question needs about {size:,} tokens, and {self._model.name} has a window "
                f"of {window:,}. Shorten it, or use a model with a larger window.",
                window,
            )
        if len(asked) < earlier:
            yield Notice("The model's window is full, so it forgets the oldest questions.")

    def _request(self) -> Request:
        left = self._window - self._history.tokens if self._window else None
        return release(
            self._history,
            self._clearance,
            self._workspace.redactor,
            grammar=self._style.grammar() if self._takes_grammar else None,
            max_tokens=left if left and left < _REPLY_TOKENS else None,
        )

    def _hear(self, request: Request) -> Generator[Event, None, Heard]:
        self._history.awaiting_reply = True
        yield RequestSent(request)
        parser, reasoning, written, ended = ReplyParser(), "", "", None
        with closing(self._model.stream(request)) as stream:
            for event in stream:
                match event:
                    case TextDelta(text):
                        written += text
                        yield from parser.feed(text)
                    case ReasoningDelta(text):
                        reasoning += text
                        yield event
                    case Retrying():
                        parser, reasoning, written = ReplyParser(), "", ""
                        yield event
                    case StreamEnded():
                        ended = event
                if parser.run_on > _RUN_ON_CHARACTERS:
                    break
        if ended is None:
            cost = 0.0 if self._model.destination == THIS_MACHINE else None
            guess = Usage(1, self._history.tokens, 0, estimate_tokens(reasoning + written), cost)
            ended = StreamEnded("complete", guess)
        self.usage += ended.usage
        reply = parser.finish()
        self._history.add_reply(reply.text, self._clearance)
        yield Replied(reply.text, (reasoning + reply.reasoning).strip(), reply.prose, ended.usage)
        return Heard(reply, ended.reason)
