"""Rollouts on real threads, process pools and a Dask cluster."""

import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import anthropic
import dask
import nbformat
import openai
import pytest
from distributed import Client, LocalCluster
from matplotlib import pyplot
from nbclient import NotebookClient

from cave_magic import Agent, CaveError, ScriptedModel, Task, ask_each, roll_out
from cave_magic.protocols import Traits
from tests.loopback import KEY, Loopback
from tests.support import answer, step

ROOT = Path(__file__).parents[2]
PATIENCE = 60


def each(inputs, code, executor, **options):
    model = ScriptedModel(answer(code))
    return ask_each("q", inputs, executor=executor, **{"model": model, "approve": "all", **options})


def processes(count=2):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["cave_magic.rollouts.jobs"])  # So that workers start at once.
    return ProcessPoolExecutor(count, context)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with (
        # Or a busy machine's slow restart would lose the worker for good.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, **options) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "processes", "client", "client's executor"])
def executor(request):
    if request.param.startswith("client"):
        client = request.getfixturevalue("cluster")
        yield client if request.param == "client" else client.get_executor()
    else:
        with ThreadPoolExecutor(2) if request.param == "threads" else processes() as pool:
            yield pool


def test_results_are_ordered_and_failures_kept_with_local_functions_and_classes(executor):
    @dataclass
    class Box:
        size: int

        def grown(self):
            return Box(self.size + 1)

    method, boxes = Box.grown, [Box(n) for n in range(5)]
    tasks = [
        Task(
            lambda box=box: {"box": box, "n": 1 // (box.size - 2)},
            "q",
            lambda variables: variables["_"].size % 2 == 0,
            returns=Box,
        )
        for box in boxes
    ]
    model = ScriptedModel(answer("box.size *= 3\nbox.grown()"))
    rollouts = roll_out(tasks, samples=2, executor=executor, model=model, approve=lambda _: True)
    assert [(r.name, r.sample) for r in rollouts] == [(n, s) for n in "01234" for s in (0, 1)]
    assert [r.value for r in rollouts[::2]] == [Box(1), Box(4), None, Box(10), Box(13)]
    assert [r.reward for r in rollouts[1::2]] == [0, 1, None, 1, 0]
    assert "ZeroDivisionError" in rollouts[4].error
    assert (Box.grown, boxes) == (method, [Box(n) for n in range(5)])


DIES_AT_3 = "import os\nif data == 3: os._exit(1)\ndata * 2"


def test_an_item_that_kills_its_worker_costs_no_other():
    with processes() as pool:
        rollouts = each(range(8), DIES_AT_3, pool)
        assert [r.value for r in each([1], "data", pool)] == [1]  # Though the pool is broken.
    assert [r.value for r in rollouts] == [0, 2, 4, None, 8, 10, 12, 14]
    assert ["worker died" in r.error for r in rollouts] == [n == 3 for n in range(8)]


def test_a_worker_that_is_killed_once_loses_nothing_and_repeats_nothing_finished(tmp_path):
    code = f"""import os, pathlib
with (mark := pathlib.Path({str(tmp_path)!r}, str(data))).open('a') as file: file.write('x')
if data == 2 and mark.read_text() == 'x': os.kill(os.getpid(), 9)
data"""
    with processes(1) as pool:
        assert [r.value for r in each(range(4), code, pool)] == [0, 1, 2, 3]
    assert [(tmp_path / name).read_text() for name in "0123"] == ["x", "x", "xx", "x"]


def test_on_dask_too_an_item_that_kills_its_worker_costs_no_other(cluster):
    def allow(dask_scheduler, failures):
        dask_scheduler.allowed_failures = failures

    cluster.run_on_scheduler(allow, failures=0)  # So that bystanders fail with it.
    rollouts = each(range(8), DIES_AT_3, cluster)
    cluster.run_on_scheduler(allow, failures=3)
    assert [r.value for r in rollouts] == [0, 2, 4, None, 8, 10, 12, 14]
    assert "worker died" in rollouts[3].error


def test_what_cannot_travel_costs_only_its_own_item():
    with processes(1) as pool:
        rollouts = each([threading.Lock(), 0, 1], "data or (n for n in [])", pool, check="True")
    assert "cannot be sent" in rollouts[0].error
    assert (rollouts[1].reward, "could not leave" in rollouts[1].message) == (1, True)
    assert rollouts[2].value == 1


CALLER = """
import os, sys, pandas as pd
from cave_magic import ScriptedModel, ask_each
def reply(request):
    print("asked", flush=True)
    if "stop" in request.messages[-1].text and sys.argv[1] == "die":
        os.kill(os.getpid(), 9)
    return "```python answer\\ndata.assign(n=len(tags))\\n```"
inputs = [pd.DataFrame({name: ["x", "y"], "v": [1.5, 2]}) for name in ("a", "b", "stop", "c")]
done = ask_each("q", inputs, shared={"tags": {"p", "q", "r"}}, check=lambda v: len(v["_"]) == 2,
                model=ScriptedModel(reply), approve="safe", out="t.jsonl")
print(*(each.value.columns[0] for each in done))
"""


def test_a_killed_caller_resumes_with_its_answer_objects(tmp_path):
    def call(how):
        command = [sys.executable, "-c", CALLER, how]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert call("die").returncode == -signal.SIGKILL
    assert call("live").stdout.split() == ["asked", "asked", "a", "b", "stop", "c"]
    assert len((tmp_path / "t.jsonl").read_text().splitlines()) == 4


class Wire(Executor):
    """Keeps the bytes that a real executor would send."""

    def __init__(self):
        self.sent = []

    def submit(self, *call):
        self.sent.append(pickle.dumps(call))
        work, *arguments = pickle.loads(self.sent[-1])
        (future := Future()).set_result(work(*arguments))
        return future


@pytest.mark.parametrize("model", ["anthropic:m", "openai:m", "compatible:m"])
def test_a_worker_takes_the_key_from_its_own_environment(monkeypatch, model):
    with Loopback(answer("data + 1")) as server:
        for name, value in (server.environment | {"CAVE_API_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("CAVE_MODEL", model)
        (rollout,) = ask_each("q", [1], executor=(wire := Wire()), approve="safe")
    assert (rollout.value, KEY.encode() in server.requests[0].raw) == (2, True)
    assert model.encode() in wire.sent[0]
    assert KEY.encode() not in wire.sent[0]


def test_whatever_holds_a_key_is_not_sent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    api_key, wire = "only-in-a-closure-42", Wire()
    client = openai.OpenAI(api_key="only-in-a-client-42")
    shaped = "sk-ant-" + "a1" * 12
    inputs = [KEY, {"deep": [shaped]}, lambda: api_key, lambda: client, dict(os.environ)]
    assert all("never sent" in rollout.error for rollout in each(inputs, "1", wire))
    for settings in (
        {"model": client},
        {"model": "m", "client": anthropic.Anthropic(api_key="only-in-a-client-42")},
        {"model": "compatible:m", "base_url": "http://me:only-in-an-address@127.0.0.1:9/v1"},
    ):
        with pytest.raises(CaveError, match="never sent"):
            each([1], "1", wire, **settings)
    assert wire.sent == []


def test_threads_can_use_a_client():
    with Loopback(default=answer("data")) as server, ThreadPoolExecutor(4) as pool:
        client = openai.OpenAI(api_key=KEY, base_url=f"{server.url}/v1")
        rollouts = each(range(8), "", pool, model="compatible:m", client=client)
    assert [rollout.value for rollout in rollouts] == list(range(8))


def test_steps_that_run_at_once_keep_their_output_and_all_reach_the_journal():
    barrier = threading.Barrier(8, timeout=PATIENCE)
    code = "print(f'<{data}>')\nbarrier.wait()\nprint(f'<{data}>')"
    model = ScriptedModel(step(code), "Done.")
    before = sys.stdout, list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        rollouts = each(range(24), "", pool, model=model, shared={"barrier": barrier}, memory=True)
    for number, rollout in enumerate(rollouts):
        assert f"<{number}>\n<{number}>" in rollout.messages[-2]["content"]
        assert rollout.messages[-2]["content"].count("<") == 2
    assert (sys.stdout, warnings.filters) == before
    assert len(Agent().journal.runs(limit=100)) == 24


@pytest.mark.parametrize("code", ["import matplotlib.pyplot as plt\n{}", "show_it(data)"])
def test_each_thread_draws_on_a_figure_of_its_own(code):
    def show_it(data):
        for _ in range(3):
            pyplot.plot([data])
            threading.Event().wait(0.002)

    def is_own(variables):
        return [line.get_ydata()[0] for line in pyplot.gca().lines] == [variables["data"]] * 3

    pyplot.switch_backend("agg")
    pyplot.close("all")
    drawing = "import time\nfor n in range(3): plt.plot([data]); time.sleep(0.002)"
    with ThreadPoolExecutor(4) as pool:
        options = {"shared": {"show_it": show_it}, "check": is_own, "feedback": False}
        rollouts = each(range(8), code.format(drawing), pool, **options)
    assert [rollout.reward for rollout in rollouts] == [1] * 8
    assert pyplot.get_fignums() == []


def test_no_model_is_shown_another_rollouts_figure():
    def reply(request):
        draws = "Draw" in request.messages[-1].text
        return step("plt.plot([1])\ntime.sleep(0.02)" if draws else "time.sleep(0.02)")

    pyplot.switch_backend("agg")
    model = ScriptedModel(reply, "Done.", traits=Traits(sees_images=True))
    variables = {"plt": pyplot, "time": __import__("time")}
    tasks = [Task(variables, question) for question in ["Draw", "Wait"] * 3]
    with ThreadPoolExecutor(4) as pool:
        rollouts = roll_out(tasks, executor=pool, model=model, approve="all")
    assert [json.dumps(r.messages).count("data:image/png") for r in rollouts] == [1, 0] * 3


def test_an_interrupt_stops_the_threads_and_keeps_what_has_finished():
    barrier = threading.Barrier(2, lambda: os.kill(os.getpid(), signal.SIGINT), PATIENCE)
    code = "import time\nif data:\n    barrier.wait()\n    while True: time.sleep(0.01)\n7"
    with ThreadPoolExecutor(2) as pool:
        rollouts = each(range(6), code, pool, shared={"barrier": barrier})
    assert [(r.value, "Stopped" in r.error) for r in rollouts] == [(7, False), *[(None, True)] * 5]


def test_a_timeout_stops_only_its_own_thread():
    with ThreadPoolExecutor(2) as pool:
        code = "import time\nwhile data: time.sleep(0.01)\n7"
        rollouts = each([1, 0, 0], code, pool, timeout=1, max_steps=1)
    assert [rollout.passed for rollout in rollouts] == [False, True, True]


def test_the_example_notebook_runs(tmp_path):
    book = nbformat.read(ROOT / "notebooks/rollouts.ipynb", 4)
    check = """assert [each.reward for each in rollouts] == [1, 1, 0, 0]
assert {each.name: each.value for each in answers} == {"North": 30, "South": 70}
assert (len(trajectories), len(orders)) == (4, 4)"""
    book.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(book, resources={"metadata": {"path": tmp_path}}).execute()
