"""What a question means without saying it, going by the kinds of column that it names."""

import re

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.conditions import numbers
from cave_magic.semantic.coach.linking import row_nouns
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.parts import AGE, Parts
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import (
    AGGREGATE,
    COUNT,
    EACH,
    EXTREME,
    METHODS,
    ideas,
    stem,
    stems,
)

AGGREGATES = {
    "std": ("standard deviation of", "std"),
    "variance": ("variance of", "var"),
    "median": ("median", "median"),
    "mean": ("average", "mean"),
    "sum": ("total", "sum"),
}
_THE_MOST = re.compile(
    rf"(?i)(?:what(?:'s| is| was) |find )?(?:the |our |my )?{EXTREME}((?:[ -]\w+){{1,3}})"
)
_MOST_ROWS = r"(?i)\b(?:(?:most|least|ha[sd] more) \w|fewe(?:r|st)|top|(?:larg|bigg|small)est)"
_FOR_EACH = r"(?i)\b(?:each|per|every)\b"
_PREDICTED = r"(?:predict|classify)\w*(?: whether \w+)?(?: \w+){0,2}"
_WITHIN = r"(?i)\b(?:(?:of|in|for) (?:its|their|that|the same)|within)\b"
_METHOD = r"min(?:imum)?|max(?:imum)?|mean|average|median|sum|count|std|standard deviation"
_LISTED = re.compile(rf"(?i)\b(?:(?:{_METHOD})(?:,? and |, |/)(?:the )?)+(?:{_METHOD})\b")


def listed_aggregates(text: str) -> list[str]:
    """The methods for `the minimum, maximum and average`."""
    said = re.findall(_METHOD, found[0].lower()) if (found := _LISTED.search(text)) else []
    methods = {"average": "mean", "standard deviation": "std"}
    return [methods.get(word, word.removesuffix("imum")) for word in said]


def modelled(source: Source, parts: Parts) -> tuple[Column, list[Column]] | None:
    """What a model is to predict, and from what: with nothing named, from every other figure."""
    named = [m for m in parts.named if not roles.is_date(m.column)]
    named.sort(key=lambda mention: not mention.follows(_PREDICTED))
    if not named:
        return None
    target, *inputs = (mention.column for mention in named)
    inputs = inputs or [c for c in source.columns if roles.holds_figures(c) and c is not target]
    return (target, inputs) if inputs else None


def meant(reading: Reading, source: Source, parts: Parts) -> set[str]:
    found = set(reading.ideas)
    if "classify" in found:
        found.discard("regression")
    if "duplicate" in found and parts.named and "whether" in found:
        found.discard("show")
    if {"first", "latest"} <= found and found & {"change", "return"}:
        return found - {"return"} | {"change"}
    if found & METHODS:
        apart = parts.keys and found & {"outlier", "normal"} and re.search(_FOR_EACH, reading.gist)
        method = {"count", "sum", "missing", "share", "percent", "difference"}
        return found - method - (set() if apart else {"each"})
    if parts.quantity:
        found -= {"ratio", "difference", "change", "days", "share", "percent", "word"}
    if not found & AGGREGATES.keys() and (parts.keys or not found):
        # The label may have taken the word, as avg_rating does in `average rating by genre`.
        found |= ideas(reading.question) & AGGREGATES.keys()
    if any("is missing" in each.spoken for each in parts.filters):
        found.discard("missing")
    if parts.periods and "plot" in found and not found & {"bar", "pie", "histogram", "box"}:
        found.add("line")
    for rule in (_age, _groups, _amounts, _counts, _subject):
        found = rule(found, reading, source, parts)
    return found


def _age(found: set[str], reading: Reading, source: Source, parts: Parts) -> set[str]:
    """The oldest has the lowest year, or the first date."""
    said = re.search(AGE, reading.question)
    if source.dates and any(m.follows("(?:lat|new|earli)est") for m in parts.measures):
        return found - {"extreme", "low"}  # The latest price is not the highest.
    if not said or not all(roles.is_year(mention.column) for mention in parts.measures):
        return found
    if parts.measures:
        return found - {"low", "first", "latest"} | ({"low"} if said[1] else set())
    return found - {"extreme", "low"} | {"first" if said[1] else "latest"}


def _groups(found: set[str], reading: Reading, source: Source, parts: Parts) -> set[str]:
    """`Paid by card` and `top 5 by price` have no groups. `Men and women` are two."""
    if parts.pair and not found & {"difference", "ratio", "change", "which"}:
        return found | {"each"}
    if parts.keys and any(m.said.endswith("ed") and m.precedes("by") for m in parts.measures):
        found = found | {"each"}  # In `speed by road`, the word before `by` is no verb.
        return found - {"each"} if found & {"several", "extreme"} else found
    if re.match(r"(?i)(?:sort|order)\b", reading.question) and not found & {*AGGREGATES, "count"}:
        return found - {"each"} | {"show"}
    if parts.keys and "fill" in found:
        return found | {"each"} if re.search(_WITHIN, reading.question) else found
    if "difference" in found and not parts.pair and any(map(_is_ranged_over, parts.named)):
        return found - {"difference"} | {"each"}
    if parts.keys and "sort" in found and found & {*AGGREGATES, "count"}:
        return found - {"extreme", "first"} | {"each"}
    keys = [mention for mention in parts.named if mention not in parts.measures]
    if any(key.follows("by number of") for key in keys) and "extreme" not in found:
        return found | {"each"}
    compares = keys and re.search(r"(?i)compare|break|broken|split", reading.question)
    cued = parts.keys and any(key.follows(rf"{EACH}(?: \w+){{0,2}}") for key in keys)
    if parts.periods or compares or cued:
        return found
    # A word that is linked to nothing may still be a group, which the model can tell.
    linked = [m.start for m in source.mentions + source.values] + [c.start for c in parts.filters]
    for cue in re.finditer(rf"(?i)\b{EACH} (?:{AGGREGATE} )?(\w+)", reading.question):
        per_row = set(stems(cue[1])) & row_nouns(
            {source.tables[0]: reading.tables[source.tables[0]]}
        )
        if not (cue.start(1) in linked or per_row or parts.quantity):
            return found
    return found - {"each"}


def _is_ranged_over(mention: Mention) -> bool:
    return roles.is_text(mention.column) and mention.follows("(?:between|across|by)(?: the)?")


def _amounts(found: set[str], reading: Reading, source: Source, parts: Parts) -> set[str]:
    """`How many units` and `which shop sold the most` add a column up."""
    if not (parts.measures or parts.quantity) or "missing" in found:
        return found
    amount = any(_is_amount(mention, reading) for mention in parts.measures[:1])
    groups = [mention.column for mention in parts.named if mention not in parts.measures]
    repeated = parts.periods or any(map(source.repeats, groups))
    most = re.search(r"(?i)\b(?:most|least|fewest)\b(?! recent)|selling|overall", reading.question)
    if "share" in found:
        found = found - {"sum"}  # As in `what share of total sales`.
    elif not found & AGGREGATES.keys():
        if (amount and not parts.quantity and "extreme" not in found) or (most and repeated):
            found = found | {"sum"}
        elif repeated and re.search(r"the (?:best|worst)\W*$", reading.question):
            found = found | {"mean"}
    summarised = reading.ideas & AGGREGATES.keys() and "many" not in reading.question
    return found - {"count"} if amount or summarised or parts.quantity else found


def _is_amount(measure: Mention, reading: Reading) -> bool:
    """Whether `how many` asks for this column's figure, and not for a count of rows."""
    whole = measure.sure or measure.column.kind == "integer"
    counted = re.search(r"(?i)how many (\w+) (did|does|do)?", reading.question)
    rows = row_nouns(reading.tables) | {stem("people")}
    other_things = counted and (counted[2] or not rows & set(stems(counted[1])))
    return bool(
        measure.follows("many|much")
        or measure.precedes("count")
        or (whole and measure.follows(r"number of(?: \w+)?"))
        or (measure.sure and other_things)
    )


def _counts(found: set[str], reading: Reading, source: Source, parts: Parts) -> set[str]:
    """`Orders per month` and `the total number of orders` are counts."""
    if parts.measures or parts.quantity:
        return found
    most = re.search(_MOST_ROWS, reading.gist)
    grouped = found & {"each", "plot", "difference", "ratio", "table", "common"} or most
    if (
        (parts.keys or (most and "which" in found))
        and (grouped or numbers.on_groups(reading, source))
        and not found & {"share", "distinct", "missing", "sum", "latest"}
    ):
        found = found | {"count"}
    if parts.keys and {"share", "each"} <= found and not parts.filters and "missing" not in found:
        found = found | {"count"}
    return found - {"sum"} if "count" in found else found


def _subject(found: set[str], reading: Reading, source: Source, parts: Parts) -> set[str]:
    """`The title of the longest film` asks which, and `how many regions` for distinct ones."""
    names = any(roles.is_text(c) and not source.repeats(c) for c in source.columns)
    if names and (wanted := _THE_MOST.match(reading.question)):
        nouns = set(stems(wanted[1])) - {stems(m.said)[0] for m in parts.measures}
        if nouns & row_nouns(reading.tables):
            return found | {"which"}
    if any(m.sure and m.follows(rf"{COUNT} {EXTREME}") for m in parts.measures):
        return found | {"values"}
    for mention in parts.named:
        if roles.holds_figures(mention.column) or roles.is_date(mention.column):
            continue
        counted = mention.follows("how many|number of") and source.repeats(mention.column)
        if counted and not numbers.on_groups(reading, source):
            return found | {"distinct"}
        picked = mention.precedes("of|with|ha[sd]|is|was") or mention.follows(
            rf"what|{EXTREME}(?: \w+)?"
        )
        if picked and "extreme" in found and not reading.ideas & {"count"} and "each" not in found:
            return found | {"which"}
    return found
