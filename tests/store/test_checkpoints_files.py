"""Where a checkpoint is kept, how it is replaced, and which files are refused."""

import os
import pickle
import shutil
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest

from cave_magic.errors import StoreError, UsageError
from cave_magic.settings import home
from cave_magic.store import checkpoints
from cave_magic.store.checkpoints import container, places
from tests.store.checkpointing import RUN, Counted, load, save


def test_names_belong_to_a_project_and_are_private():
    first, second = save({"n": 1}, "before"), save({"n": 2}, "v1.2")
    os.utime(first.location, (1, 1))
    listed = checkpoints.available("p")
    assert [(each.name, each.size) for each in listed] == [
        ("v1.2", second.size),
        ("before", first.size),
    ]
    assert listed[1].time == 1 and checkpoints.available("other") == []
    assert not any(path.stat().st_mode & 0o077 for path in [home(), *home().rglob("*")])
    with pytest.raises(StoreError, match="Did you mean before"):
        load("befor")


@pytest.mark.parametrize("name", ["", "..", "a\0", "*"])
def test_bad_names(name):
    with pytest.raises(UsageError, match="cannot name a checkpoint"):
        save({}, name)


@pytest.mark.parametrize("form", ["{}/new/a.bin", "file://{}/a", "memory://{}/a"])
def test_paths_and_urls(form, tmp_path):
    for n in (1, 2):
        save({"n": n}, form.format(tmp_path))
    assert load(form.format(tmp_path)).variables == {"n": 2}


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n" * 9, pickle.dumps(Counted())])
def test_other_files_are_neither_replaced_nor_loaded(content, tmp_path):
    path = tmp_path / "data"
    path.write_bytes(content)
    for target in (str(path), str(tmp_path)):
        with pytest.raises(StoreError, match="not a checkpoint"):
            save({"n": 1}, target)
        with pytest.raises(StoreError, match="not a checkpoint"):
            load(target, trust=True)
    assert path.read_bytes() == content and Counted.unpickled == 0


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space"), StoreError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_keeps_the_earlier_checkpoint(fault, raised, monkeypatch):
    def fail(*_):
        raise fault

    path = Path(save({"n": 1}).location)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        save({"n": 2})
    assert load().variables == {"n": 1} and list(path.parent.iterdir()) == [path]


def test_a_checkpoint_of_any_size_is_on_the_disk_before_it_replaces_another(monkeypatch):
    save({"n": 1})
    synced = []
    monkeypatch.setattr(places, "_SYNCED_UP_TO", 0)
    monkeypatch.setattr(os, "fsync", synced.append)
    save({"n": 2})
    assert len(synced) == 1


@pytest.mark.parametrize("size", [100_000, 2_000_000])
def test_an_array_that_changes_during_a_save_still_loads(size, monkeypatch):
    array, start = np.zeros(size), container.Writer.__init__

    class Meddling:
        def __init__(self, file):
            self.file = file

        def __getattr__(self, name):
            return getattr(self.file, name)

        def write(self, data):
            array[:] += 1
            return self.file.write(data)

    monkeypatch.setattr(container.Writer, "__init__", lambda w, file: start(w, Meddling(file)))
    save({"array": array, "n": 1})
    assert load().variables["n"] == 1


@pytest.mark.parametrize("fault", ["refuses", "ignores", "breaks off"])
def test_a_remote_store_whose_move_does_not_replace(fault, tmp_path, monkeypatch):
    url, system = f"memory://{tmp_path}/a", fsspec.filesystem("memory")
    save({"n": 1}, url)
    move = type(system).mv

    def mv(self, source, target):
        if fault == "breaks off" and source.endswith(".partial"):
            self.pipe(target, b"half")
            raise OSError("The connection was lost")
        if fault == "refuses" and self.exists(target):
            raise FileExistsError(target)
        if not (fault == "ignores" and self.exists(target)):
            move(self, source, target)

    monkeypatch.setattr(type(system), "mv", mv)
    if fault == "breaks off":
        with pytest.raises(StoreError, match="connection was lost"):
            save({"n": 2}, url)
    else:
        save({"n": 2}, url)
    assert load(url).variables == {"n": 1 if fault == "breaks off" else 2}
    assert len(system.ls(str(tmp_path))) == 1


def test_a_remote_name_is_no_pattern(tmp_path):
    with pytest.raises(UsageError, match="cannot name a checkpoint"):
        save({}, f"memory://{tmp_path}/a*")


def test_another_persons_checkpoint_needs_trust(tmp_path, monkeypatch):
    location = save({"object": Counted()}).location
    monkeypatch.setenv("CAVE_HOME", str(tmp_path))
    with pytest.raises(StoreError, match="--trust"):
        load(location)
    assert Counted.unpickled == 0
    assert type(load(location, trust=True).variables["object"]) is Counted


def test_no_altered_or_shortened_file_is_unpickled():
    path = Path(save({"object": Counted(), "array": np.arange(8)}).location)
    content = path.read_bytes()
    for at in range(len(content)):
        for changed in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(changed)
            with pytest.raises(StoreError, match=r"damaged|altered|not a checkpoint|newer"):
                load(str(path))
    path.write_bytes(content.replace(np.arange(8).tobytes(), bytes(64)))
    with pytest.raises(StoreError, match="damaged"):
        load(trust=True)
    assert Counted.unpickled == 0


def test_a_newer_format_is_neither_loaded_nor_replaced(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "VERSION", 2)
        save({"n": 1})
    for action in (load, lambda: save({})):
        with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
            action()


def test_version_1_still_loads(tmp_path):
    """Made by an earlier Python, so its function is named as left out."""
    path = shutil.copy(Path(__file__).parent / "fixtures" / "checkpoint-v1.cave", tmp_path)
    live = {"rate": 3}
    back = load(path, live, trust=True)
    got = back.variables
    assert got["rows"] == [1, "é", {"a": None}] and got["alias"] is got["rows"]
    assert got["math"] is sys.modules["math"] and bytes(got["buffer"]) == b"out of band"
    assert back.runs == (RUN,) and back.extras == {"notes": {"rows": "daily"}}
    assert back.left_out["api_key"] == "it is a secret"
    assert "another version of Python" in back.left_out["scaled"]
