"""The file of finished rollouts: a line of JSON to each, which is also what a rerun skips."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, cast

from cave_magic import export
from cave_magic.errors import StoreError, UsageError
from cave_magic.events import Checked
from cave_magic.messages import Usage
from cave_magic.privacy import Redactor
from cave_magic.rollouts.outcome import Answer, Rollout
from cave_magic.store import checkpoints

_START = b'{"version": '


class Trajectories:
    """JSON cannot hold an answer object, so each is a checkpoint in a folder beside the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser().absolute()

    def finished(self, keys: Collection[str]) -> dict[str, Rollout]:
        """Also makes the file, so that one which cannot be written is known before any work."""
        found, whole = {}, 0
        with self._explained(), self._path.open("a+b") as file:
            file.seek(0)
            for line in file:
                if record := self._parsed(line):
                    whole += len(line)
                    if record["key"] in keys:
                        found[record["key"]] = self._rollout(record)
                    if not line.endswith(b"\n"):
                        whole += file.write(b"\n")
            file.truncate(whole)
        return found

    def add(self, key: str, rollout: Rollout) -> None:
        values = {f"answer {n}": a.value for n, a in enumerate(rollout.answers)}
        if values := {name: value for name, value in values.items() if value is not None}:
            checkpoints.save(
                self._values(key), values, (), project="", redactor=Redactor(values), extras={}
            )
        answers = [
            asdict(replace(answer, value=None)) | {"has_value": answer.value is not None}
            for answer in rollout.answers
        ]
        record = asdict(replace(rollout, answers=())) | {"answers": answers, "key": key}
        for entry, unused in [(record, "error"), *((answer, "value") for answer in answers)]:
            del entry[unused]
        with self._explained(), self._path.open("ab") as file:
            file.write(export.json_line(record | {"usage": asdict(rollout.usage)}).encode())

    def _parsed(self, line: bytes) -> dict[str, Any] | None:
        """None for a last line that was cut off."""
        try:
            record = json.loads(line)
        except ValueError:
            record = None
            if not line.endswith(b"\n") and _START.startswith(line[: len(_START)]):
                return None
        version = record.get("version") if isinstance(record, dict) and "key" in record else None
        if version == export.VERSION:
            return cast("dict[str, Any]", record)
        if isinstance(version, int) and version > export.VERSION:
            raise UsageError(f"{self._path} is in a newer format. Upgrade cave_magic.")
        raise UsageError(f"{self._path} holds something other than rollouts. Name a new file.")

    def _rollout(self, record: dict[str, Any]) -> Rollout:
        values: dict[str, object] = {}
        left_out: dict[str, str] = {}
        if any(answer["has_value"] for answer in record["answers"]):
            try:
                stored = checkpoints.load(self._values(record["key"]), project="", namespace={})
                values, left_out = stored.variables, stored.left_out
            except StoreError as error:
                left_out = {"it": str(error)}
        lacking = "; ".join(f"{name}: {cause}" for name, cause in left_out.items())
        answers = []
        for number, entry in enumerate(record["answers"]):
            checks = tuple(Checked(**check) for check in entry["checks"])
            answer = _built(Answer, entry, checks=checks, code=tuple(entry["code"]))
            answer = replace(answer, usage=Usage(**entry["usage"]))
            if lacking and entry["has_value"]:
                answer = answer.without_value(f"The answer was not stored whole ({lacking}).")
            answers.append(replace(answer, value=values.get(f"answer {number}")))
        lists = {name: tuple(record[name]) for name in ("replies", "earlier")}
        return _built(Rollout, record, answers=tuple(answers), **lists)

    def _values(self, key: str) -> str:
        return f"{self._path}.values{os.sep}{key}.cave"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Could not write {self._path}: {error.strerror}.") from error


def _built[T: (Answer, Rollout)](kind: type[T], record: dict[str, Any], **parts: Any) -> T:
    plain = {each.name: record[each.name] for each in fields(kind) if each.name in record}
    return kind(**plain | parts)
