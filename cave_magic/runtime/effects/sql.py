"""What SQL text reads, and whether its result is small. In doubt, the answer is the wary one."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Union

from cave_magic.runtime.effects.catalogue import words
from cave_magic.runtime.effects.engine_names import GATHERS, MOST_ROWS, REDUCES

Tokens = list[Union[str, "Tokens"]]
"""What stands in brackets is one token, a list."""

_TOKEN = re.compile(r"--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|\"[^\"]*\"|`[^`]*`|\{\w+\}|\w+|\S", re.S)
# Dialects disagree on where such a string or comment ends.
_AMBIGUOUS = re.compile(r"\\['\"]|\$\w*\$|/\*.*/\*|\r", re.S)
_OPENS_QUERY = ("select", "with", "from")
_ENDS_SOURCES = words(
    "select where group having qualify window order limit union intersect except minus"
)
_SET_OPERATORS = ("union", "intersect", "except", "minus")
_TAKE_FROM = ("extract", "substring", "trim", "overlay")
_SCALAR_IN_SQL = words("len size all any")
_ACTS = words(
    """; insert update delete merge into create copy summarize describe table show pivot unpivot
    nextval setseed getenv write_log sleep_ms reflect try_reflect java_method transform"""
)


def tables_read(text: str) -> set[str] | None:
    """Those that a query or an expression names. None if it may do anything but read them."""
    tokens = _parse(text)
    if _AMBIGUOUS.search(text) or not _ACTS.isdisjoint(_flat(tokens)):
        return None
    return set(_named(tokens, frozenset()))


def is_query(text: str) -> bool:
    return _is_query(_parse(text))


def is_small(text: str, table_is_small: Callable[[str], bool] = lambda name: False) -> bool:
    """Whether an aggregate or a limit bounds the result of a query."""
    return _is_small(_parse(text), table_is_small)


def aggregates(expressions: str) -> bool:
    return _aggregates(_parse(expressions))


def keeps_rows(expressions: str) -> bool:
    """Whether aggregates run over a window, or gather every value."""
    tokens = _parse(expressions)
    return "over" in _flat(tokens) or not GATHERS.isdisjoint(_functions(tokens))


def _parse(text: str) -> Tokens:
    stack: list[Tokens] = [[]]
    for token in _TOKEN.findall(text.strip().rstrip(";")):
        if token == "(":
            stack.append([])
            stack[-2].append(stack[-1])
        elif token == ")" and len(stack) > 1:
            stack.pop()
        elif not token.startswith(("--", "/*")):
            stack[-1].append(token.lower())
    return stack[0]


def _flat(tokens: Tokens) -> Iterator[str]:
    for token in tokens:
        yield from [token.strip('"`')] if isinstance(token, str) else _flat(token)


def _is_query(tokens: Tokens) -> bool:
    first = tokens[0] if tokens else ""
    return _is_query(first) if isinstance(first, list) else first in _OPENS_QUERY


def _definitions(tokens: Tokens) -> tuple[list[tuple[str, Tokens]], Tokens]:
    """The queries that `WITH` names, and the query that follows them."""
    if tokens[:1] != ["with"]:
        return [], tokens
    found: list[tuple[str, Tokens]] = []
    name = ""
    for place, (before, token) in enumerate(pairwise(tokens), 1):
        if token in ("select", "from"):
            return found, tokens[place:]
        if isinstance(token, str) and before in ("with", ","):
            name = token.strip('"`')
        elif isinstance(token, list):
            found.append((name if before in ("as", "materialized") else "", token))
    return found, []


def _sources(tokens: Tokens) -> Iterator[str | Tokens]:
    """What follows `FROM` and `JOIN`. A file, a function or a dotted name is given as `?`."""
    listing = False
    for place, token in enumerate(tokens[:-1]):
        compares = token == "from" and tokens[max(place - 2, 0) : place] in (
            ["is", "distinct"],
            ["not", "distinct"],
        )
        if isinstance(token, list) or compares:
            continue
        listing = token == "from" or (listing and token not in _ENDS_SOURCES)
        if token in ("from", "join") or (listing and token == ","):
            source, after = tokens[place + 1], [*tokens[place + 2 : place + 3], ""][0]
            if isinstance(source, list):
                if source[:1] != ["values"]:
                    yield from [source] if _is_query(source) else _sources(["from", *source])
            elif source[0] == "'" or isinstance(after, list) or after in (".", ":"):
                yield "?"
            else:
                yield source.strip('"`{}')


def _named(tokens: Tokens, defined: frozenset[str]) -> Iterator[str]:
    definitions, tokens = _definitions(tokens)
    for name, query in definitions:
        yield from _named(query, defined)
        defined |= {name}
    yield from (s for s in _sources(tokens) if isinstance(s, str) and s not in defined)
    for before, token in pairwise(["", *tokens]):
        if isinstance(token, list):
            plain = before in _TAKE_FROM and not _is_query(token)
            yield from _named([part for part in token if not plain or part != "from"], defined)


def _is_small(tokens: Tokens, outer: Callable[[str], bool]) -> bool:
    defined: dict[str, bool] = {}

    def small(source: str | Tokens) -> bool:
        if isinstance(source, list):
            return _is_small(source, small)
        return defined[source] if source in defined else outer(source)

    definitions, tokens = _definitions(tokens)
    for name, query in definitions:
        defined[name] = small(query)
    if _is_limited(tokens):
        return True
    for place, token in enumerate(tokens):
        if token in _SET_OPERATORS and tokens[place - 1] != "*":
            rest = [part for part in tokens[place + 1 :] if part != "all"]
            return small(tokens[:place]) and small(rest)
    if not tokens or isinstance(tokens[0], list):
        return bool(tokens) and small(tokens[0])
    grouped = ("group", "by") in pairwise(tokens) or _aggregates(tokens)
    gathers = not GATHERS.isdisjoint(_functions(tokens))
    return (grouped and not gathers) or (_is_query(tokens) and all(map(small, _sources(tokens))))


def _is_limited(tokens: Tokens) -> bool:
    return any(
        word == "limit"
        and isinstance(count, str)
        and count.isdecimal()
        and int(count) <= MOST_ROWS
        and after in ("", "offset")
        for word, count, after in zip(tokens, tokens[1:], [*tokens[2:], ""], strict=False)
    )


def _functions(tokens: Tokens) -> Iterator[str]:
    """Those called at this level of a query, and not over a window."""
    for place, (before, token) in enumerate(pairwise(["", *tokens])):
        if isinstance(token, list) and not _is_query(token):
            after = tokens[place + 1 : place + 4]
            windowed = "over" in (after if after[:1] in (["filter"], ["ignore"]) else after[:1])
            if isinstance(before, str) and not windowed:
                yield before
            yield from _functions(token)


def _aggregates(tokens: Tokens) -> bool:
    called = set(_functions(tokens))
    return not called.isdisjoint(REDUCES - _SCALAR_IN_SQL) and called.isdisjoint(GATHERS)
