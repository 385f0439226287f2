"""The table that worked examples are about, joined to a second if the question needs one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cave_magic.runtime.describe import Column
from cave_magic.semantic.coach import joins, roles
from cave_magic.semantic.coach.mentions import Mention
from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal
from cave_magic.semantic.coach.wording import words

_WEEKDAYS = {
    "weekday": ("day_name()", 'strftime("%A")'),
    "dayofweek": ("dayofweek", "weekday().sub(1)"),
}
_SPANS = {"week": ("W", "1w"), "calendar month": ("M", "1mo")}


@dataclass(frozen=True)
class Source:
    tables: tuple[str, ...]
    library: str
    rows: int
    columns: list[Column]
    """Those that the question mentions come first."""
    mentions: list[Mention]
    values: list[Mention]
    merge: str = ""
    lookup: joins.Lookup | None = None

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

    def where(self, mask: str) -> str:
        if not mask:
            return self.name
        return self.pick(f"{self.name}[{mask}]", f"{self.name}.filter({mask})")

    def repeats(self, column: Column) -> bool:
        return (column.distinct or 0) < self.rows * 0.7

    def datetimes(self, column: Column) -> str:
        series = self.series(column)
        if column.kind == "datetime":
            return series
        return self.pick(f"pd.to_datetime({series})", f"{series}.str.to_datetime()")

    def period(self, part: str) -> tuple[Column, str] | None:
        """The column that holds each row's year, month or hour, and the code for that."""
        for column in self.columns:
            if column.kind == "integer" and words(column.label) == [part]:
                return column, self.series(column)
            if part == "year" and roles.is_year(column):
                return column, self.series(column)
            if roles.is_date(column) and any(column is m.column for m in self.mentions):
                break
        if not self.dates:
            return None
        if part in _SPANS:
            span = self.pick(f'to_period("{_SPANS[part][0]}")', f'truncate("{_SPANS[part][1]}")')
            return self.dates[0], f"{self.datetimes(self.dates[0])}.dt.{span}"
        attribute = self.pick(*_WEEKDAYS.get(part, (part, f"{part}()")))
        return self.dates[0], f"{self.datetimes(self.dates[0])}.dt.{attribute}"


def source_for(reading: Reading, variables: Mapping[str, Any]) -> Source:
    lookup = joins.lookup(reading, variables)
    used, merge = ([lookup.table], "") if lookup else joins.needed(reading, variables)
    available: dict[object, Column] = {}
    for name in reversed(used):
        available |= {c.label: c for c in reading.tables[name].columns if not c.secret}
    mentions, values = (
        _one_to_a_word([m for m in each if m.column is available.get(m.column.label)])
        for each in (reading.columns, reading.values)
    )
    order = [mention.column.label for mention in mentions]
    columns = sorted(available.values(), key=lambda c: [*order, c.label].index(c.label))
    table = reading.tables[used[0]]
    rows = table.rows or 0
    return Source(tuple(used), table.library, rows, columns, mentions, values, merge, lookup)


def _one_to_a_word(mentions: list[Mention]) -> list[Mention]:
    """Of columns that fit a word equally, one that is spelt out elsewhere, or else a name."""
    spelt = [mention.column for mention in mentions if mention.sure]

    def doubt(mention: Mention) -> tuple[bool, ...]:
        column = mention.column
        return column not in spelt, roles.is_key(column), "rank" in words(column.label)

    kept: list[Mention] = []
    for mention in sorted(mentions, key=doubt):
        kept += [] if any(map(mention.overlaps, kept)) else [mention]
    return sorted(kept, key=lambda mention: mention.start)
