"""An agent's models, kept so that each one's connection or engine is reused."""

import os

from cave_magic.protocols import Model
from cave_magic.providers.remote import RemoteModel
from cave_magic.providers.resolve import resolve_model
from cave_magic.settings import Cave

_PROVIDER_VARIABLES = ("ANTHROPIC_", "OPENAI_", "OLLAMA_", "CAVE_API_KEY")


class Pool:
    def __init__(self) -> None:
        self._models: dict[tuple[object, ...], Model] = {}

    def get(self, settings: Cave) -> Model:
        spec = settings.model
        # A client keeps the key that it began with, so a corrected key needs a new one.
        remote = spec is None or (isinstance(spec, str) and not spec.startswith("local"))
        names = (name for name in os.environ if name.startswith(_PROVIDER_VARIABLES))
        key = (
            remote and frozenset((name, os.environ[name]) for name in names),
            spec if isinstance(spec, str | None) else id(spec),
            id(settings.client),
            settings.base_url,
            settings.effort,
            settings.max_reply_tokens,
            settings.context_window,
            settings.small_model,
        )
        if key not in self._models:
            self._models[key] = resolve_model(spec, settings)
        return self._models[key]

    def for_summaries(self, settings: Cave) -> Model | None:
        if (spec := settings.summary_model) is None:
            return None
        return self.get(Cave(model=spec, client=settings.client, base_url=settings.base_url))

    def close(self) -> None:
        """A model or a client that the user built stays theirs to close."""
        while self._models:
            if isinstance(model := self._models.popitem()[1], RemoteModel):
                model.close()
