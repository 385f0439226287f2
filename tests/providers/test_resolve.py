"""Choosing a model, confirming one that was found, and the doctor's verdict."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anthropic
import openai
import pytest

from cave_magic.errors import ProviderError, UsageError
from cave_magic.providers.consent import require_consent
from cave_magic.providers.diagnose import diagnose
from cave_magic.providers.retry import TRIES
from cave_magic.providers.scripted import ScriptedModel
from cave_magic.settings import home
from tests.loopback import Status
from tests.providers.asking import ANTHROPIC, COMPATIBLE, OPENAI, ask, model, prepare, text


def test_with_no_spec_anthropic_then_openai_then_local(monkeypatch):
    assert (model(None).name, model(None).destination) == ("local", "this machine")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    assert model(None).name == OPENAI
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    assert model(None).name == ANTHROPIC


def test_an_anthropic_profile_counts_and_its_address_is_the_destination(monkeypatch):
    folder = Path(os.environ["ANTHROPIC_CONFIG_DIR"])
    (folder / "configs").mkdir(parents=True)
    (folder / "active_config").write_text("team\n")
    (folder / "configs/team.json").write_text(json.dumps({"base_url": "https://llm.example"}))
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert (model(None).name, model(None).destination) == (ANTHROPIC, "llm.example")


def test_resolving_imports_no_sdk():
    code = """
import sys
from cave_magic.providers import consent, diagnose, resolve
for spec in (None, "anthropic:a", "openai:a", "ollama:a", "local", "local:a/b"):
    model = resolve.resolve_model(spec, resolve.Cave())
    model.name, model.destination
print({"anthropic", "openai", "httpx2", "genai_prices", "huggingface_hub", "xllamacpp", "numpy"}
      & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_compatible_server_is_asked_without_an_sdk(server):
    server.default = "a"
    code = """
import sys
from tests.providers.asking import ask, text
print(text(ask("compatible:m")), {"anthropic", "openai", "genai_prices"} & set(sys.modules))
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root) == "a set()\n"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("antropic:claude-x", "Did you mean anthropic:claude-x?"),
        ("openai/gpt-x", "Did you mean openai:gpt-x?"),
        ("claude-x", "Did you mean anthropic:claude-x?"),
        ("gpt-x", "Did you mean openai:gpt-x?"),
        ("tiny.gguf", "Did you mean local:tiny.gguf?"),
        ("locl", "Did you mean local?"),
        ("zzz", "anthropic:ID"),
        ("ollama:", "ollama:ID"),
        ("compatible:m", "CAVE_BASE_URL"),
        ("local:/no/such.gguf", "neither a file"),
        ("local:models/such.gguf", "neither a file"),
        (42, "not a model spec"),
        (ScriptedModel, "not a model spec"),
    ],
)
def test_a_bad_spec(spec, expected):
    with pytest.raises(UsageError) as caught:
        model(spec)
    assert expected in str(caught.value)


@pytest.mark.parametrize("url", ["localhost:8080", "http://", "http://a:port", "http://[::1"])
def test_a_bad_address(url):
    with pytest.raises(UsageError, match="must be an address"):
        model(COMPATIBLE, base_url=url)


@pytest.mark.parametrize(
    ("host", "url", "destination"),
    [
        ("", "http://127.0.0.1:11434/v1", "this machine"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1", "this machine"),
        (":7", "http://127.0.0.1:7/v1", "this machine"),
        ("[::1]", "http://[::1]:11434/v1", "this machine"),
        ("box.example", "http://box.example:11434/v1", "box.example:11434"),
        ("https://me:pw@localhost.example/", "https://me:pw@localhost.example/v1", None),
    ],
)
def test_ollama_host(monkeypatch, host, url, destination):
    monkeypatch.setenv("OLLAMA_HOST", host)
    chosen = model("ollama:llama3:8b")
    assert (chosen.name, chosen.url) == ("ollama:llama3:8b", url)
    assert chosen.destination == (destination or "localhost.example")


def test_relays_on_loopback_are_not_this_machine(server):
    assert model("ollama:big:120b-cloud").destination == "ollama.com"
    assert model(ANTHROPIC).destination == server.url.removeprefix("http://")


def test_a_model_object_is_used_as_it_is():
    scripted = ScriptedModel()
    assert model(scripted) is scripted
    assert diagnose(scripted)[0]


def test_clients_that_the_user_built(server):
    server.default = "a"
    own = {"api_key": "own-key"}
    plain = openai.OpenAI(base_url=f"{server.url}/v1", **own)
    azure = openai.AzureOpenAI(azure_endpoint=server.url, api_version="2026-01-01", **own)
    vertex = anthropic.AnthropicVertex(
        base_url=server.url, region="r", project_id="p", access_token="own-key"
    )
    for spec, client, path in [
        (anthropic.Anthropic(base_url=server.url, **own), None, "/v1/messages"),
        (None, plain, "/v1/responses"),
        (COMPATIBLE, plain, "/v1/chat/completions"),
        ("deployment", azure, "/openai/responses"),
        ("claude-x:0", vertex, "/models/claude-x:0:streamRawPredict"),
    ]:
        require_consent(model(spec, client=client), None)
        assert text(ask(spec, client=client)) == "a"
        assert server.requests[-1].path.endswith(path)
        assert b"own-key" in server.requests[-1].raw


@pytest.mark.parametrize("kind", [anthropic.Anthropic, openai.OpenAI])
def test_a_built_client_adds_no_retries_and_is_left_as_it_was(server, kind):
    server.default = Status(500)
    client = kind(max_retries=5)
    with pytest.raises(ProviderError):
        ask(client)
    assert (len(server.requests), client.max_retries) == (TRIES, 5)


def test_a_client_of_the_wrong_kind(server):
    with pytest.raises(UsageError, match="Use OpenAI instead"):
        model(openai.AsyncOpenAI())
    with pytest.raises(UsageError, match="cannot serve"):
        model(ANTHROPIC, client=openai.OpenAI())
    assert model("local", client=openai.OpenAI()).name == "local"


@pytest.mark.parametrize("confirm", [None, lambda question: False])
def test_a_found_provider_is_not_contacted_without_a_yes(server, confirm):
    found = model(None)
    with pytest.raises(UsageError, match="CAVE_MODEL"):
        require_consent(found, confirm)
    with pytest.raises(UsageError):
        prepare(found)
    assert "not been contacted" in diagnose(found)[1]
    assert server.connections == 0


def test_a_yes_is_remembered_for_that_provider_and_host(server, monkeypatch):
    questions = []
    found = model(None)
    require_consent(found, lambda question: questions.append(question) or True)
    assert found.destination in questions[0] and "sample values" in questions[0]
    prepare(found)
    require_consent(model(None), None)

    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://elsewhere.example")
    with pytest.raises(UsageError):
        require_consent(model(None), None)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(UsageError):
        require_consent(model(None), None)


@pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI, COMPATIBLE, "local"])
def test_a_named_model_needs_no_confirmation(server, spec):
    require_consent(model(spec), pytest.fail)


@pytest.mark.parametrize(
    ("spec", "path", "answer"),
    [
        (ANTHROPIC, "/v1/models/claude-sonnet-5-6", {}),
        (OPENAI, "/v1/models/gpt-6.2-sol", {}),
        (COMPATIBLE, "/v1/models", {"data": [{"id": "m"}]}),
        ("ollama:m", "/v1/models", {"data": [{"id": "m:latest"}]}),
    ],
)
def test_diagnosis_spends_no_tokens(server, spec, path, answer):
    server.routes[path] = answer
    assert diagnose(model(spec))[0]
    server.routes[path] = Status(401)
    usable, remedy = diagnose(model(spec))
    assert not usable and "_API_KEY" in remedy
    assert [probe.path for probe in server.probes] == [path, path] and not server.requests
    server.close()
    usable, remedy = diagnose(model(spec))
    assert not usable and "Cannot reach" in remedy


def test_diagnosis_of_a_model_that_the_server_lacks(server):
    server.routes["/v1/models"] = {"data": [{"id": "gemma3"}]}
    usable, remedy = diagnose(model("ollama:gemma"))
    assert not usable and "gemma3" in remedy and "ollama pull" in remedy


def test_diagnosis_downloads_nothing():
    usable, remark = diagnose(model("local"))
    assert usable and "Not installed" in remark and not home().exists()
