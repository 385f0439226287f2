"""Retries, error messages and Stop."""

import signal
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from cave_magic.errors import ContextOverflow, ProviderError
from cave_magic.events import Retrying, TextDelta
from cave_magic.providers.retry import TRIES
from tests.loopback import KEY, Loopback, Raw, Reply, Status
from tests.providers.asking import (
    ANTHROPIC,
    COMPATIBLE,
    OPENAI,
    QUESTION,
    ask,
    every_format,
    model,
    prepare,
    retries,
    stop,
    text,
    wait_until,
)

PASSING = [Status(429), Status(500), Status(529), Raw("event: message_start\ndata: {oops\n\n")]
PASSING += [Reply("half a rep", fault=fault) for fault in ("cut", "early", "error", "failed")]


def failure(spec):
    with pytest.raises(ProviderError) as caught:
        ask(spec)
    assert len(str(caught.value).splitlines()) <= 2
    assert KEY not in "".join(traceback.format_exception(caught.value))
    return caught.value


@every_format
@pytest.mark.parametrize("fault", PASSING, ids=repr)
def test_a_passing_fault_is_retried_in_view(server, spec, fault):
    server.script += [fault, "whole"]
    events = ask(spec)
    assert (text(events), len(retries(events))) == ("whole", 1)
    assert server.requests[0].body == server.requests[1].body


@every_format
@pytest.mark.parametrize("fault", [Status(429), Status(500), Reply("a", fault="early")], ids=repr)
def test_a_lasting_fault_is_given_up_on_and_the_sdk_adds_no_tries(server, spec, fault):
    server.default = fault
    assert f"Gave up after {TRIES} tries" in str(failure(spec))
    assert len(server.requests) == TRIES


@every_format
def test_retry_after_is_honoured(server, spec):
    server.script += [Status(429, headers={"retry-after": "0.2"}), "a"]
    assert retries(ask(spec))[0].wait_seconds == 0.2
    assert server.requests[1].arrived - server.requests[0].arrived >= 0.2


def test_retry_after_as_a_date_in_milliseconds_or_as_nonsense(server):
    def first_wait(headers):
        server.script.append(Status(503, headers=headers))
        return next(model(COMPATIBLE).stream(QUESTION)).wait_seconds

    assert 50 < first_wait({"retry-after": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert first_wait({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert first_wait({"retry-after": "soon"}) < 1


def test_an_hour_is_too_long_to_wait(server):
    server.default = Status(429, headers={"retry-after": "3600"})
    assert "3,600 s" in str(failure(OPENAI))


@pytest.mark.parametrize(
    ("spec", "variable"),
    [(ANTHROPIC, "ANTHROPIC_API_KEY"), (OPENAI, "OPENAI_API_KEY"), (COMPATIBLE, "CAVE_API_KEY")],
)
def test_a_wrong_key_names_its_variable(server, spec, variable):
    server.default = Status(401, f"Incorrect API key: {KEY[:12]}***")
    message = str(failure(spec))
    assert variable in message and KEY[:12] not in message
    assert len(server.requests) == 1


@pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI])
@pytest.mark.parametrize("key", ["", f"{KEY}\nmore", f"{KEY}…"])
def test_a_missing_or_malformed_key(server, monkeypatch, spec, key):
    variable = spec.partition(":")[0].upper() + "_API_KEY"
    monkeypatch.setenv(variable, key)
    assert variable in str(failure(spec))
    assert not server.requests


@every_format
@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (Status(429, "Quota.", error={"code": "insufficient_quota"}), "billing"),
        (Status(400, "Your credit balance is too low."), "billing"),
        (Status(402, "Pay."), "billing"),
        (Status(403, f"Not for {KEY}"), "denied access"),
        (Status(404, "model not found"), "has no model"),
        (Status(400, f"Bad\nparameter {KEY}\n" + "x" * 9000), "Bad parameter [key]"),
    ],
    ids=lambda value: getattr(value, "status", ""),
)
def test_errors_that_are_not_retried(server, monkeypatch, spec, status, expected):
    monkeypatch.setenv("CAVE_API_KEY", KEY)
    server.default = status
    message = str(failure(spec))
    assert expected in message and len(message) < 500
    assert len(server.requests) == 1


def test_an_unknown_model_gets_the_nearest_name(server):
    server.routes["/v1/models"] = {"data": [{"id": "qwen3:8b"}, {"id": "gemma"}]}
    server.default = Status(404)
    assert "Did you mean qwen3:8b?" in str(failure("ollama:qwen3:8"))


@pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI, COMPATIBLE, "ollama:m"])
def test_a_dead_server(server, spec):
    server.close()
    assert f"Cannot reach {server.url.removeprefix('http://')}" in str(failure(spec))


def test_a_web_page_is_not_a_model(server):
    page = Raw("<html>Sign in</html>", "text/html")
    server.default = server.routes["/v1/models"] = page
    assert "CAVE_BASE_URL" in str(failure(COMPATIBLE))


def test_a_password_in_the_address_is_not_shown():
    with Loopback(default=Status(500)) as server:
        chosen = model(COMPATIBLE, base_url=server.url.replace("//", "//me:hunter2@"))
        with pytest.raises(ProviderError) as caught:
            list(chosen.stream(QUESTION))
    assert "hunter2" not in str(caught.value)


@every_format
@pytest.mark.parametrize(
    ("status", "window"),
    [
        (Status(400, "prompt is too long: 250000 tokens > 200000 maximum"), 200_000),
        (Status(400, "Too much.", error={"code": "context_length_exceeded"}), None),
        (Status(400, "This model's maximum context length is 4096 tokens. You sent 5000."), 4096),
        (Status(400, "Big", error={"type": "exceed_context_size_error", "n_ctx": 2048}), 2048),
        (Status(400, "The model is loaded with context length of only 4096 tokens"), 4096),
        (Status(413), None),
    ],
)
def test_overflow(server, spec, status, window):
    server.default = status
    error = failure(spec)
    assert isinstance(error, ContextOverflow) and error.window == window


def test_overflow_inside_a_stream(server):
    server.default = Raw('data: {"type": "error", "code": "context_length_exceeded"}\n\n')
    assert isinstance(failure(OPENAI), ContextOverflow)


@every_format
@pytest.mark.parametrize("silent", [Reply("late", delay=600), Reply("late", fault="stall")])
def test_stop_ends_a_silent_model_and_the_next_question_works(server, spec, silent):
    server.script += ["warm", silent, "next"]
    chosen = model(spec)
    list(chosen.stream(QUESTION))
    stop(lambda: list(chosen.stream(QUESTION)), when=lambda: len(server.script) == 1)
    assert server.hung_up.wait(30)
    events = list(chosen.stream(QUESTION))
    assert (text(events), retries(events)) == ("next", [])


def test_a_signal_ends_a_silent_model(server):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Reply(delay=600)

    server.script.append(interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(ANTHROPIC)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert server.hung_up.wait(30)


@every_format
def test_closing_the_stream_hangs_up(server, spec):
    server.script.append(Reply("more", fault="stall"))
    events = model(spec).stream(QUESTION)
    assert next(events) == TextDelta("more")
    events.close()
    assert server.hung_up.wait(30)


def test_stopping_one_call_spares_another(server):
    go_on = threading.Event()
    server.script += [lambda _: go_on.wait(30) and "spared", Reply(delay=600)]
    chosen, events = model(COMPATIBLE), []
    other = threading.Thread(target=lambda: events.extend(chosen.stream(QUESTION)))
    other.start()
    wait_until(lambda: len(server.script) == 1)
    stop(lambda: list(chosen.stream(QUESTION)), when=lambda: not server.script)
    go_on.set()
    other.join()
    assert (text(events), retries(events)) == ("spared", [])


def test_stop_ends_the_wait_before_a_retry(server):
    server.default = Status(429, headers={"retry-after": "100"})
    events = model(COMPATIBLE).stream(QUESTION)
    assert isinstance(next(events), Retrying)
    stop(lambda: next(events), when=lambda: events.gi_running)
    assert len(server.requests) == 1


def test_stop_ends_a_silent_probe(server):
    server.routes["/v1/models"] = Reply(delay=600)
    stop(lambda: prepare(model(COMPATIBLE)), when=lambda: server.probes)


def test_a_server_that_lingers_after_the_reply_does_not_hold_it_up(server, monkeypatch):
    send_stream = server.RequestHandlerClass.send_stream
    monkeypatch.setattr(
        server.RequestHandlerClass,
        "send_stream",
        lambda self, reply, events: send_stream(self, Reply(fault="stall"), events),
    )
    server.script.append("whole")
    events = ask(COMPATIBLE)
    assert (text(events), events[-1].reason) == ("whole", "complete")
