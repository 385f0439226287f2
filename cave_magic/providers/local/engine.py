"""A running llama.cpp server, shared by every model of this process that uses its file."""

import os
import threading
import weakref
from pathlib import Path

from cave_magic.errors import ProviderError
from cave_magic.providers.background import POLL_SECONDS
from cave_magic.providers.local.child import Child


class Engine:
    """Ends with its last user, or with this process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.url = ""
        self.key = ""
        self.child = Child("server", str(path))
        self.stop = weakref.finalize(self, _end, self.child)

    @property
    def alive(self) -> bool:
        return self.stop.alive and self.child.process.poll() is None

    def wait_until_ready(self) -> None:
        try:
            for report in self.child.reports():
                self.key, self.url = report["key"], f"{report['address']}/v1"
                return
            raise ProviderError(
                f"The local engine could not load {self.path}: {self.child.last_words()}\n"
                "Check that it is a whole GGUF chat model, and that there is memory for it."
            )
        except BaseException:
            self.stop()
            raise


_engines: weakref.WeakValueDictionary[Path, Engine] = weakref.WeakValueDictionary()
_starting = threading.Lock()


def engine_for(path: Path) -> Engine:
    """A ready engine. This blocks while a new one loads."""
    while not _starting.acquire(timeout=POLL_SECONDS):
        pass
    try:
        engine = _engines.get(path)
        if engine is None or not engine.alive:
            engine = _engines[path] = Engine(path)
            engine.wait_until_ready()
        return engine
    finally:
        _starting.release()


def _end(child: Child) -> None:
    # A fork of the kernel inherits this finaliser, and must leave the engine to its owner.
    if child.parent_id == os.getpid():
        child.release()
        child.process.kill()
