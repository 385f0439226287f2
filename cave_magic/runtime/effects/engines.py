"""Queries on Dask, Spark, Ibis, DuckDB and lazy Polars, and how much of a result they collect."""

import ast
from collections.abc import Mapping

from cave_magic.runtime.effects import bounds, catalogue, plans, sql
from cave_magic.runtime.effects import engine_names as names
from cave_magic.runtime.effects.findings import Findings
from cave_magic.runtime.effects.library import UNARY
from cave_magic.runtime.effects.teammates import Teammates
from cave_magic.runtime.effects.values import (
    FRAMES,
    NONE,
    NOTHING,
    Arguments,
    Live,
    Query,
    Ref,
    Value,
    one,
    texts,
    union,
)

_IN_MEMORY = one(Ref("frame"))
_AXIS_IS_NOT_FIRST = catalogue.words("quantile fold foldby corr cov value_counts pivot_table")
_SPARK_SQL = ("filter", "where", "selectExpr", "expr")


def lazy(query: Query) -> Value:
    return one(Ref("lazy", query=query))


class Engines(Teammates):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self._planned: dict[Live, bool] = {}
        self.counts: Mapping[str, object] = findings.namespace
        """What a name that gives a number of rows stands for: a value, or the step's code."""

    def query_of(self, ref: Ref) -> Query:
        assert ref.query
        if ref.live is None or ref.query.small or ref.query.role != "table":
            return ref.query
        if ref.live not in self._planned:
            self._planned[ref.live] = plans.is_small(ref.query.engine, ref.live.target)
        return ref.query._replace(small=self._planned[ref.live])

    def queries_in(self, value: Value) -> list[Query]:
        found = {self.query_of(ref) for ref in value if ref.query}
        return sorted(query for query in found if query.role != "session")

    def combined(self, value: Value) -> Value:
        """What an operator or a function makes of the queries in `value`. Empty if it has none."""
        queries = self.queries_in(value)
        small = all(query.small for query in queries)
        return lazy(Query(queries[0].engine, small)) if queries else NOTHING

    def collect(self, value: Value, node: ast.AST) -> None:
        if not all(query.small for query in self.queries_in(value)):
            self.found.collect(node)

    def search(self, value: Value, node: ast.AST) -> None:
        """`in` goes through the rows, except that a table only looks at its columns."""
        for ref in value:
            if not (ref.live and type(ref.live.target).__name__ in names.TABLES):
                self.collect(one(ref), node)

    def elements(self, value: Value, node: ast.AST) -> Value:
        self.collect(value, node)
        return super().elements(value, node)

    def store(self, value: Value, slot: str | None, stored: Value, node: ast.AST) -> None:
        if any(ref.kind in (*FRAMES, "array") for ref in value):
            self.collect(stored, node)
        super().store(value, slot, stored, node)

    def item(self, value: Value, key: Value, node: ast.AST) -> Value:
        result = super().item(frozenset(ref for ref in value if not ref.query), key, node)
        for query in (self.query_of(ref) for ref in value if ref.query):
            array = query.engine == "dask.array"
            if query.engine != "dask" and bounds.slices_rows(node, self.counts, by_position=array):
                query = query._replace(small=True)
            result |= lazy(query._replace(role="table") if query.role == "accessor" else query)
        return result

    def of_data(self, ref: Ref, name: str, node: ast.AST) -> Value:
        if not ref.query:
            return super().of_data(ref, name, node)
        query = self.query_of(ref)
        if name.startswith("_"):
            self.found.flag(None, node)
        if query.engine == "pyspark" and name in names.SPARK_ROLES:
            query = names.SPARK_ROLES[name]
        elif query.role == "accessor":
            query = query._replace(role="table")
        elif query.role == "table" and query.engine == "dask" and name in names.ACCESSORS:
            query = query._replace(role="accessor")
        elif name == "shape" or (name in ("size", "nbytes") and query.engine.startswith("dask")):
            query = query._replace(small=True)
        found = Ref("object") if name in names.SCHEMA else Ref("lazy", query=query)
        return one(found._replace(path=name, receiver=ref._replace(receiver=None)))

    def library_function(self, path: str, arguments: Arguments, node: ast.AST) -> Value:
        package, name = path.partition(".")[0], path.rpartition(".")[2]
        held = self.closure(arguments.values)
        kinds = {query.engine for query in self.queries_in(held)}
        engines = {kind.partition(".")[0] for kind in kinds}
        passed_on = names.NUMPY_ON_ARRAYS if kinds == {"dask.array"} else names.NUMPY_ON_FRAMES
        dispatches = path == f"numpy.{name}" and (name in passed_on or name in UNARY)
        if (engines == {"dask"} and dispatches) or (
            engines == {"polars"} == {package} and name in ("concat", "collect_all")
        ):
            return self._build(min(kinds), name, arguments, node)
        if package in (*catalogue.DATA_LIBRARIES, "math", "statistics"):
            self.collect(held, node)
        elif name in ("any", "all"):
            self.collect(arguments.values, node)
        return super().library_function(path, arguments, node)

    def engine_function(self, path: str, arguments: Arguments, node: ast.AST) -> Value:
        engine, name = path.partition(".")[0], path.rpartition(".")[2]
        engine = "dask.array" if path.startswith("dask.array.") else engine
        if names.builds_query(path):
            return self._build(engine, name, arguments, node)
        if engine == "duckdb":
            result = self._session_method(engine, name, arguments, node)
        elif kind := names.leaves_memory("", name):
            self.leave_memory(kind, "", arguments, node)
            self._run_callbacks(name, arguments, node)
            result = lazy(Query(engine))
        else:
            result = self.unknown_call(path, NOTHING, arguments, node)
        return lazy(Query(engine, role="session")) if name in ("connect", "getOrCreate") else result

    def _build(self, engine: str, name: str, arguments: Arguments, node: ast.AST) -> Value:
        self._check_fragments(engine, name, arguments, node)
        self._run_callbacks(name, arguments, node)
        held = self.closure(arguments.values)
        if name in ("compute", "persist", "collect_all"):
            self.collect(held, node)
            kept = _IN_MEMORY if name != "persist" else self.combined(held)
            return one(self.new("container", node, kept))
        if engine.startswith("dask") and name in names.REDUCES and not bounds.keeps_rows(node, 1):
            return lazy(Query(engine, small=True))
        makes_data = engine.startswith("dask") and name not in names.FROM_MEMORY
        return self.combined(held) or lazy(Query(engine, small=not makes_data))

    def _run_callbacks(self, name: str, arguments: Arguments, node: ast.AST) -> None:
        """The engine calls them on pieces of the data, which no variable holds."""
        self.hand_over(Ref("table"), name, arguments, node)

    def library_method(self, ref: Ref, name: str, arguments: Arguments, node: ast.AST) -> Value:
        if ref.query:
            return self._method(ref, self.query_of(ref), name, arguments, node)
        if ref.kind == "opaque" and name == "collect":
            self.found.collect(node)  # It may be any lazy frame, as from another agent.
        if ref.kind != "container" and name not in ("format", "pipe"):
            given = self.closure(arguments.values)
            if ref.kind in FRAMES and {q.engine for q in self.queries_in(given)} == {"polars"}:
                return self._method(ref, Query("polars", small=True), name, arguments, node)
            self.collect(given, node)
        return super().library_method(ref, name, arguments, node)

    def _method(
        self, ref: Ref, query: Query, name: str, arguments: Arguments, node: ast.AST
    ) -> Value:
        engine = query.engine
        if query.role == "session":
            return self._session_method(engine, name, arguments, node)
        if name == ("transform" if engine == "pyspark" else "pipe"):
            return self.call(arguments.get(0, "func"), arguments.rest().after(lazy(query)), node)
        self._run_callbacks(name, arguments, node)
        if query.role == "writer" and name in names.WRITER_OPTIONS:
            return lazy(query)
        if (kind := names.leaves_memory(engine, name)) or query.role == "writer":
            self.leave_memory(kind or "files", "", arguments, node)
            return lazy(query)
        if name == "sql" or (name == "query" and engine == "duckdb"):
            own = texts(arguments.get(0)) if name == "query" else ["self"] * (engine == "polars")
            text = arguments.get(name == "query", "query", "sql_query")
            return self._sql(engine, text, dict.fromkeys(own or (), query.small), node)
        if name not in catalogue.known_methods("engines") | names.COLLECTS:
            self.unknown("", one(ref) | arguments.values, node)
        elif name in ("query", "eval"):
            self.query(Ref("table"), arguments, node)
        if name in ("pop", "compute_chunk_sizes") or "inplace" in arguments.keywords:
            self.change(ref)
        self._check_fragments(engine, name, arguments, node)
        return self._result(query, name, arguments, node)

    def _result(self, query: Query, name: str, arguments: Arguments, node: ast.AST) -> Value:
        engine = query.engine
        if name in names.SCHEMA:
            return one(Ref("object"))
        if name in names.COLLECTS or (name in names.KEEPS and engine != "polars"):
            self.collect(lazy(query), node)
            return lazy(query) if name in names.KEEPS else _IN_MEMORY
        # Spark and DuckDB take columns of a large table as arguments, without its rows.
        joins = engine not in ("pyspark", "duckdb") or any(
            word in name.lower() for word in ("join", "union", "cross", "zip")
        )
        others = self.queries_in(self.closure(arguments.values)) if joins else []
        small = query.small and name != "over" and all(other.small for other in others)
        small = small or self._bounds(query, name, arguments, node)
        deferred = "compute" in arguments.keywords or query.role == "grouped"
        if name in names.EAGER.get(engine, ()) and not deferred:
            self.collect(lazy(Query(engine, small or name not in names.LIMITS)), node)
            return _IN_MEMORY
        result = Query(engine, small or (name == "over" and engine != "ibis"))
        if name in names.WINDOWS and name != "over":
            result = result._replace(role="window")
        elif name in names.GROUPS or (query.role == "grouped" and name in names.KEEPS_GROUPS):
            result = result._replace(role="window" if query.role == "window" else "grouped")
        if name in ("random_split", "randomSplit", "align", "unzip"):
            return one(self.new("container", node, lazy(result)))
        return lazy(result)

    def _bounds(self, query: Query, name: str, arguments: Arguments, node: ast.AST) -> bool:
        """Whether this call has a small result, however large its input."""
        engine, written = query.engine, bounds.written_arguments(node, name)
        if written is None or query.role in ("window", "accessor"):
            return False
        if name in names.LIMITS:
            return bounds.limits_rows(node, name, self.counts)
        if name in ("select", "selectExpr", "project"):
            text = ", ".join(texts(arguments.values) or ()) if engine != "polars" else ""
            return engine != "ibis" and (sql.aggregates(text) or bounds.selects_aggregates(written))
        if name not in names.REDUCES or bounds.gathers(written):
            return False
        if engine == "polars":
            listed = any(isinstance(each, ast.Constant) for each in written) and name == "agg"
            rows = any("rows" in bounds.shapes(each) for each in written)
            return name != "all" and not (name == "agg" and (listed or rows))
        if engine == "duckdb":
            given = ", ".join(ref.const for ref in arguments.values if isinstance(ref.const, str))
            return not sql.keeps_rows(given)
        along = query.role == "table" and name not in _AXIS_IS_NOT_FIRST
        return not (engine.startswith("dask") and bounds.keeps_rows(node, 0 if along else 9))

    def _session_method(self, engine: str, name: str, arguments: Arguments, node: ast.AST) -> Value:
        if name in ("sql", "query", "from_query"):
            text = arguments.get(0, "query", "sqlQuery")
            given = {key: self._fits(value) for key, value in arguments.keywords.items()}
            return self._sql(engine, text, given, node, sees_variables=engine == "duckdb")
        self._run_callbacks(name, arguments, node)
        if engine == "pyspark" and name in ("range", "createDataFrame"):
            return lazy(Query(engine, small=name != "range"))
        if name in names.WRITER_OPTIONS:
            return lazy(Query(engine, role="session"))
        reads = name in names.FILE_FORMATS or names.leaves_memory(engine, name) == "files"
        self.leave_memory("files" if reads else "database", "", arguments, node)
        if engine == "duckdb" and name in ("execute", "table"):
            self.sql(arguments.get(0, "query"), node)
            small = all(map(sql.is_small, texts(arguments.get(0, "query")) or [""]))
            return lazy(Query(engine, small))
        if name in names.COLLECTS:
            self.collect(arguments.values, node)
            return _IN_MEMORY
        makes_table = reads or name in ("table", "view", "create_table")
        return lazy(Query(engine, role="table" if makes_table else "session"))

    def _fits(self, value: Value) -> bool:
        return all(query.small for query in self.queries_in(value))

    def _sql(
        self,
        engine: str,
        text: Value,
        tables: dict[str, bool],
        node: ast.AST,
        *,
        sees_variables: bool = False,
    ) -> Value:
        """A query stays in memory if it only reads `tables`, or frames that variables hold."""
        sources = texts(text) or [""]
        tables = {name.lower(): small for name, small in tables.items()}
        for name, value in self.sql(text, node).items() if sees_variables else ():
            if all(ref.kind in ("lazy", *FRAMES) for ref in value):
                tables[name.lower()] = self._fits(value)
        for source in sources:
            read = sql.tables_read(source)
            if read is None or not sql.is_query(source) or not read <= tables.keys():
                self.found.flag("database", node)
        small = (sql.is_small(source, lambda name: tables.get(name, False)) for source in sources)
        return lazy(Query(engine, all(small)))

    def _check_fragments(self, engine: str, name: str, arguments: Arguments, node: ast.AST) -> None:
        """Text that an engine reads as SQL may hold a query of its own."""
        if engine == "duckdb" and name not in ("lit", "ConstantExpression"):
            given = self.closure(arguments.values)
        elif engine == "pyspark" and name in _SPARK_SQL:
            given = self.closure(union(arguments.positional) | arguments.spread)
        else:
            return
        for ref in given - NONE:
            if isinstance(ref.const, str):
                plain = sql.tables_read(ref.const) == set()
            else:
                plain = ref.kind not in ("scalar", "opaque") or ref.const is not None
            if not plain:
                self.found.flag("database", node)
