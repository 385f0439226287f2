import pytest

from cave_magic.triggers import watch as watches


@pytest.fixture(autouse=True)
def no_watch_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for watch in list(watches.roster):
        watch.cancel()
    watches.roster.clear()
