"""A code-writing agent in your live Jupyter kernel: `%load_ext cave_magic`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cave_magic.agent import Agent as Agent
    from cave_magic.calls import activate_skill as activate_skill
    from cave_magic.calls import forget as forget
    from cave_magic.calls import recall as recall
    from cave_magic.calls import relate as relate
    from cave_magic.calls import remember as remember
    from cave_magic.calls import skill_file as skill_file
    from cave_magic.errors import CaveError as CaveError
    from cave_magic.events import Result as Result
    from cave_magic.notebook.extension import current as current
    from cave_magic.providers.scripted import ScriptedModel as ScriptedModel
    from cave_magic.roles import Role as Role
    from cave_magic.rollouts.batch import ask_each as ask_each
    from cave_magic.rollouts.batch import roll_out as roll_out
    from cave_magic.rollouts.outcome import Rollout as Rollout
    from cave_magic.rollouts.task import Task as Task
    from cave_magic.rollouts.task import Turn as Turn
    from cave_magic.runtime.describe import register_describer as register_describer
    from cave_magic.runtime.policy import Rule as Rule
    from cave_magic.steps import Decision as Decision
    from cave_magic.steps import Step as Step
    from cave_magic.triggers import Watch as Watch

# Imported on first use, so that loading the extension costs next to nothing.
_HOMES = {
    "Agent": "agent",
    "CaveError": "errors",
    "Decision": "steps",
    "Result": "events",
    "Role": "roles",
    "Rollout": "rollouts.outcome",
    "Rule": "runtime.policy",
    "ScriptedModel": "providers.scripted",
    "Step": "steps",
    "Task": "rollouts.task",
    "Turn": "rollouts.task",
    "Watch": "triggers",
    "activate_skill": "calls",
    "ask_each": "rollouts.batch",
    "current": "notebook.extension",
    "forget": "calls",
    "load_ipython_extension": "notebook.extension",
    "recall": "calls",
    "register_describer": "runtime.describe",
    "relate": "calls",
    "remember": "calls",
    "roll_out": "rollouts.batch",
    "skill_file": "calls",
    "unload_ipython_extension": "notebook.extension",
}
if not TYPE_CHECKING:
    __all__ = [name for name in _HOMES if not name.endswith("_extension")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
