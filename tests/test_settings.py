import openai
from traitlets.config import Config

from cave_magic import ScriptedModel
from cave_magic.settings import Cave


def test_configured_objects_are_used_themselves_and_not_copied():
    model, client = ScriptedModel(), openai.OpenAI(api_key="none")
    settings = Cave()
    settings.update_config(Config(Cave={"model": model, "client": client, "max_steps": 2}))
    assert (settings.model, settings.client, settings.max_steps) == (model, client, 2)
