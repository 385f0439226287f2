"""Runs, entries and usage. All come from the chained rows, with no second copy to disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Literal

from cave_magic.errors import UsageError
from cave_magic.messages import Request, Usage
from cave_magic.steps import Change
from cave_magic.store.journal import requests
from cave_magic.store.journal.bodies import Body, to_record
from cave_magic.store.journal.chain import Row, encode, select
from cave_magic.transcript import RunRecord, StepRecord

_LISTED = "WHERE kind IN ('started', 'record')"
_CUT_OFF = "This run has no ending on record: its kernel stopped, or it is still running."


@dataclass(frozen=True)
class Entry:
    id: int
    time: float
    """Seconds since the epoch."""
    conversation_id: str
    run_id: str
    kind: str
    data: Body
    """As stored, so a request holds only what it adds."""
    request: Request | None = field(default=None, repr=False)
    """For a request: all of it."""


def entries(connection: Connection, prefix: str) -> list[Entry]:
    matches = connection.execute(
        "SELECT DISTINCT run FROM entries WHERE run >= ?1 AND run < ?1 || char(1114111) LIMIT 2",
        (prefix,),
    ).fetchall()
    if len(matches) > 1 and (prefix,) not in matches:
        raise UsageError(f"More than one run starts with {prefix!r}. Give more of its id.")
    found: list[Entry] = []
    wholes: dict[int, Body] = {}
    for row in _rows_of(connection, min(matches)[0]) if matches else ():
        request = None
        if row.kind == b"request":
            rows = requests.lineage(connection, row, wholes)
            wholes[row.id] = requests.combine(rows, wholes.get(rows[0].base, {}))
            request = requests.to_request(wholes[row.id])
        conversation, run, kind = row.conversation.decode(), row.run.decode(), row.kind.decode()
        found.append(Entry(row.id, row.time / 1000, conversation, run, kind, row.data, request))
    return found


def runs(connection: Connection, project: str | None, search: str) -> Iterator[RunRecord]:
    """Newest first. Every word of `search` occurs in each, in any letter case."""
    words = search.casefold().split()
    stored = [encode(word).decode()[1:-1] for word in words]
    for row in _closings(connection, "?1 IS NULL OR project = ?1", project):
        # Looking at the stored text first spares decoding most records.
        if words and row.kind == b"record":
            text = row.body.decode().casefold()
            if not all(word in text for word in stored):
                continue
        record = _record(connection, row)
        text = _searchable(record)
        if all(word in text for word in words):
            yield record


def last_conversation(connection: Connection, project: str, excluding: str) -> list[RunRecord]:
    others = _closings(connection, "project = ? AND conversation != ?", project, excluding)
    latest = next((row for row in others if not row.data["parent"]), None)
    if latest is None:
        return []
    rows = _closings(
        connection, "project = ? AND conversation = ?", project, latest.conversation.decode()
    )
    return [_record(connection, row) for row in rows][::-1]


def usage_by_model(connection: Connection, project: str | None) -> dict[str, Usage]:
    totals: dict[str, Usage] = {}
    for row in _closings(connection, "?1 IS NULL OR project = ?1", project):
        data = row.data
        spent = Usage(**data["usage"]) if "usage" in data else _cut_off(connection, row).usage
        who = f"{data['model']} as {data['agent']}" if data["agent"] else data["model"]
        totals[who] = totals.get(who, Usage()) + spent
    return totals


def _rows_of(connection: Connection, run: str) -> Iterator[Row]:
    return select(connection, "WHERE run = ? ORDER BY id", run)


def _closings(connection: Connection, condition: str, *parameters: object) -> Iterator[Row]:
    """Newest first: each run's record, or its start if it has none."""
    closed = "SELECT 1 FROM entries AS other WHERE other.run = entries.run AND kind = 'record'"
    clause = f"{_LISTED} AND ({condition}) AND (kind = 'record' OR NOT EXISTS ({closed}))"
    return select(connection, f"INDEXED BY listing {clause} ORDER BY id DESC", *parameters)


def _record(connection: Connection, row: Row) -> RunRecord:
    record = to_record(row.data) if row.kind == b"record" else _cut_off(connection, row)
    last = connection.execute(
        "SELECT kind FROM entries WHERE run = ? AND kind IN ('undo', 'redo') ORDER BY id DESC",
        (record.id,),
    ).fetchone()
    return replace(record, undone=last == ("undo",)) if last else record


def _cut_off(connection: Connection, start: Row) -> RunRecord:
    steps: list[StepRecord] = []
    turns: list[tuple[Literal["user", "assistant"], str]] = []
    usage, row, effects = Usage(), start, {}
    for row in _rows_of(connection, start.run.decode()):
        data = row.data
        match row.kind:
            case b"replied":
                usage += Usage(**data["usage"])
                turns.append(("assistant", data["text"]))
            case b"observed":
                turns.append(("user", data["text"]))
            case b"proposed":
                effects = data["effects"]
            case b"decided":
                ran = data["state"] in ("approved", "allowed")
                steps.append(
                    StepRecord(
                        data["code"],
                        "interrupted" if ran else data["state"],
                        data["final"],
                        reads=tuple(effects.get("reads", ())),
                        outside=bool(effects.get("outside") or effects.get("unknown")),
                    )
                )
            case b"ran" if steps:
                changes = [Change(**each) for each in data["changes"]]
                steps[-1] = replace(
                    steps[-1],
                    status=data["status"],
                    output=data["output"],
                    changes=tuple(map(str, changes)),
                    writes=tuple(change.name for change in changes),
                    figures=data["figures"],
                )
    asked = start.data
    return RunRecord(
        start.run.decode(),
        start.time / 1000,
        asked["question"],
        asked["model"],
        asked["privacy"],
        "interrupted",
        cell_id=asked["cell_id"],
        agent=asked["agent"],
        parent=asked["parent"],
        message=_CUT_OFF,
        steps=tuple(steps),
        turns=tuple(turns),
        variables=tuple(sorted({name for step in steps for name in step.writes})),
        usage=usage,
        seconds=(row.time - start.time) / 1000,
    )


def _searchable(record: RunRecord) -> str:
    texts = [record.question, record.agent, record.model, record.prose, record.message]
    texts += [text for step in record.steps for text in (step.code, step.output, *step.changes)]
    return "\n".join(texts + [text for _, text in record.turns]).casefold()
