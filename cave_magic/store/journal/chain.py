"""The journal's rows, and the keyed hashes that tie each to the one before."""

import hmac
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from cave_magic.errors import StoreError

VERSION = 1
SCHEMA = """
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    project TEXT NOT NULL,
    conversation TEXT NOT NULL,
    run TEXT NOT NULL,
    kind TEXT NOT NULL,
    base INTEGER NOT NULL,
    body TEXT NOT NULL,
    salt BLOB NOT NULL,
    digest BLOB NOT NULL,
    link BLOB NOT NULL,
    seal BLOB NOT NULL
);
CREATE INDEX by_run ON entries (run, kind);
CREATE INDEX by_base ON entries (base) WHERE base > 0;
CREATE INDEX listing ON entries (id, project, conversation) WHERE kind IN ('started', 'record');
CREATE TABLE ends (first INTEGER, before BLOB, last INTEGER, link BLOB, seal BLOB);
"""

# The casts let a row be read and judged, whatever was put in its columns.
_SELECT = """
SELECT id, CAST(time AS INTEGER), CAST(project AS BLOB), CAST(conversation AS BLOB),
    CAST(run AS BLOB), CAST(kind AS BLOB), CAST(base AS INTEGER), CAST(body AS BLOB),
    CAST(salt AS BLOB), CAST(digest AS BLOB), CAST(link AS BLOB), CAST(seal AS BLOB)
FROM entries
"""
_KEY_BYTES = 32


class Row(NamedTuple):
    id: int
    time: int
    """Milliseconds since the epoch."""
    project: bytes
    conversation: bytes
    run: bytes
    kind: bytes
    base: int
    """For a request: the entry that it builds on, or 0."""
    body: bytes
    salt: bytes
    """Dropped on erasure, so that the digest cannot confirm a guess at the erased text."""
    digest: bytes = b""
    link: bytes = b""
    seal: bytes = b""
    """Vouches for a body that was rewritten, and so no longer matches the digest."""

    @property
    def data(self) -> Any:
        return json.loads(self.body)


class _Ends(NamedTuple):
    first: int = 1
    before: bytes = b""
    last: int = 0
    link: bytes = b""


@dataclass(frozen=True)
class Verification:
    entries: int = 0
    """How many were found intact, up to the first problem."""
    erased: int = 0
    """Those of them that erasure or retention has rewritten."""
    expired: int = 0
    """How many older ones retention has removed."""
    entry: int | None = None
    """The first that is wrong."""
    problem: str = ""

    @property
    def ok(self) -> bool:
        return not self.problem

    def __str__(self) -> str:
        if self.problem:
            return self.problem
        counts = {"intact": self.entries, "with text erased": self.erased, "expired": self.expired}
        parts = [f"{n:,} {word}" for word, n in counts.items() if n or word == "intact"]
        return f"The journal's chain holds. Entries: {', '.join(parts)}."


def select(connection: Connection, clause: str, *parameters: object) -> Iterator[Row]:
    return map(Row._make, connection.execute(_SELECT + clause, parameters))


def encode(data: object) -> bytes:
    # A lone surrogate becomes \udXXX, which JSON reads back as itself.
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


class Chain:
    """Every call takes a connection that is inside a transaction."""

    def __init__(self, key_path: Path) -> None:
        self._key_path = key_path
        self._key = b""

    def append(
        self, connection: Connection, labels: tuple[str, str, str, str], body: bytes, base: int = 0
    ) -> Row:
        """`labels` are the project, the conversation, the run and the kind."""
        ends = self._trusted_ends(connection)
        now, salt = int(time.time() * 1000), os.urandom(16)
        project, conversation, run, kind = (label.encode() for label in labels)
        row = Row(ends.last + 1, now, project, conversation, run, kind, base, body, salt)
        digest = self._digest(row)
        link = self._mac(b"link", ends.link, digest)
        connection.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, x'')",
            (row.id, now, *labels, base, body.decode(), salt, digest, link),
        )
        self._set_ends(connection, ends._replace(last=row.id, link=link))
        return row._replace(digest=digest, link=link)

    def intact(self, connection: Connection, row: Row) -> bool:
        return self._ends(connection) is not None and self._matches(row)

    def rewrite(self, connection: Connection, row: Row, *, vouch: bool) -> None:
        """Store a row's new body and base. Its digest and link stay, so the chain does too."""
        row = row._replace(salt=b"")
        connection.execute(
            "UPDATE entries SET (body, base, salt, seal) = (CAST(? AS TEXT), ?, x'', ?) "
            "WHERE id = ?",
            (row.body, row.base, self._seal(row) if vouch else b"", row.id),
        )

    def drop_through(self, connection: Connection, row: Row) -> None:
        ends = self._trusted_ends(connection)
        connection.execute("DELETE FROM entries WHERE id <= ?", (row.id,))
        self._set_ends(connection, ends._replace(first=row.id + 1, before=row.link))

    def verify(self, connection: Connection) -> Verification:
        self._key = b""
        if (ends := self._ends(connection)) is None:
            return Verification(problem="" if _unused(connection) else self._distrust())
        expected, link, erased = ends.first, ends.before, 0

        def found(entry: int | None = None, what: str = "") -> Verification:
            problem = what and f"Entry {entry} of the journal {what}."
            return Verification(expected - ends.first, erased, ends.first - 1, entry, problem)

        for row in select(connection, "ORDER BY id"):
            if row.id > expected and expected <= ends.last:
                return found(expected, "was removed")
            if not ends.first <= row.id <= ends.last:
                return found(row.id, "was forged: cave_magic did not write it")
            link = self._mac(b"link", link, row.digest)
            if link != row.link or not self._matches(row):
                how = "was altered" if link == row.link else "was replaced or moved"
                run = row.run[:8].decode(errors="replace")
                return found(row.id, f"{how} (run {run})" if run.isalnum() else how)
            expected, erased = expected + 1, erased + bool(row.seal)
        if expected <= ends.last:
            return found(expected, "was removed, with all that followed it")
        return found() if link == ends.link else found(ends.last, "was replaced or moved")

    def _mac(self, *parts: bytes | int) -> bytes:
        fields = (part if isinstance(part, bytes) else str(part).encode() for part in parts)
        message = b"".join([b"%d:%b" % (len(field), field) for field in fields])
        return hmac.digest(self._key, message, "sha256")

    def _digest(self, row: Row) -> bytes:
        return self._mac(b"entry", *row[: Row._fields.index("digest")])

    def _seal(self, row: Row) -> bytes:
        return self._mac(b"rewritten", row.digest, self._digest(row))

    def _matches(self, row: Row) -> bool:
        return row.seal == self._seal(row) if row.seal else row.digest == self._digest(row)

    def _ends(self, connection: Connection) -> _Ends | None:
        """Where the chain starts and stops, if the key vouches for that."""
        if stored := connection.execute("SELECT * FROM ends").fetchone():
            ends, seal = _Ends(*stored[:-1]), stored[-1]
            if self._key and self._mac(b"ends", *ends) == seal:
                return ends
            if self._load_key() and self._mac(b"ends", *ends) == seal:
                return ends
        return None

    def _trusted_ends(self, connection: Connection) -> _Ends:
        if ends := self._ends(connection):
            return ends
        # Carrying on from ends that someone has moved would put our seal on their cut.
        if not _unused(connection):
            raise StoreError(self._distrust())
        if not self._key_path.exists():
            self._create_key()
        if not self._load_key():
            raise StoreError(f"The journal's key, {self._key_path}, is damaged. Move it aside.")
        connection.execute("INSERT INTO ends DEFAULT VALUES")
        return _Ends()

    def _set_ends(self, connection: Connection, ends: _Ends) -> None:
        connection.execute(
            "UPDATE ends SET first = ?, before = ?, last = ?, link = ?, seal = ?",
            (*ends, self._mac(b"ends", *ends)),
        )

    def _distrust(self) -> str:
        cause = "is missing"
        if self._key_path.exists():
            cause = "does not fit: entries were cut from an end, or the key was changed"
        return (
            f"The journal's key, {self._key_path}, {cause}. Restore it, or move "
            f"{self._key_path.with_suffix('.db')} aside and a new journal will be started."
        )

    def _load_key(self) -> bool:
        self._key = self._key_path.read_bytes() if self._key_path.exists() else b""
        return len(self._key) == _KEY_BYTES

    def _create_key(self) -> None:
        """The write lock is held, so no other kernel is doing the same."""
        draft = self._key_path.with_suffix(".new")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            file.write(os.urandom(_KEY_BYTES))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._key_path)


def _unused(connection: Connection) -> bool:
    return not connection.execute("SELECT 1 FROM entries UNION ALL SELECT 1 FROM ends").fetchone()
