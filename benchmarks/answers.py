"""Ask each system the same questions of the same model, and report what was right and its cost.

Generated code runs on this machine without approval, in a scratch folder.
Run the same command again to resume. The results file keeps every prompt, reply and answer.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from benchmarks import environments, sets
from benchmarks.endpoint import serve
from benchmarks.meter import Meter
from benchmarks.report import report
from benchmarks.systems import MAX_STEPS, SYSTEMS
from benchmarks.tasks import Scorer, read_lines, scorers
from benchmarks.worker import NOTHING, Worker
from cave_magic import Task

Job = tuple[str, Task]


def _options(arguments: list[str] | None) -> argparse.Namespace:
    def listed(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="python -m benchmarks.answers", description=__doc__)
    add = parser.add_argument
    add("--model", default="local", help="a model spec (default: local)")
    add("--sets", type=listed, default=["everyday"], help=",".join(sets.SETS))
    add("--systems", type=listed, default=["cave_magic", "plain"], help=",".join(SYSTEMS))
    add("--data", type=lambda text: Path(text).resolve(), help="holds dabench/ and bfcl/")
    add("--sample", type=int, help="a fixed sample of this many questions from each set")
    add("--only", type=listed, default=[], help="ids, patterns (cars-*) or kinds (plot, easy)")
    add("--seconds", type=float, default=600, help="time limit of one question (default: 600)")
    add("--reply-tokens", type=int, default=512, help="cap on one reply (default: 512)")
    add("--out", type=Path, required=True, help="the results, as lines of JSON")
    add("--report", action="store_true", help="print the report of --out, and run nothing")
    options = parser.parse_args(arguments)
    if unknown := (set(options.sets) - set(sets.SETS)) | (set(options.systems) - set(SYSTEMS)):
        parser.error(f"unknown set or system: {', '.join(sorted(unknown))}")
    if options.report and not options.out.exists():
        parser.error(f"there are no results in {options.out}")
    return options


def _pending(options: argparse.Namespace) -> dict[str, list[Job]]:
    results = read_lines(options.out) if options.out.exists() else []
    if any(
        (r["model"], r["reply_tokens"]) != (options.model, options.reply_tokens) for r in results
    ):
        raise SystemExit(f"{options.out} is of another model or reply cap. Name a new file.")
    done = {(result["system"], result["id"]) for result in results}
    jobs = [
        (name, task)
        for name in options.sets
        for task in sets.select(sets.load(name, options.data), options.only, options.sample)
    ]
    if not jobs:
        raise SystemExit("No question matches.")
    return {
        system: [
            (name, task)
            for name, task in jobs
            if (system, scorers(task)[-1].id) not in done
            and not (name in sets.OF_FUNCTIONS and system in environments.PEERS)
        ]
        for system in options.systems
    }


def _run(
    system: str, jobs: list[Job], meter: Meter, options: argparse.Namespace
) -> Iterator[list[dict[str, Any]]]:
    """The results of each task in turn."""
    python, jobs = environments.python_for(system), list(jobs)
    shared = {"system": system, "model": options.model, "reply_tokens": options.reply_tokens}
    where = {"url": meter.url, "model": meter.endpoint.model}
    data = options.data and str(options.data)
    with tempfile.TemporaryDirectory(prefix="cave-benchmark-") as folder:
        scratch = Path(folder)
        while jobs:
            with closing(
                Worker(python, system, scratch, environments.variables(scratch))
            ) as worker:
                while jobs and worker.process.poll() is None:
                    name, task = jobs.pop(0)
                    first = scorers(task)[0].id
                    if worker.request(600, set=name, task=first, data=data, **where) is None:
                        raise SystemExit(
                            f"{system} did not start:\n{worker.log.read_text()[-2000:]}"
                        )
                    results = [
                        _ask(worker, turn.question, scorer, meter, options.seconds)
                        for turn, scorer in zip(task.turns, scorers(task), strict=True)
                    ]
                    yield [{"set": name} | shared | result for result in results]


def _ask(
    worker: Worker, question: str, scorer: Scorer, meter: Meter, limit: float
) -> dict[str, Any]:
    start = time.perf_counter()
    seen = worker.request(limit, question=question) or NOTHING | {
        "error": "The conversation ran out of time, or its process died.",
        "seconds": time.perf_counter() - start,
    }
    calls = meter.take()
    if meter.fault:
        raise SystemExit(f"The model's server failed: {meter.fault}\nRun again to resume.")
    right, expected, answer = seen.get("verdict") or scorer.judge(seen)
    return {
        "id": scorer.id,
        "kind": scorer.kind,
        "right": right,
        "question": question,
        "expected": _brief(expected),
        "answer": _brief(answer),
        "error": seen.get("error"),
        "code": seen.get("code"),
        "replies": [call.reply for call in calls],
        "calls": len(calls),
        "tokens": sum(call.input_tokens + call.output_tokens for call in calls),
        "cached_tokens": sum(call.cached_tokens for call in calls),
        "output_tokens": sum(call.output_tokens for call in calls),
        "seconds": round(seen["seconds"], 3),
        "last_prompt": calls[-1].prompt[-20_000:] if calls else "",
    }


def _brief(value: Any) -> Any:
    """Long lists cut short, for reading."""
    if isinstance(value, dict):
        return {key: _brief(item) for key, item in value.items() if key != "row_numbers"}
    if isinstance(value, list):
        return [*map(_brief, value[:12]), *([f"… {len(value)} in all"] if value[12:] else [])]
    return value[:2000] if isinstance(value, str) else value


def _measure(options: argparse.Namespace) -> None:
    pending = {system: jobs for system, jobs in _pending(options).items() if jobs}
    if not pending:
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        serve(options.model) as endpoint,
        Meter(endpoint, MAX_STEPS, options.reply_tokens) as meter,
        options.out.open("a", encoding="utf-8") as out,
        Progress(*columns, console=Console(stderr=True)) as progress,
    ):
        for system, jobs in pending.items():
            bar = progress.add_task(system, total=sum(len(task.turns) for _, task in jobs))
            for results in _run(system, jobs, meter, options):
                out.writelines(json.dumps(result) + "\n" for result in results)
                out.flush()
                progress.advance(bar, len(results))


def main(arguments: list[str] | None = None) -> None:
    options = _options(arguments)
    if not options.report:
        _measure(options)
    print(report(read_lines(options.out) if options.out.exists() else []))


if __name__ == "__main__":
    main()
