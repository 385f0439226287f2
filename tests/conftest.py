import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts its background jobs with interrupts ignored, and many tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

PROVIDER_PREFIXES = ("ANTHROPIC_", "OPENAI_", "OLLAMA_", "CAVE_")
# Nothing listens on the discard port, so a test that forgets its loopback server fails at once.
NOWHERE = "http://127.0.0.1:9"


def isolate(patch, folder):
    for name in [name for name in os.environ if name.startswith(PROVIDER_PREFIXES)]:
        patch.delenv(name)
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST"):
        patch.setenv(name, NOWHERE)
    patch.setenv("ANTHROPIC_CONFIG_DIR", str(folder / "anthropic"))
    patch.setenv("CAVE_HOME", str(folder / "cave"))
    patch.setenv("CAVE_SKILLS_HOME", str(folder))
    patch.setenv("IPYTHONDIR", str(folder / "ipython"))
    patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """Covers the servers and kernels that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def isolated_test(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys, stored data, skills or a hosted provider."""
    isolate(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything installed, so a skip there is a test that silently stopped running."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if all(m.args[0] for m in item.iter_markers("applies"))]
