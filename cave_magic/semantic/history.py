"""The conversation so far. It only grows, until something forces a new prefix."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from cave_magic.messages import Image, Privacy, estimate_tokens
from cave_magic.runtime.describe import Told

_TOKENS_PER_TURN = 5
_TOKENS_PER_IMAGE = 1_000


@dataclass(frozen=True)
class Clearance:
    """What a run may tell its model."""

    privacy: Privacy = "values"
    scope: frozenset[str] | None = None

    @classmethod
    def of(cls, privacy: Privacy, scope: Collection[str] | None) -> "Clearance":
        return cls(privacy, None if scope is None else frozenset(scope))

    def covers(self, other: "Clearance") -> bool:
        if self.privacy == "schema" and other.privacy == "values":
            return False
        return self.scope is None or (other.scope is not None and other.scope <= self.scope)


HARMLESS = Clearance("schema", frozenset())
"""For our own fixed sentences, which hold nothing of the user's."""


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    kind: Literal["context", "question", "reply", "observation"]
    """Context can be written again from the namespace; the others cannot."""
    text: str
    clearance: Clearance
    """What the run that wrote it was allowed to know."""
    images: tuple[Image, ...] = ()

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
    latest: list[Turn] = field(default_factory=list)
    """The last run's question and all that followed it, even if since forgotten."""
    told: dict[str, Told] = field(default_factory=dict)
    """What the model knows of each variable."""
    noted: dict[str, str] = field(default_factory=dict)
    touched: set[str] = field(default_factory=set)
    """Variables that may have changed in place since it was last told."""
    last_cell: int = 0
    awaiting_reply: bool = False

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system) + sum(turn.tokens for turn in self.turns)

    def begin_run(self) -> None:
        self.add()
        self.latest = []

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
        self.told, self.noted = {}, {}
        self._begin_at_a_question()

    def forget_oldest(self, keep_tokens: int) -> None:
        """Drop whole earlier runs, then this run's earlier attempts, but never its question."""
        while self.tokens > keep_tokens and sum(t.kind == "question" for t in self.turns) > 1:
            del self.turns[0]
            self._begin_at_a_question()
        while self.tokens > keep_tokens and len(self.turns) > 3:
            del self.turns[1:3]

    def _begin_at_a_question(self) -> None:
        while self.turns and self.turns[0].kind != "question":
            del self.turns[0]
