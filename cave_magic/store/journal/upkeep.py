"""The two ways in which text leaves the journal: it expires, or it is erased."""

from collections.abc import Iterable
from itertools import takewhile
from sqlite3 import Connection

from cave_magic.store.erasure import Copies, quoted_forms
from cave_magic.store.journal import requests
from cave_magic.store.journal.bodies import plain
from cave_magic.store.journal.chain import Chain, encode, select

_BATCH = 2_000


def expire(connection: Connection, chain: Chain, cutoff: float) -> bool:
    """Remove a batch of the entries up to `cutoff`, in milliseconds. True if there were any."""
    oldest = select(connection, "ORDER BY id LIMIT ?", _BATCH)
    expired = list(takewhile(lambda row: row.time <= cutoff, list(oldest)))
    # Backdating an entry must not get it, and the evidence, removed.
    last = next((row for row in reversed(expired) if chain.intact(connection, row)), None)
    if last is None:
        return False
    orphans = select(connection, "WHERE base > 0 AND base <= ?1 AND +id > ?1", last.id)
    for row in list(orphans):
        rows = requests.lineage(connection, row)
        whole = row._replace(base=0, body=encode(requests.combine(rows, {})))
        chain.rewrite(connection, whole, vouch=all(chain.intact(connection, each) for each in rows))
    chain.drop_through(connection, last)
    return True


def erase(connection: Connection, chain: Chain, texts: Iterable[str], project: str | None) -> int:
    forms = quoted_forms(texts)
    in_text, in_json = Copies(forms), Copies(encode(form).decode()[1:-1] for form in forms)
    rows = select(connection, "WHERE ?1 IS NULL OR project = ?1", project)
    count = 0
    for row in [row for row in rows if in_json.occur_in(row.body.decode(errors="replace"))]:
        try:
            body = encode(plain(row.data, in_text.erase))
        except ValueError:  # Damaged, but the text still has to go.
            body = in_json.erase(row.body.decode(errors="replace")).encode()
        if body != row.body:
            chain.rewrite(connection, row._replace(body=body), vouch=chain.intact(connection, row))
            count += 1
    return count
