"""The JSON agent's tools for tables. What they return reaches the model as text."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import pandas as pd

_PARAMETERS = {
    "table": ("string", "Name of the table."),
    "other": ("string", "Name of the second table."),
    "column": ("string", "Name of one column."),
    "columns": ("array", "Names of columns."),
    "function": ("string", "mean, sum, min, max, median, std, count, nunique or corr."),
    "where": ("string", "Row filter for DataFrame.query, such as: a > 1 and b == 'x'"),
    "group_by": ("string", "Column to group by."),
    "sort_by": ("string", "Column to sort by."),
    "descending": ("boolean", "Largest first."),
    "limit": ("integer", "Most rows to return."),
    "expression": ("string", "Formula for DataFrame.eval, such as: a / b"),
    "new_name": ("string", "The column's new name."),
    "save_as": ("string", "Keep the result as a table of this name."),
    "kind": ("string", "bar, line, scatter or hist."),
    "x": ("string", "Column on the x axis."),
    "y": ("string", "Column on the y axis."),
}


class FrameTools:
    def __init__(self, tables: dict[str, Any]) -> None:
        self._tables = tables

    def _rows(self, table: str, where: str) -> pd.DataFrame:
        return self._tables[table].query(where) if where else self._tables[table]

    def _give(self, frame: pd.DataFrame, save_as: str) -> Any:
        if not save_as:
            return json.loads(frame.to_json(orient="records", date_format="iso"))
        self._tables[save_as] = frame
        return f"Saved {save_as}, with the columns {list(frame)}."

    def aggregate(
        self, table: str, column: str, function: str, where: str = "", group_by: str = ""
    ) -> Any:
        """Compute a statistic of a column, overall or for each group."""
        rows = self._rows(table, where)
        if group_by:
            return json.loads(rows.groupby(group_by)[column].agg(function).to_json())
        if function == "corr":
            return rows.corr(numeric_only=True)[column].to_dict()
        return json.loads(pd.Series([rows[column].agg(function)]).to_json(date_format="iso"))["0"]

    def count_rows(self, table: str, where: str = "") -> int:
        """Count the rows that match a filter."""
        return len(self._rows(table, where))

    def select_rows(
        self,
        table: str,
        where: str = "",
        columns: list[str] | None = None,
        sort_by: str = "",
        descending: bool = False,
        limit: int | None = None,
        save_as: str = "",
    ) -> Any:
        """Get rows of a table: filtered, sorted, or only some columns."""
        rows = self._rows(table, where)
        if sort_by:
            rows = rows.sort_values(sort_by, ascending=not descending)
        return self._give(rows[columns or list(rows)].iloc[:limit], save_as)

    def set_column(self, table: str, column: str, expression: str) -> str:
        """Add or replace a column."""
        self._tables[table][column] = self._tables[table].eval(expression)
        return "Done."

    def rename_column(self, table: str, column: str, new_name: str) -> str:
        """Rename a column."""
        self._tables[table] = self._tables[table].rename(columns={column: new_name})
        return "Done."

    def join(self, table: str, other: str, column: str, save_as: str) -> Any:
        """Join two tables on a column that both have."""
        return self._give(self._tables[table].merge(self._tables[other], on=column), save_as)

    def plot(
        self, table: str, kind: str, y: str, x: str = "", function: str = "", where: str = ""
    ) -> str:
        """Draw a chart, only if asked for one. With a function, y is aggregated for each x."""
        rows = self._rows(table, where)
        if function:
            rows.groupby(x)[y].agg(function).plot(kind=kind)
        else:
            rows.plot(kind=kind, x=x or None, y=y)
        return "Drawn."


def frame_tools(tables: dict[str, Any]) -> list[tuple[dict[str, Any], Callable[..., Any]]]:
    owner = FrameTools(tables)
    tools = [getattr(owner, name) for name in vars(FrameTools) if not name.startswith("_")]
    return [(_schema(tool), tool) for tool in tools]


def _schema(tool: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(tool).parameters
    properties = {
        name: {"type": _PARAMETERS[name][0], "description": _PARAMETERS[name][1]}
        for name in parameters
    }
    required = [name for name, one in parameters.items() if one.default is one.empty]
    return {
        "name": tool.__name__,
        "description": tool.__doc__,
        "parameters": {"type": "object", "properties": properties, "required": required},
    }
