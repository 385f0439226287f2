import pytest

from cave_magic.providers import retry
from tests.loopback import Loopback


@pytest.fixture
def server(monkeypatch):
    with Loopback() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)
