"""Saving and loading, from end to end."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cave_magic.errors import CaveError, StoreError
from cave_magic.privacy import Redactor
from cave_magic.privacy.shapes import redact_shapes
from cave_magic.store.checkpoints import container, places, unpickling
from cave_magic.store.checkpoints.pickling import Rules, dump_all
from cave_magic.store.checkpoints.screening import screen
from cave_magic.transcript import RunRecord


@dataclass(frozen=True)
class Saved:
    location: str
    names: tuple[str, ...]
    left_out: dict[str, str]
    """The reason for each variable, or part of one such as `users['password']`."""
    size: int


@dataclass(frozen=True)
class Checkpoint:
    variables: dict[str, object]
    runs: tuple[RunRecord, ...]
    extras: dict[str, object]
    left_out: dict[str, str]
    """What was not saved, and what cannot be rebuilt here."""


def save(
    name: str,
    variables: Mapping[str, object],
    runs: Sequence[RunRecord],
    *,
    project: str,
    redactor: Redactor,
    extras: dict[str, object],
    namespace: Mapping[str, object] | None = None,
) -> Saved:
    """Write a checkpoint. An earlier one of that name is replaced only by a complete new one.

    `namespace` is the one that `variables` were picked from, if they are not the whole of it.
    """
    with _explained("save", name):
        place = places.locate(name, project)
        with place.replacing() as file:
            redactor.refresh()
            rules = Rules(variables if namespace is None else namespace, redactor)
            kept, left_out = screen(variables, rules)
            entries = {("variable", key): value for key, value in kept.items()}
            entries |= {("extra", key): value for key, value in extras.items()}
            writer = container.Writer(file)
            buffers, failures = dump_all(entries, writer, rules)
            left_out |= {key: reason for (_, key), reason in failures.items()}
            left_out = {redactor.redact(k): redactor.redact(v) for k, v in left_out.items()}
            names = [key for key in {**variables, **kept} if key in kept and key not in left_out]
            manifest = {
                "entries": [entry for entry in entries if entry not in failures],
                "names": names,
                "left_out": left_out,
                "runs": [run.with_text(redactor.redact).to_json() for run in runs],
            }
            size = writer.finish(buffers, manifest, places.signing_key())
    return Saved(place.location, tuple(names), left_out, size)


def load(name: str, *, project: str, namespace: dict[str, Any], trust: bool = False) -> Checkpoint:
    """Read a checkpoint. Its functions take `namespace` as their globals; nothing is bound."""
    with _explained("load", name):
        place = places.locate(name, project)

        def read() -> container.Contents:
            with place.reading() as file:
                return container.read(file, place.location, None if trust else places.signing_key())

        manifest, loaded, failures = unpickling.load_all(read, namespace)
        return Checkpoint(
            {
                key: loaded["variable", key]
                for key in manifest["names"]
                if ("variable", key) in loaded
            },
            tuple(map(RunRecord.from_json, manifest["runs"])),
            {key: value for (kind, key), value in loaded.items() if kind == "extra"},
            manifest["left_out"] | {key: reason for (_, key), reason in failures.items()},
        )


@contextmanager
def _explained(action: str, name: str) -> Iterator[None]:
    try:
        yield
    except CaveError:
        raise
    except Exception as error:  # Each file system has exceptions of its own.
        cause = str(error) or type(error).__name__
        message = f"Could not {action} the checkpoint {os.fspath(name)}: {cause}"
        raise StoreError(redact_shapes(message)) from error
