"""What calls into known libraries do, and what they return."""

import ast
import re
from dataclasses import replace

from cave_magic.runtime.effects import catalogue, live
from cave_magic.runtime.effects.catalogue import words
from cave_magic.runtime.effects.handover import KEEPS_ARGUMENTS, SCALARS, Handover
from cave_magic.runtime.effects.state import KEYS
from cave_magic.runtime.effects.values import (
    FALSE,
    FRAMES,
    IMMUTABLE,
    NONE,
    NOTHING,
    NUMBER,
    SCALAR,
    TRUE,
    Arguments,
    Kind,
    Ref,
    Value,
    one,
    texts,
    union,
)
from cave_magic.steps import OutsideKind

_NUMBERS = words("int float range ord")
_COLLECTIONS = words(
    """list tuple set frozenset sorted reversed iter filter deque islice cycle takewhile dropwhile
    compress nlargest nsmallest sample choices"""
)
_ROWS = words("zip zip_longest product")
UNARY = words(
    """abs absolute fabs negative positive sign sqrt cbrt square exp exp2 expm1 log log2 log10 log1p
    sin cos tan sinh cosh tanh arcsin arccos arctan floor ceil trunc rint reciprocal isnan
    isfinite isinf logical_not invert deg2rad rad2deg radians degrees"""
)
_OUT_POSITIONS = {
    **dict.fromkeys(words("dot round max min argmax argmin any all concatenate choose"), 2),
    **dict.fromkeys(words("clip cumsum cumprod sum prod mean std var take accumulate reduce"), 3),
}
"""For what may have no signature: methods, and compiled functions."""
_OPTION = re.compile(r"out|output|overwrite_\w+|memory")


class Library(Handover):
    def library_function(self, path: str, arguments: Arguments, node: ast.AST) -> Value:
        package, name = path.partition(".")[0], path.rpartition(".")[2]
        if path.startswith("pandas.") and name == "eval":
            self.query(None, arguments, node)
        elif path.startswith("statsmodels.") and "formula" in path:
            self.formula(arguments, node)
        self._note_settings(path, arguments, node)
        if package in catalogue.DATA_LIBRARIES and len(arguments.positional) > 1:
            arguments = _with_options_named(path, arguments)
        if name in catalogue.CHANGES_FIRST_ARGUMENT and package not in ("sklearn", "pandas"):
            changed = arguments.get(0, *arguments.keywords)
            self.overwrite(changed)
            for ref in changed:
                self.put(ref, arguments.rest().values)
        if package in ("numpy", "scipy"):
            self._positional_output(name, arguments, 0)
            if name == "nan_to_num" and len(arguments.positional) > 1:
                self.overwrite(arguments.positional[0])
        returned = self.hand_over(None, name, arguments, node, path)
        result = self._function_result(package, name, arguments, returned, node)
        if self._shares_memory(name, arguments) or catalogue.NUMPY_VIEWS.fullmatch(path):
            result |= {ref.view() for ref in self.closure(arguments.values) if ref.buffers}
        return result | arguments.keywords.get("out", NOTHING)

    def _note_settings(self, path: str, arguments: Arguments, node: ast.AST) -> None:
        name = path.rpartition(".")[2]
        given = texts(arguments.get(0)) or [""]
        if name in catalogue.GLOBAL_SETTINGS or path == "matplotlib.use":
            if not all(text.startswith(("display.", "max_")) or text == "Agg" for text in given):
                self.found.irreversible[f"changes a setting of {path.partition('.')[0]}"] = None
        elif ".style." in path and any("/" in text or ".mplstyle" in text for text in given):
            self.found.flag("network" if "://" in given[0] else "files", node)
        elif name == "bmat" and texts(arguments.get(0, "obj")):
            self.found.dynamic(node)
        elif name == "export_graphviz" and not arguments.get(1) <= NONE:
            self.found.flag("files", node)
        elif path == "IPython.display.display" and "raw" in arguments.keywords:
            self.found.flag(None, node)  # As HTML is, since a page can fetch an address.
        elif path == "IPython.display.Markdown":
            # It fetches an address or opens a file if its text names one, and shows remote images.
            addresses = (re.search(r"://|^\S+\.\w+$", text) for text in given)
            if set(arguments.keywords) - {"data"} or any(addresses):
                self.found.flag("network", node)

    def _function_result(
        self, package: str, name: str, arguments: Arguments, returned: Value, node: ast.AST
    ) -> Value:
        given = arguments.values
        if package == "pathlib":
            return one(Ref("path"))
        if name in ("StringIO", "BytesIO"):
            return one(Ref("buffer"))
        if package in catalogue.PLOTTING:
            return one(Ref("figure"))
        if package in ("pandas", "polars", "numpy") and name != "vectorize":
            kind: Kind = "array" if package == "numpy" else "frame"
            kind = "table" if name in ("DataFrame", "merge", "crosstab", "get_dummies") else kind
            data = frozenset(ref for ref in self.closure(given) if ref.kind != "container")
            lists = frozenset(ref for ref in given if ref.kind == "container")
            fresh = package == "numpy" or name in ("concat", "merge", "crosstab", "get_dummies")
            made = self.merged(kind, data | lists | returned, copied=fresh)
            return one(made._replace(boxes=made.boxes | {node}))
        if package in catalogue.DATA_LIBRARIES or name == "vectorize":
            if name[0].isupper() or name.startswith("make_") or name == "vectorize":
                return one(self.new("object", node, given))
            return one(Ref("object", cells=self.merged("object", given).cells))
        return self._standard_result(package, name, arguments, returned, node)

    def _standard_result(
        self, package: str, name: str, arguments: Arguments, returned: Value, node: ast.AST
    ) -> Value:
        given, site = arguments.values, (node, name)
        if name in _NUMBERS or package in ("math", "statistics"):
            return NUMBER
        if name in SCALARS or package in ("re", "datetime", "time", "textwrap", "calendar"):
            return SCALAR
        if name == "deepcopy":
            kept = (r for r in self.closure(given) if r.kind in ("function", "named", "path"))
            return frozenset(_copy_of(ref, node) for ref in given) | frozenset(kept)
        data = frozenset(ref for ref in given if ref.kind not in ("function", "named", "class"))
        if name == "enumerate" or (name in _ROWS and not arguments.spread):
            fields = [self.elements(value, node) for value in arguments.positional]
            fields = [NUMBER, *fields[:1]] if name == "enumerate" else fields
            if "repeat" not in arguments.keywords and arguments.positional:
                return one(self.new("container", site, one(self.row((site, "row"), fields))))
        held = self.elements(data, node)
        if name in _COLLECTIONS:
            return one(self.new("container", site, held))
        if name == "map":
            return one(self.new("container", site, returned))
        if name in ("round", "abs") and data <= NUMBER:
            return NUMBER
        if name in ("dict", "Counter", "defaultdict", "OrderedDict"):
            pairs = frozenset(ref for ref in held if ref.kind == "container")
            values = union(arguments.keywords.values()) | self.elements(pairs, node)
            made = self.new("container", site, held | values | returned)
            self.put(made, frozenset(Ref("scalar", const=key) for key in arguments.keywords), KEYS)
            return one(made._replace(path="" if arguments.positional else "dict"))
        # It may return an argument, something inside one, or a new holder of either.
        anything = data | held | returned
        is_new = name[0].isupper() and name != "ChainMap"
        return one(self.new("object", site, anything)) | (NOTHING if is_new else anything)

    def library_method(self, ref: Ref, name: str, arguments: Arguments, node: ast.AST) -> Value:
        if ref.kind == "path":
            if name not in catalogue.PURE_PATH_METHODS:
                self.found.flag("files", node)
            return one(Ref("path" if name.startswith(("with", "join", "re")) else "scalar"))
        if ref.kind == "buffer":
            return SCALAR
        if ref.kind == "stream":
            self.consume(ref)
        if kind := catalogue.method_kind(name):
            self.leave_memory(kind, name, arguments, node)
            self.hand_over(ref, name, arguments, node)
            return SCALAR if name in catalogue.RETURNS_TEXT else one(Ref("opaque"))
        if not self._is_known(ref, name, arguments):
            return self.unknown(
                "", one(ref) | self.hand_over(ref, name, arguments, node) | arguments.values, node
            )
        if name in ("query", "eval") and ref.kind != "object" and not _is_polars_eval(node):
            self.query(ref, arguments, node)
        elif name == "from_formula":
            self.formula(arguments, node)
        self._change_receiver(ref, name, arguments, node)
        returned = self.hand_over(ref, name, arguments, node)
        if name == "pipe":
            return returned
        result = self._method_result(ref, name, arguments, returned, node)
        if self._shares_memory(name, arguments) and ref.buffers:
            if ref.kind not in FRAMES or name in ("to_numpy", "view", "ravel", "__array__"):
                copied = arguments.keywords.get("copy") == TRUE
                return one(ref.derived("array", copied=True) if copied else ref.view())
            result |= {ref.view()} if "copy" in arguments.keywords else NOTHING
        return result

    def _is_known(self, ref: Ref, name: str, arguments: Arguments) -> bool:
        if name == "sql":
            sources = texts(arguments.get(0, "query"))
            return ref.kind in FRAMES and not re.search(
                "read_", " ".join(sources or ["read_"]), re.I
            )
        if name in catalogue.known_methods() or name in catalogue.MUTATORS:
            return True
        if name.startswith("_") or ref.kind == "opaque":
            return False
        if ref.live:
            owner, _ = live.member(type(ref.live.target), name)
            return owner is not None and ref.kind not in FRAMES and not live.is_users(owner)
        return ref.kind == "figure" and name.startswith(
            ("set_", "get_", "add_", "update_", "mark_")
        )

    def leave_memory(
        self, kind: OutsideKind, name: str, arguments: Arguments, node: ast.AST
    ) -> None:
        """Flag a reader or writer, unless it works on text in memory."""
        target = arguments.get(0, *catalogue.TARGET_KEYWORDS)
        if name in catalogue.RETURNS_TEXT and target <= NONE and not arguments.open_keywords:
            return
        in_memory = target and all(ref.kind == "buffer" for ref in target)
        if in_memory and kind == "files" and not re.search("pickle|load|deserialize|xml", name):
            return
        remote = any(re.match(r"(?!file)\w+://", text) for text in texts(target) or ())
        self.found.flag("network" if remote and kind == "files" else kind, node)

    def _change_receiver(self, ref: Ref, name: str, arguments: Arguments, node: ast.AST) -> None:
        if ref.kind == "figure" or ref.kind in IMMUTABLE:
            return
        if name in ("shuffle", "at"):
            self.overwrite(arguments.get(0, "x"))
        if ref.kind == "array":
            self._positional_output(name, arguments, 1)
        asked = [arguments.keywords.get(key, FALSE) for key in ("inplace", "in_place")]
        changes = any(value != FALSE for value in asked) or ref.kind == "stateful"
        changes |= arguments.open_keywords and ref.kind in (*FRAMES, "opaque")
        if ref.kind in FRAMES:
            changes |= name in (
                catalogue.ARRAY_MUTATORS if ref.through else catalogue.FRAME_MUTATORS
            )
            if name in catalogue.CELL_MUTATORS and not ref.same:
                self.found.change(ref.cells, through=True)
        elif name.startswith(("fit", "partial_fit", "set_")) and ref.kind != "container":
            self._fit(ref)
        else:
            mutators = catalogue.ARRAY_MUTATORS if ref.kind == "array" else catalogue.MUTATORS
            changes |= name in mutators
        if changes:
            self.change(ref)
            given = arguments.values if name in catalogue.MUTATORS else NOTHING
            whole = name in KEEPS_ARGUMENTS or ref.kind in FRAMES
            inner = NOTHING if whole else self.elements(given, node)
            self.put(ref, given | inner if name != "extend" else inner)
            if name in ("update", "setdefault", "__setitem__", "__init__"):
                self.put(ref, SCALAR, KEYS)

    def _fit(self, ref: Ref) -> None:
        """Fitting changes an estimator and those in it."""
        held = self.closure(one(ref))
        for part in held:
            if part == ref or part.kind in ("object", "stateful", "instance"):
                self.change(part)

    def _positional_output(self, name: str, arguments: Arguments, shift: int) -> None:
        if name in _OUT_POSITIONS:
            self.overwrite(union(arguments.positional[_OUT_POSITIONS[name] - shift :][:1]))

    def _shares_memory(self, name: str, arguments: Arguments) -> bool:
        if name == "astype" and len(arguments.positional) > 4:
            return True  # The fifth is `copy`.
        return name in catalogue.VIEWS or arguments.keywords.get("copy", TRUE) != TRUE

    def _method_result(
        self, ref: Ref, name: str, arguments: Arguments, returned: Value, node: ast.AST
    ) -> Value:
        if ref.kind in (*IMMUTABLE, "figure"):
            return one(Ref(ref.kind))
        if ref.kind in FRAMES:
            return self._frame_result(ref, name, arguments, returned, node)
        if ref.kind == "array":
            return one(ref.derived("array", copied=True)) | (
                self.elements(one(ref), node) if ref.cells else NOTHING
            )
        held = self.elements(one(ref), node)
        values = held - self.only_keys(ref) or held
        if name == "items":
            keys = frozenset(key for key in held if key.kind in IMMUTABLE) | self.stored(ref, KEYS)
            row = self.row((node, "row"), [keys or SCALAR, values])
            return one(self.new("container", node, one(row)))
        if name in ("values", "keys", "copy") and ref.kind == "container":
            return one(self.new("container", node, values if name == "values" else held))
        if name in ("get", "pop", "popleft", "setdefault"):
            return values | arguments.rest().values
        if name in ("fit", "partial_fit") or name.startswith("set_"):
            return one(ref)
        if name.startswith(("predict", "fit_", "transform", "score")) or ref.kind == "stateful":
            return one(Ref("object", cells=self.merged("object", arguments.values).cells))
        if name in catalogue.MAKES_TABLE or name == "copy":
            return one(ref.derived("table" if name != "copy" else ref.kind, copied=name == "copy"))
        made = self.new("object" if ref.kind != "opaque" else "opaque", node, held | returned)
        return one(made._replace(buffers=ref.buffers, cells=ref.cells))

    def _frame_result(
        self, ref: Ref, name: str, arguments: Arguments, returned: Value, node: ast.AST
    ) -> Value:
        if name in ("plot", "hist", "boxplot"):
            return one(Ref("figure"))
        if name in catalogue.MAKES_CONTAINER:
            return one(ref.derived("object", copied=name != "items"))
        if ref.live and ref.cells:
            self.put(ref, self.contents(ref))
        reduces = name in catalogue.REDUCERS or name in catalogue.MAKES_NUMBER
        is_table = name in catalogue.MAKES_TABLE or (ref.kind == "table" and not reduces)
        if name in ("groupby", "stack", "xs", "value_counts") or "drop" in arguments.keywords:
            is_table = ref.kind == "table" and name in ("groupby", "reset_index", "set_index")
        copied = name in catalogue.COPYING_METHODS and "deep" not in arguments.keywords
        copied &= not (name == "copy" and arguments.positional)
        sources = one(ref) | returned | {r for r in self.closure(arguments.values) if r.boxes}
        made = self.merged("table" if is_table else "frame", sources, copied=copied)
        made = made._replace(boxes=made.boxes | {node})
        self.put(Ref("frame", boxes=frozenset((node,))), returned)
        if name in catalogue.MAKES_NUMBER:
            return one(made._replace(path="statistic"))
        if name in ("unique", "to_arrow"):
            return one(made.derived("array", copied=True))
        if name in catalogue.REDUCERS and not is_table and ref.kind == "frame":
            return one(made._replace(through=ref.cells))
        in_place = arguments.keywords.get("inplace", arguments.keywords.get("in_place", FALSE))
        returns_itself = in_place != FALSE or (name in catalogue.FRAME_MUTATORS and name != "pop")
        return one(made._replace(same=ref.same) if returns_itself else made)


def _with_options_named(path: str, arguments: Arguments) -> Arguments:
    """An option that makes a call write somewhere is easier to see as a keyword."""
    keywords = dict(arguments.keywords)
    for name, value in zip(live.parameters(path), arguments.positional, strict=False):
        if _OPTION.fullmatch(name):
            keywords[name] = keywords.get(name, NOTHING) | value
    return replace(arguments, keywords=keywords)


def _is_polars_eval(node: ast.AST) -> bool:
    """`list.eval` in Polars takes an expression object, not text."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="list" | "arr"), attr="eval")):
            return True
    return False


def _copy_of(ref: Ref, site: ast.AST) -> Ref:
    """A deep copy. That of a frame still shares the objects in its cells."""
    if ref.kind in FRAMES:
        return ref.derived(ref.kind, copied=True)
    if ref.kind in ("instance", "foreign", "lazy"):
        return ref
    return Ref("object" if ref.kind == "container" else ref.kind, boxes=frozenset((site,)))
