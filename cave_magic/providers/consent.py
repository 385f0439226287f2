"""A key in the environment may be there for another tool, so using it needs one confirmation."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from cave_magic.errors import UsageError
from cave_magic.protocols import Model
from cave_magic.providers.remote import RemoteModel
from cave_magic.settings import home


def require_consent(model: Model, confirm: Callable[[str], bool] | None) -> None:
    """Return only if this model was named, or its use has been confirmed."""
    if not isinstance(model, RemoteModel) or not awaits_consent(model):
        return
    found = f"No model is named, but credentials for {model.provider} were found."
    if confirm is None:
        raise UsageError(f"{found} Nobody can confirm their use here.\n{how_to_name(model)}")
    if not confirm(
        f"{found} Use {model.name}, billed to that account? This sends to {model.destination}: "
        "your questions, your recent cells and errors, the names, types and shapes of your "
        "variables and, unless privacy is set to schema, sample values, step outputs and figures. "
        "A yes is remembered."
    ):
        raise UsageError(f"Nothing was sent to {model.destination}.\n{how_to_name(model)}")
    model.needs_consent = False
    # Where nothing can be stored, the answer still holds for this model.
    with suppress(OSError):
        _record(model).parent.mkdir(parents=True, exist_ok=True)
        _record(model).touch()


def awaits_consent(model: RemoteModel) -> bool:
    model.needs_consent = model.needs_consent and not _record(model).exists()
    return model.needs_consent


def how_to_name(model: Model) -> str:
    return (
        f"Name a model with -m, Cave.model or CAVE_MODEL: {model.name}, "
        "or local to keep everything on this machine."
    )


def _record(model: RemoteModel) -> Path:
    return home() / "consent" / f"{model.provider}@{quote(model.destination, safe='')}"
