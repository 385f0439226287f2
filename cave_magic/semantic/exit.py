"""The one exit: every byte bound for a model passes `release`."""

from itertools import groupby

from cave_magic.messages import Message, Request
from cave_magic.privacy import Redactor, outgoing
from cave_magic.semantic.history import Clearance, History


def release(
    history: History,
    clearance: Clearance,
    redactor: Redactor,
    *,
    grammar: str | None,
    max_tokens: int | None,
) -> Request:
    """Leave out what this run may not send, and redact secrets from the rest."""
    allowed = [turn for turn in history.turns if clearance.covers(turn.clearance)]
    messages = []
    for role, group in groupby(allowed, key=lambda turn: turn.role):
        turns = list(group)
        images = tuple(image for turn in turns for image in turn.images)
        messages.append(Message(role, "\n\n".join(turn.text for turn in turns), images))
    redactor.refresh()
    request = Request(history.system, tuple(messages), history.id, grammar, max_tokens)
    return outgoing(request, redactor)
