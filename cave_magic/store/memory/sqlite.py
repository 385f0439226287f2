"""The default store: one SQLite file, searched with FTS5."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cave_magic.store.database import Database
from cave_magic.store.memory.contract import Hit, Passage, Vector, View
from cave_magic.store.memory.entry import EVERY_PROJECT, Entry, fingerprint, restored

if TYPE_CHECKING:
    from cave_magic.store.memory.vectors import Vectors

_SCHEMA = """
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, fingerprint TEXT NOT NULL,
    project TEXT NOT NULL, conversation TEXT, role TEXT, kind TEXT NOT NULL,
    pinned INTEGER NOT NULL, fields TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX entries_by_fingerprint ON entries (fingerprint);
CREATE INDEX pinned_entries ON entries (project) WHERE pinned;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL, project TEXT NOT NULL,
    embedder TEXT NOT NULL DEFAULT '', position INTEGER, terms TEXT NOT NULL, text TEXT
);
CREATE INDEX passages_by_entry ON passages (entry);
CREATE INDEX passages_by_embedder ON passages (project, embedder);
CREATE VIRTUAL TABLE words USING fts5(terms, content=passages, content_rowid=id, tokenize=ascii);
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, passage INTEGER NOT NULL UNIQUE, vector BLOB NOT NULL
);
CREATE TABLE epoch (value BLOB NOT NULL);
INSERT INTO epoch VALUES (randomblob(8));
CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO words (rowid, terms) VALUES (new.id, new.terms);
END;
CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    INSERT INTO words (words, rowid, terms) VALUES ('delete', old.id, old.terms);
    DELETE FROM vectors WHERE passage = old.id;
END;
CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    DELETE FROM passages WHERE entry = old.number;
END;
"""
_PASSAGES = (
    "SELECT p.id, p.terms, e.fields, coalesce(p.text, e.text), p.position"
    " FROM passages p CROSS JOIN entries e ON e.number = p.entry"
)


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, version=1, schema=_SCHEMA)
        self._vectors: dict[tuple[bytes, str, str], Vectors] = {}

    def put(self, entry: Entry, passages: Sequence[Passage]) -> None:
        fields = {k: v for k, v in asdict(entry).items() if k not in ("text", "passage")}
        row = {"fingerprint": fingerprint(entry), "fields": json.dumps(fields), "text": entry.text}
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM entries WHERE id = ?", (entry.id,))
            number = connection.execute(
                "INSERT INTO entries VALUES (NULL, :id, :fingerprint, :project, :conversation,"
                " :role, :kind, :pinned, :fields, :text)",
                fields | row,
            ).lastrowid
            for position, passage in enumerate(passages, 1):
                part = (position, passage.text) if len(passages) > 1 else (None, None)
                connection.execute(
                    "INSERT INTO passages (entry, project, terms, position, text)"
                    " VALUES (?, ?, ?, ?, ?)",
                    (number, entry.project, " ".join(passage.terms), *part),
                )

    def entries(self, view: View) -> list[Entry]:
        seen, values = _condition(view)
        last = "" if view.newest is None else f"ORDER BY number DESC LIMIT {view.newest:d}"
        query = f"SELECT fields, text FROM entries e WHERE {seen} {last}"
        return [_entry(*row) for row in self._database.query(query, values)]

    def count(self, view: View) -> int:
        seen, values = _condition(view)
        rows = self._database.query(f"SELECT count(*) FROM entries e WHERE {seen}", values)
        return int(rows[0][0]) if rows else 0

    def remove(self, ids: Sequence[str]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("DELETE FROM entries WHERE id = ?", zip(ids))

    def scrub(self) -> None:
        self._vectors.clear()
        if self._database.query("SELECT 1 FROM epoch"):
            with self._database.transaction() as connection:
                # FTS5 only marks a row as deleted, and its words stay until the index is remade.
                connection.execute("INSERT INTO words (words) VALUES ('rebuild')")
                connection.execute("UPDATE epoch SET value = randomblob(8)")
            self._database.scrub(rebuild=True)

    def by_words(self, view: View, terms: Sequence[str], limit: int) -> list[Hit]:
        # Terms hold only letters, marks and digits, and the quotes keep AND and NEAR as words.
        match = " OR ".join(f'"{term}"' for term in terms)

        def search(connection: sqlite3.Connection) -> list[Hit]:
            ranked = connection.execute(
                "SELECT rowid, -bm25(words) AS score FROM words WHERE words MATCH ?"
                " ORDER BY score DESC, rowid DESC",
                (match,),
            )
            hits: list[Hit] = []
            # Far quicker than joining every match with its entry before ranking.
            while len(hits) < limit and (page := ranked.fetchmany(limit)):
                hits += _hits(connection, view, dict(page))
            ranked.close()
            return hits[:limit]

        return self._database.read(search) or []

    def by_meaning(self, view: View, embedder: str, vector: Vector, limit: int) -> list[Hit]:
        from cave_magic.store.memory.vectors import Vectors

        def search(connection: sqlite3.Connection) -> list[Hit]:
            (epoch,) = connection.execute("SELECT value FROM epoch").fetchone()
            if (key := (epoch, view.project, embedder)) not in self._vectors:
                self._vectors = {key: Vectors(view.project, embedder)}
            vectors = self._vectors[key]
            vectors.top_up(connection)
            hits: list[Hit] = []
            for page in vectors.nearest(vector, limit):
                hits += _hits(connection, view, page)
                if len(hits) >= limit:
                    break
            return hits[:limit]

        return self._database.read(search) or []

    def unembedded(self, project: str, embedder: str, limit: int) -> dict[str, Entry]:
        # Unlike `!=`, two ranges can use the index.
        sides = (f"{_PASSAGES} WHERE p.project IN (:own, :all) AND embedder {s} :by" for s in "<>")
        rows = self._database.query(
            " UNION ALL ".join(sides) + " LIMIT :limit",
            {"own": project, "all": EVERY_PROJECT, "by": embedder, "limit": limit},
        )
        return {str(number): _entry(*entry) for number, _, *entry in rows}

    def attach(self, embedder: str, vectors: Mapping[str, Vector]) -> None:
        from cave_magic.store.memory.vectors import packed

        with self._database.transaction() as connection:
            for key, vector in vectors.items():
                if connection.execute(
                    "UPDATE passages SET embedder = ?1 WHERE id = ?2 AND embedder != ?1",
                    (embedder, int(key)),
                ).rowcount:
                    connection.execute(
                        "REPLACE INTO vectors VALUES (NULL, ?, ?)", (int(key), packed(vector))
                    )

    def close(self) -> None:
        self._vectors = {}
        self._database.close()


def _entry(fields: str, text: str, passage: int | None = None) -> Entry:
    return restored({**json.loads(fields), "text": text, "passage": passage})


def _hits(connection: sqlite3.Connection, view: View, scores: dict[int, float]) -> list[Hit]:
    seen, values = _condition(view)
    rows = connection.execute(
        f"{_PASSAGES} WHERE p.id IN (SELECT value FROM json_each(?)) AND {seen}",
        (json.dumps(list(scores)), *values),
    )
    hits = {n: Hit(_entry(*entry), terms.split(), scores[n]) for n, terms, *entry in rows}
    return [hits[number] for number in scores if number in hits]


def _condition(view: View) -> tuple[str, list[Any]]:
    clauses: list[tuple[Any, ...]] = [("e.project IN (?, ?)", view.project, EVERY_PROJECT)]
    if not view.everywhere:
        clauses.append(("(e.conversation IS NULL OR e.conversation = ?)", view.conversation))
        clauses.append(("(e.role IS NULL OR e.role = ?)", view.role))
    if view.kinds:
        clauses.append(("e.kind IN (SELECT value FROM json_each(?))", json.dumps(view.kinds)))
    if view.pinned_only:
        clauses.append(("e.pinned",))
    if view.fingerprint:
        clauses.append(("e.fingerprint = ?", view.fingerprint))
    if view.name is not None:
        clauses.append(("json_extract(e.fields, '$.name') = ?", view.name))
    if view.by_agent is not None:
        clauses.append(("(json_extract(e.fields, '$.author') = 'agent') = ?", view.by_agent))
    clauses += [("? IN (SELECT value FROM json_each(e.fields, '$.tags'))", t) for t in view.tags]
    return " AND ".join(c[0] for c in clauses), [value for c in clauses for value in c[1:]]
