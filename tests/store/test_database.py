import os
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from cave_magic.errors import StoreError
from cave_magic.store import database
from cave_magic.store.database import Database
from tests.store.journaling import fork, stored_bytes, succeeds, tamper

resource = pytest.importorskip("resource")
NOBODY = 65534


def store(folder, version=1):
    return Database(folder / "s.db", version=version, schema="CREATE TABLE t (a DEFAULT ';');")


def add(db, value):
    with db.transaction() as connection:
        connection.execute("INSERT INTO t VALUES (?)", (value,))


def values(db):
    return [value for (value,) in db.query("SELECT a FROM t")]


def test_reading_creates_nothing(tmp_path):
    assert values(store(tmp_path / "home")) == []
    assert not list(tmp_path.iterdir())


def test_folders_and_files_are_private(tmp_path):
    db = store(tmp_path / "a ?#%20" / "b")
    add(db, 1)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    files = dict.fromkeys(["s.db", "s.db-wal", "s.db-shm"], 0o600)
    assert modes == {"a ?#%20": 0o700, "b": 0o700, **files}


def test_an_interrupted_transaction_leaves_nothing(tmp_path):
    db = store(tmp_path)
    with pytest.raises(KeyboardInterrupt), db.transaction() as connection:
        connection.execute("INSERT INTO t VALUES (1)")
        assert values(db) == [1]
        raise KeyboardInterrupt
    add(db, 2)
    assert values(db) == [2]


def test_any_thread_can_write(tmp_path):
    db = store(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: add(db, n), range(100)))
    assert sorted(values(db)) == list(range(100))


def test_eight_processes_create_it_at_once(tmp_path):
    for attempt in range(10):
        db = store(tmp_path / str(attempt))
        children = [fork(lambda db=db, n=n: add(db, n)) for n in range(8)]
        assert [succeeds(child) for child in children] == [True] * 8
        assert sorted(values(db)) == list(range(8))


def newer(path):
    tamper(path, "PRAGMA user_version = 2")


def foreign(path):
    tamper(path, "PRAGMA user_version = 0")


def garbage(path):
    path.write_bytes(b"not a database" * 100)


def one_byte(path):
    path.write_bytes(b"x")


def torn(path):
    path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 4096)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (newer, "newer cave_magic.*Upgrade"),
        (foreign, "not a store.*Move it aside"),
        (garbage, "damaged.*Move it aside"),
        (one_byte, "not a store.*Move it aside"),
        (torn, "damaged.*Move it aside"),
    ],
)
def test_an_unusable_file_is_named_and_left_alone(tmp_path, spoil, words):
    db = store(tmp_path)
    add(db, 1)
    db.close()
    spoil(db.path)
    before = db.path.read_bytes()
    for action in (lambda: add(db, 2), lambda: values(db)):
        with pytest.raises(StoreError, match=words) as caught:
            action()
        assert str(db.path) in str(caught.value)
    db.close()
    assert db.path.read_bytes() == before
    db.path.rename(tmp_path / "aside")
    add(db, 3)
    assert values(db) == [3]


def test_a_store_deleted_while_open_starts_again(tmp_path):
    db = store(tmp_path)
    add(db, 1)
    db.path.unlink()
    add(db, 2)
    assert values(store(tmp_path)) == [2]


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "home").write_text("mine")
    with pytest.raises(StoreError, match="CAVE_HOME"):
        add(store(tmp_path / "home"), 1)
    assert (tmp_path / "home").read_text() == "mine"


def test_a_lock_is_waited_for_once(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_SECONDS", 0.05)
    db = store(tmp_path)
    add(db, 1)
    with closing(sqlite3.connect(db.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            add(db, 2)
        monkeypatch.setattr(database.time, "sleep", lambda _: pytest.fail("it waited again"))
        with pytest.raises(StoreError, match="locked"):
            add(db, 2)
        assert values(db) == [1]
    add(db, 3)
    assert values(db) == [1, 3]


@pytest.mark.parametrize("room", [0, 100_000])
def test_a_full_disk_loses_nothing(tmp_path, room):
    db = store(tmp_path)
    add(db, 1)
    db.close()

    def fill():
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(StoreError, match=r"disk is full.*Free some space"):
                add(db, "x" * 200_000)
            assert values(db) == [1]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        add(db, 2)

    assert succeeds(fork(fill))
    assert values(db) == [1, 2]


@pytest.mark.parametrize("folder_mode", [0o500, 0o700])
def test_a_read_only_store_can_be_read(folder_mode):
    def as_an_ordinary_user():
        if os.getuid() == 0:  # File modes do not bind root.
            os.setuid(NOBODY)
        with tempfile.TemporaryDirectory() as name:
            db = store(folder := Path(name))
            add(db, 1)
            db.close()
            db.path.chmod(0o400)
            folder.chmod(folder_mode)
            with pytest.raises(StoreError, match=r"read-only.*permissions"):
                add(db, 2)
            assert values(db) == [1]
            for path in (folder, *folder.iterdir()):
                path.chmod(0o700)
            add(db, 3)
            assert values(db) == [1, 3]

    assert succeeds(fork(as_an_ordinary_user))


def test_deleted_text_leaves_every_file(tmp_path):
    db = store(tmp_path)
    add(db, "confidential " * 1000)
    with db.transaction() as connection:
        connection.execute("DELETE FROM t")
    db.scrub()
    assert b"confidential" not in stored_bytes(tmp_path)
