"""A child process that reports in lines of JSON, and ends when its parent does."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from cave_magic.providers.background import in_background

Report = dict[str, Any]


class Child:
    """The parent's side."""

    def __init__(self, module: str, *arguments: str) -> None:
        self.process = subprocess.Popen(
            # -P: a file in the notebook's folder must not stand in for a library.
            [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # Jupyter interrupts the kernel's whole process group.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.parent_id = os.getpid()
        self._log: deque[str] = deque(maxlen=40)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as lines:
            for line in lines:
                self._log.append(line.strip())
        self.process.wait()

    def reports(self) -> Generator[Report]:
        """What the child reports, until it ends."""

        def read() -> Generator[Report]:
            assert self.process.stdout
            with self.process.stdout as lines:
                yield from map(json.loads, lines)
            self._log_reader.join()

        return in_background(read)

    def last_words(self) -> str:
        """The likeliest cause of the child's death."""
        lines = [line for line in self._log if line]
        errors = [line for line in lines if "error" in line.lower()]
        return (errors[:1] or lines[-1:] or [f"exit status {self.process.poll()}"])[0][:300]

    def release(self) -> None:
        """Tell the child to end, and do not wait for it."""
        assert self.process.stdin
        self.process.stdin.close()


def attach_to_parent(on_release: Callable[[], object]) -> Callable[..., None]:
    """The child's side. Returns the function that reports.

    Standard input closes however the parent ends, even by SIGKILL, on every platform.
    """
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.

    def watch_input() -> None:
        while os.read(0, 1024):
            pass
        on_release()

    def watch_parent(parent_id: int) -> None:
        # A fork of the parent, such as a multiprocessing worker, keeps the input open.
        while os.getppid() == parent_id:
            time.sleep(1)
        on_release()

    def report(**fields: object) -> None:
        print(json.dumps(fields), file=channel, flush=True)

    threading.Thread(target=watch_input, daemon=True).start()
    threading.Thread(target=watch_parent, args=[os.getppid()], daemon=True).start()
    return report
