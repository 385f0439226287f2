"""The tables and columns of a database, read without touching its cursors or transactions."""

import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from cave_magic.privacy.peek import is_a
from cave_magic.runtime.describe.frames import dtype_text
from cave_magic.runtime.describe.view import Outline, Parts, View, label_text

Catalog = dict[str, list[tuple[str, str]]]
"""For each table, its columns' names and types."""

_LISTED_COLUMNS = 40


def as_database(value: Any) -> tuple[str, Callable[[], Catalog]] | None:
    """A connection's title, and how to read its catalogue."""
    if is_a(value, "sqlite3", "Connection"):
        return "sqlite3 connection", partial(_sqlite, value)
    if is_a(value, "duckdb", "DuckDBPyConnection"):
        return "duckdb connection", partial(_duckdb, value)
    for name in ("Engine", "Connection"):
        if is_a(value, "sqlalchemy.engine", name):
            return f"SQLAlchemy {name} ({value.dialect.name})", partial(_sqlalchemy, value)
    return None


def database_outline(title: str, read: Callable[[], Catalog], view: View) -> Outline:
    def parts() -> Parts:
        catalog = read()
        tables = list(catalog)

        def line(position: int) -> str:
            columns = catalog[tables[position]]
            shown = [
                f"{label_text(name)} {dtype_text(dtype, values=view.values) if dtype else 'any'}"
                for name, dtype in columns[:_LISTED_COLUMNS]
                if view.permits(name)
            ]
            if len(shown) < len(columns):
                shown.append(f"{len(columns) - len(shown)} more columns")
            return f"- table {label_text(tables[position])}: {', '.join(shown)}"

        return Parts("table", tables, line, () if tables else ("no tables",))

    return Outline(title, parts, tabular=True)


def _sqlite(connection: Any) -> Catalog:
    sqlite3 = sys.modules["sqlite3"]

    def text(cell: str | bytes) -> str:
        return cell.decode() if isinstance(cell, bytes) else cell

    catalog: Catalog = {}
    # A cursor made this way has none of the connection's row factory.
    with closing(sqlite3.Cursor(connection)) as cursor:
        tables = cursor.execute(
            "SELECT name FROM (SELECT * FROM sqlite_master UNION ALL SELECT * FROM"
            " sqlite_temp_master) WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        ).fetchall()
        for table in (text(row[0]) for row in tables):
            try:
                rows = cursor.execute("SELECT name, type FROM pragma_table_info(?)", (table,))
                catalog[table] = [(text(name), text(dtype)) for name, dtype in rows]
            except sqlite3.OperationalError:  # A view whose table is gone.
                catalog[table] = []
    return catalog


def _duckdb(connection: Any) -> Catalog:
    # A query on the connection itself would discard the result that the user is reading.
    with closing(connection.cursor()) as cursor:
        rows = cursor.execute(
            "SELECT concat_ws('.', nullif(database_name, current_database()),"
            " nullif(schema_name, 'main'), table_name), column_name, data_type"
            " FROM duckdb_columns() WHERE NOT internal ORDER BY 1, column_index"
        ).fetchall()
    catalog: Catalog = {}
    for table, name, dtype in rows:
        catalog.setdefault(table, []).append((name, dtype))
    return catalog


def _sqlalchemy(source: Any) -> Catalog:
    engine, pool = source.engine, source.engine.pool
    driver = None
    if source is not engine and not source.closed:
        driver = source.connection.dbapi_connection
    if is_a(driver, "sqlite3", "Connection"):
        return _sqlite(driver)
    # These pools lend out one connection, and roll its transaction back when it is returned.
    if is_a(pool, "sqlalchemy.pool", "StaticPool"):
        return _of_shared(vars(pool).get("connection"))
    if is_a(pool, "sqlalchemy.pool", "SingletonThreadPool"):
        return _of_shared(getattr(pool._conn, "current", lambda: None)())
    if engine.dialect.name == "sqlite" and not _has_sqlite_file(engine.url):
        return {}
    if is_a(pool, "sqlalchemy.pool", "QueuePool") and pool.checkedout() >= pool.size():
        raise TimeoutError("every pooled connection is in use")
    sqlalchemy = sys.modules["sqlalchemy"]
    found = sqlalchemy.inspect(engine).get_multi_columns(kind=sqlalchemy.engine.ObjectKind.ANY)
    return {
        table: [(column["name"], type(column["type"]).__name__) for column in columns]
        for (_, table), columns in found.items()
    }


def _of_shared(record: Any) -> Catalog:
    return {} if record is None else _sqlite(record.dbapi_connection)


def _has_sqlite_file(url: Any) -> bool:
    """Connecting would create the file."""
    from os.path import exists

    return bool(url.database) and (url.database.startswith("file:") or exists(url.database))
