"""The one way to open SQLite: private, shared between kernels, and never repaired by force."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from errno import EDQUOT, EFBIG, EIO, ENOSPC
from pathlib import Path
from typing import Any

from cave_magic.errors import StoreError

_LOCK_SECONDS = 2.0
_IMPATIENT_SECONDS = 30.0
# SQLite's own wait backs off so far that a busy neighbour can starve it, so it is kept short.
_ATTEMPT_SECONDS = 0.02

_DAMAGED = "it is damaged", "Move it aside, and a new one will be started"
_FORBIDDEN = (
    "it is read-only or out of reach",
    "Check the permissions of its folder and files, or set CAVE_HOME to another folder",
)
_FULL = "the disk is full or failing", "Free some space, or set CAVE_HOME to another disk"
_CAUSES = {
    sqlite3.SQLITE_BUSY: ("another program has it locked", "Close that program, and try again"),
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: _FULL,
    sqlite3.SQLITE_READONLY: _FORBIDDEN,
    sqlite3.SQLITE_CANTOPEN: _FORBIDDEN,
    sqlite3.SQLITE_PERM: _FORBIDDEN,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


class Database:
    """A file that is made on the first write. What is committed survives a killed process."""

    def __init__(self, path: Path, *, version: int, schema: str) -> None:
        self.path = path.absolute()
        self._version = version
        self._schema = schema
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[int, ...] | None = None
        self._writable = False
        self._impatient_until = 0.0

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock. All of the block is committed, or none of it."""
        with self._explained("write"):
            connection = self._connect() or self._create()
            try:
                if not self._writable:
                    self._patiently(lambda: self._prepare(connection))
                self._patiently(lambda: connection.execute("BEGIN IMMEDIATE"))
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    def query(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """The rows, as tuples. A store that does not exist yet has none."""
        return self.read(lambda connection: connection.execute(sql, parameters).fetchall()) or []

    def read[T](self, reader: Callable[[sqlite3.Connection], T]) -> T | None:
        """Call `reader` on one consistent view, unless the store does not exist yet."""

        def attempt(connection: sqlite3.Connection | None) -> T | None:
            if connection is None:
                return None
            try:
                connection.execute("BEGIN")
                return reader(connection) if self._has_schema(connection) else None
            finally:
                connection.rollback()

        with self._explained("read"):
            if self._connection and self._connection.in_transaction:
                return reader(self._connection)
            try:
                return self._patiently(lambda: attempt(self._connect()))
            except sqlite3.OperationalError as error:
                log = Path(f"{self.path}-wal")
                if _cause(error) not in (_FORBIDDEN, _FULL) or (
                    log.exists() and log.stat().st_size
                ):
                    raise
            # Even a reader needs side files. Where it cannot make them, the main file is complete.
            self.close()
            with closing(self._open("mode=ro&immutable=1")) as frozen:
                return attempt(frozen)

    def scrub(self, *, rebuild: bool = False) -> None:
        """Empty the write-ahead log, which still holds the old text of deleted rows.

        `rebuild` is slower, and also clears what SQLite left behind when it moved rows.
        """

        def truncate(connection: sqlite3.Connection) -> None:
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                busy = sqlite3.OperationalError("its log is in use")
                busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
                raise busy

        with self._explained("clear deleted text from"):
            if connection := self._connect():
                if rebuild:
                    self._patiently(lambda: connection.execute("VACUUM"))
                self._patiently(lambda: truncate(connection))

    def close(self) -> None:
        """Release the file. Using the store again opens it again."""
        with self._lock:
            connection, self._connection, self._writable = self._connection, None, False
            if connection:
                connection.close()

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                if not (self._connection and self._connection.in_transaction):
                    self.close()  # So that the remedy works without a restart.
                cause, remedy = _cause(error)
                raise StoreError(
                    f"Could not {verb} {self.path}: {cause} ({error}). {remedy}."
                ) from error

    def _connect(self) -> sqlite3.Connection | None:
        try:
            file = self.path.stat()
        except FileNotFoundError:
            self.close()
            return None
        if (identity := (os.getpid(), file.st_ino, file.st_mode)) != self._opened:
            self.close()  # The file was replaced or made writable, or this is a forked child.
        if not self._connection:
            if file.st_size == 1:  # SQLite would take it for empty, and write over it.
                raise self._unknown()
            self._connection, self._opened = self._open("mode=rw"), identity
        return self._connection

    def _create(self) -> sqlite3.Connection:
        for folder in reversed(self.path.parents):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
        # SQLite gives its side files the mode of this one.
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)
        if connection := self._connect():
            return connection
        raise FileNotFoundError("it leads nowhere")

    def _open(self, options: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?{options}",
            uri=True,
            timeout=_ATTEMPT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def _prepare(self, connection: sqlite3.Connection) -> None:
        connection.rollback()
        ready = self._has_schema(connection)
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}").fetchall()
        if not ready:
            connection.execute("BEGIN IMMEDIATE")
            if not self._has_schema(connection):
                for statement in _statements(self._schema):
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {self._version}")
            connection.commit()
        self._writable = True

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        version, tables = connection.execute(
            "SELECT user_version, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_user_version"
        ).fetchone()
        if version > self._version:
            raise StoreError(
                f"{self.path} was written by a newer cave_magic: its format is {version}, and this "
                f"one reads {self._version}. Upgrade it, or set CAVE_HOME to another folder."
            )
        if tables and version != self._version:
            raise self._unknown()
        return bool(tables)

    def _unknown(self) -> StoreError:
        return StoreError(f"{self.path} is not a store that cave_magic knows. {_DAMAGED[1]}.")

    def _patiently[T](self, action: Callable[[], T]) -> T:
        """Wait for other kernels. A lock that has just outlasted one wait gets no second."""
        started = time.monotonic()
        while True:
            try:
                return action()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or started < self._impatient_until:
                    raise
                if time.monotonic() > started + _LOCK_SECONDS:
                    self._impatient_until = time.monotonic() + _IMPATIENT_SECONDS
                    raise
                time.sleep(0.001)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _cause(error: Exception) -> tuple[str, str]:
    if isinstance(error, OSError):
        return _FULL if error.errno in (EDQUOT, EFBIG, EIO, ENOSPC) else _FORBIDDEN
    return _CAUSES.get(_code(error), ("SQLite turned it down", _DAMAGED[1]))


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, and let another kernel in halfway."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
