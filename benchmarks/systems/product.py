"""cave_magic, called as its users call it."""

from typing import Any

from benchmarks.systems import MAX_STEPS
from cave_magic import Agent


class Product:
    def __init__(self, variables: dict[str, Any], url: str, model: str, **settings: Any) -> None:
        self.variables = variables
        self.code: list[str] = []
        self.agent = Agent(
            variables,
            model=f"compatible:{model}",
            base_url=url,
            approve="all",
            max_steps=MAX_STEPS,
            **settings,
        )

    def ask(self, question: str) -> Any:
        result = self.agent.run(question)
        self.code = [step.code for step in result.steps]
        if result.stop_reason != "answered":
            raise RuntimeError(f"{result.stop_reason}: {result.message}")
        return result.text if result.value is None else result.value
