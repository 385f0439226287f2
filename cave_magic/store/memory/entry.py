"""One thing that is remembered."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

Kind = Literal["fact", "note", "document", "relation", "summary", "code"]
Scope = Literal["conversation", "project", "user"]
Author = Literal["user", "model", "agent"]
Clearance = Literal["values", "schema"]

# Stands in for the project in entries that every project sees.
EVERY_PROJECT = "user"


@dataclass(frozen=True)
class Entry:
    """`privacy` and `variables` record the clearance needed to send it.

    `passage` is set, from 1, when `text` is only one passage of a long entry.
    """

    text: str
    name: str | None = None
    kind: Kind = "note"
    tags: tuple[str, ...] = ()
    scope: Scope = "project"
    conversation: str | None = None
    role: str | None = None
    pinned: bool = False
    author: Author = "user"
    privacy: Clearance = "values"
    variables: tuple[str, ...] | None = None
    id: str = ""
    time: float = 0.0
    project: str = EVERY_PROJECT
    passage: int | None = None


def digest(*parts: str | None) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:16]


def fingerprint(entry: Entry) -> str:
    """The same for the same text in the same place. It is the id of an entry with no name."""
    return digest(entry.project, entry.conversation, entry.role, None, entry.text)


def identity(entry: Entry) -> str:
    """Derived, so that two kernels which store the same thing at once leave one entry."""
    if entry.name is None:
        return fingerprint(entry)
    return digest(entry.project, entry.conversation, entry.role, entry.name, None)


def restored(fields: Mapping[str, Any]) -> Entry:
    """An entry from its fields as JSON gives them back."""
    tuples: dict[str, Any] = {k: tuple(v) for k, v in fields.items() if isinstance(v, list)}
    return Entry(**{**fields, **tuples})
