"""Chooses the worked examples that are most like the question."""

import re
from collections.abc import Mapping
from typing import Any

from cave_magic.semantic.coach import sequels
from cave_magic.semantic.coach.parts import parts_of
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.recipes import BLANKS, Example, Recipe, recipes, weights
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.slots import fill, guess
from cave_magic.semantic.coach.source import source_for
from cave_magic.semantic.coach.wording import PARTS_OF_TASKS, decimals, echo, ideas, stems
from cave_magic.semantic.history import Exchange

# What a question often means without saying it. Any other idea has to be asked for.
_IMPLIED = {"n", "m", "c", "id", "g", "h", "mask", "agg", "show", "sum", "mean", "which", "shape"}
_GUESSED = {"n", "m", "g", "h"}
_SEVERAL = re.compile(r"(?!.*groupby)(.*)\.agg\(\[(.*)\]\)")
_BY_GROUP = re.compile(r"(?!.* = |.*\.idxm).*\.groupby\(.*\)")
_PRECISION = re.compile(r"\d(?= decimals)|(?<=[\w)\]], )\d(?=\)(?:[,}]|$))")
_ROUNDABLE = re.compile(r"(?:(?:mean|median|std|var|skew|kurt|corr)\([^()]*\)|pvalue|\* 100)$")


def likest(reading: Reading, variables: Mapping[str, Any], last: Exchange | None) -> list[Example]:
    """The likest first. A long task gets one for each of its parts."""
    source = source_for(reading, variables)
    parts = parts_of(reading, source)
    slots = fill(reading, source, parts)
    figures = sequels.figures(last) if last and not source.values else ""
    if figures and all(str(mention.column.label) in figures for mention in source.mentions):
        slots.put("last", "", figures, asked=True)
    asked, said = set(slots.asked), set(stems(reading.question))
    chosen: dict[str, Example] = {}
    guessed: frozenset[str] = frozenset()
    for recipe in sorted(recipes(), key=lambda each: -_likeness(each, slots.asked, said)):
        guesses = recipe.ideas & _GUESSED - asked
        # An example about a column that the question does not mention only gets copied.
        is_part = recipe.ideas & asked & PARTS_OF_TASKS and recipe.ideas - _IMPLIED <= slots.asked
        adds = guesses <= guessed and (reading.is_short or is_part)
        if (adds or not chosen) and (example := recipe.filled(slots, source)):
            guessed = guessed if chosen else guesses
            chosen.setdefault(example[1], _suited(*example, reading))
            guess(slots, source, parts, turn=len(chosen))
            if not reading.is_short:
                asked -= recipe.ideas - BLANKS | ideas(example[0])
        # Where a column is a guess, a second example shows the model that it has a choice.
        if len(chosen) == 1 + bool((guessed and not last) or not reading.is_short):
            break
    return list(chosen.values())


def _likeness(recipe: Recipe, asked: set[str], said: set[str]) -> float:
    weight = weights()
    own = recipe.ideas | (asked & recipe.optional)
    shared = sum(weight[idea] for idea in own & asked)
    unasked = sum(weight[idea] * (0.6 if idea in _IMPLIED else 1.3) for idea in own - asked)
    return shared - unasked + 0.3 * len(said & recipe.stems) / len(recipe.stems)


def _suited(ask: str, code: str, reading: Reading) -> Example:
    """With the rounding and the kind of result that the question asks for."""
    *before, value = code.split("\n")
    rounds, as_dict, keys = "round" in reading.ideas, "dict" in reading.ideas, reading.keys

    def figure(code: str) -> str:
        return f"round({code}, 3)" if rounds else code

    parts: dict[str, str] = {}
    if (rounds or as_dict) and (several := _SEVERAL.fullmatch(value)):
        before.append(f"x = {several[1]}")
        parts = {name: figure(f"x.{name}()") for name in re.findall(r"\w+", several[2])}
    elif keys[1:] and _BY_GROUP.fullmatch(value):
        before.append(f"figures = {value}")
        parts = {f"group_{n + 1}": figure(f"figures.iloc[{n}]") for n in range(2)}
    elif " = " not in value and not value.startswith("{"):
        value = figure(value) if _ROUNDABLE.search(value) else value
        parts = {keys[0]: value} if keys else {}
    if parts:
        value = f"{{{', '.join(f'{literal(key)}: {part}' for key, part in parts.items())}}}"
    if "round(" in value and "round(" not in code:
        ask += " Round to 3 decimals."
    code = "\n".join([*before, value])
    if len(digits := decimals(reading.question)) == 1:
        ask, code = (_PRECISION.sub(str(digits[0]), text) for text in (ask, code))
    if "population" in reading.ideas and "outlier" not in reading.ideas:
        code = code.replace(".std()", ".std(ddof=0)")
    if keys and (own := re.findall(r'(?:^\{|, )("[^"]+"): ', value)):
        ask += f" Give a dict with the keys {', '.join(own)}."
    return echo(ask, reading.question), code
