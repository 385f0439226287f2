"""The file: a header, pickles, their buffers, a manifest, and a signed digest of them all."""

import hmac
import json
import os
import struct
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

from blake3 import blake3

from cave_magic.errors import StoreError

MAGIC = b"\x89cave checkpoint\n"
VERSION = 1
CHUNK = 1 << 19
_STRETCH = 1 << 23
"""This much is read while another thread hashes the stretch before it."""
_CHUNKS_WAITING = 2
_HEADER = struct.Struct(f"<{len(MAGIC)}sI")
_TRAILER = struct.Struct("<Q32s32s")

Pieces = Iterable[Any]
"""One buffer, as consecutive bytes-like objects."""
Mark = tuple[int, blake3]


class WriteFailed(StoreError):
    """The file is at fault, not the object that was being pickled."""


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._hash = blake3()
        self.write(_HEADER.pack(MAGIC, VERSION))

    def write(self, data: Any) -> int:
        """Hashes and writes one copy, since another thread may be changing the original."""
        view = memoryview(data).cast("B")
        try:
            if len(view) <= CHUNK * _CHUNKS_WAITING:
                self._hash.update(piece := bytes(view))
                self._file.write(piece)
            else:
                self._write_long(view)
        except OSError as error:
            raise WriteFailed(f"Could not write the checkpoint: {error}") from error
        return len(view)

    def _write_long(self, view: memoryview) -> None:
        with ThreadPoolExecutor(1) as writing:
            written: deque[Future[int]] = deque()
            for start in range(0, len(view), CHUNK):
                piece = bytes(view[start : start + CHUNK])
                written.append(writing.submit(self._file.write, piece))
                self._hash.update(piece)
                if len(written) > _CHUNKS_WAITING:
                    written.popleft().result()
            for each in written:
                each.result()

    def mark(self) -> Mark:
        return self._file.tell(), self._hash.copy()

    def rewind(self, mark: Mark) -> None:
        self._file.truncate(self._file.seek(mark[0]))
        self._hash = mark[1].copy()

    def finish(self, buffers: Iterable[Pieces], manifest: dict[str, Any], key: bytes) -> int:
        """Write all that follows the pickles, and give the file's size."""
        pickles = self._file.tell() - _HEADER.size
        sizes = [sum(map(self.write, pieces)) for pieces in buffers]
        length = self.write(json.dumps(manifest | {"pickles": pickles, "buffers": sizes}).encode())
        digest = self._hash.digest()
        self._file.write(_TRAILER.pack(length, digest, _signature(key, digest)))
        return self._file.tell()


@dataclass
class Contents:
    manifest: dict[str, Any]
    pickles: deque[bytes]
    """In chunks, so that each can be freed as its objects are built."""
    buffers: list[memoryview]


def read_header(file: IO[bytes], location: str) -> bytes:
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(MAGIC):
        raise StoreError(f"{location} is not a checkpoint, and was left as it is.")
    if (version := _HEADER.unpack(header)[1]) > VERSION:
        raise StoreError(
            f"{location} has checkpoint format {version}, which is newer than this cave_magic "
            f"knows ({VERSION}). Upgrade cave_magic."
        )
    return header


def read(file: IO[bytes], location: str, key: bytes | None) -> Contents:
    """The very bytes that were checked. With a key, they must also have been signed with it."""
    damaged = StoreError(f"{location} is damaged, cut short or altered. Nothing was loaded.")
    header = read_header(file, location)
    room = file.seek(0, os.SEEK_END) - _HEADER.size - _TRAILER.size
    if room < 0:
        raise damaged
    file.seek(_HEADER.size + room)
    length, digest, signature = _TRAILER.unpack(file.read(_TRAILER.size))
    if length > room:
        raise damaged
    file.seek(_HEADER.size + room - length)
    listing = file.read(length)
    try:
        manifest = json.loads(listing)
        sizes = [manifest["pickles"], *manifest["buffers"]]
        if min(sizes) < 0 or sum(sizes) != room - length:
            raise damaged
    except ValueError, KeyError, TypeError:
        raise damaged from None
    if key is not None and not hmac.compare_digest(signature, _signature(key, digest)):
        raise StoreError(
            f"{location} was not saved by you on this machine, or has been altered since. Loading "
            "it can run any code. If you trust its source, load it with --trust (trust=True)."
        )
    file.seek(_HEADER.size)
    contents, found = Contents(manifest, deque(), []), blake3(header)
    for start in range(0, sizes[0], CHUNK):
        contents.pickles.append(file.read(min(CHUNK, sizes[0] - start)))
        found.update(contents.pickles[-1])
    with ThreadPoolExecutor(1) as hashing:
        for size in sizes[1:]:
            contents.buffers.append(view := _unfilled(size))
            for start in range(0, size, _STRETCH):
                file.readinto(part := view[start : start + _STRETCH])  # type: ignore[attr-defined]
                hashing.submit(found.update, part)
    if found.update(listing).digest() != digest:
        raise damaged
    return contents


def _unfilled(size: int) -> memoryview:
    """A bytearray is zeroed page by page first, which takes as long as reading into it."""
    import numpy

    return numpy.empty(size, "u1").data


def _signature(key: bytes, digest: bytes) -> bytes:
    return hmac.digest(key, MAGIC + digest, "sha256")
