"""Fills the blanks of the worked examples from the user's own table. recipes.toml lists them."""

import re
from dataclasses import dataclass, field

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import implied, roles
from cave_magic.semantic.coach.conditions import numbers
from cave_magic.semantic.coach.conditions.condition import Condition, event_and_base, mask, spoken
from cave_magic.semantic.coach.parts import Key, Parts
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.source import Source


@dataclass
class Slots:
    """Each blank as it is spoken in a question, and as it is written in code."""

    asked: set[str]
    """The question's ideas, and the blanks that it supplied itself."""
    spoken: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)

    def put(self, name: str, spoken: object, code: str, *, asked: bool = False) -> None:
        self.spoken[name], self.code[name] = str(spoken), code
        if asked:
            self.asked.add(name)


def fill(reading: Reading, source: Source, parts: Parts) -> Slots:
    slots = Slots(implied.meant(reading, source, parts))
    _rows(slots, reading, source, parts.filters)
    _operations(slots, parts)
    _columns(slots, reading, source, parts)
    _lists(slots, reading, source, parts)
    guess(slots, source, parts, turn=0)
    return slots


def guess(slots: Slots, source: Source, parts: Parts, turn: int) -> None:
    """Each `turn` takes other columns for what the question left open, so none gets copied."""
    categories = [Key.of(source, c) for c in source.columns if roles.is_category(c)]
    keys = parts.keys + _rotated([key for key in categories if key not in parts.keys], turn)
    for blank, key in zip("gh", keys, strict=False):
        slots.put(blank, key.name, key.code, asked=key in parts.keys)
        slots.put(f"{blank}_series", key.name, key.series)
    if keys and keys[0] not in parts.periods:
        slots.put("category", keys[0].name, keys[0].code)
    measures = [mention.column for mention in parts.measures]
    named = measures + [mention.column for mention in parts.named]
    spare = [c for c in source.columns if roles.holds_figures(c) and c not in named]
    spare.sort(key=lambda column: (column.kind == "boolean", column.kind != "float"))
    for blank, column in zip("nm", measures + _rotated(spare, turn), strict=False):
        slots.put(blank, column.label, literal(column.label), asked=column in measures)
    _series(slots, parts)


def _series(slots: Slots, parts: Parts) -> None:
    code = slots.code
    if quantity := parts.quantity:
        slots.put("calc", quantity.spoken, quantity.code, asked=True)
        slots.put("n", quantity.spoken, "", asked=True)
        del code["n"]  # It is no column, so a recipe that needs a label cannot be filled.
        slots.asked.discard("m")
        for mention in parts.measures[::-1]:
            if (label := literal(mention.column.label)) not in quantity.code:
                slots.put("m", mention.column.label, label, asked="correlation" in slots.asked)
        code["x"] = _narrowed(quantity.series, parts.filters)
        if "g" in code:
            code["by"] = f"{code['x']}.groupby({code['g_series']})"
    elif "n" in code:
        code["x"] = f"{code['rows']}[{code['n']}]"
        if "g" in code:
            code["by"] = f"{code['rows']}.groupby({code['g']})[{code['n']}]"


def _rows(slots: Slots, reading: Reading, source: Source, filters: list[Condition]) -> None:
    slots.put("t", source.tables[0], source.name)
    if source.merge:
        slots.put("merge", " and ".join(source.tables), source.merge)
    slots.put("rows", _where(filters), source.where(mask(filters)))
    if filters:
        event, base = event_and_base(reading.text, filters)
        slots.put("mask", spoken(filters), mask(filters), asked=True)
        slots.put("among", _where(base), source.where(mask(base)))
        slots.put("event", spoken(event), _narrowed(f"({mask(event)})", base))
    if found := numbers.on_groups(reading, source):
        word, sign = numbers.bound(found)
        slots.put("test", f"{word} 17", f"{sign} 17", asked=True)


def _operations(slots: Slots, parts: Parts) -> None:
    low = "low" in slots.asked
    slots.put("max", "lowest" if low else "highest", "min" if low else "max")
    slots.put("most", "fewest" if low else "most", "nsmallest" if low else "nlargest")
    slots.put("order", "ascending" if low else "descending", f"ascending={low}")
    said = [idea for idea in implied.AGGREGATES if idea in slots.asked]
    usual = "sum" if any(roles.adds_up(m.column) for m in parts.measures[:1]) else "mean"
    slots.put("agg", *implied.AGGREGATES[said[0] if said else usual], asked=bool(said))
    if (pair := parts.pair) and slots.asked & {"difference", "ratio", "change"}:
        slots.put("pair", pair.key.name, pair.key.code, asked=True)
        slots.put("one", pair.one, literal(pair.one))
        slots.put("other", pair.other, literal(pair.other))
    for period in parts.periods:
        slots.put("part", period.name, period.code, asked="add" in slots.asked)


def _columns(slots: Slots, reading: Reading, source: Source, parts: Parts) -> None:
    named = [m.column for m in parts.named if not roles.is_date(m.column)]
    filtered = [column for each in parts.filters for column in each.columns]
    naming = _naming(reading, source, named, filtered)
    blanks = {
        "c": named + [m.column for m in source.mentions] + source.columns,
        "other_c": [c for c in named if parts.keys and c.label != parts.keys[0].name],
        "d": source.dates or list(filter(roles.is_year, source.columns)),
        "id": naming,
        "text": list(filter(roles.is_text, named + [m.column for m in source.values] + naming)),
    }
    for blank, columns in blanks.items():
        for column in columns[:1]:
            asked = blank in ("c", "id") and column in named
            slots.put(blank, column.label, literal(column.label), asked=asked)
    if reading.sees_values and named and (flag := roles.yes_and_no(named[0])):
        for blank, value in zip(("yes", "no"), flag, strict=True):
            slots.put(blank, value, literal(value))
    if "d" in slots.code:
        times = f"{slots.code['rows']}[{slots.code['d']}]"
        as_text = any(column.kind == "text" for column in source.dates[:1])
        slots.put("dates", "", f"pd.to_datetime({times})" if as_text else times)
        by = slots.code["d"] + ", key=pd.to_datetime" * as_text
        slots.put("in_order", "", f"{slots.code['rows']}.sort_values({by})")


def _lists(slots: Slots, reading: Reading, source: Source, parts: Parts) -> None:
    def put(blank: str, items: list[object], *, asked: bool = False) -> None:
        code = f"[{', '.join(map(literal, items))}]"
        if items:
            slots.put(blank, ", ".join(map(str, items)), code, asked=asked)

    put("cols", [mention.column.label for mention in parts.named], asked=True)
    if (listed := implied.listed_aggregates(reading.gist))[1:]:
        put("aggs", [*listed], asked=True)
    if slots.asked & {"regression", "classify"} and (model := implied.modelled(source, parts)):
        target, inputs = model
        slots.put("target", target.label, literal(target.label))
        put("used", [column.label for column in (target, *inputs)])
        put("inputs", [column.label for column in inputs])
        table = f"d[{slots.code['inputs']}]"
        encoded = f"pd.get_dummies({table}, drop_first=True)"
        slots.code["inputs"] = encoded if any(map(roles.is_text, inputs)) else table


def _naming(
    reading: Reading, source: Source, named: list[Column], filtered: list[Column]
) -> list[Column]:
    """The columns that could say which row is meant, the likeliest first."""
    when = re.search(r"(?i)^when|\b(?:which|what|the) (?:day|date|year)\b", reading.question)

    def likelihood(column: Column) -> tuple[bool, ...]:
        return (
            column in named,
            bool(when) == roles.tells_time(column),
            column not in filtered,
            bool(re.search("(?i)name|title", str(column.label))),
            not roles.is_category(column),
            roles.is_text(column),
        )

    naming = [column for column in source.columns if not roles.holds_figures(column)]
    return sorted(naming, key=likelihood, reverse=True)


def _where(filters: list[Condition]) -> str:
    return f" where {spoken(filters)}" if filters else ""


def _narrowed(series: str, filters: list[Condition]) -> str:
    return f"{series}[{mask(filters)}]" if filters else series


def _rotated[T](items: list[T], turn: int) -> list[T]:
    shift = turn % len(items) if items else 0
    return items[shift:] + items[:shift]
