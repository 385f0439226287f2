"""The table that worked examples are about, joined to a second if the question needs one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import roles
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.wording import stem, words


@dataclass(frozen=True)
class Source:
    tables: tuple[str, ...]
    library: str
    rows: int
    columns: list[Column]
    """Those that the question mentions come first."""
    mentions: list[Mention]
    merge: str = ""

    @property
    def name(self) -> str:
        return "joined" if self.merge else self.tables[0]

    @property
    def dates(self) -> list[Column]:
        return list(filter(roles.is_date, self.columns))

    def pick(self, pandas: str, polars: str) -> str:
        return polars if self.library == "polars" else pandas

    def series(self, column: Column) -> str:
        return self.pick(
            f"{self.name}[{literal(column.label)}]", f"pl.col({literal(column.label)})"
        )

    def datetimes(self) -> str:
        series = self.series(self.dates[0])
        if self.dates[0].kind == "datetime":
            return series
        return self.pick(f"pd.to_datetime({series})", f"{series}.str.to_datetime()")

    def date_part(self, part: str) -> str:
        pandas = "day_name()" if part == "weekday" else part
        return f"{self.datetimes()}.dt.{self.pick(pandas, f'{part}()')}"


def source_for(reading: Reading, variables: Mapping[str, Any]) -> Source:
    first, *others = reading.tables
    used, merge = [first], ""
    # A change to a joined copy would leave the user's own table as it was.
    in_place = reading.asks_for_change and not reading.ideas & {"save", "join"}
    for other in others if reading.tables[first].library == "pandas" and not in_place else ():
        pair = sorted([first, other], key=lambda name: -(reading.tables[name].rows or 0))
        if _needs(reading, first, other) and (keys := _keys(reading, pair[0], pair[1], variables)):
            used, merge = pair, f"{pair[0]}.merge({pair[1]}, {keys})"
            break
    available: dict[object, Column] = {}
    for name in reversed(used):
        available |= {c.label: c for c in reading.tables[name].columns if not c.secret}
    mentions: dict[object, Mention] = {}
    for mention in reading.columns:
        if mention.table in used and mention.column is available.get(mention.column.label):
            mentions.setdefault(mention.column.label, mention)
    columns = sorted(available.values(), key=lambda c: [*mentions, c.label].index(c.label))
    table = reading.tables[used[0]]
    return Source(tuple(used), table.library, table.rows or 0, columns, [*mentions.values()], merge)


def _needs(reading: Reading, first: str, other: str) -> bool:
    mentions = reading.columns + reading.values
    own = {mention.position for mention in mentions if mention.table == first}
    said = {stem(word) for word in reading.said}
    return all(stem(word) in said for word in words(other)) or any(
        m.table == other and m.position not in own and (m.value or m.column.label != "name")
        for m in mentions
    )


def _keys(reading: Reading, many: str, one: str, variables: Mapping[str, Any]) -> str:
    """The arguments that merge a table with a smaller one that has a unique key."""
    table, candidates = reading.tables[one], reading.tables[many].columns
    unique = [c for c in table.columns if c.kind != "float" and c.distinct == table.rows]
    for key in unique:
        if any(column.label == key.label for column in candidates):
            return f"on={literal(key.label)}"
    for key in unique if table.library == "pandas" else ():
        for column in candidates:
            alike = column.kind == key.kind == "text" or (
                roles.is_key(column) and roles.is_key(key)
            )
            if (
                alike
                and variables[one][key.label].isin(column.values).sum() > len(column.values) / 2
            ):
                return f"left_on={literal(column.label)}, right_on={literal(key.label)}"
    return ""
