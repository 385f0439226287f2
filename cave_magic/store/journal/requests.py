"""A request is stored as what it adds to the one before, so the journal grows linearly."""

from collections.abc import Container
from sqlite3 import Connection
from typing import Any

from cave_magic.messages import Image, Message, Request
from cave_magic.store.journal.bodies import Body
from cave_magic.store.journal.chain import Row, select


def goes_on(request: Request, earlier: Request | None) -> bool:
    known = earlier.messages if earlier else ()
    return bool(known) and request.messages[: len(known)] == known


def difference(request: Request, earlier: Request | None) -> Body:
    """Unchanged fields are left out, and known messages become `[start, stop]` of the earlier."""
    known = earlier.messages if earlier else ()
    extends = goes_on(request, earlier)
    parts: list[Any] = [[0, len(known)]] if extends else []
    places = {} if extends else {message: place for place, message in enumerate(known)}
    for message in request.messages[len(known) if extends else 0 :]:
        span = parts[-1] if parts and isinstance(parts[-1], list) else None
        if span and known[span[1] : span[1] + 1] == (message,):
            span[1] += 1
        elif message in places:
            parts.append([places[message], places[message] + 1])
        else:
            parts.append(message)
    changed = {
        name: value
        for name, value in vars(request).items()
        if not earlier or value != getattr(earlier, name)
    }
    return changed | {"messages": parts}


def lineage(connection: Connection, row: Row, known: Container[int] = ()) -> list[Row]:
    """The entries that a request is built from, oldest first, back to one of `known`."""
    rows = [row]
    while row.base and row.base not in known:
        (row,) = select(connection, "WHERE id = ? AND id < ?", row.base, row.id)
        rows.append(row)
    return rows[::-1]


def combine(rows: list[Row], whole: Body) -> Body:
    for row in rows:
        body, messages = row.data, list[Body]()
        for part in body["messages"]:
            messages += whole["messages"][slice(*part)] if isinstance(part, list) else [part]
        whole = whole | body | {"messages": messages}
    return whole


def to_request(whole: Body) -> Request:
    """Each image comes back as its media type alone."""
    messages = tuple(
        Message(each["role"], each["text"], tuple(Image(kind, "") for kind in each["images"]))
        for each in whole["messages"]
    )
    fields: Body = whole | {"messages": messages}
    return Request(**fields)
