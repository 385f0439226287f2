"""What is learnt from each kind of compatible server."""

from dataclasses import replace

import pytest

from cave_magic.errors import ContextOverflow, ProviderError
from cave_magic.messages import Message, Request
from cave_magic.protocols import Traits
from tests.loopback import Status
from tests.providers.asking import ANTHROPIC, COMPATIBLE, OPENAI, QUESTION, ask, model, prepare

every_way_to_ollama = pytest.mark.parametrize(
    "spec", ["ollama:m", COMPATIBLE, "openai:m", "anthropic:m"]
)


def llama_server(parameters, **meta):
    entry = {"id": "/x.gguf", "owned_by": "llamacpp", "meta": {"n_params": parameters, **meta}}
    return {"/v1/models": {"data": [entry]}}


def ollama(server, size="3.2B", capabilities=()):
    def load(request):
        assert "prompt" not in request.json
        server.routes["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 2048}]}
        return {}

    server.routes |= {
        "/v1/models": {"data": [{"id": "m:latest", "owned_by": "library"}]},
        "/api/ps": {"models": [{"name": "other", "context_length": 99_999}]},
        "/api/show": {
            "details": {"parameter_size": size},
            "model_info": {"llama.context_length": 131_072},
            "capabilities": list(capabilities),
        },
        "/api/generate": load,
    }


PROPS = {"default_generation_settings": {"n_ctx": 2048}, "modalities": {"vision": True}}
STUDIO = {"id": "m", "type": "vlm", "max_context_length": 99_999}


@pytest.mark.parametrize(
    ("routes", "traits"),
    [
        (llama_server(1.7e9, n_ctx=4096, n_ctx_train=8192), Traits(4096, False, True, True)),
        (llama_server(8e9, n_ctx_train=8192) | {"/props": PROPS}, Traits(2048, True, False, True)),
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 32_768}]}}, Traits(32_768)),
        (
            {"/api/v0/models": {"data": [STUDIO | {"loaded_context_length": 8000}]}},
            Traits(8000, True),
        ),
        ({"/api/v0/models": {"data": [STUDIO]}}, Traits(4096, True)),
        ({"/v1/models": {"data": [{"id": "other", "max_model_len": 512}]}}, Traits()),
        ({"/v1/models": ["m"]}, Traits()),
        ({}, Traits()),
    ],
)
def test_traits(server, routes, traits):
    server.routes |= routes
    assert prepare(model(COMPATIBLE)) == traits


@every_way_to_ollama
@pytest.mark.parametrize(("size", "small"), [("3.2B", True), ("494.03M", True), ("8.0B", False)])
def test_ollama_reports_the_loaded_window_not_the_trained_one(server, spec, size, small):
    ollama(server, size, ["vision"])
    assert prepare(model(spec)) == Traits(2048, True, small)


@every_way_to_ollama
@pytest.mark.parametrize("setting", [None, 100_000])
def test_a_prompt_that_ollama_would_truncate_is_not_sent(server, spec, setting):
    ollama(server)
    with pytest.raises(ContextOverflow) as caught:
        ask(spec, Request("", (Message("user", "word " * 3000),)), context_window=setting)
    assert (caught.value.window, server.requests) == (2048, [])


@every_way_to_ollama
def test_ollama_itself_measures_a_prompt_that_the_estimate_may_be_wrong_about(server, spec):
    ollama(server)
    server.default = "a"
    genes = Request("", (Message("user", "GATTACA" * 700),))
    server.routes["/api/chat"] = Status(400, "the input length exceeds the context length")
    with pytest.raises(ContextOverflow) as caught:
        ask(spec, genes)
    assert (caught.value.window, server.requests) == (2048, [])
    assert server.probes[-1].json["truncate"] is False
    assert ask(spec)[-1].reason == "complete", "a short prompt needs no trial"
    for answer in ({}, Status(404)):
        server.routes["/api/chat"] = answer
        assert ask(spec, genes)[-1].reason == "complete"


def test_a_cloud_model_under_another_name_does_not_pass_for_this_machine(server):
    ollama(server)
    server.routes["/api/show"]["remote_host"] = "https://ollama.com:443"
    with pytest.raises(ProviderError, match="hosted service"):
        ask("ollama:m")
    assert not server.requests
    assert prepare(model("ollama:m:cloud")).context_window == 131_072


def test_a_window_that_the_server_does_not_state_can_be_set(server):
    server.routes["/api/v0/models"] = {"data": [STUDIO]}
    assert prepare(model(COMPATIBLE, context_window=9000)).context_window == 9000


def test_ollama_restarted_with_a_larger_window(server):
    ollama(server)
    chosen = model("ollama:m")
    assert prepare(chosen).context_window == 2048
    server.routes["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 16_384}]}
    assert prepare(chosen).context_window == 16_384


def test_a_server_that_was_still_loading_is_asked_again(server):
    server.routes["/v1/models"] = loading = Status(503, "Loading model")
    server.script += [loading, "a"]
    chosen = model(COMPATIBLE)
    list(chosen.stream(QUESTION))
    server.routes |= llama_server(1e9, n_ctx=4096)
    assert prepare(chosen) == Traits(4096, small=True, takes_grammar=True)


def test_a_small_model_is_steadied_and_gets_the_grammar(server):
    server.default = "a"
    server.routes |= llama_server(1e9, n_ctx=4096)
    ask(COMPATIBLE, replace(QUESTION, grammar='root ::= "a"'))
    sent = server.requests[0].json
    assert (sent["temperature"], sent["max_tokens"], sent["grammar"]) == (0, 1024, 'root ::= "a"')
    assert sent["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(("effort", "sent"), [("", "none"), ("high", "high")])
def test_a_small_model_thinks_only_if_told_to(server, effort, sent):
    server.default = "a"
    ollama(server, capabilities=["thinking"])
    ask("ollama:m", effort=effort)
    assert server.requests[0].json["reasoning_effort"] == sent


def test_settings_override_what_was_detected(server):
    server.default = "a"
    server.routes |= llama_server(1e9, n_ctx=4096)
    chosen = model(COMPATIBLE, context_window=1000, small_model=False)
    assert prepare(chosen) == Traits(1000, takes_grammar=True)
    list(chosen.stream(QUESTION))
    assert "temperature" not in server.requests[0].json


@pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI])
def test_hosted_models_see_and_have_a_known_window(server, spec):
    traits = prepare(model(spec))
    assert traits.sees_images and not traits.small and traits.context_window >= 200_000
