"""What is particular to the SQLite file, the local model and Qdrant's client."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from cave_magic.errors import StoreError, UsageError
from cave_magic.store.memory import Memory, QdrantStore


def opened(folder, **options):
    return closing(Memory(folder, project="shop", redact=str, **options))


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir()).lower()


def test_forget_leaves_no_copy_in_any_file(tmp_path):
    def embed(texts):
        return [[3, 4] * 16 + [0] if "zq" in text else [0] * 32 + [1] for text in texts]

    embedder = SimpleNamespace(name="marks", threshold=0.5, embed=embed)
    with opened(tmp_path, embedder=embedder) as memory, opened(tmp_path) as other:
        memory.remember("zqearlier", name="zqname")
        memory.remember("zqlater is private. " * 300, name="zqname", tags=["zqtag"])
        with closing(sqlite3.connect(tmp_path / "memory.db")) as raw:
            (vector,) = raw.execute("SELECT vector FROM vectors").fetchone()
        for number in range(100):
            other.remember(f"note {number} stays")
        assert b"zqlater" in on_disk(tmp_path) and vector.lower() in on_disk(tmp_path)
        memory.forget("zqname")
        for trace in (b"earlier", b"later", b"qname", b"qtag", b"privat", vector.lower()):
            assert trace not in on_disk(tmp_path)
        assert other.recall("note 57")[0].text == "note 57 stays"


def test_version_1_stays_readable(tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures" / "memory-v1.db", tmp_path / "memory.db")
    axis = SimpleNamespace(name="axis", threshold=0.5, embed=Mock(return_value=[[1, 0]]))
    with opened(tmp_path, embedder=axis) as memory:
        assert [entry.name for entry in memory.recall("money")] == ["unit"]
        assert axis.embed.call_count == 1
    with opened(tmp_path) as memory:
        (unit,) = memory.recall("revenues")
        assert (unit.text, unit.kind, unit.tags) == ("Revenue is in cents", "fact", ("finance",))
        assert [entry.scope for entry in memory.pinned()] == ["user"]
        assert memory.recall("customer_id")[0].kind == "relation"
        assert memory.recall("kayak")[0].passage == 2
        (summary,) = memory.recall("收入", conversation="c", role="auditor")
        assert (summary.author, summary.variables) == ("agent", ("orders",))
        assert memory.remember("Revenue is in euros", name="unit").id == unit.id


def test_the_file_is_private_and_damage_is_reported(tmp_path):
    with opened(tmp_path) as memory:
        memory.remember("kept")
    file = tmp_path / "memory.db"
    assert file.stat().st_mode & 0o077 == 0
    file.write_bytes(b"not a database" * 100)
    with opened(tmp_path) as memory, pytest.raises(StoreError, match="damaged"):
        memory.recall("kept")
    assert file.read_bytes() == b"not a database" * 100


def test_writers_at_once_lose_and_repeat_nothing(tmp_path):
    def write(writer):
        with opened(tmp_path) as memory:
            for number in range(20):
                memory.remember(f"shared {number}")
                memory.remember(f"own {writer} {number}")

    with ThreadPoolExecutor(3) as pool, opened(tmp_path) as memory:
        list(pool.map(write, range(3)))
        assert len(memory.entries()) == 80


def test_search_by_words_imports_nothing_heavy(tmp_path):
    code = """
import sys
from cave_magic.store.memory import Memory
memory = Memory(sys.argv[1], project="p", redact=str)
memory.remember("cents")
print(len(memory.recall("cents")), {"numpy", "onnxruntime", "qdrant_client"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip() == b"1 set()"


def test_the_local_model_finds_by_meaning_and_only_what_is_near(tmp_path):
    with opened(tmp_path) as memory:
        doctors = memory.remember("Physicians earn the highest wages")
        memory.remember("今天天气很好")
        memory.remember("x = 1\n" * 1000, kind="code")
        assert memory.recall("doctor salaries") == []
    with opened(tmp_path, embedder="local") as memory:
        assert memory.recall("doctor salaries") == [doctors]
        assert memory.recall("How tall is the volcano?") == memory.recall("收入是多少") == []


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setitem(sys.modules, "qdrant_client", None)
    for extra, options in (
        ("embeddings", {"embedder": "local"}),
        ("qdrant", {"store": QdrantStore(Mock())}),
    ):
        with opened(tmp_path, **options) as memory, pytest.raises(UsageError, match=rf"\[{extra}"):
            memory.recall("revenue")
    with pytest.raises(UsageError, match="Did you mean local"):
        opened(tmp_path, embedder="locl")


def test_a_url_must_be_on_this_machine(monkeypatch):
    monkeypatch.setattr("qdrant_client.QdrantClient", client := Mock())
    with pytest.raises(UsageError, match="on this machine"):
        QdrantStore("http://qdrant.invalid:6333")
    client.assert_not_called()


def test_a_failing_qdrant_is_reported_and_asked_nothing_else(tmp_path):
    paths = []

    class Failing(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        store = QdrantStore(f"http://127.0.0.1:{server.server_port}")
        try:
            with opened(tmp_path, store=store) as memory, pytest.raises(StoreError, match="503"):
                memory.remember("cents")
        finally:
            server.shutdown()
    [path] = paths
    assert path.startswith("/collections/cave_memory_v1_") and path.endswith("/exists")


def test_a_model_that_cannot_be_fetched_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", Mock(return_value=None))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=OSError("offline")))
    with opened(tmp_path, embedder="local") as memory, pytest.raises(StoreError, match="offline"):
        memory.recall("revenue")


@pytest.mark.filterwarnings("ignore:Payload indexes")
def test_people_on_one_qdrant_do_not_share_their_user_scope(tmp_path, monkeypatch):
    from qdrant_client import QdrantClient

    client = QdrantClient(":memory:")

    def memory_of(user):
        monkeypatch.setenv("JUPYTERHUB_USER", user)
        return Memory(tmp_path, project="p", redact=str, store=QdrantStore(client))

    memory_of("ada").remember("My salary is private", scope="user")
    assert (len(memory_of("ada").entries()), len(memory_of("bob").entries())) == (1, 0)


def test_forgetting_a_fact_also_clears_what_a_withdrawn_run_quoted_of_it(tmp_path):
    with opened(tmp_path) as memory:
        memory.remember("zqprivate margin", name="margin")
        memory.remember("Used the zqprivate margin", name="run", author="agent")
        assert memory.withdraw("run") and memory.forget("margin")
        assert b"qprivat" not in on_disk(tmp_path)
