"""The phrases that the panel, the saved output and the terminal share."""

import time
from collections.abc import Iterable, Sequence

from cave_magic.events import Checked, Progress, RunStarted
from cave_magic.messages import Request, Usage
from cave_magic.steps import Step
from cave_magic.transcript import RunRecord

NOT_COMPUTED = "Not computed: no code ran for this answer, so check any figure in it."
UNDONE = "Undone: what this run changed has been taken back."
REPLAYED = ("Replayed with no model call", "--fresh asks again")


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def one_line(text: str, most: int = 60) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count / 1e3:.1f} kB"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def replaying(approved_at: float) -> str:
    return f"Replaying the code that was approved on {moment(approved_at)}."


def ending(run: RunRecord) -> str:
    if run.undone:
        return "undone"
    replayed = run.replayed and run.stop_reason == "answered"
    return "replayed" if replayed else run.stop_reason.replace("_", " ")


def tokens(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return f"{usage.total_tokens:,} tokens{cached}"


def cost(usage: Usage) -> str:
    if usage.cost is None:
        return "price unknown"
    if usage.cost == 0:
        return "no cost"
    return f"${usage.cost:.2f}" if usage.cost >= 0.1 else f"${max(usage.cost, 0.0001):.4f}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def destination(place: str) -> str:
    return f"data {'stays on' if place == 'this machine' else 'goes to'} {place}"


def request(sent: Request | None) -> str:
    if sent is None:
        return "Nothing has been sent."
    parts = [f"──── system ────\n{sent.system}"]
    for message in sent.messages:
        parts.append(f"──── {message.role} ────\n{message.text}")
        parts += [f"──── image: {image.media_type} ────" for image in message.images]
    return "\n\n".join(parts)


def footer(started: RunStarted, usage: Usage) -> list[str]:
    parts = [*filter(None, [started.agent]), started.model, destination(started.destination)]
    if started.privacy == "schema":
        parts.append("schema only")
    return [*parts, tokens(usage), cost(usage)] if usage.calls else parts


def progress(job: Progress) -> str:
    return f"{job.label} {job.done / job.total:.0%}" if job.total else job.label


def state(step: Step, *, over: bool) -> tuple[str, str]:
    """A step's state in words, and its tone: waiting, busy, good, bad or quiet."""
    if step.outcome:
        if step.outcome.status == "ok":
            unasked = " unasked" if step.state == "allowed" else ""
            took = f" in {duration(step.outcome.seconds)}" if step.outcome.seconds >= 0.1 else ""
            return f"Ran{unasked}{took}", "good"
        ending = {"failed": "Failed", "timed_out": "Timed out", "interrupted": "Stopped"}
        undone = "rolled back" if step.effects.safe else "rolled back where possible"
        return f"{ending[step.outcome.status]}, {undone}", "bad"
    if step.state == "denied":
        return "Denied by policy", "bad"
    if step.state == "rejected":
        return "Rejected", "quiet"
    if step.state == "proposed":
        return ("Not run", "quiet") if over else ("Waiting for you", "waiting")
    return ("Stopped", "bad") if over else ("Running", "busy")


def checks(judged: Iterable[Checked]) -> list[str]:
    return [f"Check {'passed' if each.passed else 'failed'}: {each}" for each in judged]
