"""What a server says of its model. Each kind of server says it in another place."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cave_magic.protocols import Traits

Json = dict[str, Any]
Probe = Callable[..., Json]

SMALL_PARAMETERS = 5e9
# What Ollama and LM Studio give a model unless they are told otherwise.
ASSUMED_WINDOW = 4096
SECONDS_TO_LOAD = 600


@dataclass(frozen=True)
class Server:
    traits: Traits = field(default_factory=Traits)
    truncates: bool = False
    """It drops the start of a prompt that is too long, and says nothing."""
    no_thinking: Json = field(default_factory=dict)
    """What a request adds to turn thinking off."""
    is_ollama: bool = False
    """And it runs the model itself."""
    relays: bool = False
    """Ollama passes this model's requests on to its hosted service."""

    def window(self, chosen: int | None) -> int | None:
        """A setting overrides the server's word, unless it would have prompts cut short."""
        stated = self.traits.context_window
        if self.truncates:
            return min(filter(None, (chosen, stated)), default=ASSUMED_WINDOW)
        return chosen or stated


def entries(listing: Json, key: str = "data") -> list[Json]:
    return [entry for entry in listing.get(key) or [] if isinstance(entry, dict)]


def find(listed: list[Json], model_id: str) -> Json:
    if len(listed) == 1 and _is_llama_cpp(listed[0]):
        return listed[0]  # It serves its one model under any name.
    return next((entry for entry in listed if _is_named(entry.get("id"), model_id)), {})


def identify(probe: Probe, root: str, model_id: str, listed: list[Json]) -> Server:
    entry = find(listed, model_id)
    if _is_llama_cpp(entry):
        return _llama_cpp(probe, root, entry)
    if window := entry.get("max_model_len") or entry.get("context_length"):
        return Server(Traits(window, _lists_images(entry)))
    return _lm_studio(probe, root, model_id) or ollama(probe, root, model_id) or Server()


def ollama(probe: Probe, root: str, model_id: str) -> Server | None:
    running = probe(f"{root}/api/ps")
    if "models" not in running:
        return None
    shown = probe(f"{root}/api/show", {"model": model_id})
    facts = shown.get("model_info") or {}
    if relays := bool(shown.get("remote_host")):
        window = next((n for key, n in facts.items() if key.endswith(".context_length")), None)
    elif not (window := ollama_window(running, model_id)):
        # Only a loaded model has a window. A request with no prompt loads it.
        probe(f"{root}/api/generate", {"model": model_id, "stream": False}, SECONDS_TO_LOAD)
        window = ollama_window(probe(f"{root}/api/ps"), model_id)
    size = (shown.get("details") or {}).get("parameter_size")
    capabilities = shown.get("capabilities") or []
    small = _is_small(facts.get("general.parameter_count") or _count(size))
    return Server(
        Traits(window, "vision" in capabilities, small),
        truncates=True,
        no_thinking={"reasoning_effort": "none"} if "thinking" in capabilities else {},
        is_ollama=not relays,
        relays=relays,
    )


def ollama_window(running: Json, model_id: str) -> int | None:
    for model in entries(running, "models"):
        if _is_named(model.get("name") or model.get("model"), model_id):
            return model.get("context_length")
    return None


def _is_named(name: object, model_id: str) -> bool:
    return str(name).lower() in (model_id.lower(), f"{model_id.lower()}:latest")


def _is_llama_cpp(entry: Json) -> bool:
    return entry.get("owned_by") == "llamacpp" or "n_ctx" in (entry.get("meta") or {})


def _llama_cpp(probe: Probe, root: str, entry: Json) -> Server:
    meta = entry.get("meta") or {}
    window, sees_images = meta.get("n_ctx"), _lists_images(entry)
    if not window or "architecture" not in entry:
        properties = probe(f"{root}/props")
        window = window or (properties.get("default_generation_settings") or {}).get("n_ctx")
        sees_images = sees_images or bool((properties.get("modalities") or {}).get("vision"))
    return Server(
        Traits(window or None, sees_images, _is_small(meta.get("n_params")), takes_grammar=True),
        no_thinking={"chat_template_kwargs": {"enable_thinking": False}},
    )


def _lm_studio(probe: Probe, root: str, model_id: str) -> Server | None:
    for entry in entries(probe(f"{root}/api/v0/models")):
        if entry.get("id") == model_id:
            most = entry.get("max_context_length") or ASSUMED_WINDOW
            window = entry.get("loaded_context_length") or (most if most < ASSUMED_WINDOW else None)
            return Server(Traits(window, entry.get("type") == "vlm"), truncates=True)
    return None


def _lists_images(entry: Json) -> bool:
    return "image" in ((entry.get("architecture") or {}).get("input_modalities") or [])


def _count(size: str | None) -> float | None:
    """From a size such as 3.2B."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([KMBT])", size or "")
    return float(match[1]) * 1000 ** ("KMBT".index(match[2]) + 1) if match else None


def _is_small(parameters: float | None) -> bool:
    return parameters is not None and 0 < parameters < SMALL_PARAMETERS
