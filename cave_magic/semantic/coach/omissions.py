"""Notices a draft that leaves out what the question says, or does what it does not say."""

import ast
import re
from collections.abc import Iterator

from cave_magic.semantic.coach import roles, units
from cave_magic.semantic.coach.conditions.condition import STAND_INS
from cave_magic.semantic.coach.conditions.dates import YEAR
from cave_magic.semantic.coach.conditions.numbers import COMPARISON
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.wording import decimals, words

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
_BARE_EXTREME = r"(?m)^(?!.*groupby).*[\])]\.(?:max|min)\(\)\Z|\(\)\.(?:max|min)\(\)\Z"
_NEW_NAME = re.compile(
    r"""\b(?:called|named|call it|as)\s+["'`]?(\w+)["'`]?\s*(?:[.:,]|$|with|that)"""
    r"""|\ban? ["'`]?(?!new\b)(\w+)["'`]? column"""
)


def find(code: str, reading: Reading) -> list[str]:
    copied = list(_copied(code, reading))
    if not reading.is_short:
        # A long task mentions much that its code need not hold.
        spelt = [m for m in reading.columns if m.end <= len(reading.gist) and words(m.said)[1:]]
        unused = _unused(code, reading, spelt)
        return [*copied, *unused, *_unmarked(code, reading.ideas & {"round"})]
    columns = [mention.column for mention in reading.columns]
    already_shares = any(roles.yes_and_no(c) or "rate" in str(c.label).lower() for c in columns)
    ideas = reading.ideas - ({"share"} if already_shares else set())
    return [*_left_out(code, reading), *_unmarked(code, ideas), *copied, *_unasked(code, reading)]


def _copied(code: str, reading: Reading) -> Iterator[str]:
    """What only the example had: its values, its keys and its precision."""
    for stand_in in STAND_INS.findall(code):
        if stand_in not in reading.text:
            yield f"The question does not say {stand_in}."
    yield from (f"Use the key {literal(key)}." for key in reading.keys if key not in code)
    wanted = decimals(reading.question)
    if wanted and "round" in code and not any(f"{digits})" in code for digits in wanted):
        yield f"Round to {wanted[0]} decimals."


def _unmarked(code: str, ideas: set[str]) -> Iterator[str]:
    return (
        say for idea, (mark, say) in _MARKS.items() if idea in ideas and not re.search(mark, code)
    )


def _left_out(code: str, reading: Reading) -> Iterator[str]:
    question = reading.question
    for mention in reading.values:
        alike = [m for m in reading.values if m.column is mention.column]
        narrows = mention.sure and len(alike) != mention.column.distinct
        if narrows and str(mention.value).lower() not in code.lower():
            yield f"Filter on {literal(mention.column.label)} == {literal(mention.value)}."
    yield from _unused(code, reading, reading.columns)
    if COMPARISON.search(question.lower()) and not re.search(r"[<>]|between|\.[gl][te]\(", code):
        yield "Filter with a comparison."
    yield from (
        f"Filter on the year {year}." for year in YEAR.findall(question) if year not in code
    )
    yield from _unconverted(code, reading)
    if reading.ideas & {"add", "save"} and (found := _NEW_NAME.search(question)):
        name = found[1] or found[2]
        if not re.search(rf"\b{name}\b", code):
            yield f"Call it {name}."


def _unused(code: str, reading: Reading, mentions: list[Mention]) -> Iterator[str]:
    in_use = [name for name in reading.tables if re.search(rf"\b{re.escape(name)}\b", code)]
    for mention in mentions:
        column = mention.column
        alike = [m for m in reading.columns if m.start == mention.start]
        # In `how many countries`, the countries may just be the rows.
        names_rows = roles.is_text(column) and mention.said.endswith("s") and not mention.groups
        needed = mention.sure and not (roles.tells_time(column) or names_rows)
        if (
            needed
            and mention.table in in_use
            and not any(str(m.column.label) in code for m in alike)
        ):
            yield f"Use the column {literal(column.label)}."


def _unconverted(code: str, reading: Reading) -> Iterator[str]:
    for number, word in re.findall(r"(\d[\d.]*) ?([a-z]+)", reading.question):
        unit = units.named(word)
        for column in (mention.column for mention in reading.columns):
            own = units.of(column)
            bare = rf"{re.escape(str(column.label))}\W+[<>]=? {re.escape(number)}(?![\d.]| [*/])"
            if unit and own and unit.converts_to(own) and re.search(bare, code):
                yield f"{literal(column.label)} is in {own.name}, so convert the {word}."
                return


def _unasked(code: str, reading: Reading) -> Iterator[str]:
    ideas = reading.ideas
    lowest, highest = re.search("idxmin|nsmallest", code), re.search("idxmax|nlargest", code)
    if "extreme" in ideas and "low" not in ideas and lowest and not highest:
        yield "Find the highest, with idxmax."
    if "low" in ideas and highest and not lowest:
        yield "Find the lowest, with idxmin."
    if {"which", "extreme"} <= ideas and re.search(_BARE_EXTREME, code):
        yield "That gives a number. Find which one, with idxmax or idxmin."
    if "which" in ideas and re.search(
        r"(?m)^(?!.*(?:groupby|index|counts|loc)).*\]\.idxm..\(\)$", code
    ):
        yield "That gives a row number. Look its name up with .loc."
    lacking = "missing" in ideas or re.search(
        r"(?i)\b(?:no|not|without|un\w+ed)\b|n't", reading.text
    )
    if not lacking and re.search(r"\.is(?:na|null)\(\)", code):
        yield "The question is not about missing values."
    if re.search(r"\.mean\(\)$", code) and "count" in ideas and not ideas & {"mean", "share"}:
        yield "The question asks for no average."
    expressions = sum(isinstance(line, ast.Expr) for line in ast.parse(code).body)
    if expressions - code.count("inplace=True") > 1 and "plot" not in ideas:
        yield "Only the last line is shown. Give it all in one expression."
    totalled = set(re.findall(r"""["']([^"']+)["']\]\.(?:sum|nunique)\(""", code))
    totalled -= {mention.column.label for mention in reading.columns}
    if totalled and "count" in ideas and not ideas & {"distinct", "sum"}:
        yield "Count the rows with len()."
