"""Conditions on categories, text, flags and missing values."""

import re
from collections.abc import Iterator

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.conditions.condition import Condition
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.senses import shortens
from cave_magic.semantic.coach.source import Source
from cave_magic.semantic.coach.wording import AGGREGATE, words

_NOT = r"(?:not|\w+n't|non|never|no|without|outside|other than|except|excluding)(?: \w+){0,2}"
_TEXT_TESTS = {
    "starts with": (r"(?:start|begin)\w* with", "startswith", "starts_with"),
    "ends with": (r"end\w* (?:with|in(?! \d))", "endswith", "ends_with"),
    "contains": (
        r"contain\w*|mention\w*|(?:includ\w+|with|have|has) (?:the word|[\"'])"
        r"|in (?:their|its|the) \w*(?:name|title)",
        "contains",
        "contains",
    ),
}
COMPARES = r"(?i)\b(?:compare|versus|vs|(?:and|than) non|(?:often|likely)\b[^.?]* than)\b"
_AXIS = r"column|(?:as|in|on) (?:the )?(?:columns|rows)"
_MISSING = r"(?:missing|null|nan|blank|empty|unknown|lacks?|lacking|gaps)"


def equals(
    source: Source, column: Column, value: object, start: int, *, negated: bool = False
) -> Condition:
    word, sign = ("is not", "!=") if negated else ("is", "==")
    code = f"{source.series(column)} {sign} {literal(value)}"
    return Condition((column,), start, f"{column.label} {word} {value}", code)


def by_column(source: Source) -> list[list[Mention]]:
    """The values that the question names, each once."""
    found: dict[object, dict[str | None, Mention]] = {}
    for mention in source.values:
        found.setdefault(mention.column.label, {}).setdefault(mention.value, mention)
    return [list(mentions.values()) for mentions in found.values()]


def stand_ins(asked: list[Mention]) -> list[object]:
    """Values of the column that the question does not name, and made-up ones after those."""

    def is_named(value: object) -> bool:
        coded = asked[0].value not in present and len(str(value)) < 5
        return any(
            set(words(m.value)) <= set(words(value)) or (coded and shortens(str(value), m.said))
            for m in asked
        )

    present = asked[0].column.values
    return [*(value for value in present if not is_named(value)), "abc", "xyz"]


def on_values(reading: Reading, source: Source) -> Iterator[Condition]:
    for asked in by_column(source):
        first, others = asked[0], stand_ins(asked)
        column = first.column
        holders = [value for value in column.values if str(first.value) in str(value)]
        if len(asked) == 1 and len(holders) > 1 and first.value not in column.values:
            yield _text_test(source, column, "contains", first.start)
        elif len(asked) == 1:
            yield equals(source, column, others[0], first.start, negated=first.follows(_NOT))
        elif len(asked) < len(column.values):
            test = f"{source.pick('isin', 'is_in')}([{', '.join(map(literal, others[:2]))}])"
            spoken = f"{column.label} is {others[0]} or {others[1]}"
            yield Condition((column,), first.start, spoken, f"{source.series(column)}.{test}")


def on_text(reading: Reading, source: Source) -> Iterator[Condition]:
    for test, (pattern, *_) in _TEXT_TESTS.items() if reading.is_short else ():
        if found := re.search(rf"(?i)\b(?:{pattern})", reading.text):
            named = [mention for mention in source.mentions if roles.is_text(mention.column)]
            named.sort(key=lambda mention: abs(mention.end - found.end()))
            texts = sorted(filter(roles.is_text, source.columns), key=roles.has_few_values)
            # What is looked for may by chance be a whole value of some column.
            sought = [m.start for m in source.values if abs(m.start - found.end()) < 12]
            for column in [*(mention.column for mention in named), *texts][:1]:
                yield _text_test(source, column, test, [*sought, found.start()][0])
            return


def _text_test(source: Source, column: Column, test: str, start: int) -> Condition:
    gaps = ", na=False" if column.nulls else ""
    _, pandas, polars = _TEXT_TESTS[test]
    call = source.pick(f'{pandas}("abc"{gaps})', f'{polars}("abc")')
    spoken = f'{column.label} {test} "abc"'
    return Condition((column,), start, spoken, f"{source.series(column)}.str.{call}")


def on_gaps(reading: Reading, source: Source) -> Iterator[Condition]:
    """`No rating` is a missing one, unless the column has zeros and no gaps."""
    counts_gaps = re.search(rf"(?i)(?:how many|(?:number|percent\w*) of) {_MISSING}", reading.gist)
    for mention in source.mentions:
        counted = counts_gaps and mention.sure and "each" not in reading.ideas
        if not (reading.is_short or counted):
            continue
        column, series = mention.column, source.series(mention.column)
        lacked = mention.follows(r"(?:no|zero|without|(?:don't|do not) have)(?: an?| any)?")
        missing = mention.follows(rf"{_MISSING}(?: \w+){{0,5}}") or mention.precedes(
            rf"(?:\w+ ){{0,3}}{_MISSING}"
        )
        skipped = mention.follows(rf"(?:ignor\w+|exclud\w+|non|not)[ -](?:\w+ ){{0,3}}{_MISSING}.*")
        zeros = roles.is_measure(column) and (column.low == 0 or not column.nulls)
        if roles.yes_and_no(column) and not missing:
            continue
        if lacked and zeros and not (missing or mention.precedes("recorded|listed|given|value")):
            yield Condition(
                (column,), mention.start, f"there is no {column.label}", f"{series} == 0"
            )
        elif (lacked or missing) and not skipped and (column.nulls or not mention.groups):
            test = source.pick("isna", "is_null")
            yield Condition(
                (column,), mention.start, f"{column.label} is missing", f"{series}.{test}()"
            )
            return
        elif (
            column.nulls
            and mention.follows("(?:have|has|had|with) an?")
            and mention.precedes("$|recorded|listed|given")
        ):
            code = f"{series}.{source.pick('notna', 'is_not_null')}()"
            yield Condition((column,), mention.start, f"there is a {column.label}", code)


def on_other_table(reading: Reading, source: Source) -> Iterator[Condition]:
    if found := source.lookup:
        test = f"{source.series(found.key)}.isin({found.other}[{literal(found.other_key.label)}])"
        spoken = f"{found.key.label} is {'not ' * found.absent}in {found.other}"
        yield Condition((found.other_key,), found.start, spoken, "~" * found.absent + test)


def on_flags(reading: Reading, source: Source) -> Iterator[Condition]:
    compares = re.search(COMPARES, reading.gist) and not source.values
    if not reading.sees_values or compares or "table" in reading.ideas:
        return
    modelled = bool(reading.ideas & {"correlation", "regression", "classify"})
    for mention in source.mentions:
        flag = roles.yes_and_no(mention.column)
        measured = mention.column.kind != "text" and mention.follows(rf"{AGGREGATE}(?: of)?")
        measured = measured or (
            modelled and not mention.follows(r"(?:who|that|among)(?: \w+){0,2}")
        )
        if flag and not (measured or mention.groups or mention.precedes(_AXIS)):
            yield equals(source, mention.column, flag[mention.follows(_NOT)], mention.start)
