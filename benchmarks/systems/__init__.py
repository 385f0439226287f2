"""The systems that are compared. Each is imported only in the environment that has it."""

from pkgutil import resolve_name
from typing import Any, Protocol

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

    def __init__(self, variables: dict[str, Any], url: str, model: str) -> None: ...

    @property
    def variables(self) -> dict[str, Any]:
        """The variables as they are now."""

    def ask(self, question: str) -> Any:
        """The answer object, or else the answer in words. Raises if the run failed."""


def find(name: str) -> type[System]:
    system: type[System] = resolve_name(f"{__name__}.{SYSTEMS[name]}")
    return system
