"""Short ways to drive a model."""

import ctypes
import threading
import time

import pytest

from cave_magic.events import Retrying, TextDelta
from cave_magic.messages import Message, Request
from cave_magic.providers.resolve import resolve_model
from cave_magic.settings import Cave

ANTHROPIC, OPENAI, COMPATIBLE = "anthropic:claude-sonnet-5-6", "openai:gpt-6.2-sol", "compatible:m"
QUESTION = Request("Be brief.", (Message("user", "Total?"),), conversation_id="c1")

every_format = pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI, COMPATIBLE])


def model(spec, **settings):
    return resolve_model(spec, Cave(**settings))


def prepare(model, events=None):
    steps = model.prepare()
    while True:
        try:
            event = next(steps)
        except StopIteration as stop:
            return stop.value
        if events is not None:
            events.append(event)


def ask(spec, request=QUESTION, **settings):
    chosen = model(spec, **settings)
    prepare(chosen)
    return list(chosen.stream(request))


def text(events):
    """The reply, less what a retry made void."""
    reply = ""
    for event in events:
        if isinstance(event, Retrying):
            reply = ""
        elif isinstance(event, TextDelta):
            reply += event.text
    return reply


def retries(events):
    return [event for event in events if isinstance(event, Retrying)]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def stop(work, when):
    """Run `work` on a thread, and interrupt it as Stop does once `when` holds."""
    stopped = threading.Event()

    def run():
        try:
            work()
        except KeyboardInterrupt:
            stopped.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    wait_until(when)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt)
    )
    assert stopped.wait(30)
