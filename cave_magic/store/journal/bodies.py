"""Events and records as the plain data that an entry holds."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from cave_magic import events
from cave_magic.messages import Image
from cave_magic.steps import Outcome, Step
from cave_magic.transcript import RunRecord

Body = dict[str, Any]
Change = Callable[[str], str]

# Our own fixed words. Redacting or erasing one would hide nothing, and spoil the entry.
_FIXED = frozenset({"id", "role", "state", "status", "action", "privacy", "stop_reason", "parent"})


def describe(event: events.Event, redact: Change) -> tuple[str, Body] | None:
    """The kind and the redacted body, or None for an event that is not kept."""
    body: object = event
    match event:
        case events.RunStarted():
            kind, body = "started", _without(event, "run_id")
        case events.Replaying():
            kind = "replaying"
        case events.Notice():
            kind = "notice"
        case events.Retrying():
            kind = "retrying"
        case events.Replied():
            kind = "replied"
        case events.StepWithheld():
            kind = "withheld"
        case events.StepProposed(step):
            kind, body = "proposed", _without(step, "state", "outcome")
        case events.StepDecided(step, reason):
            kind = "decided"
            body = _without(step, "effects", "verdict", "outcome") | {
                "reason": reason,
                "redacted": redact(step.code) != step.code,
            }
        case events.StepFinished(Step(outcome=Outcome() as outcome) as step):
            kind = "ran"
            body = _without(outcome, "value") | {
                "number": step.number,
                "has_value": outcome.value is not None,
            }
        case events.Observed():
            kind = "observed"
        case events.ChecksJudged():
            kind = "checked"
        case events.Delegated((name,), events.RunStarted(run_id, question)):
            kind, body = "delegated", {"agent": name, "id": run_id, "question": question}
        case events.RunFinished(result):
            kind, body = "finished", _without(result, "value", "steps", "checks")
        case _:
            return None
    return kind, plain(body, redact)


def from_record(record: RunRecord, redact: Change) -> Body:
    turns = [{"role": role, "text": text} for role, text in record.turns]
    body: Body = plain(vars(record) | {"turns": turns}, redact)
    return body


def to_record(body: Body) -> RunRecord:
    turns = [[turn["role"], turn["text"]] for turn in body["turns"]]
    return RunRecord.from_json(body | {"turns": turns})


def plain(value: Any, change: Change) -> Any:
    """A copy fit for JSON, with `change` applied to every free text."""
    if isinstance(value, str):
        return value and change(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        return {key: item if key in _FIXED else plain(item, change) for key, item in value.items()}
    if isinstance(value, Image):
        return value.media_type
    if is_dataclass(value):
        return plain(vars(value), change)
    items = sorted(value) if isinstance(value, set | frozenset) else value
    return [plain(item, change) for item in items]


def _without(source: object, *names: str) -> Body:
    return {name: value for name, value in vars(source).items() if name not in names}
