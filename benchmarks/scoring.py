"""The one scorer of table questions: fair on an answer's form, strict on its content and kind."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
_DATE = re.compile(r"\b(\d{4})/(\d\d)/(\d\d)\b")
Column = Sequence[Any]


def matches(
    expected: Any, answer: Any, question: str = "", ordered: bool = False, rivals: Column = ()
) -> bool:
    """Both come from `portable` or `drawn`. `rivals` are labels that a sentence must not name."""
    if answer is None:
        return False
    if isinstance(expected, dict) and "marks" in expected:
        marks = answer.get("marks", []) if isinstance(answer, dict) else []
        return _same_rows(expected["marks"], marks, ordered=False)
    if isinstance(answer, dict):
        wanted = expected["columns"] if isinstance(expected, dict) else [[expected]]
        return "columns" in answer and _holds(wanted, answer, ordered, rivals)
    if isinstance(expected, dict):
        return False
    return same(expected, answer) or (
        isinstance(answer, str) and _says(expected, answer, question, rivals)
    )


def same_object(expected: Any, answer: Any, ordered: bool = False) -> bool:
    """After a change, the columns' names count too, and none may be added."""
    return (
        isinstance(answer, dict)
        and sorted(expected["names"]) == sorted(answer["names"])
        and _same_rows(_by_name(expected), _by_name(answer), ordered)
    )


def same(expected: Any, answer: Any) -> bool:
    """Equal cells. A number may be rounded, so long as it keeps enough digits to be told apart."""
    expected, answer = _plain(expected), _plain(answer)
    if not (isinstance(expected, float) and isinstance(answer, float)):
        return type(expected) is type(answer) and bool(expected == answer)
    if math.isclose(expected, answer, rel_tol=1e-10, abs_tol=1e-12):
        return True
    return any(
        round(expected, places) == answer
        and math.isclose(expected, answer, rel_tol=(0.001, 0.01, 0.05)[min(places, 2)])
        for places in range(11)
    )


def _plain(cell: Any) -> Any:
    if isinstance(cell, str):
        text = _DATE.sub(r"\1-\2-\3", cell.strip())
        return float(text.replace(",", "")) if _NUMBER.fullmatch(text) else text
    return float(cell) if type(cell) is int else cell


def _by_name(table: dict[str, Any]) -> list[Column]:
    named = sorted(zip(table["names"], table["columns"], strict=True), key=lambda pair: pair[0])
    return list(zip(*(column for _, column in named), strict=True))


def _same_rows(expected: Sequence[Column], answer: Sequence[Column], ordered: bool) -> bool:
    def order(row: Column) -> list[tuple[int, Any]]:
        cells = map(_plain, row)
        return [(0, round(c, 8)) if isinstance(c, float) else (1, str(c)) for c in cells]

    if len(expected) != len(answer):
        return False
    if not ordered:
        expected, answer = sorted(expected, key=order), sorted(answer, key=order)
    return all(all(map(same, a, b)) for a, b in zip(expected, answer, strict=True))


def _holds(wanted: list[Column], table: dict[str, Any], ordered: bool, rivals: Column) -> bool:
    """The wanted columns are there, row for row. A label may bring its figure, or the reverse."""
    columns = table["columns"]
    pool = [*columns, table["row_numbers"]] if table["row_numbers"] and wanted[1:] else columns
    for picked in _candidates(wanted, pool):
        spare = [column for i, column in enumerate(columns) if i not in picked]
        if spare and not (
            len(spare) == len(wanted) == 1 and _goes_with(wanted[0][0], spare[0][0], rivals)
        ):
            continue
        rows = list(zip(*(pool[i] for i in picked), strict=True))
        if _same_rows(list(zip(*wanted, strict=True)), rows, ordered):
            return True
    return False


def _candidates(wanted: list[Column], pool: list[Column]) -> Iterator[tuple[int, ...]]:
    def alike(a: Column, b: Column) -> bool:
        return _same_rows([[cell] for cell in a], [[cell] for cell in b], ordered=False)

    options = [[i for i, other in enumerate(pool) if alike(column, other)] for column in wanted]
    return (picked for picked in product(*options) if len(set(picked)) == len(picked))


def _goes_with(wanted: Any, spare: Any, rivals: Column) -> bool:
    """A heading or a figure may come with the answer. A second guess may not."""
    return spare not in rivals if isinstance(spare, str) else type(wanted) is not type(spare)


def _says(expected: Any, sentence: str, question: str, rivals: Column) -> bool:
    """A sentence is right when it gives the expected value and no other candidate."""

    def names(label: str, text: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text))

    sentence = _DATE.sub(r"\1-\2-\3", sentence.strip())
    if "\n" in sentence:
        return False
    if isinstance(expected, bool):
        return bool(re.match(r"(yes|true)\b" if expected else r"(no|false)\b", sentence, re.I))
    if isinstance(expected, str):
        rest = sentence.replace(expected, "")
        return names(expected, sentence) and not any(names(rival, rest) for rival in rivals)
    stated = set(_NUMBER.findall(sentence)) - set(_NUMBER.findall(question))
    return bool(stated) and all(same(expected, number) for number in stated)
