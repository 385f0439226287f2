"""What the model is told of a payload: types and field names, and none of its text or figures.

So a payload cannot instruct the model, and the code that comes back cannot quote one payload.
"""

import csv
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cave_magic.messages import Privacy
from cave_magic.runtime.describe import Labels, describe
from cave_magic.runtime.describe.frames import as_frame

_FIELD = re.compile(r"\w[\w.%()-]*( [\w.%()-]+){0,2}")
_FIELD_CHARACTERS = 32
_FIELDS = 40
_DEPTH = 3
_READ_BYTES = 1 << 20
_TOKENS = 400
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
PLAIN = (dict, list, tuple, set, str, bytes, int, float, bool, type(None))


def shape(name: str, value: object, privacy: Privacy, labels: Labels) -> str:
    if privacy == "values" and type(value) in PLAIN:
        return _plain(value, _DEPTH)[: 4 * _TOKENS]
    if privacy == "values" and (frame := as_frame(value)) and not all(map(_fits, frame.labels())):
        return f"{frame.library} {frame.class_name} with the columns {_listed(frame.labels())}"
    text = describe(name, value, privacy="schema", labels=labels, budget=_TOKENS)
    return text.partition(": ")[2]


def file_shape(path: Path, privacy: Privacy) -> str:
    text = f"the Path of the {'folder' if path.is_dir() else 'file'} {path.name!r}"
    suffix = path.suffix.lower()
    if privacy == "values" and suffix in (*_DELIMITERS, ".json"):
        with (
            suppress(OSError, csv.Error),
            path.open(encoding="utf-8-sig", errors="replace") as file,
        ):
            if suffix == ".json":
                return text + _as_json(file.read(_READ_BYTES), _DEPTH)[: 4 * _TOKENS]
            header = csv.reader([file.readline(_READ_BYTES)], delimiter=_DELIMITERS[suffix])
            return f"{text}, with the columns {_listed(next(header, []))}"
    return text


def _plain(value: object, depth: int) -> str:
    kind = type(value).__name__ if type(value) in PLAIN else "object"
    if depth and type(value) is dict:
        named = islice((item for item in value.items() if _fits(item[0])), _FIELDS)
        parts = [f"{key!r}: {_plain(item, depth - 1)}" for key, item in named]
        return "{" + ", ".join(parts + ["..."] * (len(parts) < len(value))) + "}"
    if depth and isinstance(value, list | tuple) and value:
        kinds = dict.fromkeys(_plain(item, depth - 1) for item in value[:3])
        return f"{kind} of {' or '.join(kinds)}"
    if isinstance(value, str | bytes):
        return kind + _as_json(value[:_READ_BYTES], depth)
    return kind if kind != "object" else type(value).__name__[:_FIELD_CHARACTERS]


def _as_json(text: str | bytes, depth: int) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict | list):
            return f" holding JSON: {_plain(parsed, depth)}"
    return ""


def _fits(key: object) -> bool:
    """Whether it is a field's name, rather than a sentence."""
    text = key.decode(errors="replace") if type(key) is bytes else key
    return type(text) is str and len(text) <= _FIELD_CHARACTERS and bool(_FIELD.fullmatch(text))


def _listed(names: Iterable[object]) -> str:
    return ", ".join(repr(name) if _fits(name) else "..." for name in islice(names, _FIELDS))
