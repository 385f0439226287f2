"""Loads the worked examples, and finds the ideas that each one shows."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import product
from string import Template

from cave_magic.semantic.coach.slots import Slots
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import CHANGES, FILES, METHODS, ideas, stems, words

Example = tuple[str, str]
Entry = dict[str, str]

BLANKS = frozenset(words("n m c id g h mask agg pair part last test calc cols aggs"))
"""Those whose presence says what kind of question it is."""
# These decide what kind of result comes out, so they count for more than their rarity.
_EMPHASIS = {
    **dict.fromkeys([*CHANGES, "count", "several", "test", "pair", "aggs"], 3.0),
    **dict.fromkeys(["each", "n", "mask", "which", "share", "last", "agg", "extreme"], 2.0),
    **dict.fromkeys(["common", "row", "sort", "list", "quantile", "colour", "missing"], 2.0),
    **dict.fromkeys(METHODS, 4.0),
    **dict.fromkeys(["c", "cols", "round"], 0.3),
    **dict.fromkeys(["id", "show", "shape", "whether"], 0.5),
    **dict.fromkeys(["types", "random", "period", "heatmap", "join", *FILES], 3.0),
    "plot": 6.0,
}


@dataclass(frozen=True)
class Recipe:
    ask: Template
    code: dict[str, Template]
    """By library."""
    ideas: frozenset[str]
    optional: frozenset[str]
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
    book = tomllib.loads((files(__package__) / "recipes.toml").read_text("utf-8"))
    return [_recipe(entry) for entry in [*book["recipe"], *_combined(book["figure"], book["use"])]]


@cache
def weights() -> dict[str, float]:
    counts = Counter(idea for recipe in recipes() for idea in recipe.ideas | recipe.optional)
    rarity = {idea: max(math.log(len(recipes()) / count), 1.5) for idea, count in counts.items()}
    return {idea: rarity[idea] * _EMPHASIS.get(idea, 1) for idea in rarity}


def _combined(figures: list[Entry], uses: list[Entry]) -> Iterator[Entry]:
    for figure, use in product(figures, uses):
        if not ("$max" in figure["ask"] and re.search(r"\$max|\$pair", use["ask"])):
            shared = use.keys() & figure.keys()
            entry = {key: use[key].replace("$figure", figure[key]) for key in shared}
            base = "$among" if "$event" in figure["ask"] else "$rows"
            yield entry | {"ask": entry["ask"].replace("$rows", base)}


def _recipe(entry: Entry) -> Recipe:
    ask = Template(entry["ask"])
    code = {library: Template(text) for library, text in entry.items() if library != "ask"}
    blanks = set(ask.get_identifiers())
    neutral = {"rows": "", "among": "", "max": "highest", "most": "most"}
    plain = ask.substitute(dict.fromkeys(blanks, "X") | neutral)
    blanks |= {"last", "calc", "pair"} & set(code["pandas"].get_identifiers())
    blanks |= {"mask"} if "event" in blanks else set()
    blanks |= {"n"} if "calc" in blanks else set()
    counts = {"count"} if re.search(r"size\(|value_counts", entry["pandas"]) else set()
    own = counts | ideas(plain) - {"low"} | (blanks & BLANKS)
    optional = {"mask"} if "rows" in blanks else set()
    return Recipe(ask, code, frozenset(own), frozenset(optional), frozenset(stems(plain)))
