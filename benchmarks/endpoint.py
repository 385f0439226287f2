"""The Chat Completions endpoint behind a model spec, which every system then shares."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cave_magic.errors import CaveError
from cave_magic.events import Notice
from cave_magic.providers.local import catalog
from cave_magic.providers.local.engine import engine_for
from cave_magic.providers.resolve import resolve_model
from cave_magic.settings import Cave


@dataclass(frozen=True)
class Endpoint:
    url: str
    """Ends in /v1."""
    model: str
    key: str = "none"
    hosted: bool = False
    """Hosted models refuse sampling settings and stop sequences."""


@contextmanager
def serve(spec: str) -> Iterator[Endpoint]:
    provider, _, model = spec.partition(":")
    if provider == "local":
        with _engine(spec) as endpoint:
            yield endpoint
    elif provider == "compatible":
        yield Endpoint(_required("CAVE_BASE_URL"), model, os.environ.get("CAVE_API_KEY", "none"))
    elif provider == "ollama":
        host = os.environ.get("OLLAMA_HOST", "127.0.0.1:11434")
        yield Endpoint(f"{'' if '://' in host else 'http://'}{host}/v1", model)
    elif provider in ("anthropic", "openai"):
        key = _required(f"{provider.upper()}_API_KEY")
        yield Endpoint(f"https://api.{provider}.com/v1", model, key, hosted=True)
    else:
        raise SystemExit(f"Unknown model spec: {spec}")


def _required(variable: str) -> str:
    if not os.environ.get(variable):
        raise SystemExit(f"This model needs {variable} to be set.")
    return os.environ[variable]


@contextmanager
def _engine(spec: str) -> Iterator[Endpoint]:
    """The product's own engine, on the model as the product installs it."""
    model = resolve_model(spec, Cave())
    try:
        for event in model.prepare():
            if isinstance(event, Notice):
                print(event.text, file=sys.stderr)
    except CaveError as error:
        raise SystemExit(str(error)) from None
    source = model.name.removeprefix("local:")
    path = catalog.installed(source)
    assert path
    engine = engine_for(path)
    try:
        yield Endpoint(engine.url, Path(source).name, engine.key)
    finally:
        engine.stop()
