"""Whether a model is usable, found without a download, a token or an unconfirmed contact."""

from cave_magic.errors import CaveError
from cave_magic.protocols import Model
from cave_magic.providers.consent import awaits_consent, how_to_name
from cave_magic.providers.local.model import LocalModel
from cave_magic.providers.remote import RemoteModel


def diagnose(model: Model) -> tuple[bool, str]:
    if isinstance(model, RemoteModel) and awaits_consent(model):
        return True, (
            f"{model.name} was found, not named, so {model.destination} has not been contacted. "
            f"Your first question will ask you to confirm it. {how_to_name(model)}"
        )
    if not isinstance(model, RemoteModel | LocalModel):
        return True, f"{model.name} is your own Model object, and is not checked."
    try:
        return True, f"{model.name}: {model.check()}"
    except CaveError as error:
        return False, f"{model.name}: {error}"
