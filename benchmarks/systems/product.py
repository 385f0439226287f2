"""cave_magic, run and scored by its own rollouts, a turn at a time so that each is metered."""

from typing import Any

from benchmarks.systems import MAX_STEPS
from benchmarks.tasks import scorers
from cave_magic import Task
from cave_magic.rollouts.attempt import Attempt, Site


class Product:
    def __init__(self, task: Task, url: str, model: str, **settings: Any) -> None:
        where = {"model": f"compatible:{model}", "base_url": url}
        limits = {"approve": "all", "max_steps": MAX_STEPS}
        self._attempt = Attempt(task, Site(), where | limits | settings)
        self._scorers = iter(scorers(task))
        self.variables = self._attempt.agent.namespace
        self.code: list[str] = []

    def ask(self, question: str) -> Any:
        answer, scorer = self._attempt.ask_next(), next(self._scorers)
        self.code = list(answer.code)
        if not scorer.verdict or answer.stop_reason not in ("answered", "check_failed"):
            raise RuntimeError(f"{answer.stop_reason}: {answer.message}")
        return answer
