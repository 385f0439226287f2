"""Puts one system through the overhead scenes, in an IPython shell with pandas loaded."""

import json
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import systems

LOADS = {
    "%%cave": "%load_ext cave_magic",
    "Agent": "from cave_magic import Agent",
    "cave-agent": "from cave_agent import CaveAgent",
    "smolagents": "from smolagents import CodeAgent",
    "pandasai": "import pandasai",
}
COUNT = [("How many orders are there?", "len(df)")]
CONVERSATION = [
    *COUNT,
    ("What is the average price?", "df['price'].mean()"),
    ("Total quantity by region?", "df.groupby('region')['quantity'].sum()"),
    ("Which of them is largest?", "df.groupby('region')['quantity'].sum().idxmax()"),
    ("How many orders were returned?", "df['returned'].sum()"),
    ("What share is that?", "df['returned'].mean()"),
    ("When was the latest order?", "df['date'].max()"),
    ("Show the three dearest orders.", "df.nlargest(3, 'price')"),
    ("Mean discount for each product?", "df.groupby('product')['discount'].mean()"),
    ("How many customers are there?", "df['customer_id'].nunique()"),
]
# Each is a new conversation: rows, columns and questions.
SCENES = {
    "cold": (1_000, 10, COUNT),
    "small": (1_000, 10, COUNT),
    "large": (10_000_000, 10, COUNT),
    "traced": (10_000_000, 10, COUNT),
    "wide": (100, 10_000, COUNT),
    "conversation": (1_000, 10, CONVERSATION),
}


def orders(rows: int, columns: int) -> pd.DataFrame:
    random = np.random.default_rng(0)

    def one_of(*labels: str) -> Any:
        return pd.Series(labels).array.take(random.integers(0, len(labels), rows))

    data = {
        "order_id": np.arange(rows),
        "customer_id": random.integers(0, 500, rows),
        "date": np.datetime64("2025-01-01", "ns") + random.integers(0, 365, rows).astype("m8[D]"),
        "region": one_of("north", "south", "east", "west"),
        "product": one_of("desk", "chair", "lamp", "shelf", "rug"),
        "quantity": random.integers(1, 10, rows),
        "price": random.uniform(5, 500, rows).round(2),
        "discount": random.uniform(0, 0.3, rows).round(2),
        "weight": random.uniform(1, 40, rows).round(1),
        "returned": random.random(rows) < 0.05,
    }
    extra = {f"feature_{i}": random.random(rows) for i in range(columns - len(data))}
    return pd.DataFrame(data | extra, copy=False)


def _begin(name: str, shell: Any, url: str) -> Callable[[str], Any]:
    """Start a conversation, and return the way to ask in it."""

    def by_magic(question: str) -> Any:
        shell.run_cell(f"%%cave --fresh --approve all --into answer\n{question}").raise_error()
        return shell.user_ns.pop("answer")

    if name == "%%cave":
        shell.run_line_magic("cave", "reset")
        return by_magic
    variables = {"df": shell.user_ns["df"]}
    if name == "Agent":
        from cave_magic import Agent

        agent = Agent(variables, approve="all", max_steps=systems.MAX_STEPS)
        return lambda question: agent.run(question).value
    settings: dict[str, Any] = {
        "cave-agent": {"with_columns": False},  # Its smallest request.
    }
    return systems.find(name)(variables, url, "scripted", **settings.get(name, {})).ask


def main(name: str, url: str, out: str) -> None:
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    shell.run_cell("import pandas as pd").raise_error()
    before = time.process_time()
    shell.run_cell(LOADS[name]).raise_error()
    figures: dict[str, Any] = {"load": time.process_time() - before}
    for scene, (rows, columns, questions) in SCENES.items():
        frame = shell.user_ns["df"] = orders(rows, columns)
        if scene == "traced":
            tracemalloc.start()
        start = time.time()
        ask = _begin(name, shell, url)
        answers = [ask(question) for question, _ in questions]
        figures[scene] = [start, time.time()]
        if scene == "traced":
            figures["memory"] = tracemalloc.get_traced_memory()[1] / frame.memory_usage().sum()
            tracemalloc.stop()
        if str(answers[0]) != str(rows):
            raise SystemExit(f"{name} answered {answers[0]!r} in the scene {scene!r}, not {rows}.")
    Path(out).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
