"""Memory in Qdrant: one point for each passage, with sparse vectors for the words."""

import getpass
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from cave_magic.errors import CaveError, StoreError, UsageError
from cave_magic.store.memory.contract import Hit, Passage, Vector, View
from cave_magic.store.memory.entry import EVERY_PROJECT, Entry, digest, fingerprint, restored

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PAGE = 256
_INDEXED = ("entry.id", "entry.name", "entry.project", "fingerprint", "embedder")
_FOUND = ["entry", "terms"]
# BM25's constants, and a typical passage's length in terms. Qdrant supplies the rarity.
_K1, _B, _TYPICAL_TERMS = 1.2, 0.75, 20


class QdrantStore:
    """`server` is the URL of a Qdrant on this machine, or your own `QdrantClient` for any other."""

    def __init__(
        self, server: Any, *, collection: str | None = None, dimensions: int = 384
    ) -> None:
        self._url = server if isinstance(server, str) else None
        if self._url is not None and urlsplit(self._url).hostname not in _LOOPBACK:
            raise UsageError(
                "Qdrant's URL must be on this machine, as in http://127.0.0.1:6333. "
                "To send memory to another, pass a QdrantClient of your own."
            )
        self._client: Any = None if self._url else server
        # Whoever shares a collection shares its user scope. JupyterHub's users may share a login.
        user = os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
        self._collection = collection or f"cave_memory_v1_{digest(user)}"
        self._dimensions = dimensions

    def put(self, entry: Entry, passages: Sequence[Passage]) -> None:
        with self._connected() as (client, models):
            if not client.collection_exists(self._collection):
                self._create(client, models)
            earlier = [point.id for point in self._scroll(_has("entry.id", entry.id), False)]
            points = [
                models.PointStruct(
                    id=str(uuid4()),
                    vector={"words": _sparse(models, _weights(passage.terms))},
                    payload=_payload(entry, passage, position, len(passages)),
                )
                for position, passage in enumerate(passages, 1)
            ]
            # The old ones go last, so that a failure between the two loses nothing.
            for start in range(0, len(points), _PAGE):
                client.upsert(self._collection, points[start : start + _PAGE])
            if earlier:
                client.delete(self._collection, earlier)

    def entries(self, view: View) -> list[Entry]:
        payloads = [point.payload for point in self._scroll(_firsts(view), ["entry", "whole"])]
        found = [restored(p["entry"] | {"text": p["whole"], "passage": None}) for p in payloads]
        return list({e.id: e for e in sorted(found, key=lambda entry: entry.time)}.values())

    def count(self, view: View) -> int:
        with self._connected() as (client, models):
            if not client.collection_exists(self._collection):
                return 0
            return int(client.count(self._collection, models.Filter(**_firsts(view))).count)

    def remove(self, ids: Sequence[str]) -> None:
        with self._connected() as (client, models):
            client.delete(self._collection, models.Filter(**_has("entry.id", *ids)))

    def scrub(self) -> None:
        """Qdrant clears its own files when it compacts them, and has no call to force that."""

    def by_words(self, view: View, terms: Sequence[str], limit: int) -> list[Hit]:
        with self._connected() as (_, models):
            query = _sparse(models, dict.fromkeys(terms, 1.0))
        return self._search(_seen(view), "words", query, limit)

    def by_meaning(self, view: View, embedder: str, vector: Vector, limit: int) -> list[Hit]:
        where = {"must": [_seen(view), _has("embedder", embedder)]}
        return self._search(where, "meaning", self._fitting(vector), limit)

    def unembedded(self, project: str, embedder: str, limit: int) -> dict[str, Entry]:
        where = _seen(View(project, everywhere=True)) | {"must_not": [_has("embedder", embedder)]}
        points = self._scroll(where, ["entry"], limit)
        return {point.id: restored(point.payload["entry"]) for point in points}

    def attach(self, embedder: str, vectors: Mapping[str, Vector]) -> None:
        with self._connected() as (client, models):
            if ids := [p.id for p in self._scroll({"must": [{"has_id": list(vectors)}]}, False)]:
                points = [
                    models.PointVectors(id=key, vector={"meaning": self._fitting(vectors[key])})
                    for key in ids
                ]
                client.update_vectors(self._collection, points)
                client.set_payload(self._collection, {"embedder": embedder}, ids)

    def close(self) -> None:
        """A client that was passed in stays open."""
        if self._url and self._client:
            client, self._client = self._client, None
            client.close()

    def _fitting(self, vector: Vector) -> list[float]:
        if len(vector) != self._dimensions:
            raise UsageError(
                f"The embedder gives {len(vector)} dimensions, and this QdrantStore has "
                f"{self._dimensions}. Pass dimensions={len(vector)}, with a new collection."
            )
        return list(vector)

    def _search(self, where: dict[str, Any], using: str, query: Any, limit: int) -> list[Hit]:
        with self._connected() as (client, models):
            if not client.collection_exists(self._collection):
                return []
            points = client.query_points(
                self._collection,
                query,
                using=using,
                query_filter=models.Filter(**where),
                limit=limit,
                with_payload=_FOUND,
            ).points
        return [Hit(restored(p.payload["entry"]), p.payload["terms"], p.score) for p in points]

    def _scroll(self, where: dict[str, Any], payload: Any, limit: int = sys.maxsize) -> list[Any]:
        found: list[Any] = []
        with self._connected() as (client, models):
            more, offset = client.collection_exists(self._collection), None
            while more:
                points, offset = client.scroll(
                    self._collection,
                    models.Filter(**where),
                    limit=min(limit, _PAGE),
                    offset=offset,
                    with_payload=payload,
                )
                found += points
                more = offset is not None and len(found) < limit
        return found

    def _create(self, client: Any, models: Any) -> None:
        meaning = models.VectorParams(size=self._dimensions, distance=models.Distance.DOT)
        words = models.SparseVectorParams(modifier=models.Modifier.IDF)
        try:
            client.create_collection(
                self._collection, {"meaning": meaning}, sparse_vectors_config={"words": words}
            )
        except Exception:
            if not client.collection_exists(self._collection):  # Or another kernel was first.
                raise
        for field in _INDEXED:
            client.create_payload_index(self._collection, field, "keyword")

    @contextmanager
    def _connected(self) -> Iterator[tuple[Any, Any]]:
        try:
            from qdrant_client import QdrantClient, models
        except ImportError as error:
            raise UsageError(
                "Memory in Qdrant needs qdrant-client. "
                "Install it with: pip install 'cave_magic[qdrant]'"
            ) from error
        try:
            if self._client is None:
                # A proxy named in the environment would take the entries off this machine.
                self._client = QdrantClient(self._url, check_compatibility=False, trust_env=False)
            yield self._client, models
        except CaveError:
            raise
        except Exception as error:
            raise StoreError(
                f"Could not use the collection {self._collection} in Qdrant ({error}). "
                "Check that Qdrant is running, and that nothing else uses that name."
            ) from error


def _payload(entry: Entry, passage: Passage, position: int, count: int) -> dict[str, Any]:
    fields = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(entry).items()}
    return {
        "entry": fields | {"text": passage.text, "passage": position if count > 1 else None},
        "terms": list(passage.terms),
        "fingerprint": fingerprint(entry) if position == 1 else None,
        "whole": entry.text if position == 1 else None,
        "embedder": "",
    }


def _weights(terms: Sequence[str]) -> dict[str, float]:
    damping = _K1 * (1 - _B + _B * len(terms) / _TYPICAL_TERMS)
    return {term: count / (count + damping) for term, count in Counter(terms).items()}


def _sparse(models: Any, weights: Mapping[str, float]) -> Any:
    hashed = {int(digest(term)[:8], 16): weight for term, weight in weights.items()}
    return models.SparseVector(indices=list(hashed), values=list(hashed.values()))


def _has(key: str, *values: str) -> dict[str, Any]:
    return {"must": [{"key": key, "match": {"any": list(values)}}]}


def _seen(view: View) -> dict[str, Any]:
    must = [_has("entry.project", view.project, EVERY_PROJECT)]
    must += [_has("entry.tags", tag) for tag in view.tags]
    if not view.everywhere:
        for key, value in (("entry.conversation", view.conversation), ("entry.role", view.role)):
            must.append({"should": [{"is_empty": {"key": key}}, _has(key, value or "")]})
    if view.kinds:
        must.append(_has("entry.kind", *view.kinds))
    if view.pinned_only:
        must.append({"key": "entry.pinned", "match": {"value": True}})
    if view.fingerprint:
        must.append(_has("fingerprint", view.fingerprint))
    if view.name is not None:
        must.append(_has("entry.name", view.name))
    if view.by_agent is not None:
        must.append({"must" if view.by_agent else "must_not": [_has("entry.author", "agent")]})
    return {"must": must}


def _firsts(view: View) -> dict[str, Any]:
    """Each entry's first passage, which holds its whole text."""
    return {"must": [_seen(view)], "must_not": [{"is_empty": {"key": "whole"}}]}
