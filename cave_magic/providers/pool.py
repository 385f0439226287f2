"""An agent's models, kept so that each one's connection or engine is reused."""

from cave_magic.protocols import Model
from cave_magic.providers.resolve import resolve_model
from cave_magic.settings import Cave


class Pool:
    def __init__(self) -> None:
        self._models: dict[tuple[object, ...], Model] = {}

    def get(self, settings: Cave) -> Model:
        spec = settings.model
        key = (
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

    def close(self) -> None:
        while self._models:
            _, model = self._models.popitem()
            getattr(model, "close", lambda: None)()
