"""A step: one block of generated code, what it would do, the decision on it, and what it did."""

from dataclasses import dataclass, field
from typing import Literal

from cave_magic.messages import Image

Action = Literal["allow", "ask", "deny"]
OutsideKind = Literal["files", "network", "shell", "install", "database", "dynamic code", "process"]


@dataclass(frozen=True)
class Outside:
    """An effect outside memory, and the call that has it."""

    kind: OutsideKind
    source: str


@dataclass(frozen=True)
class Effects:
    """What code may do, told from its text and the live namespace. Sets hold variable names."""

    reads: frozenset[str] = frozenset()
    creates: frozenset[str] = frozenset()
    overwrites: frozenset[str] = frozenset()
    deletes: frozenset[str] = frozenset()
    mutates: frozenset[str] = frozenset()
    """Existing variables whose object, or anything that it holds, may change in place."""
    writes_through: frozenset[str] = frozenset()
    """Those of `mutates` that may be written past copy-on-write: a buffer, or a cell's object."""
    outside: tuple[Outside, ...] = ()
    unknown: tuple[str, ...] = ()
    """Calls and imports that are not known to stay in memory."""
    irreversible: tuple[str, ...] = ()
    """Changes in memory that undo cannot take back, each as a phrase for the user."""
    collects: tuple[str, ...] = ()
    """Calls that may bring the whole of a lazy table into memory."""

    @property
    def safe(self) -> bool:
        """Known to stay in memory, and undoable."""
        return not (self.outside or self.unknown or self.irreversible or self.collects)


@dataclass(frozen=True)
class Verdict:
    """Policy's word. `allow` leaves the step to the approval mode; `ask` asks in every mode."""

    action: Action = "allow"
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Decision:
    action: Literal["approve", "approve_rest", "reject", "stop"]
    code: str | None = None
    """With an approval: the code as the user edited it, to run instead."""
    reason: str = ""
    """With a rejection: why, and the model tries again. Without a reason the run ends."""


@dataclass(frozen=True)
class Change:
    """What really happened to one variable."""

    name: str
    kind: Literal["created", "rebound", "changed", "deleted"]
    summary: str = ""
    """Such as `1,000 → 950 rows, + margin`. It may quote labels, so it counts as data."""

    def __str__(self) -> str:
        return f"{self.name}: {self.summary or self.kind}"


@dataclass(frozen=True)
class Failure:
    kind: str
    """The exception's class name."""
    message: str
    line: int | None = None
    """Where in the step's own code."""
    library_kind: str = "Exception"
    """The nearest class that a library defines, since a step could name its own after data."""


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "failed", "timed_out", "interrupted"]
    value: object = field(default=None, repr=False, compare=False)
    """The last expression."""
    output: str = ""
    """What was printed or displayed, with the middle cut if it was long."""
    failure: Failure | None = None
    figures: int = 0
    images: tuple[Image, ...] = field(default=(), repr=False)
    changes: tuple[Change, ...] = ()
    """Empty unless the status is ok, since any other step is rolled back."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Step:
    id: str
    """Unique, and new after an edit, so that a late click cannot approve other code."""
    number: int
    code: str
    final: bool = False
    """If it runs cleanly, its last expression is the answer."""
    effects: Effects = Effects()
    verdict: Verdict = Verdict()
    edited: bool = False
    state: Literal["proposed", "denied", "rejected", "approved", "allowed"] = "proposed"
    """`approved` by a person or a callable; `allowed` by the approval mode."""
    outcome: Outcome | None = None
    """Set once it has run."""
    agent: str = ""
    """The role or sub-agent that wrote it, if any."""
