"""The embedded engine, for real: installing, serving and ending."""

import gc
import json
import os
import signal
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import gguf
import numpy as np
import psutil
import pytest
import xllamacpp
from gguf.utility import SafetensorsLocal

from cave_magic.errors import ContextOverflow, ProviderError
from cave_magic.events import Notice, Progress
from cave_magic.messages import Image, Message, Request
from cave_magic.protocols import Traits
from cave_magic.providers import retry
from cave_magic.providers.diagnose import diagnose
from cave_magic.providers.local import catalog, quantize, server
from cave_magic.providers.local.convert import convert
from cave_magic.providers.local.engine import engine_for
from cave_magic.providers.local.install import choose_gguf
from cave_magic.settings import home
from tests.providers.asking import (
    ANTHROPIC,
    COMPATIBLE,
    OPENAI,
    QUESTION,
    ask,
    model,
    prepare,
    retries,
    stop,
    text,
    wait_until,
)
from tests.providers.hub import Hub, tiny_model

FORCED = replace(QUESTION, grammar='root ::= "forty-two"')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    for name, content in tiny_model().items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def tiny(folder, tmp_path):
    convert(folder, tmp_path / "tiny model.gguf", lambda done, total: None)
    return tmp_path / "tiny model.gguf"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub({"test/tiny": tiny_model()}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield hub


def children(word, parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            if any(str(word) in argument for argument in child.cmdline()):
                found.append(child)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_real_model_answers():
    chosen = model("local:HuggingFaceTB/SmolLM2-135M-Instruct", max_reply_tokens=24)
    assert prepare(chosen) == Traits(8192, small=True, takes_grammar=True)
    question = Request("Be brief.", (Message("user", "What is the capital of France?"),))
    first, second = (list(chosen.stream(question)) for _ in range(2))
    assert "Paris" in text(first)
    assert second[-1].usage.cached_tokens > first[-1].usage.cached_tokens
    assert first[-1].usage.cost == 0.0


def test_the_default_is_the_first_that_can_be_had_and_then_needs_no_hub(hub, monkeypatch):
    monkeypatch.setattr(catalog, "DEFAULT_MODELS", ("test/closed", "test/tiny"))
    chosen, events = model(None), []
    prepare(chosen, events)
    notices = [event.text for event in events if isinstance(event, Notice)]
    assert notices[0].startswith("Cannot get test/closed")
    assert notices[1].startswith("Downloading test/tiny (1 MB)")
    finished = [e.label for e in events if isinstance(e, Progress) and e.done == e.total]
    assert finished == ["Downloading test/tiny", "Converting tiny"]
    assert chosen.name == "local:test/tiny"
    assert list(chosen.prepare()) == []

    hub.repos.clear()
    again, events = model(None), []
    prepare(again, events)
    assert [event.text.split(" (")[0] for event in events] == ["Starting test/tiny"]
    assert text(again.stream(FORCED)) == "forty-two"
    assert "is installed" in diagnose(again)[1]


def test_a_gguf_repository_also_installs_offline_from_the_cache(hub, tiny, monkeypatch, tmp_path):
    hub.repos["test/gguf"] = {"t-Q8_0.gguf": b"x", "t-Q4_K_M.gguf": tiny.read_bytes()}
    assert text(model("local:test/gguf").stream(FORCED)) == "forty-two"
    monkeypatch.setenv("CAVE_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert text(model("local:test/gguf").stream(FORCED)) == "forty-two"
    assert hub.downloads == ["t-Q4_K_M.gguf"]


def test_choosing_among_gguf_files():
    shards = [f"Q8_0/m-Q8_0-0000{n}-of-00002.gguf" for n in (1, 2)]
    names = ["mmproj-Q4_K_M.gguf", "m-F16.gguf", "m-Q4_K_M.gguf", "README.md", *shards]
    assert choose_gguf(names, "") == ["m-Q4_K_M.gguf"]
    assert choose_gguf(names, "q8_0") == shards
    assert choose_gguf(["m.gguf"], "") == ["m.gguf"]
    with pytest.raises(ProviderError, match="Q2_K"):
        choose_gguf(names, "Q2_K")


def test_a_stopped_download_leaves_no_partial_file(hub, tmp_path):
    hub.flowing.clear()
    chosen = model("local:test/tiny")
    stop(lambda: prepare(chosen), when=lambda: hub.downloads)
    wait_until(lambda: not children("test/tiny"))
    assert not list((tmp_path / "hub").rglob("*.incomplete"))
    assert {file.suffix for file in (home() / "models").iterdir()} <= {".lock"}
    hub.flowing.set()
    assert prepare(chosen).small


def test_two_installs_at_once_download_once(hub):
    hub.flowing.clear()
    events = []
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(prepare, model("local:test/tiny"), events) for _ in range(2)]
        wait_until(lambda: any("Another kernel" in str(event) for event in events), 60)
        hub.flowing.set()
    assert runs[0].result() == runs[1].result()
    assert hub.downloads == ["model.safetensors"]


def test_models_that_cannot_be_installed(hub):
    hub.repos["test/other"] = tiny_model() | {"config.json": b'{"model_type": "bert"}'}
    hub.repos["test/cut"] = tiny_model()
    hub.repos["test/cut"]["model.safetensors"] = tiny_model()["model.safetensors"][:-1000]
    for repo, cause in [("closed", "403"), ("other", "architecture is bert"), ("cut", "test/cut")]:
        with pytest.raises(ProviderError, match=cause) as caught:
            prepare(model(f"local:test/{repo}"))
        assert len(str(caught.value).splitlines()) == 2
    assert len(hub.downloads) == 1, "the wrong architecture is seen before its weights are fetched"
    assert {file.suffix for file in (home() / "models").iterdir()} <= {".lock"}


def test_a_folder_of_safetensors(folder):
    assert text(model(f"local:{folder}").stream(FORCED)) == "forty-two"


@pytest.mark.parametrize("native", [True, False])
def test_conversion_keeps_the_weights(folder, tmp_path, monkeypatch, native):
    if not native:
        monkeypatch.setattr(quantize, "_native_quantizer", lambda: None)
    convert(folder, tmp_path / "t.gguf", lambda done, total: None)
    source = SafetensorsLocal(folder / "model.safetensors").tensors
    written = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "t.gguf").tensors}
    for ours, theirs in [("token_embd", "embed_tokens"), ("blk.0.ffn_up", "layers.0.mlp.up_proj")]:
        tensor = written[f"{ours}.weight"]
        after = gguf.dequantize(tensor.data, tensor.tensor_type).ravel()
        before = source[f"model.{theirs}.weight"].mmap_bytes().view(np.float16)
        assert np.corrcoef(before, after)[0, 1] > 0.99


def test_a_file_that_is_no_model(tmp_path):
    (tmp_path / "bad.gguf").write_text("<html>")
    chosen = model(f"local:{tmp_path / 'bad.gguf'}")
    with pytest.raises(ProviderError, match=r"could not load .*bad\.gguf"):
        prepare(chosen)
    assert not diagnose(chosen)[0]


def test_a_platform_with_no_engine(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ProviderError, match="xllamacpp, is not installed"):
        prepare(model("local"))
    assert not diagnose(model("local"))[0]


def test_one_private_engine_is_shared_and_ends_with_its_last_user(tiny):
    first, second = model(f"local:{tiny}"), model(f"local:{tiny}", max_reply_tokens=5)
    prepare(first), prepare(second)
    [engine] = children(tiny)
    [address] = [c.laddr for c in engine.net_connections() if c.status == psutil.CONN_LISTEN]
    assert address.ip == "127.0.0.1"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        direct.open(f"http://127.0.0.1:{address.port}/v1/chat/completions", b"{}")

    del first
    gc.collect()
    assert text(second.stream(replace(FORCED, grammar='root ::= "a"'))) == "a"
    assert children(tiny) == [engine]
    del second
    gc.collect()
    wait_until(lambda: has_ended(engine))


@pytest.mark.parametrize("spec", [ANTHROPIC, OPENAI, COMPATIBLE])
def test_each_format_against_a_server_that_we_did_not_write(tiny, spec, monkeypatch):
    engine = engine_for(tiny)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", engine.url.removesuffix("/v1"))
    for prefix in ("OPENAI", "CAVE"):
        monkeypatch.setenv(f"{prefix}_BASE_URL", engine.url)
    for prefix in ("ANTHROPIC", "OPENAI", "CAVE"):
        monkeypatch.setenv(f"{prefix}_API_KEY", engine.key)
    chosen = model(spec, max_reply_tokens=16)
    assert diagnose(chosen)[0]
    assert prepare(chosen) == Traits(512, small=True, takes_grammar=spec == COMPATIBLE)

    first = list(chosen.stream(QUESTION))
    assert not retries(first)
    assert (text(first), first[-1].reason, first[-1].usage.output_tokens) == (
        "x" * 16,
        "length",
        16,
    )
    # The tiny model spends a token on each letter, which no estimate does.
    assert first[-1].usage.input_tokens > len(QUESTION.system + QUESTION.messages[0].text)

    figure = Message("user", "And this?", (Image("image/png", "QUJD"),))
    turns = (*QUESTION.messages, Message("assistant", text(first)), figure)
    second = list(chosen.stream(replace(QUESTION, messages=turns)))
    assert second[-1].usage.cached_tokens >= first[-1].usage.input_tokens

    assert ask(spec)[-1].reason == "length", "it ran to the end of the window"
    with pytest.raises(ContextOverflow) as caught:
        ask(spec, Request("", (Message("user", "x" * 9000),)))
    assert caught.value.window == 512

    variable = {ANTHROPIC: "ANTHROPIC", OPENAI: "OPENAI", COMPATIBLE: "CAVE"}[spec] + "_API_KEY"
    monkeypatch.setenv(variable, "another-key")
    with pytest.raises(ProviderError, match=variable):
        ask(spec)


def test_overflow_and_a_crash_leave_the_model_usable(tiny, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 2)  # Sockets close before a process is gone.
    chosen = model(f"local:{tiny}")
    with pytest.raises(ContextOverflow) as caught:
        list(chosen.stream(Request("", (Message("user", "x" * 9000),))))
    assert caught.value.window == prepare(chosen).context_window

    [engine] = children(tiny)
    engine.suspend()  # So that it cannot finish its reply before it is killed.
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(list, chosen.stream(QUESTION))
        try:
            wait_until(lambda: chosen._running[1]._sockets.calls)
        finally:
            engine.kill()
    with pytest.raises(ProviderError, match="local engine stopped"):
        reply.result()
    assert text(chosen.stream(FORCED)) == "forty-two"


KERNEL = """
import json, os, signal, sys, time
from tests.providers.test_local import FORCED, model, prepare, text
signal.signal(signal.SIGINT, lambda *_: None)
chosen = model(sys.argv[1])
prepare(chosen)
os.killpg(0, signal.SIGINT)
time.sleep(0.3)
restarted = bool(list(chosen.prepare()))
reply = text(chosen.stream(FORCED))
fork = os.fork()
if fork:
    print(json.dumps([restarted, reply, fork]), flush=True)
time.sleep(60)
"""


def test_the_engine_survives_an_interrupt_but_not_the_kernel(tiny, pytestconfig):
    with subprocess.Popen(
        [sys.executable, "-c", KERNEL, f"local:{tiny}"],
        cwd=pytestconfig.rootpath,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as kernel:
        try:
            restarted, reply, fork = json.loads(kernel.stdout.readline())
            assert (restarted, reply) == (False, "forty-two")
            [engine] = [child for child in children(tiny, kernel.pid) if child.pid != fork]
            kernel.kill()
            wait_until(lambda: has_ended(engine))
        finally:
            os.killpg(kernel.pid, signal.SIGKILL)


@pytest.mark.parametrize(("device", "setting"), [("CPU", "DISABLED"), ("GPU", "AUTO")])
def test_flash_attention_is_left_to_a_gpu(device, setting, monkeypatch, tmp_path):
    kind = xllamacpp.ggml_backend_dev_type[f"GGML_BACKEND_DEVICE_TYPE_{device}"]
    monkeypatch.setattr(xllamacpp, "get_device_info", lambda: [{"type": kind}])
    assert tuned(tmp_path).flash_attn_type.name == f"LLAMA_FLASH_ATTN_TYPE_{setting}"


@pytest.mark.parametrize(("recurrent", "drafts"), [(False, "NGRAM_SIMPLE"), (True, "NONE")])
def test_tokens_are_drafted_unless_the_model_is_recurrent(recurrent, drafts, tmp_path):
    (kind,) = tuned(tmp_path, recurrent=recurrent).speculative.types
    assert kind.name == f"COMMON_SPECULATIVE_TYPE_{drafts}"


def tuned(folder, *, recurrent=False):
    params = xllamacpp.CommonParams()
    params.model.path = str(folder / "model.gguf")
    writer = gguf.GGUFWriter(params.model.path, "any")
    if recurrent:
        writer.add_ssm_state_size(128)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    server.tune(params)
    return params
