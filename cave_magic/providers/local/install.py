"""Installs the first source that can be had, of those on its command line.

A process of its own can be stopped at any point, and leaves the kernel's memory alone.
"""

import _thread
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from cave_magic.errors import ProviderError
from cave_magic.providers.local import catalog
from cave_magic.providers.local.child import attach_to_parent

Report = Callable[..., None]

DESCRIPTION_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)
SECONDS_TO_CLEAN_UP = 10
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


def install(source: str, report: Report) -> None:
    from filelock import FileLock, Timeout

    record = catalog.stored(source, ".path")
    record.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(catalog.stored(source, ".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        report(notice=f"Another kernel is installing {source}. Waiting for it.")
        lock.acquire()
    try:
        if not catalog.installed(source):
            found = _from_folder(source) if Path(source).is_absolute() else _fetch(source, report)
            path = _convert(source, found, report) if found.is_dir() else found
            record.write_text(str(path.absolute()), encoding="utf-8")
    finally:
        lock.release()


def choose_gguf(names: list[str], build: str) -> list[str]:
    """The file of one build, or all its shards in order. Empty if there is no GGUF to choose."""
    models = sorted(n for n in names if n.endswith(".gguf") and "mmproj" not in n.lower())
    for wanted in [build] if build else [*catalog.PREFERRED_BUILDS, ""]:
        if matches := [name for name in models if wanted.lower() in name.lower()]:
            whole = _SHARD.sub("", min(matches, key=len))
            return [name for name in models if _SHARD.sub("", name) == whole]
    if build:
        raise ProviderError(f"none of its GGUF files matches {build}")
    return []


def _from_folder(source: str) -> Path:
    files = choose_gguf(os.listdir(source), "")
    return Path(source, *files[:1])


def _fetch(source: str, report: Report) -> Path:
    """A GGUF file, or a folder of safetensors, in the Hugging Face cache."""
    import huggingface_hub as hub

    from cave_magic.providers.local.convert import check_convertible

    repo, build = catalog.split_repository(source)
    sizes = _list_files(repo)
    weights = choose_gguf(list(sizes), build)
    folder = None
    if not weights:
        weights = [name for name in sizes if fnmatch(name, "model*.safetensors")]
        small = [_download(repo, name) for name in DESCRIPTION_FILES if name in sizes]
        if not weights or not small:
            raise ProviderError("it holds neither GGUF files nor safetensors")
        folder = small[0].parent
        check_convertible(folder)

    missing = [n for n in weights if not isinstance(hub.try_to_load_from_cache(repo, n), str)]
    total = sum(sizes[name] for name in missing)
    if missing:
        report(notice=f"Downloading {repo} ({catalog.gigabytes(total)}), once, from Hugging Face.")
    bar = _progress_bar(f"Downloading {repo}", total, report)
    paths = [_download(repo, name, bar) for name in weights]
    return folder or paths[0]


def _list_files(repo: str) -> dict[str, int]:
    """Names and sizes: the hub's, or the cache's when the hub cannot be asked."""
    import huggingface_hub as hub

    try:
        entries = hub.list_repo_tree(repo, recursive=True)
        return {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}
    except Exception:
        cache = Path(hub.constants.HF_HUB_CACHE, "models--" + repo.replace("/", "--"))
        cached = {
            file.relative_to(snapshot).as_posix(): file.stat().st_size
            for snapshot in cache.glob("snapshots/*")
            for file in snapshot.rglob("*")
            if file.is_file()
        }
        if not any(name.endswith((".gguf", ".safetensors")) for name in cached):
            raise
        return cached


def _download(repo: str, name: str, bar: Any = None) -> Path:
    import huggingface_hub as hub

    return Path(hub.hf_hub_download(repo, name, tqdm_class=bar))


def _progress_bar(label: str, total: int, report: Report) -> type:
    from tqdm import tqdm

    done, reported_at = 0, 0.0

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            nonlocal done, reported_at
            done = min(total, done + int(n or 0))
            if done == total or time.monotonic() - reported_at > 0.2:
                reported_at = time.monotonic()
                report(label=label, done=done, total=total)

        def update_transfer(self, *args: Any, **options: Any) -> None:
            """Without these two, a Xet download opens a second bar and counts each byte twice."""

        set_transfer_postfix_str = update_transfer

    return Bar


def _convert(source: str, folder: Path, report: Report) -> Path:
    from cave_magic.providers.local.convert import convert

    label = f"Converting {Path(source).name}"
    partial = catalog.stored(source, ".partial")
    try:
        convert(folder, partial, lambda done, total: report(label=label, done=done, total=total))
        return partial.replace(catalog.stored(source, ".gguf"))
    finally:
        partial.unlink(missing_ok=True)


def _cause(error: Exception) -> str:
    import httpx2
    from huggingface_hub import errors

    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        if status in (401, 403, 404):
            return f"Hugging Face answered {status}; check the name, or set HF_TOKEN if it is gated"
        return f"Hugging Face answered {status}"
    if isinstance(error, httpx2.TransportError | errors.OfflineModeIsEnabled):
        return "Hugging Face cannot be reached"
    return (str(error) or type(error).__name__).splitlines()[0]


def _interrupt() -> None:
    """Unwind the main thread, so that every partial file is removed."""
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(SECONDS_TO_CLEAN_UP)
    os._exit(1)


def main(sources: list[str]) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    report = attach_to_parent(_interrupt)
    for source in sources:
        try:
            install(source, report)
        except Exception as error:
            report(failed=source, cause=_cause(error))
        else:
            return


if __name__ == "__main__":
    main(sys.argv[1:])
