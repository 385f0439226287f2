"""The conversation so far. It only grows, until something forces a new prefix."""

import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from cave_magic.messages import Image, Privacy, estimate_tokens
from cave_magic.runtime.describe import Told

_TOKENS_PER_TURN = 5
_TOKENS_PER_IMAGE = 1_000
# No tokenizer is further than this from the estimate. Some servers leave out what they had cached.
_PLAUSIBLE = 4


@dataclass(frozen=True)
class Clearance:
    """What a run may tell its model."""

    privacy: Privacy = "values"
    scope: frozenset[str] | None = None

    @classmethod
    def of(cls, privacy: Privacy, scope: Collection[str] | None) -> Clearance:
        return cls(privacy, None if scope is None else frozenset(scope))

    @classmethod
    def covering(cls, parts: Iterable[Clearance]) -> Clearance:
        """The least that covers them all."""
        parts = set(parts)
        scopes = [part.scope for part in parts if part.scope is not None]
        return cls(
            "values" if any(part.privacy == "values" for part in parts) else "schema",
            frozenset[str]().union(*scopes) if len(scopes) == len(parts) else None,
        )

    def covers(self, other: Clearance) -> bool:
        if self.privacy == "schema" and other.privacy == "values":
            return False
        return self.scope is None or (other.scope is not None and other.scope <= self.scope)


HARMLESS = Clearance("schema", frozenset())
"""For our own fixed sentences, which hold nothing of the user's."""


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    kind: Literal["context", "question", "reply", "observation", "summary", "instruction"]
    """Context can be written again from the namespace; the others cannot.

    Compaction leaves a summary and instructions, in place of the oldest questions.
    """
    text: str
    clearance: Clearance
    """What the run that wrote it was allowed to know."""
    images: tuple[Image, ...] = ()
    run_id: str = ""
    """Of a question."""
    filed: bool = False
    """Of a question: compaction has put its run into memory."""

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + _TOKENS_PER_TURN + _TOKENS_PER_IMAGE * len(self.images)


@dataclass(frozen=True)
class Exchange:
    """A question, its closing reply, and what came of that."""

    question: str
    reply: str
    result: str


@dataclass
class History:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    reader: object = None
    """The model that this prefix was written for."""
    system: str = ""
    instructions: str = ""
    turns: list[Turn] = field(default_factory=list)
    run_id: str = ""
    latest: list[Turn] = field(default_factory=list)
    """The last run's question and all that followed it, even if since forgotten."""
    told: dict[str, Told] = field(default_factory=dict)
    """What the model knows of each variable."""
    noted: dict[str, str] = field(default_factory=dict)
    shown: set[tuple[str, str]] = field(default_factory=set)
    """The skills and memories in this prefix, each with its content."""
    stale: bool = False
    """The prefix holds something that has been withdrawn."""
    touched: set[str] = field(default_factory=set)
    """Variables that may have changed in place since it was last told."""
    last_cell: int = 0
    awaiting_reply: bool = False
    window: int | None = None
    """The reader's, if an overflow has shown it."""
    scale: float = 1.0
    """By how much the reader's own count has exceeded the estimate."""
    counted: tuple[int, int] = 0, 0
    """The last request of this prefix, as its reader counted it and as estimated."""

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system) + sum(turn.tokens for turn in self.turns)

    @property
    def size(self) -> int:
        """By the reader's own count as far as that goes, and by estimate from there."""
        real, estimate = self.counted
        return real + round((self.tokens - estimate) * self.scale)

    def count(self, real: int) -> None:
        """Take note of the input tokens that a model reports for the turns as they are."""
        estimate = self.tokens
        if max(estimate / _PLAUSIBLE, self.counted[0]) < real < estimate * _PLAUSIBLE:
            self.counted, self.scale = (real, estimate), max(real / estimate, 1.0)

    def last_question(self) -> int:
        return max(place for place, turn in enumerate(self.turns) if turn.kind == "question")

    def begin_run(self, run_id: str) -> None:
        self.add()
        self.run_id, self.latest = run_id, []

    def add_question(self, text: str, clearance: Clearance) -> None:
        self.add(Turn("user", "question", text, clearance, run_id=self.run_id))

    def add(self, *turns: Turn) -> None:
        """Add the user's side. A request that got no reply stays a prefix of the next."""
        if self.awaiting_reply:
            self.add_reply("", self.turns[-1].clearance)
        self.turns += turns
        self.latest += turns

    def add_reply(self, text: str, clearance: Clearance) -> None:
        self.awaiting_reply = False
        self.add(Turn("assistant", "reply", text or "(no reply)", clearance))

    def amend_reply(self, text: str) -> None:
        self.turns[-1] = self.latest[-1] = replace(self.turns[-1], text=text)

    def last_exchange(self) -> Exchange | None:
        latest = {turn.kind: turn.text for turn in self.turns}
        if not {"question", "reply"} <= set(latest):
            return None
        result = latest["observation"] if self.turns[-1].kind == "observation" else ""
        return Exchange(latest["question"], latest["reply"], result)

    def allowed(self, clearance: Clearance) -> bool:
        return all(clearance.covers(turn.clearance) for turn in self.turns)

    def start_prefix(self, clearance: Clearance) -> None:
        """Keep the questions and steps that are still allowed. Variables get described afresh."""
        self.turns = [
            replace(turn, images=())
            for turn in self.turns
            if turn.kind != "context" and clearance.covers(turn.clearance)
        ]
        self.told, self.noted, self.shown = {}, {}, set()
        self.stale, self.counted = False, (0, 0)
        while self.turns and self.turns[0].kind in ("reply", "observation"):
            del self.turns[0]
