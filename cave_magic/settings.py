"""Every setting and its default: `%config Cave.NAME = ...`, or `Agent(NAME=...)`."""

import os
import typing
from pathlib import Path

from traitlets import Any, Bool, Callable, Enum, Float, Int, List, Unicode, Union, default
from traitlets.config import Config, Configurable

_LIVE_OBJECTS = "model client approve summary_model memory_embedder memory_store role roles"


def home() -> Path:
    """The folder of all stored data. It may not exist yet."""
    from platformdirs import user_data_path

    return Path(os.environ.get("CAVE_HOME") or user_data_path("cave_magic")).expanduser()


class Cave(Configurable):
    """Settings of cave_magic."""

    model = Any(help="A model spec, an SDK client or a Model. Default: CAVE_MODEL.").tag(
        config=True
    )
    client = Any(help="Your own Anthropic or OpenAI SDK client, used for `model`.").tag(config=True)
    base_url = Unicode(help="Where `compatible:` models are. Default: CAVE_BASE_URL.").tag(
        config=True
    )
    effort = Unicode(help="Reasoning effort, in the provider's own words.").tag(config=True)
    max_reply_tokens = Int(None, allow_none=True, min=1, help="Cap on one reply.").tag(config=True)
    context_window = Int(
        None, allow_none=True, min=512, help="The model's window, if its server does not say."
    ).tag(config=True)
    small_model = Bool(
        None, allow_none=True, help="Give the help that small models need. Default: by size."
    ).tag(config=True)
    summary_model = Any(help="The model that summarises old turns. Default: `model`.").tag(
        config=True
    )

    instructions = Unicode(help="Standing instructions for the model.").tag(config=True)
    role = Any(help="A Role, or the name of one, to answer as.").tag(config=True)
    roles = List(Any(), help="The Roles that can be named.").tag(config=True)
    approve = Union(
        [Enum(["ask", "safe", "all"]), Callable()],
        default_value="ask",
        help="ask, safe, all, or a function from a Step to a bool or a Decision.",
    ).tag(config=True)
    rules = List(Any(), help="Policy rules, each a Rule or a function.").tag(config=True)
    privacy = Enum(
        ["values", "schema"], "values", help="schema sends names, types and shapes only."
    ).tag(config=True)

    max_steps = Int(8, min=1, help="Model replies in one run.").tag(config=True)
    max_tokens = Int(200_000, min=1, help="Uncached tokens in one run.").tag(config=True)
    max_depth = Int(3, min=0, help="Levels of sub-agents below a run.").tag(config=True)
    timeout = Float(
        None,
        allow_none=True,
        min=0.001,
        help="Seconds for one step. Default: none if a person approved it, otherwise 300.",
    ).tag(config=True)
    undo_memory = Int(
        None, allow_none=True, min=0, help="Bytes that undo may hold. Default: a quarter of RAM."
    ).tag(config=True)

    journal = Bool(True, help="Keep a journal of every run.").tag(config=True)
    journal_days = Float(90, min=0.01, help="How long the journal keeps an entry.").tag(config=True)
    trace_content = Bool(False, help="Put prompts and code in trace spans.").tag(config=True)
    approved_file = Unicode(
        help="A reviewed file of approved code to replay from. Default: CAVE_APPROVED."
    ).tag(config=True)

    memory = Bool(True, help="Keep and use memory.").tag(config=True)
    memory_embedder = Any(help="`local` or an Embedder, to search memory by meaning.").tag(
        config=True
    )
    memory_store = Any(help="A Store, such as QdrantStore. Default: SQLite.").tag(config=True)
    skills_home = Unicode(
        help="The home folder, as far as skills go. Default: CAVE_SKILLS_HOME, or else ~."
    ).tag(config=True)

    def _load_config(
        self, cfg: Config, section_names: list[str] | None = None, traits: typing.Any = None
    ) -> None:
        """traitlets deep-copies what it loads, which breaks a client and detaches a model."""
        plain = Config(self._find_my_config(cfg))
        objects = {name: plain.pop(name) for name in _LIVE_OBJECTS.split() if name in plain}
        super()._load_config(Config(Cave=plain), section_names, traits)
        for name, value in objects.items():
            setattr(self, name, value)

    @default("approved_file")
    def _approved_file_from_environment(self) -> str:
        return os.environ.get("CAVE_APPROVED", "")

    @default("skills_home")
    def _skills_home_from_environment(self) -> str:
        return os.environ.get("CAVE_SKILLS_HOME") or "~"

    @default("model")
    def _model_from_environment(self) -> str | None:
        return os.environ.get("CAVE_MODEL") or None

    @default("base_url")
    def _base_url_from_environment(self) -> str:
        return os.environ.get("CAVE_BASE_URL", "")
