"""The journal's public class."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import islice
from pathlib import Path
from sqlite3 import Connection

from cave_magic.errors import StoreError, UsageError
from cave_magic.events import Event, RequestSent, RunFinished, RunStarted
from cave_magic.messages import Request, Usage
from cave_magic.store.database import Database
from cave_magic.store.journal import bodies, reading, requests, upkeep
from cave_magic.store.journal.chain import SCHEMA, VERSION, Chain, Row, Verification, encode
from cave_magic.transcript import RunRecord

_DAY_MS = 86_400_000
# Entries may outstay their time by this share of it, so that most runs remove nothing.
_GRACE = 0.001
# Reading a request reads all that it builds on, so past this many, a new prefix is stored whole.
# A long one waits for as many as it has messages, which keeps the journal's growth linear.
_LINEAGE = 100


class Journal:
    """Everything that every run did: redacted, private, and chained with keyed hashes."""

    def __init__(
        self, folder: Path, *, project: str, redact: Callable[[str], str], days: Callable[[], float]
    ) -> None:
        self._database = Database(folder / "journal.db", version=VERSION, schema=SCHEMA)
        self.path = self._database.path
        self.redact = redact
        self._chain = Chain(self.path.with_suffix(".key"))
        self._project = sha256(encode(project)).hexdigest()[:16]
        self._days = days
        self._running: dict[str, str] = {}
        self._last_request: tuple[Row, Request] | None = None
        self._lineage = 0

    def write(self, conversation_id: str, event: Event) -> None:
        """Store an event of the run that last started in this conversation."""
        if isinstance(event, RunStarted):
            self._running[conversation_id] = event.run_id
        run_id = self._running.get(conversation_id, "")
        if isinstance(event, RunFinished):
            self._running.pop(conversation_id, None)
        with self._writing():
            if isinstance(event, RequestSent):
                self._write_request(conversation_id, run_id, event.request)
            elif described := bodies.describe(event, self.redact):
                self._append(conversation_id, run_id, *described)

    def finish(self, conversation_id: str, record: RunRecord) -> None:
        with self._writing():
            body = bodies.from_record(record, self.redact)
            self._append(conversation_id, record.id, "record", body)
            self._expire()

    def note(self, conversation_id: str, kind: str, text: str, run_id: str | None = None) -> None:
        """Something between runs. `undo` and `redo` with a run's id set whether it is undone."""
        with self._writing():
            self._append(conversation_id, run_id or "", kind, {"text": self.redact(text)})

    def erase(self, *texts: str, all_projects: bool = True) -> int:
        """Remove every copy of these texts, in one pass. Gives the number of entries changed."""
        if not (texts and all(text.strip() for text in texts)):
            raise UsageError("There is no text to erase.")
        project = None if all_projects else self._project
        if not self._database.query("SELECT 1 FROM ends"):
            return 0
        with self._writing(), self._database.transaction() as connection:
            count = upkeep.erase(connection, self._chain, texts, project)
        self._database.scrub(rebuild=True)
        if count:
            self.note("", "erase", f"Entries changed: {count}")
        return count

    def verify(self) -> Verification:
        return self._database.read(self._chain.verify) or Verification()

    def runs(
        self, search: str = "", limit: int = 20, all_projects: bool = False
    ) -> list[RunRecord]:
        """Newest first. Every word of `search` must occur, in any letter case."""
        project, most = None if all_projects else self._project, max(limit, 0)
        return self._read(lambda db: list(islice(reading.runs(db, project, search), most))) or []

    def entries(self, run_id_prefix: str) -> list[reading.Entry]:
        """One run's entries, in order, from any project."""
        prefix = run_id_prefix.strip()
        usable = prefix and prefix.isprintable()
        if usable and (found := self._read(lambda db: reading.entries(db, prefix))):
            return found
        raise UsageError(f"The journal has no run {prefix!r}. `%cave log` lists the runs.")

    def usage(self, all_projects: bool = False) -> Usage:
        return sum(self.usage_by_model(all_projects).values(), Usage())

    def usage_by_model(self, all_projects: bool = False) -> dict[str, Usage]:
        """One model with no known price makes the total's cost None, but not the others'."""
        project = None if all_projects else self._project
        return self._read(lambda db: reading.usage_by_model(db, project)) or {}

    def last_conversation(self, excluding: str) -> list[RunRecord]:
        """The runs of this project's latest other conversation, oldest first."""
        return self._read(lambda db: reading.last_conversation(db, self._project, excluding)) or []

    def close(self) -> None:
        self._database.close()

    def _append(self, conversation_id: str, run_id: str, kind: str, body: bodies.Body) -> None:
        labels, encoded = (self._project, conversation_id, run_id, kind), encode(body)
        with self._database.transaction() as connection:
            self._chain.append(connection, labels, encoded)

    def _write_request(self, conversation_id: str, run_id: str, request: Request) -> None:
        def encoded(earlier: Request | None) -> bytes:
            return encode(bodies.plain(requests.difference(request, earlier), self.redact))

        labels = self._project, conversation_id, run_id, "request"
        base, earlier = self._last_request or (None, None)
        is_due = self._lineage >= max(_LINEAGE, len(request.messages))
        if is_due and not requests.goes_on(request, earlier):
            base = earlier = None
        body = encoded(earlier)  # Redaction can be slow, so it comes before the lock.
        with self._database.transaction() as connection:
            stored = "SELECT 1 FROM entries WHERE id = ? AND digest = ?"
            if base and not connection.execute(stored, (base.id, base.digest)).fetchone():
                base, body = None, encoded(None)
            row = self._chain.append(connection, labels, body, base.id if base else 0)
        self._last_request, self._lineage = (row, request), self._lineage + 1 if base else 0

    def _expire(self) -> None:
        span = self._days() * _DAY_MS
        cutoff = time.time() * 1000 - span
        overdue = "SELECT 1 FROM entries WHERE id = (SELECT min(id) FROM entries) AND time <= ?"
        if not self._database.query(overdue, (cutoff - span * _GRACE,)):
            return
        more = True
        while more:
            with self._database.transaction() as connection:
                more = upkeep.expire(connection, self._chain, cutoff)
        self._database.scrub()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:  # Whatever goes wrong here, the answer has to go on.
            cause = type(error).__name__  # Its message could quote unredacted text.
            raise StoreError(f"Could not write {self.path}: unexpected {cause}.") from error

    def _read[T](self, reader: Callable[[Connection], T]) -> T | None:
        try:
            return self._database.read(reader)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise StoreError(
                f"Could not read {self.path}: an entry is damaged. {self.verify()} "
                "Move the file aside, and a new one will be started."
            ) from error
