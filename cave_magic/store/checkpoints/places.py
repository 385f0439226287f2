"""Where checkpoints are kept, and replacing one in a single step."""

import hashlib
import os
import re
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import has_magic
from pathlib import Path
from typing import IO, Any

from cave_magic.errors import StoreError, UsageError, did_you_mean
from cave_magic.privacy.shapes import redact_shapes
from cave_magic.settings import home
from cave_magic.store.checkpoints.container import read_header

_SUFFIX = ".cave"
_KEY_BYTES = 32
_SYNCED_UP_TO = 64 << 20
"""Waiting for the disk makes a larger save several times slower, so only a replacement does."""
_ATOMIC_UPLOADS = frozenset({"s3", "gs", "gcs", "abfs", "az"})


@dataclass(frozen=True)
class Listed:
    name: str
    time: float
    """When it was saved, in seconds since the epoch."""
    size: int


def available(project: str) -> list[Listed]:
    """The project's named checkpoints, newest first."""
    found = []
    for path in _folder(project).glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append(Listed(path.stem, status.st_mtime, status.st_size))
    return sorted(found, key=lambda each: each.time, reverse=True)


@dataclass(frozen=True)
class Local:
    path: Path
    missing: str
    """What to say if it is not there."""

    @property
    def location(self) -> str:
        return str(self.path)

    def reading(self) -> IO[bytes]:
        if not self.path.exists():
            raise StoreError(self.missing)
        if not self.path.is_file():
            raise StoreError(f"{self.path} is not a checkpoint. Name a file, as in folder/name.")
        return self.path.open("rb")

    @contextmanager
    def replacing(self) -> Iterator[IO[bytes]]:
        self._require_replaceable()
        with _draft(self.path.parent) as (file, draft):
            yield file
            file.flush()
            if file.tell() <= _SYNCED_UP_TO or self.path.exists():
                os.fsync(file.fileno())
            file.close()
            self._require_replaceable()
            draft.replace(self.path)

    def _require_replaceable(self) -> None:
        if self.path.exists():
            with self.reading() as file:
                read_header(file, self.location)


@dataclass(frozen=True)
class Remote:
    system: Any
    path: str
    location: str

    def reading(self, **options: Any) -> IO[bytes]:
        if not self._exists():
            raise StoreError(f"There is no checkpoint at {self.location}.")
        if not self.system.isfile(self.path):
            raise StoreError(f"{self.location} is not a checkpoint. Name a file, not a folder.")
        file: IO[bytes] = self.system.open(self.path, "rb", **options)
        return file

    @contextmanager
    def replacing(self) -> Iterator[IO[bytes]]:
        self._require_replaceable()
        with _draft(_root()) as (file, draft):
            yield file
            file.close()
            self._require_replaceable()
            self._upload(str(draft))

    def _upload(self, draft: str) -> None:
        system = self.system
        protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
        if _ATOMIC_UPLOADS.intersection(protocols):
            system.put_file(draft, self.path)
            return
        if has_magic(self.path):  # fsspec would move every file that matches.
            raise UsageError(f"{self.location} cannot name a checkpoint, as it holds *, ? or [.")
        stem = f"{self.path}.{secrets.token_hex(4)}"
        partial, earlier = f"{stem}.partial", f"{stem}.earlier"
        try:
            system.put_file(draft, partial)
            if hasattr(system, "chmod"):
                system.chmod(partial, "600" if "webhdfs" in protocols else 0o600)
            # Moving onto a file fails on SMB, does nothing on WebHDFS, and is a copy elsewhere.
            if replaces := self._exists():
                system.mv(self.path, earlier)
            try:
                system.mv(partial, self.path)
            except BaseException:
                if replaces:
                    system.mv(earlier, self.path)
                raise
        except BaseException:
            with suppress(Exception):
                system.rm_file(partial)
            raise
        if replaces:
            system.rm_file(earlier)

    def _exists(self) -> bool:
        self.system.invalidate_cache()
        return bool(self.system.exists(self.path))

    def _require_replaceable(self) -> None:
        if self._exists():
            with self.reading(block_size=1024) as file:
                read_header(file, self.location)


def locate(name: str, project: str) -> Local | Remote:
    name = os.fspath(name)
    if "://" in name:
        from fsspec.core import url_to_fs  # type: ignore[import-untyped]
        from fsspec.implementations.local import LocalFileSystem  # type: ignore[import-untyped]

        system, path = url_to_fs(name)
        if not isinstance(system, LocalFileSystem):
            return Remote(system, path, redact_shapes(name))
        name = path
    if "/" in name or os.sep in name:
        path = Path(name).expanduser().resolve()
        return Local(path, f"There is no checkpoint at {path}.")
    if not re.fullmatch(r"\w[\w .+@-]{0,99}", name):
        raise UsageError(
            f"{name!r} cannot name a checkpoint. Use letters, digits, dots and dashes, "
            "or give a path or a URL."
        )
    hint = did_you_mean(name, (each.name for each in available(project)))
    if os.path.isfile(name):
        hint = f" For the file of that name, write ./{name}."
    return Local(_folder(project) / (name + _SUFFIX), f"There is no checkpoint {name}.{hint}")


def signing_key() -> bytes:
    """Made at first use. Whoever can read it can sign checkpoints as this user."""
    path = _root() / "key"
    if not path.exists():
        from filelock import FileLock

        with _draft(path.parent) as (file, draft), FileLock(f"{path}.lock", mode=0o600):
            file.write(secrets.token_bytes(_KEY_BYTES))
            file.flush()
            os.fsync(file.fileno())
            file.close()
            if not path.exists():
                draft.replace(path)
    key = path.read_bytes()
    if len(key) != _KEY_BYTES:
        raise StoreError(
            f"The signing key {path} is damaged. Delete it to get a new one; "
            "your earlier checkpoints will then need --trust."
        )
    return key


def _root() -> Path:
    return home() / "checkpoints"


def _folder(project: str) -> Path:
    return _root() / hashlib.sha256(os.fsencode(project)).hexdigest()[:16]


@contextmanager
def _draft(folder: Path) -> Iterator[tuple[IO[bytes], Path]]:
    """A private file that is removed at the end, or by the next save if this process is killed."""
    import psutil

    for each in reversed([folder, *folder.parents]):
        if not each.exists():
            each.mkdir(mode=0o700, exist_ok=True)
    prefix = f".cave-{socket.gethostname()}-"
    for path in folder.glob(".cave-*.partial"):
        owner = re.fullmatch(rf"{re.escape(prefix)}(\d+)-\w+\.partial", path.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            with suppress(OSError):
                path.unlink()
    descriptor, name = tempfile.mkstemp(".partial", f"{prefix}{os.getpid()}-", folder)
    try:
        with open(descriptor, "wb") as file:
            yield file, Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
