"""What goes out and what comes back, through the real SDKs."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cave_magic import Agent
from cave_magic.events import ReasoningDelta, StreamEnded
from cave_magic.messages import Image, Message, Request, estimate_tokens
from cave_magic.providers import connection
from tests.loopback import FORMATS, KEY, Loopback, Raw, Reply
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
    text,
    wait_until,
)

FIGURE = Request("", (Message("user", "See", (Image("image/png", "QUJD"),)),))
YES = {"supported": True}
MODEL_INFO = {
    "max_input_tokens": 123_000,
    "max_tokens": 20_000,
    "capabilities": {"thinking": {**YES, "types": {"adaptive": YES}}, "effort": YES},
}


def sse(*chunks):
    return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))


@every_format
def test_reply_reasoning_and_usage(server, spec):
    written = "温度\u2028größe\r\n```python\nx = 1\n```"
    server.script.append(Reply(written, "think", chunk_size=3, input_tokens=90, cached_tokens=60))
    events = ask(spec)
    assert text(events) == written
    assert "".join(e.text for e in events if isinstance(e, ReasoningDelta)) == "think"
    usage = events[-1].usage
    assert (usage.calls, usage.input_tokens, usage.cached_tokens) == (1, 90, 60)
    assert usage.output_tokens == 20


def with_counts(server, monkeypatch, spec, change):
    """The usage of a reply whose every event went through `change`."""
    path = {ANTHROPIC: "/messages", OPENAI: "/responses", COMPATIBLE: "/chat/completions"}[spec]
    whole = FORMATS[path]

    def changed(reply, name):
        for event in whole(reply, name):
            if isinstance(event, dict):
                change(event.get("message") or event.get("response") or event)
            yield event

    monkeypatch.setitem(FORMATS, path, changed)
    server.script.append(Reply("word " * 40, input_tokens=900, output_tokens=700))
    events = ask(spec)
    assert [type(event) for event in events if not hasattr(event, "text")] == [StreamEnded]
    return events[-1].usage


@every_format
@pytest.mark.parametrize("blank", ["absent", None, 0])
@pytest.mark.parametrize("side", ["input", "output"])
def test_a_missing_count_is_estimated_and_not_priced(server, monkeypatch, spec, side, blank):
    names = {"input": ("input", "prompt"), "output": ("output", "completion")}[side]

    def change(holder):
        usage = holder.get("usage", {})
        for name in {f"{name}_tokens" for name in names} & set(usage):
            usage[name] = blank
            if blank == "absent":
                del usage[name]

    usage = with_counts(server, monkeypatch, spec, change)
    expected = {"input": 900, "output": 700}
    expected[side] = estimate_tokens("Be brief.Total?" if side == "input" else "word " * 40)
    assert {"input": usage.input_tokens, "output": usage.output_tokens} == expected
    assert usage.cost == (0.0 if spec == COMPATIBLE else None)


def test_anthropics_opening_output_count_is_not_the_replys(server, monkeypatch):
    usage = with_counts(
        server, monkeypatch, ANTHROPIC, lambda h: "delta" in h and h.pop("usage", 0)
    )
    assert (usage.output_tokens, usage.cost) == (estimate_tokens("word " * 40), None)


@every_format
@pytest.mark.parametrize("ending", ["complete", "length", "refusal"])
def test_endings(server, spec, ending):
    server.script.append(Reply("a", ending=ending))
    assert ask(spec)[-1].reason == ending


@pytest.mark.parametrize("ending", ["pause_turn", "model_context_window_exceeded"])
def test_an_unfinished_anthropic_reply_is_not_complete(server, ending):
    server.script.append(Reply("a", ending=ending))
    assert ask(ANTHROPIC)[-1].reason == "length"


@every_format
def test_an_empty_reply_ends_cleanly(server, spec):
    server.script.append("")
    assert [type(event) for event in ask(spec)] == [StreamEnded]


@pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI])
def test_cached_input_costs_less(server, spec):
    server.script += [Reply("a", input_tokens=9000, cached_tokens=n) for n in (0, 8000)]
    assert ask(spec)[-1].usage.cost > ask(spec)[-1].usage.cost > 0


def test_cost_is_zero_here_and_unknown_for_an_unlisted_model(server):
    server.default = "a"
    assert ask(COMPATIBLE)[-1].usage.cost == 0.0
    assert ask("openai:unlisted")[-1].usage.cost is None


def test_anthropic_request(server):
    server.default = "a"
    server.routes["/v1/models/claude-sonnet-5-6"] = MODEL_INFO
    chosen = model(ANTHROPIC, effort="low")
    assert prepare(chosen).context_window == 123_000
    list(chosen.stream(QUESTION))
    assert server.requests[0].json == {
        "model": "claude-sonnet-5-6",
        "stream": True,
        "max_tokens": 20_000,
        "cache_control": {"type": "ephemeral"},
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "low"},
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "Total?"}],
    }
    assert KEY.encode() in server.requests[0].raw


def test_anthropic_is_not_asked_to_think_unless_the_model_lists_it(server):
    server.default = "a"
    ask(ANTHROPIC)
    assert not {"thinking", "output_config"} & set(server.requests[0].json)


def test_openai_request(server):
    server.default = "a"
    ask(OPENAI)
    ask(OPENAI, effort="high")
    assert server.requests[0].json == {
        "model": "gpt-6.2-sol",
        "stream": True,
        "store": False,
        "prompt_cache_key": "c1",
        "input": [
            {"role": "developer", "content": "Be brief."},
            {"type": "message", "role": "user", "content": "Total?"},
        ],
    }
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert server.requests[1].json["reasoning"] == {"effort": "high", "summary": "auto"}


def test_compatible_request(server):
    server.default = "a"
    ask(COMPATIBLE, replace(QUESTION, grammar='root ::= "a"'))
    assert server.requests[0].json == {
        "model": "m",
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Total?"},
        ],
    }


@every_format
@pytest.mark.parametrize(("room", "sent"), [(None, 500), (300, 300), (900, 500)])
def test_the_lower_reply_cap_wins(server, spec, room, sent):
    server.default = "a"
    ask(spec, replace(QUESTION, max_tokens=room), max_reply_tokens=500)
    assert server.requests[0].json["max_output_tokens" if spec == OPENAI else "max_tokens"] == sent


def test_images_in_each_format(server):
    server.default = "a"
    seeing = {"id": "m", "context_length": 9000, "architecture": {"input_modalities": ["image"]}}
    server.routes["/v1/models"] = {"data": [seeing]}
    for spec in (ANTHROPIC, OPENAI, COMPATIBLE, "compatible:blind"):
        ask(spec, FIGURE)
    messages, responses, chat, blind = (request.json for request in server.requests)
    url = "data:image/png;base64,QUJD"
    source = {"type": "base64", "media_type": "image/png", "data": "QUJD"}
    assert messages["messages"][0]["content"][0] == {"type": "image", "source": source}
    assert responses["input"][0]["content"][1]["image_url"] == url
    assert chat["messages"][0]["content"][1]["image_url"] == {"url": url}
    assert blind["messages"][0]["content"] == "See"


@every_format
def test_empty_turns_and_lone_surrogates_can_be_sent(server, spec):
    server.default = "a"
    turns = (Message("user", "file\udcff"), Message("assistant", ""), Message("user", "again"))
    ask(spec, Request("", turns))
    sent = server.requests[0].json["input" if spec == OPENAI else "messages"]
    assert [message["content"] for message in sent] == ["file?", "(empty)", "again"]


@every_format
def test_one_connection_serves_probes_and_every_request(server, spec, monkeypatch):
    monkeypatch.setattr(connection, "DRAIN_SECONDS", 30)
    server.default = Reply("a", chunk_delay=0.002)
    chosen = model(spec)
    for _ in range(3):
        prepare(chosen)
        list(chosen.stream(QUESTION))
    assert (len(server.requests), server.connections) == (3, 1)
    assert len({probe.path for probe in server.probes}) == len(server.probes)


@every_format
def test_closing_an_agent_releases_its_connection(server, spec):
    server.default = "Hello."
    agent = Agent({}, model=spec, approve="safe")
    agent.run("Greet me")
    held = agent.model
    agent.close()
    wait_until(lambda: all(each.fileno() == -1 for each in server.sockets))
    events = list(held.stream(QUESTION))
    assert (text(events), retries(events)) == ("Hello.", [])


@every_format
def test_one_model_serves_several_threads(server, spec):
    server.default = lambda request: Reply(request.json["model"] * 3, chunk_delay=0.005)
    chosen = model(spec)
    prepare(chosen)
    with ThreadPoolExecutor(4) as pool:
        replies = set(pool.map(lambda _: text(chosen.stream(QUESTION)), range(4)))
    assert replies == {spec.partition(":")[2] * 3}
    assert len(server.requests) == 4


def test_chat_quirks(server):
    server.script.append(
        sse(
            {"choices": None},
            {"choices": [{"delta": None}]},
            {"choices": [{"delta": {"reasoning": "hm", "content": None}}]},
            {"choices": [{"delta": {"content": [{"type": "text", "text": "a"}]}}]},
            {"choices": [{"delta": {"content": "b"}, "finish_reason": "stop"}]},
        )
    )
    events = ask(COMPATIBLE)
    assert (events[0], text(events)) == (ReasoningDelta("hm"), "ab")
    assert events[-1].usage.input_tokens > 0, "a server that counts nothing still uses the budget"


@pytest.mark.parametrize("spec", [COMPATIBLE, "ollama:m"])
@pytest.mark.parametrize("own_key", ["", "gateway-key"])
def test_no_openai_identity_reaches_a_compatible_server(server, monkeypatch, spec, own_key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private-value")
    headers = "X-Team: private-value\nauthorization: Bearer private-value"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", headers)
    monkeypatch.setenv("CAVE_API_KEY", own_key)
    server.default = "a"
    ask(spec)
    for request in server.requests + server.probes:
        assert b"private-value" not in request.raw
        assert request.headers["authorization"] == f"Bearer {own_key or 'none'}"


@every_format
def test_loopback_traffic_skips_the_proxy(server, monkeypatch, spec):
    server.default = "direct"
    with Loopback(default="proxied") as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.delenv("NO_PROXY", raising=False)
        assert text(ask(spec)) == "direct"
        assert proxy.connections == 0


@pytest.mark.parametrize(("spec", "sdk"), [(ANTHROPIC, "anthropic"), (OPENAI, "openai")])
def test_the_wait_for_an_sdk_is_announced_once(server, monkeypatch, spec, sdk):
    chosen, events = model(spec), []
    prepare(chosen)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, sdk)
        assert next(chosen.prepare()).label == f"Loading the {sdk} SDK"
    prepare(chosen, events)
    assert events == []
