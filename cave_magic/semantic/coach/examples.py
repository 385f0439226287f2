"""Chooses the worked examples that are most like the question."""

import math
import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.slots import Slots, fill
from cave_magic.semantic.coach.wording import CHANGES, echo, ideas, stem, words

# The blanks whose presence says what kind of question it is.
_TELLING = {"n", "m", "c", "g", "h", "mask", "agg", "pair", "part"}
_ROUNDABLE = ("mean()", "median()", "std()", "var()", "skew()", "pvalue", "* 100")
_DIRECTED = {"max", "most"}
# These decide what kind of result comes out, so they count for more than their rarity.
_WEIGHTS = dict.fromkeys([*CHANGES, "plot"], 3.0) | dict.fromkeys(["each", "n", "mask"], 2.0)


@dataclass(frozen=True)
class Recipe:
    ask: Template
    code: dict[str, Template]
    ideas: frozenset[str]
    stems: frozenset[str]

    def filled(self, slots: Slots) -> tuple[str, str] | None:
        try:
            code = self.code[slots.library]
            ask, written = self.ask.substitute(slots.spoken), code.substitute(slots.code)
        except KeyError:
            return None  # The table lacks a kind of column that this one needs.
        return ask, written if "merge" in code.get_identifiers() else slots.preamble + written


@cache
def recipes() -> list[Recipe]:
    entries = tomllib.loads((files(__package__) / "recipes.toml").read_text("utf-8"))["recipe"]
    found = []
    for entry in entries:
        ask = Template(entry.pop("ask"))
        blanks = set(ask.get_identifiers())
        plain = ask.substitute({blank: " X" * (blank == "rows") or "X" for blank in blanks})
        own = ideas(plain.replace("hich 4", "hich four")) - {"low"} | (blanks & _TELLING)
        own |= {"extreme"} if blanks & _DIRECTED else set()
        own |= {"pair"} if "one" in blanks else set()
        code = {library: Template(text) for library, text in entry.items()}
        found.append(Recipe(ask, code, frozenset(own), frozenset(map(stem, words(plain)))))
    return found


@cache
def _rarity() -> dict[str, float]:
    counts = Counter(idea for recipe in recipes() for idea in recipe.ideas)
    return {idea: math.log(1 + len(recipes()) / count) for idea, count in counts.items()}


def likest(reading: Reading, variables: dict[str, Any], count: int) -> list[tuple[str, str]]:
    """The likest first."""
    slots = fill(reading, variables)
    asked, rarity = reading.ideas | slots.mentioned, _rarity()
    if "g" not in asked and not re.search(r"(?i)\b(?:each|every)\b", reading.question):
        asked -= {"each"}
    stems = {stem(word) for word in words(reading.question)}

    def likeness(recipe: Recipe) -> float:
        own = recipe.ideas
        if "rows" in recipe.ask.get_identifiers():
            own |= asked & {"mask"}
        weight = {idea: rarity[idea] * _WEIGHTS.get(idea, 1) for idea in own}
        shared = sum(weight[idea] for idea in own & asked)
        unasked = sum(weight[idea] for idea in own - asked)
        return shared - 0.7 * unasked + 0.3 * len(stems & recipe.stems) / len(recipe.stems)

    chosen: list[tuple[str, str]] = []
    unsure = False
    for recipe in sorted(recipes(), key=likeness, reverse=True):
        # An example about a column that the question does not mention only gets copied.
        guesses = bool(recipe.ideas & _TELLING - asked - {"agg"})
        if (unsure or not chosen or not guesses) and (example := recipe.filled(slots)):
            unsure = unsure or guesses or not reading.columns + reading.values
            ask, code = example
            if (
                "round" in asked
                and (code.endswith(_ROUNDABLE) or ".corr(" in code)
                and "round" not in ask
            ):
                *before, last = code.split("\n")
                ask, code = f"{ask} Round to 3 decimals.", "\n".join([*before, f"round({last}, 3)"])
            chosen.append((echo(ask, reading.question), code))
            slots = fill(reading, variables, turn=len(chosen))
        if len(chosen) == count or (len(chosen) > 1 and likeness(recipe) < 0):
            break
    return chosen
