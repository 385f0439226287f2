"""From what the user names to the source that it stands for."""

import os
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from pathlib import Path

from cave_magic.errors import UsageError, did_you_mean
from cave_magic.runtime.describe.frames import as_frame
from cave_magic.runtime.workspace import Workspace
from cave_magic.triggers.sources import File, Name, Queue, Source
from cave_magic.triggers.streams import Stream


def source_for(given: object, workspace: Workspace) -> Source:
    if isinstance(given, str):
        return _named(given, workspace)
    if isinstance(given, os.PathLike):
        return _file(os.fspath(given))
    label = getattr(given, "__name__", None) if _yields(given) else None
    label = label if isinstance(label, str) else type(given).__name__
    if _is_queue(given):
        return Queue(given, label)
    whole = isinstance(given, Mapping | bytes) or as_frame(given) or hasattr(given, "__array__")
    if whole or not isinstance(given, Iterable | AsyncIterable):
        raise UsageError(
            f"A {type(given).__name__} cannot be watched. "
            "Give a variable's name as a string, a path, a queue or an iterable."
        )
    return Stream(given, label)


def _named(text: str, workspace: Workspace) -> Source:
    namespace = workspace.namespace
    if text in namespace:
        value = namespace[text]
        if not (_is_queue(value) or _yields(value) or isinstance(value, os.PathLike)):
            return Name(text, namespace)
        source = source_for(value, workspace)
        source.label = text if source.has_items else source.label
        return source
    if not text or (text.isidentifier() and not os.path.exists(text)):
        nearest = did_you_mean(text, workspace.variables())
        raise UsageError(f"There is no variable or file {text!r} to watch.{nearest}")
    return _file(text)


def _file(text: str) -> File:
    path = Path(text).expanduser().absolute()
    if not os.path.isdir(path.parent):
        raise UsageError(f"{text} cannot be watched: there is no folder {path.parent}.")
    if not os.path.exists(path) and {"*", "?"} & set(path.name):
        raise UsageError(f"{text} is a pattern. Watch one file, or its folder.")
    return File(path, text)


def _is_queue(value: object) -> bool:
    return hasattr(type(value), "get_nowait")


def _yields(value: object) -> bool:
    return isinstance(value, Iterator | AsyncIterable)
