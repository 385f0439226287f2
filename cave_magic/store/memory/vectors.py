"""The vectors of one project, held in memory and topped up from the file."""

import sqlite3
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cave_magic.store.memory.contract import Vector
from cave_magic.store.memory.entry import EVERY_PROJECT

_BLOCK = 4_096
_STORED = "<f2"


def packed(vector: Vector) -> bytes:
    return np.asarray(vector, _STORED).tobytes()


class Vectors:
    """May hold passages that were replaced since: the caller looks each one up."""

    def __init__(self, project: str, embedder: str) -> None:
        self._selection = project, EVERY_PROJECT, embedder
        self._read_to = 0
        # In blocks, so that one more vector does not copy them all.
        self._blocks: list[tuple[NDArray[np.int64], NDArray[np.float32]]] = []

    def top_up(self, connection: sqlite3.Connection) -> None:
        cursor = connection.execute(
            "SELECT v.id, v.passage, v.vector FROM vectors v CROSS JOIN passages p"
            " ON p.id = v.passage WHERE v.id > ? AND p.project IN (?, ?) AND p.embedder = ?"
            " ORDER BY v.id",
            (self._read_to, *self._selection),
        )
        while rows := cursor.fetchmany(_BLOCK):
            passages = np.array([row[1] for row in rows], np.int64)
            flat = np.frombuffer(b"".join(row[2] for row in rows), _STORED)
            matrix = flat.reshape(len(rows), -1).astype(np.float32)
            if self._blocks and len(self._blocks[-1][0]) < _BLOCK:
                earlier, above = self._blocks[-1]
                self._blocks[-1] = np.append(earlier, passages), np.vstack([above, matrix])
            else:
                self._blocks.append((passages, matrix))
            self._read_to = rows[-1][0]

    def nearest(self, vector: Vector, page: int) -> Iterator[dict[int, float]]:
        """Scores by passage, nearest first, in pages that double."""
        if not self._blocks:
            return
        query = np.asarray(vector, np.float32)
        passages = np.concatenate([ids for ids, _ in self._blocks])
        # Unlike `@`, this starts no threads to compete with the language model.
        scores = np.concatenate([np.einsum("ij,j->i", rows, query) for _, rows in self._blocks])
        order = np.argsort(-scores)
        while len(order):
            chosen, order, page = order[:page], order[page:], page * 2
            yield dict(zip(passages[chosen].tolist(), scores[chosen].tolist(), strict=True))
