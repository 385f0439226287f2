"""The shell that `benchmarks.wide` runs its cases in, and the inputs that it grows."""

import asyncio
import queue
import random
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import cave_magic
from benchmarks.journal import ENTRIES_PER_RUN, RUNS_PER_CONVERSATION, converse
from benchmarks.replay import reply
from cave_magic import Agent, Role, ScriptedModel
from cave_magic.messages import Request
from cave_magic.notebook.bridge import Bridge
from cave_magic.notebook.extension import Extension
from cave_magic.notebook.services import serve
from cave_magic.protocols import Traits
from cave_magic.transcript import CellAddress

_IMPORTED = {"asyncio": asyncio, "CellAddress": CellAddress}
_WORDS = "revenue refund region churn invoice margin quarter shipment vendor stock fiscal tax"
WORDS = _WORDS.split()


def prose(words: int, seed: int = 0) -> str:
    chance = random.Random(seed)
    pick = partial(chance.choice, WORDS)
    return " ".join(
        f"{pick()}{chance.randrange(2_000)}" if n % 4 else f"{pick()}." for n in range(words)
    )


def mixed(rows: int, columns: int = 12) -> pd.DataFrame:
    numbers = np.random.default_rng(0).integers(0, 500, rows)
    notes = pd.Series([prose(25, n) for n in range(500)]).take(numbers).array
    kinds = [
        numbers,
        numbers / 7,
        pd.Categorical.from_codes(numbers % len(WORDS), WORDS),
        pd.to_datetime(numbers, unit="D"),
        pd.array(numbers, "Int64"),
        numbers > 9,
    ]
    others = {f"{WORDS[n % 12]}_{n}": kinds[n % len(kinds)] for n in range(columns - 2)}
    return pd.DataFrame({"amount": numbers, "note": notes, **others})


def records(rows: int) -> list[dict[str, Any]]:
    return [{"amount": n, "city": WORDS[n % 12], "tags": [n, "x"]} for n in range(rows)]


class World:
    """A shell with the extension loaded, in a folder and a CAVE_HOME of its own."""

    def __init__(self, folder: Path, size: int, url: str) -> None:
        self.folder, self.size, self.sized, self.change = folder, size, range(size), PANDAS
        self.text = ""
        config = Config(HistoryManager={"enabled": False})
        self.shell = InteractiveShell.instance(config=config)
        self.extension = extension = Extension(self.shell)
        extension.install()
        self.bridge = extension.bridge = Bridge(extension)
        self.model = ScriptedModel(traits=Traits(context_window=32_000), chunk_size=64)
        self.model.replies, self.model.requests = deque([_obey] * 20_000), deque(maxlen=1)
        self.batch = {"model": ScriptedModel(_obey), "approve": "safe", "progress": False}
        self.task = cave_magic.Task({"cart": []}, "Do: cart.append(1)", check="cart == [1]")
        self.agent, settings = extension.agent, extension.settings
        settings.model, settings.approve, settings.skills_home = self.model, "all", str(folder)
        settings.roles, settings.max_tokens = [Role("auditor", "Audit.")], 10**9
        settings.base_url = url
        self.shell.user_ns["data"] = mixed(1_000)

    def panel(self, action: str, **details: str) -> None:
        serve(self.extension, self.bridge, {"action": action, **details})

    def complete(self, typed: str) -> None:
        with provisionalcompleter():
            list(self.shell.Completer.completions(typed, len(typed)))

    def fire(self) -> None:
        items = queue.Queue[int]()
        deque(map(items.put, self.sized))
        watch = self.agent.watch(items, "Do: event + 1")
        answered = self.agent.serve(until=lambda: watch.answered == self.size, timeout=120)
        assert answered, watch.message
        watch.cancel()

    def case(self, line: str, n: int) -> Callable[[], object]:
        run = next((run.id for run in self.agent.runs), "")
        watch = next((watch.number for watch in self.agent.watches), 0)
        blanks = {"n": n, "size": self.size, "change": self.change, "run": run, "watch": watch}
        for name, value in blanks.items():
            line = line.replace(f"{{{name}}}", str(value))
        if line.startswith("%%"):
            return partial(self.shell.run_cell_magic, "cave", line[6:], "\n")
        if line.startswith("%"):
            return partial(self.shell.run_line_magic, "cave", line[6:])
        names = _IMPORTED | globals() | {name: getattr(self, name) for name in dir(self)}

        def call() -> None:
            result = eval(line, names)
            assert getattr(result, "stop_reason", "answered") == "answered", result.message

        return call


async def drain(events: Any) -> list[object]:
    return [event async for event in events]


def _obey(request: Request) -> str:
    return reply(request.messages[-1].text.rpartition("Do: ")[2].partition("\n")[0])


def holding(make: Callable[[int], object], change: str) -> Callable[[World], None]:
    def build(world: World) -> None:
        world.shell.user_ns["data"], world.change = make(world.size), change

    return build


def variables(world: World) -> None:
    makers = [int, partial(prose, 20), lambda _: mixed(50), lambda _: records(20), np.ones]
    world.shell.user_ns.update({f"{WORDS[n % 12]}{n}": makers[n % 5](n) for n in world.sized})


def turns(world: World) -> None:
    world.model.traits = Traits(context_window=4_000)  # So that what is sent stops growing.
    world.agent.settings.summary_model = ScriptedModel(*["They counted."] * world.size * 3)
    for n in world.sized:
        world.case(f"%%cave {prose(12, n)}? Do: total = len(data) + {n}", n)()


def journal(world: World) -> None:
    runs = range(world.size // ENTRIES_PER_RUN)
    for start in runs[::RUNS_PER_CONVERSATION]:
        converse(world.agent.journal, runs[start : start + RUNS_PER_CONVERSATION])


def memories(world: World) -> None:
    for n in world.sized:
        world.agent.remember(prose(16, n), name=f"fact-{n}" if n % 2 else None)


def skills(world: World) -> None:
    for n in world.sized:
        (folder := Path(f".agents/skills/skill-{n}/references")).mkdir(parents=True)
        (folder / "more.md").write_text(prose(500, n))
        front = f"---\nname: skill-{n}\ndescription: {prose(30, n)}\n---\n"
        (folder.parent / "SKILL.md").write_text(front + prose(500, n))
    world.agent.settings.skills_home = str(world.folder / "home")
    world.agent.trust()


def team(world: World) -> None:
    world.shell.user_ns["clerk"] = Agent(role=Role("clerk", "You add."))


def words(world: World) -> None:
    Path("text.md").write_text(text := prose(world.size), encoding="utf-8")
    world.text = text


def cells(world: World) -> None:
    for n in world.sized:
        world.shell.run_cell(f"total = len(data) + {n}\ntotal", store_history=True)


class Axis(NamedTuple):
    usual: int
    groups: str
    build: Callable[[World], None] = lambda world: None
    grows: str = ""
    """What the cases call it, or EVERY if each question has to look at all of it."""


def _indexed(rows: int) -> pd.DataFrame:
    return mixed(rows).set_index(["region_2", "churn_3"])


def _with_secrets(rows: int) -> pd.DataFrame:
    tokens = [f"{n * 0x9E3779B97F4A7C15 % 16**16:016x}" for n in range(rows)]
    return mixed(rows).assign(api_token=tokens)


def _polars(rows: int, columns: int = 12) -> pl.DataFrame:
    return pl.from_pandas(mixed(rows, columns))


PANDAS = "data['amount'] = data['amount'] + 1"
POLARS = "data[0, 'amount'] = data[0, 'amount'] + 1"
EVERY = "every"
DATA = partial(Axis, groups="ask data", grows="data")
AXES = {
    "rows": Axis(100_000, "ask data options", holding(mixed, PANDAS), "data"),
    "rows, MultiIndex": DATA(100_000, build=holding(_indexed, PANDAS)),
    "rows, with a secret column": DATA(100_000, build=holding(_with_secrets, PANDAS)),
    "rows, Arrow": DATA(
        100_000, build=holding(lambda n: _polars(n).to_arrow(), "data = data.slice(1)")
    ),
    "items in an array": DATA(1_000_000, build=holding(np.ones, "data[0] += 1")),
    "words in a string": DATA(20_000, build=holding(prose, "data += '.'")),
    "rows, Polars": DATA(100_000, build=holding(_polars, POLARS)),
    "columns": DATA(1_000, build=holding(partial(mixed, 200), PANDAS), grows=EVERY),
    "columns, Polars": DATA(1_000, build=holding(partial(_polars, 200), POLARS), grows=EVERY),
    "records in a list": DATA(5_000, build=holding(records, "data[0]['amount'] += 1")),
    "records in a dict": DATA(
        5_000, build=holding(lambda n: dict(enumerate(records(n))), "data[0]['amount'] += 1")
    ),
    "variables": DATA(100, build=variables, grows=EVERY),
    "turns": Axis(50, "ask conversation", turns, "turns"),
    "earlier cells": Axis(100, "ask", cells),
    "journal entries": Axis(10_000, "ask journal", journal, "journal"),
    "memories": Axis(1_000, "ask memory", memories, "memories"),
    "skills": Axis(20, "ask skills", skills, EVERY),
    "checks": Axis(10, "checks", grows="checks"),
    "sub-agent calls": Axis(5, "team", team, "calls"),
    "firings": Axis(20, "watch", grows="firings"),
    "rollouts": Axis(4, "rollouts", grows="rollouts"),
    "words in a question": Axis(500, "question", words, "words"),
    "words in a reply": Axis(500, "reply", words, "words"),
    "printed lines": Axis(5_000, "output", grows="lines"),
    "statements in a step": Axis(100, "step", grows="statements"),
    "words in a document": Axis(5_000, "document", words, "words"),
}
KEPT = journal, memories
"""Slow to build, so a copy stays in the fixtures' folder."""
