"""The systems that are compared. Each is imported only in the environment that has it."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Protocol

from cave_magic import Task

MAX_STEPS = 3
SYSTEMS = {
    "cave_magic": "product:Product",
    "plain": "plain:Plain",
    "json": "json_agent:JsonAgent",
    "cave-agent": "peers:CaveAgent",
    "smolagents": "peers:Smolagents",
    "pandasai": "peers:PandasAI",
    **{
        f"no-{technique}": f"ablations:{technique}"
        for technique in ("examples", "grammar", "repairs", "objections", "doubts")
    },
}


class System(Protocol):
    """One conversation."""

    @property
    def variables(self) -> dict[str, Any]:
        """The variables as they are now."""

    def ask(self, question: str) -> Any:
        """An object or words; the product's is an `Answer`. Raises if the run failed."""


def find(name: str) -> Callable[..., System]:
    system: Callable[..., System] = resolve_name(f"{__name__}.{SYSTEMS[name]}")
    return system


def start(name: str, task: Task, url: str, model: str) -> System:
    """The product is given the task. Any other system gets only its variables."""
    assert callable(task.namespace)
    is_ours = SYSTEMS[name].startswith(("product:", "ablations:"))
    return find(name)(task if is_ours else task.namespace(), url, model)
