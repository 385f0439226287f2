"""Notices a draft that leaves out what the question says, or copies what only an example said."""

import ast
import re
from collections.abc import Iterator

from cave_magic.semantic.coach.conditions import COMPARISON, STAND_INS
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.wording import words

# For an idea in the question: what the code would hold, and what to say if it does not.
_MARKS = {
    "share": (
        r"(?:[<>=].*|\)|isna\(\))\)?\.mean\(|/|normalize|pct_change|quantile",
        "Divide by the total, to get a share.",
    ),
    "plot": (r"plot|plt\.|sns\.|hist\(", "End with .plot()."),
    "median": (r"median|quantile", "Use .median()."),
    "mean": (r"mean|average|/", "Use .mean()."),
    "round": (r"round", "Round it with round()."),
    "percent": (r"100", "Multiply the share by 100."),
    "extreme": (r"max|min|est\(|sort|top_k|mode|value_counts|last|quantile", "Use max or min."),
    "std": (r"std|zscore", "Use .std()."),
    "count": (
        r"len\(|size|count|sum\(|nunique|n_unique|shape|height|max\(|min\(|mean\(|days|iloc",
        "Count with len().",
    ),
}
_NEW_NAME = re.compile(
    r"""\b(?:called|named|call it|as)\s+["'`]?(\w+)["'`]?\s*(?:[.:,]|$|with|that)"""
    r"""|\ban? ["'`]?(\w+)["'`]? column"""
)


def find(code: str, reading: Reading) -> list[str]:
    return [*_left_out(code, reading), *(_unasked(code, reading) if reading.is_short else ())]


def _left_out(code: str, reading: Reading) -> Iterator[str]:
    table = next(iter(reading.tables), None)
    in_use = {name for name in reading.tables if re.search(rf"\b{name}\b", code)} or {table}
    for mention in reading.values:
        rivals = [m for m in reading.values if m.column is mention.column]
        whole_column = len(rivals) == mention.column.distinct
        if (
            mention.sure
            and reading.is_short
            and not whole_column
            and str(mention.value).lower() not in code.lower()
        ):
            yield f"Filter on {literal(mention.column.label)} == {literal(mention.value)}."
    for mention in reading.columns:
        column = mention.column
        dated = column.kind == "datetime" or column.looks_like or "year" in words(str(column.label))
        alike = [m for m in reading.columns if m.position == mention.position]
        used = any(str(m.column.label) in code for m in alike)
        if mention.sure and reading.is_short and mention.table in in_use and not dated and not used:
            yield f"Use the column {literal(column.label)}."
    if (
        COMPARISON.search(reading.question.lower())
        and reading.is_short
        and not re.search(r"[<>]|between|\.[gl][te]\(", code)
    ):
        yield "Filter with a comparison."
    for year in re.findall(r"\b(?:19|20)\d\d\b", reading.question):
        if year not in code and reading.is_short:
            yield f"Filter on the year {year}."
    for idea, (mark, remedy) in _MARKS.items():
        # A long task mentions much that its code need not hold.
        if (
            idea in reading.ideas
            and (reading.is_short or idea == "round")
            and not re.search(mark, code)
        ):
            yield remedy
    name = _NEW_NAME.search(reading.question)
    if name and reading.asks_for_change and reading.ideas & {"add", "save"}:
        name = name[1] or name[2]
        if name not in ("new", "a") and not re.search(rf"\b{name}\b", code):
            yield f"Call it {name}."


def _unasked(code: str, reading: Reading) -> Iterator[str]:
    ideas = reading.ideas
    for stand_in in STAND_INS.findall(code):
        if stand_in not in reading.question:
            yield f"The question does not say {stand_in}."
    lowest, highest = re.search("idxmin|nsmallest", code), re.search("idxmax|nlargest", code)
    if "extreme" in ideas and "low" not in ideas and lowest and not highest:
        yield "Find the highest, with idxmax."
    if "low" in ideas and highest and not lowest:
        yield "Find the lowest, with idxmin."
    if (
        {"which", "extreme"} <= ideas
        and re.search(r"\.(?:max|min)\(\)$", code)
        and "==" not in code[-30:]
    ):
        yield "That gives a number. Find which one, with idxmax or idxmin."
    if "missing" not in ideas and re.search(r"\.is(?:na|null)\(\)", code):
        yield "The question is not about missing values."
    if sum(isinstance(line, ast.Expr) for line in ast.parse(code).body) > 1 and "plot" not in ideas:
        yield "Only the last line is shown. Give it all in one expression."
    named = {mention.column.label for mention in reading.columns}
    for label in re.findall(r"""["']([^"']+)["']\]\.(?:sum|nunique)\(""", code):
        if "count" in ideas and not ideas & {"distinct", "sum"} and label not in named:
            yield "Count the rows with len()."
