"""What a library may do with what it is handed: call it, iterate it, write into it."""

import ast
from abc import abstractmethod

from cave_magic.runtime.effects import catalogue, engine_names, live
from cave_magic.runtime.effects.catalogue import words
from cave_magic.runtime.effects.embedded import Embedded
from cave_magic.runtime.effects.findings import Use
from cave_magic.runtime.effects.items import ITERATION
from cave_magic.runtime.effects.state import KEYS
from cave_magic.runtime.effects.values import (
    FALSE,
    FRAMES,
    IMMUTABLE,
    NONE,
    NOTHING,
    SCALAR,
    TRUE,
    Arguments,
    Ref,
    Value,
    one,
    texts,
    union,
)

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
OPERATORS = tuple(
    f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r")
) + tuple(
    f"__{name}__" for name in words("eq ne lt le gt ge neg pos invert contains bool len hash index")
)
PRINTING = ("__repr__", "__str__", "__format__", "_repr_html_", "_repr_mimebundle_")
_CONVERSIONS = ("__float__", "__int__", "__abs__", "__round__", "__array__", "__fspath__")
_COPYING = ("__copy__", "__deepcopy__", "__getstate__", "__reduce__", "__getattr__")
_PROTOCOLS = OPERATORS + PRINTING + ITERATION + _CONVERSIONS + _COPYING
_DUCK_TYPED = ("__call__", "fit", "transform", "fit_transform", "predict", "score", "write", "read")

KEEPS_ARGUMENTS = words("append appendleft insert add setdefault get")
SCALARS = words("str repr format chr bin hex ascii bytes bool any all hash dumps print")


class Handover(Embedded):
    @abstractmethod
    def library_method(self, ref: Ref, name: str, arguments: Arguments, node: ast.AST) -> Value: ...

    def hand_over(
        self, ref: Ref | None, name: str, arguments: Arguments, node: ast.AST, path: str = ""
    ) -> Value:
        """What a library may do with its arguments. Returns what their callbacks return."""
        if ref and ref.kind == "container" and name in KEEPS_ARGUMENTS:
            return NOTHING
        self._keywords(ref, arguments, node)
        if name in catalogue.TAKES_METHOD_NAMES and (ref is None or ref.kind != "object"):
            self._methods_by_name(ref, name, arguments, node)
        held = self.closure(arguments.values | ({ref} if ref and ref.kind == "object" else NOTHING))
        self.note_latex(held, node)
        if name == "set_usetex":
            self.found.flag("shell", node)
        standard = bool(path) and path.partition(".")[0] not in catalogue.DATA_LIBRARIES
        self.special(held, _PROTOCOLS if standard else _PROTOCOLS + _DUCK_TYPED, node)
        for part in held:
            looked_up = name in ("map", "format_map") and live.fills_itself(part)
            if looked_up or (part.kind == "stateful" and name not in SCALARS):
                self.change(part)
            elif part.kind == "object" and _skips_copy(part):
                self.overwrite(arguments.values - {part})
        callbacks = frozenset(part for part in held if self._is_callback(part, standard))
        callbacks -= self.calling_back
        if not callbacks or name in SCALARS - {"dumps"}:
            return NOTHING
        data = arguments.values - callbacks
        passed = self._passed_to_callbacks(ref, name, data, arguments, node)
        forwarded = {
            key: value for key, value in arguments.keywords.items() if not value & callbacks
        }
        if name not in ("pipe", "apply", "agg", "aggregate", "transform", "map"):
            forwarded = {}
        first = [one(ref)] if ref and name == "pipe" else []
        given = Arguments(first, forwarded, passed or SCALAR, arguments.open_keywords)
        self.calling_back |= callbacks
        with self.unvouched():
            returned = self.call(callbacks, given, node)
        self.calling_back -= callbacks
        return returned

    def note_latex(self, names: Value, node: ast.AST) -> None:
        """With this setting, matplotlib hands text to LaTeX, which can read and write files."""
        if any(ref.const in ("usetex", "text.usetex") for ref in names):
            self.found.flag("shell", node)

    def unknown_call(self, path: str, held: Value, arguments: Arguments, node: ast.AST) -> Value:
        returned = self.hand_over(None, "", Arguments(spread=arguments.values), node)
        return self.unknown(path, held | arguments.values | returned, node)

    def _is_callback(self, ref: Ref, standard: bool) -> bool:
        if ref.kind in ("function", "class"):
            return True
        if ref.kind == "instance":
            return standard and bool(self.members(ref, "__call__", ast.Pass()))
        if ref.kind == "named":
            return not ref.path.startswith(("sys.std", "builtins.object", "builtins.type"))
        if ref.receiver is None:
            return False
        receiver, name = ref.receiver, ref.path
        if receiver.kind == "teammate":
            return True
        if receiver.kind == "path":
            return name not in words("name stem suffix suffixes parent parents parts")
        table = receiver.live if receiver.kind == "table" else None
        if table and live.column_is_plain(table.target, name) is not None:
            return False
        if receiver.query:
            engine = receiver.query.engine
            acts = receiver.query.role in ("session", "writer") or name in engine_names.COLLECTS
            return acts or (name != "load" and bool(engine_names.leaves_memory(engine, name)))
        if receiver.kind in FRAMES:
            # Any other attribute, such as `load`, is a column.
            writes = name.startswith(("to_", "write_", "sink_", "serialize"))
            return writes or name in catalogue.FRAME_MUTATORS or name in ("eval", "query")
        if name == "__getitem__" and live.fills_itself(receiver):
            self.change(receiver)
        changes = name in catalogue.MUTATORS or name in ("fit", "partial_fit", "eval", "query")
        return changes or receiver.kind == "stream" or bool(catalogue.method_kind(name))

    def _passed_to_callbacks(
        self, ref: Ref | None, name: str, data: Value, arguments: Arguments, node: ast.AST
    ) -> Value:
        data = frozenset(part for part in data if part.kind not in IMMUTABLE) or SCALAR
        if ref is None:
            start = arguments.get(2, "initial") if name in ("reduce", "accumulate") else NOTHING
            return self.elements(data, node) | start | {r for r in data if r.kind != "container"}
        if name == "pipe":
            return data
        extra = data | self.elements(frozenset(r for r in data if r.path == "tuple"), node)
        if ref.kind not in FRAMES:
            return extra | self.elements(one(ref) | data, node)
        if "raw" in arguments.keywords:
            return extra | {ref.view()}
        whole = ref.derived(ref.kind)._replace(same=ref.same if name == "apply" else frozenset())
        if name in ("assign", "filter", "where", "mask"):
            return one(whole)
        return extra | {whole} | self.elements(one(ref), node)

    def _keywords(self, ref: Ref | None, arguments: Arguments, node: ast.AST) -> None:
        for nested, value in arguments.keywords.items():
            key = nested.rpartition("__")[2]  # As in `set_params(scaler__copy=False)`.
            if self._holds_any_keyword(node) and key not in ("buf", "copy"):
                continue
            if key in ("out", "output"):
                self.overwrite(self.closure(value))
            elif key in catalogue.FILE_KEYWORDS:
                if not all(
                    r.kind == "buffer" or r.path.startswith("sys.std") for r in value - NONE
                ):
                    self.found.flag("files", node)
            elif (key.startswith("overwrite_") and value != FALSE) or (
                key.lower() in ("copy", "copy_x") and value != TRUE
            ):
                self.overwrite(union(arguments.positional) | ({ref} if ref else NOTHING))
                self._uncopied(node)
            elif key == "inplace" and ref is None and value != FALSE:
                self.overwrite(arguments.values)
            elif key == "usetex" and not value <= FALSE | NONE:
                self.found.flag("shell", node)
            elif key == "input" and texts(value) in (["file"], ["filename"]):
                self.found.flag("files", node)
            elif (key == "renderer" and texts(value)) or (
                key == "backend" and texts(value) not in (["matplotlib"], ["plotly"])
            ):
                self.found.flag(None, node)

    def _uncopied(self, node: ast.AST) -> None:
        """Mark what is made here, such as a scaler, as one that writes into its input."""
        self.put(Ref("object", boxes=frozenset((node,))), one(Ref("object", const="no copy")))

    def _holds_any_keyword(self, node: ast.AST) -> bool:
        """Whether keywords name the caller's own columns or keys, as in `assign(file=...)`."""
        callee = node.func if isinstance(node, ast.Call) else None
        name = getattr(callee, "attr", getattr(callee, "id", ""))
        return name in ("assign", "agg", "with_columns", "select", "dict", "format", "update")

    def _methods_by_name(
        self, ref: Ref | None, name: str, arguments: Arguments, node: ast.AST
    ) -> None:
        """pandas calls any method that it is given the name of, as in `df.agg("to_csv")`."""
        by_position = name not in ("pivot_table", "crosstab")
        named = arguments.get(0 if by_position else 9, "func", "aggfunc")
        if by_position and not named:
            rows = union(arguments.keywords.values())
            named = union(self.stored(row, 1) for row in rows if row.path == "tuple")
        computed = any(r.kind == "scalar" and r.const is None for r in named - NONE)
        if computed and (len(arguments.positional) > 1 or arguments.keywords):
            self.unknown("", arguments.values | ({ref} if ref else NOTHING), node)
        keys = union(self.stored(part, KEYS) for part in named)
        for part in self.closure(named) - keys:
            if not isinstance(method := part.const, str):
                continue
            if (
                method in catalogue.known_methods()
                or catalogue.method_kind(method)
                or "__" in method
            ):
                # The second positional argument is the axis.
                given = Arguments(arguments.positional[2:], dict(arguments.keywords))
                given.keywords.pop("func", None)
                given.keywords.pop("aggfunc", None)
                if catalogue.method_kind(method):
                    given.spread = SCALAR
                self.found.use(Use("call", (method,), node, certain=False))
                if method not in catalogue.TAKES_METHOD_NAMES:
                    self.library_method(ref or Ref("frame"), method, given, node)
                else:
                    self.found.dynamic(node)


def _skips_copy(ref: Ref) -> bool:
    fields = live.attributes(ref.live.target) if ref.live else {}
    return ref.const == "no copy" or any(
        fields.get(k) is False for k in ("copy", "copy_X", "copy_x")
    )
