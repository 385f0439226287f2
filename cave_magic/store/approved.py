"""Approved code on record: the user's own store, and a file of it that can be reviewed."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from cave_magic.errors import StoreError, UsageError
from cave_magic.store.database import Database

VERSION = 1
_FILE_KIND = "cave_magic approved code"
_SCHEMA = """
CREATE TABLE approved (
    run_id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    question TEXT NOT NULL,
    withdrawn INTEGER NOT NULL DEFAULT 0,
    entry TEXT NOT NULL
);
CREATE INDEX approved_by_question ON approved (project, question);
"""


@dataclass(frozen=True)
class ApprovedStep:
    code: str
    final: bool
    by_person: bool
    """Rather than let through by the approval mode of the day."""
    result: str
    """A digest of what it printed, drew and evaluated to."""
    made: str
    """A digest of the descriptions of the variables that it wrote."""
    withheld: bool = False
    """The user edited it under schema privacy, so it may hold values."""
    undoable: bool = True


@dataclass(frozen=True)
class Approved:
    run_id: str
    approved_at: float
    question: str
    options: str
    previous: str
    """The question before it."""
    cell_id: str | None = None
    notebook: str | None = None
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each variable that the code reads: its type, and that of each column that it uses."""
    leans_on: dict[str, str] = field(default_factory=dict)
    """Earlier questions whose results the code may quote, each with a digest of them."""
    steps: tuple[ApprovedStep, ...] = ()
    prose: str = ""
    prose_basis: str = ""
    prose_leans_on: dict[str, str] = field(default_factory=dict)
    kept: bool = False
    """The code now lives in an ordinary cell, so this one must not run it too."""


class ApprovedStore:
    def __init__(self, folder: Path, project: str) -> None:
        self._database = Database(folder / "approved.db", version=VERSION, schema=_SCHEMA)
        self._project = project

    def find(self, question: str, *, withdrawn: bool = False) -> list[Approved]:
        rows = self._database.query(
            "SELECT entry FROM approved WHERE project = ? AND question IN (?, ?) AND withdrawn = ?",
            (self._project, _storable(question), _disguised(question), withdrawn),
        )
        return [replace(_entry(json.loads(text)), question=question) for (text,) in rows]

    def put(self, entry: Approved, replacing: list[Approved]) -> None:
        with self._database.transaction() as connection:
            stale = [(old.run_id,) for old in replacing]
            connection.executemany("DELETE FROM approved WHERE run_id = ?", stale)
            connection.execute(
                "INSERT OR REPLACE INTO approved VALUES (?, ?, ?, 0, ?)",
                (entry.run_id, self._project, _storable(entry.question), json.dumps(asdict(entry))),
            )

    def set_withdrawn(self, run_id: str, withdrawn: bool) -> None:
        with self._database.transaction() as connection:
            update = "UPDATE approved SET withdrawn = ? WHERE run_id = ?"
            connection.execute(update, (withdrawn, run_id))

    def erase(self, change: Callable[[str], str], *, all_projects: bool) -> None:
        """Apply `erased` to every entry. The old wording leaves no trace in the file."""
        chosen = "SELECT entry FROM approved WHERE ? OR project = ?"
        rows = self._database.query(chosen, (all_projects, self._project))
        entries = (_entry(json.loads(text)) for (text,) in rows)
        if not (changed := [(old, new) for old in entries if (new := erased(old, change)) != old]):
            return
        with self._database.transaction() as connection:
            for old, new in changed:
                if new is None:
                    connection.execute("DELETE FROM approved WHERE run_id = ?", (old.run_id,))
                    continue
                connection.execute(
                    "UPDATE approved SET entry = ?, question = coalesce(?, question)"
                    " WHERE run_id = ?",
                    (
                        json.dumps(asdict(new)),
                        _disguised(old.question) if new.question != old.question else None,
                        old.run_id,
                    ),
                )
        self._database.scrub(rebuild=True)

    def close(self) -> None:
        self._database.close()


def erased(entry: Approved, change: Callable[[str], str]) -> Approved | None:
    """The entry without a forgotten text, or None where what is left could not be replayed.

    A kept one always stays, or its cell would do again what the kept code does.
    """
    texts = [entry.question, entry.previous, entry.options, *entry.leans_on]
    texts += [*entry.prose_leans_on, *(step.code for step in entry.steps)]
    texts += [text for name, columns in entry.inputs.items() for text in (name, *columns)]
    if all(change(text) == text for text in texts):
        return replace(entry, prose=change(entry.prose))
    if not entry.kept:
        return None
    wording = change(entry.question), change(entry.options), change(entry.previous)
    return Approved(
        entry.run_id, entry.approved_at, *wording, entry.cell_id, entry.notebook, kept=True
    )


def write_file(entries: list[Approved], path: Path, *, overwrite: bool) -> None:
    """Code goes line by line, so that it can be read and diffed. Prose holds data, so it stays."""
    if not entries:
        raise UsageError("No cell of this conversation has approved code that can be replayed.")
    there = read_file(path) if path.exists() else []  # Only such a file may be replaced.
    if not overwrite and {e.question for e in there} - {e.question for e in entries}:
        raise UsageError(
            f"{path} holds the code of other cells, which would be lost. "
            "Choose another name, or ask to overwrite it."
        )
    cells = []
    for entry in entries:
        cell = asdict(replace(entry, prose="", prose_basis="", prose_leans_on={}, notebook=None))
        for step in cell["steps"]:
            step["code"] = step["code"].split("\n")
        cells.append(cell)
    document = {"kind": _FILE_KIND, "version": VERSION, "cells": cells}
    try:
        # ASCII only, so that no invisible character can hide from a reviewer.
        path.write_text(json.dumps(document, indent=1) + "\n", encoding="ascii")
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from None


def read_file(path: Path) -> list[Approved]:
    from pydantic import ValidationError

    try:
        document = json.loads(path.read_bytes())
        if document["kind"] != _FILE_KIND:
            raise ValueError("it is of another kind")
        if int(document["version"]) > VERSION:
            raise UsageError(f"{path} is from a newer cave_magic. Upgrade cave_magic to use it.")
        for cell in document["cells"]:
            for step in cell["steps"]:
                if not isinstance(step["code"], list):
                    raise ValueError("a step's code must be a list of lines")
                # Naming the file is the approval.
                step.update(code="\n".join(step["code"]), by_person=True)
        return _validator()(document["cells"])
    except OSError as error:
        raise UsageError(f"Cannot read the approved code in {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"cells.{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    raise UsageError(f"{path} is not a file of approved code: {cause}.")


@cache
def _validator() -> Callable[[object], list[Approved]]:
    """The file may have been edited by hand."""
    from pydantic import TypeAdapter

    return TypeAdapter(list[Approved]).validate_python


def _entry(data: dict[str, Any]) -> Approved:
    return replace(Approved(**data), steps=tuple(ApprovedStep(**step) for step in data["steps"]))


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _disguised(question: str) -> str:
    """Stands for a question that holds a forgotten text."""
    return sha256(question.encode(errors="replace")).hexdigest()
