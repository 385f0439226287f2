"""Plays a recorded run again with no network, and says where today's run differs.

The model hands over the code that really ran, after any repair or edit, and never code that was
turned down. So no approval mode can run what the user once rejected.
"""

import re
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from cave_magic.errors import ProviderError, UsageError
from cave_magic.events import (
    Event,
    ModelEvent,
    Notice,
    Progress,
    Result,
    StreamEnded,
    TextDelta,
)
from cave_magic.messages import Request, Usage
from cave_magic.protocols import Model, Traits
from cave_magic.steps import Change
from cave_magic.store.erasure import ERASED
from cave_magic.store.journal.bodies import Body, describe
from cave_magic.store.journal.journal import Journal
from cave_magic.store.journal.reading import Entry

_EXCERPT = 80
# A small window shortens longer observations, in a way that playback cannot repeat.
_NEVER_SHORTENED = 300
_NO_ENDING = {"stop_reason": "interrupted", "message": ""}
_LEFT_OUT = {
    "rejected": "was rejected",
    "denied": "was denied by policy",
    "timed_out": "ran out of time",
    "interrupted": "was stopped",
}


@dataclass
class _Step:
    decided: Body
    reply: str
    ran: Body | None = None
    observed: str = ""

    @property
    def fate(self) -> str:
        state: str = self.ran["status"] if self.ran else self.decided["state"]
        return "interrupted" if state in ("approved", "allowed") else state


def playback(journal: Journal, run_id_prefix: str) -> Playback:
    return Playback(journal.entries(run_id_prefix), journal.redact)


class Playback:
    """Ask `question` of `model` with `options`, and pass every event to `listen`."""

    def __init__(self, entries: list[Entry], redact: Callable[[str], str]) -> None:
        self.run_id = entries[0].run_id
        last = {entry.kind: entry.data for entry in entries}
        if "started" not in last:
            raise UsageError(f"The start of run {self.run_id[:8]} has expired, so it cannot play.")
        record = last.get("record", {})
        steps, closing = _steps(entries)
        self.question: str = last["started"]["question"]
        self.options: dict[str, Any] = {
            "into": record.get("into"),
            "only": record.get("scope"),
            "privacy": last["started"]["privacy"],
            "max_steps": len(steps) + 1,
        }
        self.model: Model = _RecordedModel(self._reply, _notices(steps))
        self.divergence: str | None = None
        """The first point at which today's run differs from the record."""
        self._redact = redact
        self._ending: Body = last.get("finished") or record or _NO_ENDING
        self._closing = closing or record.get("prose", "")
        self._tight = any(entry.request and entry.request.max_tokens for entry in entries)
        self._waiting = deque(step for step in steps if step.fate not in _LEFT_OUT)
        self._step: _Step | None = None
        self._derailed = self._played_out = False

    def listen(self, event: Event) -> None:
        kind, today = describe(event, self._redact) or ("", {})
        if kind == "finished":
            self._compare_ending(today)
        elif self._step:
            self._compare_step(self._step, kind, today)

    def conclude(self, result: Result) -> Result:
        """A model cannot end a run as rejected or stopped, so this restores such an ending."""
        if self._played_out and result.stop_reason == "provider_error":
            return replace(result, stop_reason=self._ending["stop_reason"])
        return result

    def _reply(self) -> str:
        answered = self._ending["stop_reason"] == "answered"
        if self._derailed:
            raise ProviderError(f"Playback stopped. {self.divergence} Ask the question again.")
        if self._waiting:
            self._step = step = self._waiting.popleft()
            if step.decided["redacted"] or ERASED in step.decided["code"]:
                self._derail(f"Part of step {step.decided['number']} was redacted or erased.")
                return self._reply()
            return _fenced(step, final=answered and not (self._waiting or self._closing))
        if not answered:
            self._played_out = True
            ending = self._ending["stop_reason"].replace("_", " ")
            raise ProviderError(
                f"The record ends here: {ending}. {self._ending['message']}".strip()
            )
        if self.divergence or not self._closing:
            return "The recorded answer is left out, since it was written about other results."
        return self._closing

    def _compare_step(self, step: _Step, kind: str, today: Body) -> None:
        assert step.ran
        name = f"Step {step.decided['number']}"
        if kind == "withheld":
            self._derail(f"{name} cannot run today: {today['reason']}")
        elif kind == "decided" and today["state"] in _LEFT_OUT:
            self._derail(f"{name} ran then, but {_LEFT_OUT[today['state']]} today.")
        elif kind == "decided":
            self._compare(f"{name}'s code", step.decided["code"].strip(), today["code"].strip())
        elif kind == "ran":
            for (what, then), now in zip(
                _facts(step.ran).items(), _facts(today).values(), strict=True
            ):
                self._compare(f"{name}'s {what}", then, now)
            # Later steps were written for the state that this one left.
            self._derailed |= today["status"] != step.ran["status"]
        elif kind == "observed" and step.ran["has_value"] and not step.decided["final"]:
            text = today["text"]
            # The record may have more lines: word of an edit, or a hint for a small model.
            same = f"\n{text}\n" in f"\n{step.observed}\n"
            if step.observed and not same and not (self._tight and len(text) > _NEVER_SHORTENED):
                self._compare(f"{name}'s result", step.observed, text)

    def _compare_ending(self, today: Body) -> None:
        if not self._played_out:
            self._compare("The ending", self._ending["stop_reason"], today["stop_reason"])
            if "text" in self._ending:
                self._compare("The answer", self._ending["text"], today["text"])

    def _compare(self, what: str, then: str, now: str) -> None:
        if then == now or self.divergence:
            return
        pairs = zip_longest(then.split("\n"), now.split("\n"))
        old, new = (line or "" for line in next(pair for pair in pairs if pair[0] != pair[1]))
        alike = next((n for n, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
        start = max(0, alike - _EXCERPT // 2)
        old, new = old[start : start + _EXCERPT], new[start : start + _EXCERPT]
        self.divergence = f"{what} differs: it was {old!r}, and today it is {new!r}."

    def _derail(self, cause: str) -> None:
        self.divergence = self.divergence or cause
        self._derailed = True


@dataclass
class _RecordedModel:
    reply: Callable[[], str]
    notices: list[Notice]
    name = "playback"
    destination = "this machine"

    def prepare(self) -> Generator[Notice | Progress, None, Traits]:
        yield from self.notices
        return Traits()

    def stream(self, request: Request) -> Generator[ModelEvent]:
        yield TextDelta(self.reply())
        yield StreamEnded("complete", Usage())


def _steps(entries: list[Entry]) -> tuple[list[_Step], str]:
    """The steps that were decided, and the last reply if no step came of it."""
    steps: list[_Step] = []
    reply, before = "", ""
    for entry in entries:
        match entry.kind:
            case "replied":
                reply = entry.data["text"]
            case "withheld":
                reply = ""
            case "decided":
                steps.append(_Step(entry.data, reply))
                reply = ""
            case "ran" if steps:
                steps[-1].ran = entry.data
            case "observed" if steps and before == "ran":
                steps[-1].observed = entry.data["text"]
        before = entry.kind
    return steps, reply


def _notices(steps: list[_Step]) -> list[Notice]:
    notices = []
    for step in steps:
        name = f"On record, step {step.decided['number']}"
        if step.fate in _LEFT_OUT:
            reason = step.decided["reason"] and f" ({step.decided['reason']})"
            notices.append(Notice(f"{name} {_LEFT_OUT[step.fate]}{reason}, so it is left out."))
        elif step.decided["edited"]:
            notices.append(Notice(f"{name} was edited, so it is played as edited."))
    return notices


def _fenced(step: _Step, *, final: bool) -> str:
    """The recorded reply where it holds the code that ran, and otherwise that code alone."""
    code = step.decided["code"]
    fence = max(["``", *re.findall("`+", code)], key=len) + "`"
    block = f"{fence}python{' answer' if final else ''}\n{code}\n{fence}"
    return step.reply if step.reply.rstrip().endswith(block) else block


def _facts(ran: Body) -> dict[str, str]:
    failure = ran["failure"]
    return {
        "outcome": f"{failure['kind']}: {failure['message']}" if failure else ran["status"],
        "output": ran["output"],
        "effect": "\n".join(sorted(str(Change(**change)) for change in ran["changes"])),
        "number of figures": str(ran["figures"]),
        "result": "a value" if ran["has_value"] else "None",
    }
