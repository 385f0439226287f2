"""What the journal costs: `python -m benchmarks.journal [ENTRIES ...]`.

It exits with 1 if the size grows faster than the conversation, or a chain does not verify.
"""

import argparse
import sqlite3
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from cave_magic import events
from cave_magic.messages import Message, Request, Usage
from cave_magic.privacy import Redactor
from cave_magic.steps import Outcome, Step
from cave_magic.store.journal import Journal
from cave_magic.transcript import RunRecord, StepRecord

ENTRIES_PER_RUN = 9
RUNS_PER_CONVERSATION = 50
USAGE = Usage(1, 2_000, 1_500, 80, 0.002)


@contextmanager
def fresh() -> Iterator[Journal]:
    with TemporaryDirectory() as folder:
        redact = Redactor({}).redact
        with closing(Journal(Path(folder), project="p", redact=redact, days=lambda: 90)) as journal:
            yield journal


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def converse(journal: Journal, numbers: range) -> list[float]:
    """Writes one conversation of one-step runs, and gives the seconds of each write."""
    conversation, times = uuid.uuid4().hex, []
    messages: tuple[Message, ...] = ()
    for n in numbers:
        run, question = uuid.uuid4().hex, f"Which region grew fastest in week {n}?"
        code = f"orders[orders.week == {n}].groupby('region').amount.sum().nlargest(5)"
        reply, seen = f"```python answer\n{code}\n```", f"north {n * 17}.25\n" * 10
        step = Step(
            uuid.uuid4().hex, 1, code, True, state="allowed", outcome=Outcome("ok", 1, seen)
        )
        messages += (Message("user", f"{seen}\n{question}"),)
        for event in (
            events.RunStarted(run, question, "model", "this machine", "values"),
            events.RequestSent(Request("Answer with code. " * 100, messages, conversation)),
            events.Replied(reply, "", "", USAGE),
            events.StepProposed(step),
            events.StepDecided(step),
            events.StepFinished(step),
            events.Observed(seen),
            events.RunFinished(events.Result("answered", text=seen, usage=USAGE)),
        ):
            times.append(seconds(partial(journal.write, conversation, event)))
        steps = (StepRecord(code, "ok", True, seen),)
        record = RunRecord(
            run, n, question, "model", "values", "answered", steps=steps, usage=USAGE
        )
        times.append(seconds(partial(journal.finish, conversation, record)))
        messages += (Message("assistant", reply),)
    return times


def bare_insert(folder: Path) -> float:
    with closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as bare:
        bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=1; CREATE TABLE t (a)")
        insert = partial(bare.execute, "INSERT INTO t VALUES (?)", ("x" * 400,))
        return median(seconds(insert) for _ in range(500))


def speed(entries: int) -> bool:
    runs, times = range(max(1, entries // ENTRIES_PER_RUN)), []
    with fresh() as journal:
        for start in runs[::RUNS_PER_CONVERSATION]:
            times += converse(journal, runs[start : start + RUNS_PER_CONVERSATION])
        typical = median(times)
        print(
            f"{len(times):,} entries: a write takes {typical * 1e3:.3f} ms, "
            f"{typical / bare_insert(journal.path.parent):.1f} times a bare insert "
            f"(99th percentile {quantiles(times, n=100)[-1] * 1e3:.2f} ms)"
        )
        readings: dict[str, Callable[[], object]] = {
            "list the latest": journal.runs,
            "search, no match": partial(journal.runs, "nowhere"),
            "total usage": journal.usage,
            "verify": journal.verify,
        }
        for name, reading in readings.items():
            print(f"  {name}: {seconds(reading) * 1e3:.1f} ms")
        return journal.verify().ok


def growth() -> bool:
    shares = []
    for length in (50, 100, 200):
        with fresh() as journal:
            converse(journal, range(length))
            journal.close()
            shares.append(journal.path.stat().st_size / length)
        print(f"a conversation of {length} questions: {shares[-1]:,.0f} bytes a question")
    return shares[-1] <= 1.1 * shares[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", nargs="*", type=int, default=[1_000, 100_000])
    passed = [*map(speed, parser.parse_args().entries), growth()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
