"""Calls: finds what is called, and follows the user's own functions into their bodies."""

import ast
import types

from cave_magic.runtime.effects import catalogue, engine_names, live
from cave_magic.runtime.effects.engines import Engines, lazy
from cave_magic.runtime.effects.findings import Findings, Use
from cave_magic.runtime.effects.state import KEYS
from cave_magic.runtime.effects.values import (
    FRAMES,
    IMMUTABLE,
    NOBODY,
    NONE,
    NOTHING,
    NUMBER,
    OPAQUE,
    SCALAR,
    Arguments,
    Kind,
    Query,
    Ref,
    Scope,
    Value,
    one,
    texts,
    union,
)

_CLASSES: dict[str, Kind] = {
    **dict.fromkeys(("DataFrame", "NDFrame", "Series", "LazyFrame", "Styler"), "frame"),
    **dict.fromkeys(("list", "dict", "set", "deque", "object"), "container"),
    **dict.fromkeys(("Path", "PosixPath", "WindowsPath"), "path"),
    "ndarray": "array",
}
_CONSTRUCTORS = ("from", "cwd", "home", "deserialize")


class Calls(Engines):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.uncalled: dict[ast.AST, Ref] = {}
        self._running: list[tuple[ast.AST, Value]] = []
        self._scopes: dict[object, Scope] = {}

    def call(self, callee: Value, arguments: Arguments, node: ast.AST) -> Value:
        self.spend(len(callee))
        results = []
        for ref in callee:
            with self.using(self._use(ref, node)):
                results.append(self._call(ref, arguments, node))
        return union(results)

    def _use(self, ref: Ref, node: ast.AST) -> Use:
        if ref.receiver and ref.kind not in ("named", "function"):
            names = self.names_of(ref.receiver, ref.path)
            return Use("call", names, node, certain=ref.receiver.live is not None)
        if ref.live is None:
            # A function that the step defines must not pass for one that a rule allows.
            return Use("call", (ref.path,), node, certain=ref.node is None)
        target = ref.live.target
        names = (ref.path, live.dotted_name(target)) if ref.path else self.names_of(ref, "__call__")
        return Use("call", names, node, target)

    def _call(self, ref: Ref, arguments: Arguments, node: ast.AST) -> Value:
        if ref.kind == "named":
            return self._named(ref, arguments, node)
        if ref.kind == "function":
            bound = arguments.after(one(ref.receiver)) if ref.receiver else arguments
            return self._function(ref, bound, node)
        if ref.kind == "class":
            return self._construct(ref, arguments, node)
        if ref.receiver and ref.receiver.kind == "teammate":
            return self.teammate_method(ref.receiver, ref.path, arguments, node)
        if ref.receiver:
            return self.library_method(ref.receiver, ref.path, arguments, node)
        if ref.kind == "instance" and (methods := self.members(ref, "__call__", node)):
            return self.call(methods, arguments, node)
        if ref.path == "partial" or (ref.live and type(ref.live.target).__name__ == "partial"):
            return self._partial(ref, arguments, node)
        if ref.query:
            return one(ref)  # A function that the engine applies to a column.
        if ref.path == "decorator":
            return arguments.get(0)
        if ref.kind in ("object", "figure", "array", *IMMUTABLE):
            # A colour map, a polynomial, a vectorised function or a named tuple's class.
            returned = self.hand_over(ref, "__call__", arguments, node)
            data = frozenset(r for r in arguments.values if r.kind not in (*FRAMES, "array"))
            made = self.new("object", node, arguments.values)
            return returned | self.elements(data, node) | {made}
        return self.unknown_call("", one(ref), arguments, node)

    def _partial(self, ref: Ref, arguments: Arguments, node: ast.AST) -> Value:
        if ref.live and ref.kind == "object":
            made = ref.live.target
            callee = one(live.describe(made.func, ref.same))
            earlier = [one(live.describe(value, ref.same)) for value in made.args]
            keywords = {k: one(live.describe(v, ref.same)) for k, v in made.keywords.items()}
        elif ref.live is None:
            slots = self.boxes.get(next(iter(ref.boxes)), {})
            callee, *earlier = [v for k, v in slots.items() if isinstance(k, int)] or [OPAQUE]
            keywords = {k: v for k, v in slots.items() if isinstance(k, str)}
        else:
            return self.unknown_call("", one(ref), arguments, node)
        positional = earlier + arguments.positional
        joined = Arguments(positional, keywords | arguments.keywords, arguments.spread)
        joined.open_keywords = arguments.open_keywords
        return self.call(callee - {ref}, joined, node)

    def _named(self, ref: Ref, arguments: Arguments, node: ast.AST) -> Value:
        path = ref.path
        owner, _, name = path.rpartition(".")
        if path == "IPython.get_ipython":
            self.found.dynamic(node)
            return OPAQUE
        if owner == "builtins" and (result := self._builtin_call(name, arguments, node)):
            return result
        known = catalogue.is_known(path)
        cls = _CLASSES.get(owner.rpartition(".")[2]) if known else None
        if cls and not name.startswith(_CONSTRUCTORS):
            receivers = (r if r.boxes else r._replace(kind=cls) for r in arguments.get(0, "self"))
            methods = only_methods(self.attribute(frozenset(receivers), name, node), name)
            own = frozenset(method for method in methods if method.kind != "function")
            return self.call(own, arguments.rest(), node) or NONE
        if path.partition(".")[0] in engine_names.PACKAGES:
            return self.engine_function(path, arguments, node)
        if path.startswith("polars.") and name in ("sql", "SQLContext"):
            self.sql(arguments.get(0, "query") or OPAQUE, node)
        elif path in ("builtins.exec", "builtins.eval"):
            self.source(arguments)
        elif path in ("builtins.__import__", "importlib.import_module"):
            self.found.use(Use("import", tuple(texts(arguments.get(0, "name")) or ()), node))
        kind = catalogue.outside_kind(path)
        if kind and known and kind != "dynamic code":
            self.leave_memory(kind, name, arguments, node)
            self.hand_over(None, name, arguments, node, path)
            if path.startswith("polars.") and name.startswith("scan_"):
                return lazy(Query("polars"))
            return one(Ref("table" if path.startswith(("pandas", "polars")) else "opaque"))
        if kind or not known:
            receiver = one(ref.receiver) if ref.receiver else NOTHING
            if ref.receiver and ref.receiver.kind == "foreign":
                self.special(receiver, (), node)  # A file or cursor is used up by its methods.
            return self.unknown_call(path, receiver, arguments, node)
        if path == "functools.partial" and not arguments.spread:
            made = self.row(node, arguments.positional)._replace(kind="function", path="partial")
            for key, value in arguments.keywords.items():
                self.put(made, value, key)
            return one(made)
        if name in ("methodcaller", "attrgetter"):
            parts = ".".join(texts(arguments.values) or ["_"]).split(".")
            acts = (
                p[:1] == "_" or p in catalogue.MUTATORS or catalogue.method_kind(p) for p in parts
            )
            if name == "methodcaller" or any(acts):
                self.found.dynamic(node)
        if name in ("wraps", "dataclass", "lru_cache", "cache", "contextmanager", "total_ordering"):
            kept = frozenset(r for r in arguments.values if r.kind in ("function", "class"))
            return kept if kept and name != "wraps" else one(Ref("object", path="decorator"))
        return self.library_function(path, arguments, node)

    def _builtin_call(self, name: str, arguments: Arguments, node: ast.AST) -> Value:
        """The builtins that look at an object, or get at its attributes. Empty for the rest."""
        first = arguments.get(0)
        if name in ("isinstance", "issubclass", "callable", "id"):
            return SCALAR
        if name == "len":
            self.special(first, ("__len__",), node)
            return NUMBER
        if name == "type" and len(arguments.positional) < 3:
            classes = (type(ref.live.target) for ref in first if ref.live)
            return frozenset(live.describe(cls, NOBODY) for cls in classes) or OPAQUE
        if name == "dir":
            if not first:
                self.found.reach(node)
            return SCALAR
        if name == "vars" and first and all(r.kind in ("instance", "object") for r in first):
            return frozenset(ref.part("opaque") for ref in first)
        if name == "super":
            return self._super(node)
        if name not in ("getattr", "hasattr", "setattr", "delattr"):
            return NOTHING
        names = texts(arguments.get(1))
        if names is None:
            if name != "hasattr":
                self.found.dynamic(node)
            return OPAQUE
        if name in ("setattr", "delattr"):
            for attribute in names:
                self.store(first, attribute, arguments.get(2), node)
            return NONE
        found = union(self.attribute(first, attribute, node) for attribute in names)
        return SCALAR if name == "hasattr" else found | arguments.get(2)

    def _super(self, node: ast.AST) -> Value:
        """`super()` is the instance as each of its bases sees it."""
        receivers = next(iter(self.scope.names.values()), NOTHING)
        views = set()
        for ref in receivers:
            parents = self.stored(Ref("class", boxes=frozenset((ref.scope,))), "__bases__")
            if cls := self._live_class(ref):
                parents = frozenset(live.describe(base, NOBODY) for base in live.bases(cls)[1:])
            own = [parent for parent in parents if parent.kind == "class"]
            views |= {
                ref._replace(live=p.live, node=p.node, scope=p.scope, path="new") for p in own
            }
            if not own:
                views.add(Ref("opaque", ref.same, ref.through, ref.buffers, ref.cells))
        return frozenset(views) or self.unknown("", NOTHING, node)

    def _construct(self, cls: Ref, arguments: Arguments, node: ast.AST) -> Value:
        if cls.live:
            for base in (*live.bases(cls.live.target), type(cls.live.target)):
                if live.is_users(base):
                    plain = not live.is_a(cls.live.target, base)
                else:
                    path = live.class_name(base)
                    plain = catalogue.is_known(path) and not catalogue.outside_kind(path)
                if not plain:
                    return self.unknown_call("", NOTHING, arguments, node)
        made = cls._replace(kind="instance", boxes=frozenset((node,)), path="new", receiver=None)
        initialisers = self.members(made, "__init__", node) | self.members(made, "__new__", node)
        self.call(initialisers, arguments, node)
        if not initialisers:
            self.put(made, arguments.values)
            for key, value in arguments.keywords.items():
                self.put(made, value, key)
        self.special(one(made), ("__post_init__", "__del__"), node)
        return one(made)

    def _function(self, ref: Ref, arguments: Arguments, node: ast.AST) -> Value:
        if ref.path == "partial" and ref.node is None and ref.live is None:
            return self._partial(ref, arguments, node)
        if isinstance(ref.node, live.Definition) and ref.scope:
            self.uncalled.pop(ref.node, None)
            defaults = self.boxes.get(ref.node, {})
            return self._enter(ref.node, ref.scope, defaults, arguments)
        assert ref.live
        function = ref.live.target
        definitions = live.definitions(function)
        if not definitions:
            self.expose_globals(function.__code__)
            return self.unknown_call("", NOTHING, arguments, node)
        outer = self._scopes.setdefault(ref.live, Scope(function=function))
        defaults = {
            name: self.held_by(function, name, target) for name, target in _defaults(function)
        }
        return union(self._enter(found, outer, defaults, arguments) for found in definitions)

    def _enter(
        self,
        definition: live.Definition,
        outer: Scope,
        defaults: dict[object, Value],
        arguments: Arguments,
    ) -> Value:
        given = arguments.values
        if (definition, given) in self._running:
            return given
        parameters = self._parameters(definition, defaults, arguments)
        # One scope for each distinct call, so that a loop that makes closures settles.
        key = (definition, outer, tuple(parameters.values()))
        scope = self._scopes.setdefault(key, Scope(outer))
        scope.names = parameters
        self._running.append((definition, given))
        with self.inside(scope):
            if isinstance(definition, ast.Lambda):
                scope.returns |= self.evaluate(definition.body)
            else:
                self.run(definition.body)
        self._running.pop()
        return scope.returns or NONE

    def _parameters(
        self, definition: live.Definition, defaults: dict[object, Value], arguments: Arguments
    ) -> dict[str, Value]:
        spec = definition.args
        ordered = [parameter.arg for parameter in spec.posonlyargs + spec.args]
        names = dict(zip(ordered, arguments.positional, strict=False))
        for name in ordered + [parameter.arg for parameter in spec.kwonlyargs]:
            if name not in names:
                fallback = arguments.spread | defaults.get(name, NOTHING)
                names[name] = arguments.keywords.get(name) or fallback or OPAQUE
        if spec.vararg:
            extra = union(arguments.positional[len(ordered) :]) | arguments.spread
            names[spec.vararg.arg] = one(self.new("container", spec.vararg, extra))
        if spec.kwarg:
            extra = union(v for key, v in arguments.keywords.items() if key not in names)
            made = self.new("container", spec.kwarg, extra)._replace(path="dict")
            keys = (Ref("scalar", const=key) for key in arguments.keywords if key not in names)
            self.put(made, frozenset(keys), KEYS)
            if arguments.open_keywords:
                self.put(made, SCALAR, KEYS)
                self.put(made, arguments.spread)
            names[spec.kwarg.arg] = one(made)
        return names


def only_methods(attribute: Value, name: str) -> Value:
    """An attribute that is being called, without the data that its owner happens to hold."""
    methods = frozenset(ref for ref in attribute if ref.receiver and ref.path == name)
    code = frozenset(ref for ref in attribute if ref.kind in ("function", "named", "class"))
    return methods | code if methods else attribute


def _defaults(function: types.FunctionType) -> list[tuple[str, object]]:
    code = function.__code__
    names = reversed(code.co_varnames[: code.co_argcount])
    by_position = zip(names, reversed(function.__defaults__ or ()), strict=False)
    return [*by_position, *(function.__kwdefaults__ or {}).items()]
