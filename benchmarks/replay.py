"""A replayed cell against its code alone, as ratios in one run: `python -m benchmarks.replay`.

Each case runs through `Agent`, and through the magic in a real kernel. It exits with 1 if a ratio
is over the limit.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from jupyter_client.manager import start_new_kernel

from cave_magic import Agent, ScriptedModel
from cave_magic.transcript import CellAddress

LIMIT = 1.2
ROUNDS = 9
SETUP = """\
import numpy as np, pandas as pd, time
def frame(rows):
    chance = np.random.default_rng(0)
    numbers = {f"c{n}": chance.random(rows) for n in range(9)}
    return pd.DataFrame({"group": chance.integers(0, 50, rows), **numbers})
def rounds_in(seconds):
    start = time.process_time()
    sum(range(2_000_000))
    return int(2_000_000 * seconds / (time.process_time() - start))
small, large, rounds = frame(1_000), frame(5_000_000), rounds_in(0.1)
"""
CASES = {
    "100 ms of code": "total = sum(range(rounds))\nsmall['c0'].mean()",
    "5 million rows": "large.groupby('group').std()",
}


def compare(alone: Callable[[], object], replayed: Callable[[], object]) -> tuple[float, float]:
    """Seconds for the code alone, and the ratio. They take turns, so that load hits both alike."""

    def seconds(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    pairs = [(seconds(alone), seconds(replayed)) for _ in range(ROUNDS)]
    return median(first for first, _ in pairs), median(second / first for first, second in pairs)


def reply(code: str) -> str:
    return f"```python answer\n{code}\n```"


def through_agent() -> dict[str, tuple[float, float]]:
    namespace: dict[str, Any] = {}
    exec(SETUP, namespace)

    def measure(question: str, code: str) -> tuple[float, float]:
        agent = Agent(namespace, model=ScriptedModel(reply(code)), approve="safe")
        agent.run(question, cell=CellAddress())

        def replay() -> None:
            result = agent.run(question, cell=CellAddress())
            assert result.replayed and result.stop_reason == "answered", result.message

        return compare(lambda: exec(code, namespace), replay)

    return {question: measure(question, code) for question, code in CASES.items()}


def through_magic(folder: str) -> dict[str, tuple[float, float]]:
    manager, client = start_new_kernel(cwd=folder)

    def execute(source: str) -> None:
        answer = client.execute_interactive(source, allow_stdin=False, output_hook=lambda _: None)
        assert answer["content"]["status"] == "ok", answer["content"]

    def measure(question: str, code: str) -> tuple[float, float]:
        # With one reply, a cell that did not replay would fail.
        execute(f"cave_magic.current().settings.model = cave_magic.ScriptedModel({reply(code)!r})")
        execute(cell := f"%%cave -y\n{question}")
        return compare(lambda: execute(code), lambda: execute(cell))

    try:
        execute(f"%load_ext cave_magic\nimport cave_magic\n{SETUP}")
        return {question: measure(question, code) for question, code in CASES.items()}
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CAVE_HOME"] = os.environ["IPYTHONDIR"] = folder
        ratios = []
        for route, measure in (("Agent", through_agent), ("magic", lambda: through_magic(folder))):
            for case, (seconds, ratio) in measure().items():
                ratios.append(ratio)
                verdict = f"{'within' if ratio <= LIMIT else 'OVER'} {LIMIT}"
                print(f"{route}, {case} ({seconds * 1000:.0f} ms alone): {ratio:.2f}  {verdict}")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
