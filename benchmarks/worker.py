"""Runs one system in a process of its own, which can be ended when it runs out of time."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import sets, systems
from benchmarks.tasks import Scorer, as_json, calls_made, figures_drawn, open_figures, scorers

NOTHING: dict[str, Any] = {"value": None, "figure": None, "checked": None, "calls": []}


class Worker:
    """The runner's side. A question and its answer are each a line of JSON."""

    def __init__(self, python: str, system: str, scratch: Path, variables: dict[str, str]) -> None:
        self.log = scratch / "worker.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [python, "-m", __name__, system],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=scratch,
                env=variables,
                text=True,
            )

    def request(self, seconds: float, **message: Any) -> dict[str, Any] | None:
        """None if the process ran out of time or died."""
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is not None:
            return None
        timer = threading.Timer(seconds, self.process.kill)
        timer.start()
        try:
            print(json.dumps(message), file=self.process.stdin, flush=True)
            line = self.process.stdout.readline()
        finally:
            timer.cancel()
        if line.endswith("\n"):
            return dict(json.loads(line))
        self.close()
        return None

    def close(self) -> None:
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()


def _stay_on_this_machine(event: str, arguments: tuple[Any, ...]) -> None:
    """A guard against telemetry, and against code that downloads its table. It is no sandbox."""
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError("The benchmark has no network.")


def _answer(system: systems.System, question: str, scorer: Scorer) -> dict[str, Any]:
    """The product's rollout gives a verdict. Of any other answer, the runner is the judge."""
    seen = dict(NOTHING)
    calls_made.clear()
    try:
        with open_figures(figures_drawn):
            start = time.perf_counter()
            try:
                value = system.ask(question)
            finally:
                seen["seconds"] = time.perf_counter() - start - scorer.seconds
            if scorer.verdict:
                seen["verdict"] = value.passed, *scorer.verdict[1:]
            else:
                seen |= scorer.see(value, system.variables)
    except (Exception, SystemExit) as error:
        seen |= NOTHING | {"error": "".join(traceback.format_exception_only(error)).strip()[:500]}
    return seen | {"calls": calls_made, "code": getattr(system, "code", None)}


def main(name: str) -> None:
    # Generated code may print and read, so the standard streams are taken out of its way.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.addaudithook(_stay_on_this_machine)
    scratch, load = os.getcwd(), cache(sets.load)
    for message in map(json.loads, requests):
        reply = {}
        if "task" in message:
            os.chdir(tempfile.mkdtemp(dir=scratch))
            os.environ["CAVE_HOME"] = tempfile.mkdtemp(dir=scratch)
            tasks = load(message["set"], message["data"] and Path(message["data"]))
            task = next(task for task in tasks if scorers(task)[0].id == message["task"])
            system = systems.start(name, task, message["url"], message["model"])
            waiting = iter(scorers(task))
        else:
            reply = _answer(system, message["question"], next(waiting))
        print(json.dumps(as_json(reply)), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
