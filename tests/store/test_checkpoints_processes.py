"""Checkpoints against a real S3 server, and under kills."""

import os
import subprocess
import sys

import fsspec
import numpy as np
import pytest

from cave_magic.errors import StoreError
from tests.store.checkpointing import load, save

# In a small process of its own, from which forking is cheap and safe.
KILLER = """
import os, pathlib, pickle, random, signal, time
from cave_magic.privacy import Redactor
from cave_magic.store import checkpoints

def save(n):
    variables = {"n": n, "data": pickle.PickleBuffer(bytearray([n % 256]) * 1_000_000)}
    return checkpoints.save("a", variables, [], project="p", redactor=Redactor({}), extras={})

folder = pathlib.Path(save(0).location).parent
random.seed(0)
n = caught_writing = 0
for _ in range(100):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            while True:
                os.write(writing, b"%d " % n)
                save(n := n + 1)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe:
        said = pipe.read(1)
        time.sleep(random.uniform(0, 0.03))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
        acknowledged = int((said + pipe.read()).split()[-1])
    caught_writing += any(folder.glob("*.partial"))
    back = checkpoints.load("a", project="p", namespace={}).variables
    n = back["n"]
    assert n - acknowledged in (0, 1) and bytes(back["data"]) == bytes([n % 256]) * 1_000_000
assert caught_writing > 20, caught_writing
save(0)
assert os.listdir(folder) == ["a.cave"]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_100_kills_lose_nothing_that_was_acknowledged():
    done = subprocess.run([sys.executable, "-c", KILLER], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def s3(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
    system = fsspec.filesystem("s3")
    system.mkdir("bucket")
    yield system
    server.stop()


def test_s3(s3, tmp_path, monkeypatch):
    url, array = "s3://bucket/work/a", np.arange(300_000)
    save({"n": 1}, url)
    assert save({"array": array, "alias": array}, url).location == url
    got = load(url).variables
    assert np.array_equal(got["array"], array) and got["alias"] is got["array"]
    assert got["array"].flags.writeable and s3.find("bucket") == ["bucket/work/a"]

    s3.pipe("bucket/data.csv", b"a,b")
    with pytest.raises(StoreError, match="not a checkpoint"):
        save({}, "s3://bucket/data.csv")
    assert s3.cat("bucket/data.csv") == b"a,b"
    with pytest.raises(StoreError, match="no checkpoint"):
        load("s3://bucket/other")
    with pytest.raises(StoreError, match="Could not save"):
        save({}, "s3://no-such-bucket/a")

    monkeypatch.setenv("CAVE_HOME", str(tmp_path))
    with pytest.raises(StoreError, match="--trust"):
        load(url)
    assert "array" in load(url, trust=True).variables
