"""Chooses the worked examples that are most like the question."""

import ast
import math
import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.slots import Slots, fill
from cave_magic.semantic.coach.source import Source, source_for
from cave_magic.semantic.coach.wording import CHANGES, echo, ideas, stem, words
from cave_magic.semantic.history import Exchange

Example = tuple[str, str]

# The blanks whose presence says what kind of question it is.
_TELLING = {"n", "m", "c", "g", "h", "mask", "agg", "pair", "part", "last"}
# What a question often means without saying it. Any other idea has to be asked for.
_IMPLIED = _TELLING - {"last", "pair", "part"} | {"show", "sum", "mean", "which", "shape"}
# These decide what kind of result comes out, so they count for more than their rarity.
_WEIGHTS = dict.fromkeys([*CHANGES, "count", "several"], 3.0) | {
    "plot": 6.0,
    **dict.fromkeys(["each", "n", "mask", "which", "share", "last", "agg"], 2.0),
    "c": 0.3,
}
_ABOUT_TEXT = {"contains", "starts", "ends", "missing", "duplicate", "length"}
_ROUNDABLE = re.compile(r"(?:(?:mean|median|std|var|skew|corr)\([^()]*\)|pvalue|\* 100)$")


@dataclass(frozen=True)
class Recipe:
    ask: Template
    code: dict[str, Template]
    ideas: frozenset[str]
    stems: frozenset[str]

    def filled(self, slots: Slots, source: Source) -> Example | None:
        try:
            template = self.code[source.library]
            ask, code = self.ask.substitute(slots.spoken), template.substitute(slots.code)
        except KeyError:
            return None  # The table lacks a kind of column that this one needs.
        joins = source.merge and re.search(r"\bjoined\b", code)
        return ask, f"joined = {source.merge}\n{code}" if joins else code


@cache
def recipes() -> list[Recipe]:
    entries = tomllib.loads((files(__package__) / "recipes.toml").read_text("utf-8"))["recipe"]
    found = []
    for entry in entries:
        ask = Template(entry.pop("ask"))
        code = {library: Template(text) for library, text in entry.items()}
        blanks = set(ask.get_identifiers())
        plain = ask.substitute(
            dict.fromkeys(blanks, "X") | {"rows": "", "max": "top", "most": "most"}
        )
        blanks |= {"pair", "last"} & set(code["pandas"].get_identifiers())
        own = ideas(plain) - {"low"} | (blanks & _TELLING)
        found.append(Recipe(ask, code, frozenset(own), frozenset(map(stem, words(plain)))))
    return found


@cache
def _weights() -> dict[str, float]:
    counts = Counter(idea for recipe in recipes() for idea in recipe.ideas)
    rarity = {idea: math.log(1 + len(recipes()) / count) for idea, count in counts.items()}
    return {idea: rarity[idea] * _WEIGHTS.get(idea, 1) for idea in rarity}


def likest(
    reading: Reading, variables: Mapping[str, Any], last: Exchange | None, count: int
) -> list[Example]:
    """The likest first."""
    source = source_for(reading, variables)
    slots = fill(reading, source, turn=0)
    if last and not reading.columns + reading.values and (series := _series_code(last)):
        slots.put("last", "", series, mentioned=True)
    asked = _asked(reading, slots)
    stems, weight = {stem(word) for word in reading.said}, _weights()

    def likeness(recipe: Recipe) -> float:
        own = recipe.ideas | (asked & {"mask"} if "rows" in recipe.ask.get_identifiers() else set())
        shared = sum(weight[idea] for idea in own & asked)
        unasked = sum(weight[idea] * (0.6 if idea in _IMPLIED else 1.3) for idea in own - asked)
        return shared - unasked + 0.3 * len(stems & recipe.stems) / len(recipe.stems)

    chosen: list[Example] = []
    unsure = not reading.columns + reading.values
    for recipe in sorted(recipes(), key=likeness, reverse=True):
        # An example about a column that the question does not mention only gets copied.
        guesses = bool(recipe.ideas & _TELLING - asked - {"agg"})
        if (unsure or not chosen or not guesses) and (example := recipe.filled(slots, source)):
            unsure = unsure or guesses
            chosen.append(_suited(*example, reading))
            slots = fill(reading, source, turn=len(chosen))
        if len(chosen) == count or (len(chosen) > 1 and not unsure and likeness(recipe) < 0):
            break
    return chosen


def _asked(reading: Reading, slots: Slots) -> set[str]:
    asked = (reading.ideas | slots.mentioned) - slots.answered
    if "g" not in asked and not re.search(r"(?i)\b(?:each|every)\b", reading.question):
        asked -= {"each"}  # As in `paid by card`.
    if "each" in asked and not asked & {"n", "agg", "share", "distinct", "missing"}:
        asked |= {"count"}  # As in `orders per month`.
    said = reading.said
    if {"extreme", "n"} <= asked and "each" not in asked and "of" in said:
        wanted = [m.column for m in reading.columns if m.position < said.index("of")]
        if wanted and wanted[0].kind == "text":
            asked |= {"which"}  # As in `the title of the longest film`.
    counted = [m for m in reading.columns if said[: m.position][-2:] == ["how", "many"]]
    if any(m.column.kind == "text" for m in counted) and not asked & {"mask", "each", *_ABOUT_TEXT}:
        asked |= {"distinct"}  # As in `how many regions are there`.
    return asked


def _series_code(last: Exchange) -> str:
    """The expression that gave the last answer, if that was one figure for each group."""
    with suppress(SyntaxError):
        match ast.parse(code := last.reply.strip("`").partition("\n")[2]).body[-1:]:
            case [ast.Expr(ast.Call() as call)] if "pandas Series" in last.result[:30]:
                return ast.get_source_segment(code, call) or ""
    return ""


def _suited(ask: str, code: str, reading: Reading) -> Example:
    if "round" in reading.ideas and _ROUNDABLE.search(code):
        *before, value = code.split("\n")
        ask, code = f"{ask} Round to 3 decimals.", "\n".join([*before, f"round({value}, 3)"])
    return echo(ask, reading.question), code
