"""From a model spec to a Model. Imports no SDK, and uses no network."""

from typing import Any

from cave_magic.errors import UsageError, did_you_mean
from cave_magic.protocols import Model
from cave_magic.providers import address
from cave_magic.providers.anthropic_messages import AnthropicModel
from cave_magic.providers.compatible import CompatibleModel, OllamaModel
from cave_magic.providers.local import catalog
from cave_magic.providers.local.model import LocalModel
from cave_magic.providers.openai_responses import OpenAIModel
from cave_magic.providers.remote import Options, RemoteModel
from cave_magic.settings import Cave

DEFAULT_IDS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.2-sol"}
REMOTE_MODELS: dict[str, type[RemoteModel]] = {
    "anthropic": AnthropicModel,
    "openai": OpenAIModel,
    "compatible": CompatibleModel,
    "ollama": OllamaModel,
}
PROVIDERS = (*REMOTE_MODELS, "local")
FORMS = "A model is anthropic:ID, openai:ID, compatible:ID, ollama:ID, local or local:REPO_OR_PATH."


def resolve_model(spec: object, settings: Cave) -> Model:
    client = settings.client
    if spec is not None and not isinstance(spec, str):
        if isinstance(spec, Model) and not isinstance(spec, type):
            return spec
        spec, client = None, spec
    options = Options(
        settings.effort, settings.max_reply_tokens, settings.context_window, settings.small_model
    )
    spec = (spec or "").strip()
    provider, _, model_id = (part.strip() for part in spec.partition(":"))

    if provider == "local":
        sources = (catalog.normalize(model_id),) if model_id else catalog.DEFAULT_MODELS
        return LocalModel(sources, options)
    if client is not None and provider != "ollama":
        if provider not in PROVIDERS:
            provider, model_id = _sdk_of(client), spec  # A bare ID, which may hold colons.
        return _with_client(provider, model_id, client, options)
    if not spec:
        return _found(options)
    if provider not in PROVIDERS:
        raise UsageError(f"Unknown model {spec!r}.{_suggestion(spec)}\n{FORMS}")
    return REMOTE_MODELS[provider](_id(provider, model_id), _url(provider, settings), options)


def _found(options: Options) -> Model:
    model: RemoteModel
    if address.anthropic_is_configured():
        model = AnthropicModel(DEFAULT_IDS["anthropic"], address.anthropic_url(), options)
    elif address.openai_is_configured():
        model = OpenAIModel(DEFAULT_IDS["openai"], address.openai_url(), options)
    else:
        return LocalModel(catalog.DEFAULT_MODELS, options)
    model.needs_consent = True
    return model


def _with_client(provider: str, model_id: str, client: Any, options: Options) -> Model:
    sdk = _sdk_of(client)
    if (sdk == "anthropic") != (provider == "anthropic"):
        raise UsageError(
            f"Cave.client is an {sdk} client, which cannot serve {provider}:{model_id}. "
            f"Name an {sdk}: model, or set Cave.client = None."
        )
    url = str(client.base_url).rstrip("/")
    return REMOTE_MODELS[provider](_id(provider, model_id), url, options, client)


def _sdk_of(client: object) -> str:
    for kind in type(client).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in DEFAULT_IDS and kind.__name__ == "SyncAPIClient":
            return package
        if package in DEFAULT_IDS and kind.__name__ == "AsyncAPIClient":
            name = type(client).__name__
            raise UsageError(f"{name} is asynchronous. Use {name.replace('Async', '')} instead.")
    raise UsageError(
        f"A {type(client).__name__} is not a model spec, a Model, "
        f"or a client of the Anthropic or OpenAI SDK.\n{FORMS}"
    )


def _id(provider: str, model_id: str) -> str:
    if not model_id and provider not in DEFAULT_IDS:
        raise UsageError(f"Say which model: {provider}:ID, with an ID that the server lists.")
    return model_id or DEFAULT_IDS[provider]


def _url(provider: str, settings: Cave) -> str:
    if provider == "anthropic":
        return address.anthropic_url()
    if provider == "openai":
        return address.openai_url()
    if provider == "ollama":
        return address.ollama_url()
    if not settings.base_url:
        raise UsageError(
            "A compatible: model needs its server's address. "
            "Set CAVE_BASE_URL or Cave.base_url, such as http://localhost:8080/v1."
        )
    return address.checked(settings.base_url, "CAVE_BASE_URL or Cave.base_url")


def _suggestion(spec: str) -> str:
    lowered = spec.lower()
    for start, provider in (("claude", "anthropic"), ("gpt", "openai")):
        if lowered.startswith(start) and ":" not in spec:
            return f" Did you mean {provider}:{spec}?"
    if lowered.endswith(".gguf") and not lowered.startswith("local"):
        return f" Did you mean local:{spec}?"
    prefix, _, rest = spec.partition(":" if ":" in spec else "/")
    nearest = did_you_mean(prefix.lower(), PROVIDERS)
    return nearest.replace("?", f":{rest}?") if rest else nearest
