"""One run's side of the conversation: writing the turns, fitting the window, reading replies."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from cave_magic.errors import ContextOverflow
from cave_magic.events import (
    Event,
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
from cave_magic.runtime.scoped import ScopedRuntime
from cave_magic.semantic import prompt
from cave_magic.semantic.compaction import SMALL_PAST, compact
from cave_magic.semantic.desk import Desk
from cave_magic.semantic.exit import release
from cave_magic.semantic.history import HARMLESS, Clearance, Turn
from cave_magic.semantic.observation import observe, recount_cells
from cave_magic.semantic.parser import Reply, ReplyParser
from cave_magic.semantic.style import Style
from cave_magic.semantic.summary import Summarist
from cave_magic.steps import Step

_DESCRIPTION_TOKENS = 2_000
_OBSERVATION_TOKENS = 1_000
_CELL_TOKENS = 150
_IMAGES_PER_STEP = 4
# Hanging up loses the usage figures and the connection, so a few closing words are waited for.
_RUN_ON_CHARACTERS = 600
_OVERFLOW_TRIES = 3
_SQUEEZES = 1, 2, 4


@dataclass(frozen=True)
class Heard:
    reply: Reply
    ending: Literal["complete", "length", "refusal"]


class Dialogue:
    def __init__(
        self,
        model: Model,
        traits: Traits,
        runtime: ScopedRuntime,
        style: Style,
        desk: Desk,
        summarist: Summarist,
    ) -> None:
        self._history = desk.conversation.history
        self._model = model
        self._runtime = runtime
        self._workspace = runtime.workspace
        self._style = style
        self._desk = desk
        self._summarist = summarist
        self._window = traits.context_window or desk.plan.settings.context_window
        self._takes_grammar = traits.takes_grammar
        self._clearance = desk.plan.clearance
        self._question = desk.plan.question
        self._cells = ""
        self._slow_to_read = False
        """Whether a small model would have to read a long past that no cache holds."""
        self._squeeze = 1
        """Divides every budget, where the context would otherwise fill the window."""

    def open(self) -> None:
        history = self._history
        reader = self._model.name, self._model.destination, self._style.system
        if reader != history.reader:
            history.reader, history.window, history.scale = reader, None, 1.0
            history.stale = True
        if history.stale or self._desk.is_outdated() or not history.allowed(self._clearance):
            self._start_prefix()
            self._slow_to_read = self._desk.small and history.tokens > 2 * SMALL_PAST
        self._window = min(filter(None, (self._window, history.window)), default=None)
        self._style.begin(self._question, history.last_exchange())
        self._cells = self._new_cells()
        history.turns += self._context()
        history.add_question(self._question, self._clearance)

    def ask(self) -> Generator[Event, None, Heard]:
        history = self._history
        if history.touched:
            history.turns += self._turns(self._describe(), self._notes())
        if history.turns[-1].kind != "question":
            history.turns += self._turns(*self._desk.standing(self._share))
        for text in self._desk.requested(self._share):
            history.add(Turn("user", "observation", text, self._clearance))
        overflowed = False
        for tries_left in reversed(range(_OVERFLOW_TRIES)):
            yield from self._fit()
            yield from self._desk.notices()
            try:
                heard = yield from self._hear(self._request())
            except ContextOverflow as overflow:
                if not tries_left:
                    raise
                self._window, overflowed = min(overflow.window or history.size, history.size), True
            else:
                history.window = self._window if overflowed else history.window
                return heard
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
        history, instructions = self._history, self._desk.plan.settings.instructions
        history.start_prefix(self._clearance)
        standing = [prompt.standing(instructions)] if instructions else []
        history.system = "\n\n".join([self._style.system, *standing])
        history.instructions = instructions

    def _share(self, most: int, parts: int) -> int:
        return min(most, self._window // parts // self._squeeze) if self._window else most

    def _turns(self, *texts: str) -> list[Turn]:
        return [Turn("user", "context", text, self._clearance) for text in texts if text]

    def _context(self) -> list[Turn]:
        """All that goes before the question."""
        history, instructions = self._history, self._desk.plan.settings.instructions
        turns = self._turns(*self._desk.standing(self._share), self._describe(), self._notes())
        if instructions != history.instructions:
            history.instructions = instructions
            turns.append(Turn("user", "context", prompt.standing(instructions), HARMLESS))
        for asked, answered in self._style.examples():
            turns += [*self._turns(asked), Turn("assistant", "context", answered, self._clearance)]
        reminder = self._style.reminder(wants_object=self._desk.plan.into is not None)
        returns = self._desk.plan.returns
        typed = prompt.returns(returns.wording) if returns else ""
        cells = self._desk.memories.without_forgotten(self._cells)
        return turns + self._turns(*self._desk.remembered(self._share), cells, reminder, typed)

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
        cells = [replace(c, source=self._desk.memories.without_forgotten(c.source)) for c in cells]
        return recount_cells(cells, self._workspace, self._share(_CELL_TOKENS, 40))

    def _fit(self) -> Generator[Event]:
        history, window, desk = self._history, self._window, self._desk
        slow_to_read, self._slow_to_read = self._slow_to_read, False
        if not window:
            return
        room = window - min(prompt.REPLY_TOKENS, window // 8)
        if history.size <= room and not slow_to_read:
            return
        room = int(room / history.scale)
        needed = estimate_tokens(history.system) + history.turns[history.last_question()].tokens
        # A question that can never fit must not cost the conversation its past.
        if needed <= room:
            self._renew_context(room - needed)
            file = partial(desk.store, desk.memories.file_runs, desk.conversation)
            needed = yield from compact(history, room, self._summarist, file, small=desk.small)
        if needed > room:
            del history.turns[history.last_question() :]
            history.awaiting_reply, history.latest = False, []
            history.start_prefix(self._clearance)
            raise ContextOverflow(
                f"The question needs about {needed:,} tokens, and {self._model.name} has a window "
                f"of {window:,}. Shorten it, or use a model with a larger window.",
                window,
            )

    def _renew_context(self, room: int) -> None:
        """Start a new prefix, with the variables, skills and memories as they are now."""
        for self._squeeze in _SQUEEZES:
            self._start_prefix()
            context = self._context()
            if sum(turn.tokens for turn in context) <= room * 2 // 3:
                break
        asked = self._history.last_question()
        self._history.turns[asked:asked] = context

    def _request(self) -> Request:
        left = self._window - self._history.size if self._window else None
        return release(
            self._history,
            self._clearance,
            self._workspace.redactor,
            grammar=self._style.grammar() if self._takes_grammar else None,
            max_tokens=left if left and left < prompt.REPLY_TOKENS else None,
        )

    def _hear(self, request: Request) -> Generator[Event, None, Heard]:
        self._history.awaiting_reply = True
        yield RequestSent(request, self._model.name)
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
        elif ended.counted:
            self._history.count(ended.usage.input_tokens)
        reply = parser.finish()
        self._history.add_reply(reply.text, self._clearance)
        yield Replied(reply.text, (reasoning + reply.reasoning).strip(), reply.prose, ended.usage)
        return Heard(reply, ended.reason)
