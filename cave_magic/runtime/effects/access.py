"""Attributes, and the code that reading one may run."""

import ast
import types
from functools import cached_property

from cave_magic.runtime.code import names_in
from cave_magic.runtime.effects import catalogue, live
from cave_magic.runtime.effects.engine_names import builds_query
from cave_magic.runtime.effects.findings import Use
from cave_magic.runtime.effects.state import State
from cave_magic.runtime.effects.values import (
    FRAMES,
    IMMUTABLE,
    NOBODY,
    NOTHING,
    OPAQUE,
    SCALAR,
    UNOWNED,
    Arguments,
    Live,
    Ref,
    Scope,
    Value,
    one,
    union,
)

_INTERNALS = catalogue.words(
    """__globals__ __builtins__ __subclasses__ __code__ __closure__ __dict__ __getattribute__
    __self__ __func__ __loader__ __spec__ __bases__ __base__ __mro__ __reduce__ __reduce_ex__
    f_globals f_locals f_back f_builtins gi_frame cr_frame ag_frame tb_frame user_ns"""
)
_MADE_BY_DATACLASS = catalogue.words(
    "__init__ __repr__ __eq__ __hash__ __lt__ __le__ __gt__ __ge__ __setattr__ __delattr__"
)
_NUMBERS = catalogue.words("shape size ndim height width")
_RESULT_TEXTS = catalogue.words("text stop_reason message")


class Access(State):
    def attribute(self, value: Value, name: str, node: ast.AST) -> Value:
        self.spend(len(value))
        return union(self._attribute(ref, name, node) for ref in value)

    def _attribute(self, ref: Ref, name: str, node: ast.AST) -> Value:
        with self.using(Use("attribute", self.names_of(ref, name), node)):
            if name in _INTERNALS and not (name == "__dict__" and ref.kind == "instance"):
                self.found.dynamic(node)
                return OPAQUE
            if name in ("__name__", "__doc__", "__version__", "__qualname__", "__module__"):
                return SCALAR
            if ref.kind == "named":
                return self.in_module(ref, name, node)
            if ref.kind == "teammate" and name not in catalogue.TEAMMATE_METHODS:
                self.found.dynamic(node, None)
                return OPAQUE
            if ref.path == "result" and not ref.receiver and name in _RESULT_TEXTS:
                return SCALAR
            if ref.kind in ("instance", "class", "foreign"):
                return self._of_instance(ref, name, node)
            return self.of_data(ref, name, node)

    def names_of(self, ref: Ref, name: str) -> tuple[str, ...]:
        """The dotted names of an attribute: by each class that its owner is an instance of."""
        if ref.kind in ("named", "class"):
            return (f"{ref.path}.{name}",)
        if ref.live is None:
            return (name,)
        classes = [live.class_name(cls) for cls in live.bases(type(ref.live.target))[:-1]]
        short = [f"{path.split('.')[0]}.{path.split('.')[-1]}" for path in classes]
        return tuple(f"{path}.{name}" for path in classes + short) or (name,)

    def in_module(self, ref: Ref, name: str, node: ast.AST) -> Value:
        path = f"{ref.path}.{name}"
        if catalogue.outside_kind(path) == "dynamic code" and ref.path in ("sys", "__main__"):
            self.found.dynamic(node)
        elif path.startswith("os.environ"):
            self.found.flag("process", node)
        elif name.startswith("_") and not name.endswith("__") and path != "ibis._":
            self.found.flag(None, node)
        target = live.MISSING
        if ref.live and live.is_a(ref.live.target, types.ModuleType):
            target = live.attributes(ref.live.target).get(name, live.MISSING)
        if target is live.MISSING:
            path = name if catalogue.is_module_name(name) else path
            return one(Ref("named", path=path, receiver=ref._replace(receiver=None)))
        found = live.describe(target, frozenset((UNOWNED + path,)))
        if found.kind in (*IMMUTABLE, "lazy"):
            return one(found)
        if found.kind == "named":
            elsewhere = found.path.split(".")[0] != path.split(".")[0]
            if live.is_a(target, types.ModuleType) or (elsewhere and not _is_plain(found, path)):
                return one(found)
        elif not (catalogue.is_known(path) or catalogue.outside_kind(path) or builds_query(path)):
            return one(found)
        return one(Ref("named", path=path, live=Live(target)))

    def of_data(self, ref: Ref, name: str, node: ast.AST) -> Value:
        """An attribute of a library's value. It remembers its receiver, in case it is called."""
        receiver = ref._replace(receiver=None, path="") if ref.receiver else ref
        if ref.kind in (*IMMUTABLE, "path", "figure", "buffer"):
            result = Ref(ref.kind)
        elif ref.kind in FRAMES:
            if name in catalogue.BUFFER_ATTRIBUTES or name.startswith("_"):
                result = ref.view()
            elif name in catalogue.PARTS_OF_FRAME:
                kind = "object" if name == "attrs" else ref.kind
                result = ref._replace(kind=kind, live=None)
                if name == "attrs":
                    result = result._replace(cells=ref.owners)
            elif name in ("plot", "style"):
                result = Ref("figure")
            else:
                # On a row, an attribute is the object in a cell.
                through = ref.cells if ref.kind == "frame" else NOBODY
                result = self._column(ref, name)._replace(through=through)
        elif ref.kind == "array":
            result = ref.view()
        else:
            result = ref.part("opaque" if ref.kind in ("opaque", "function") else "object")
        styled = ref.path == "style" or ref.kind == "stateful"
        if name in ("obj", "_parent") or (name == "data" and styled):
            result = Ref("table", frozenset((f"{UNOWNED}the frame behind .{name}",)))
        elif name in _NUMBERS:
            result = Ref("number")
        held = self.stored(ref, name) if ref.kind in FRAMES else self.stored(ref, name, None)
        if ref.kind == "object" and ref.live and name in live.attributes(ref.live.target):
            return held | {live.describe(live.attributes(ref.live.target)[name], ref.same)}
        if ref.kind == "container":
            held = NOTHING
        return held | {result._replace(path=name, receiver=receiver)}

    def _column(self, ref: Ref, label: str | None) -> Ref:
        column = ref.derived("frame")
        if ref.live and ref.cells:
            if label and live.column_is_plain(ref.live.target, label):
                return column._replace(cells=NOBODY)
            self.put(ref, self.contents(ref))
        return column

    def _of_instance(self, ref: Ref, name: str, node: ast.AST) -> Value:
        held = self.stored(ref, name)
        if ref.live and ref.kind != "class":
            fields = live.attributes(ref.live.target)
            if name in fields and not live.is_a(self._live_member(ref, name)[1], property):
                return held | {live.describe(fields[name], ref.same)}
        if members := self.members(ref, name, node):
            return held | members
        if held:
            return held
        fallback = self.special(one(ref), ("__getattr__",), node, SCALAR)
        return fallback | self.of_data(ref._replace(kind="opaque", live=None), name, node)

    def _live_class(self, ref: Ref) -> type | None:
        if ref.live is None:
            return None
        made_here = ref.kind == "class" or ref.path == "new"
        cls: type = ref.live.target if made_here else type(ref.live.target)
        return cls

    def _live_member(self, ref: Ref, name: str) -> tuple[type | None, object]:
        cls = self._live_class(ref)
        return live.member(cls, name) if cls else (None, live.MISSING)

    def members(self, ref: Ref, name: str, node: ast.AST) -> Value:
        """What a class gives for an attribute, unless it inherits it from a known library."""
        if ref.node and ref.scope:
            return self._step_members(ref, ref.scope, name, node)
        owner, member = self._live_member(ref, name)
        if owner is None or ref.live is None:
            return NOTHING
        path = f"{live.class_name(owner)}.{name}"
        if not live.is_users(owner):
            if path.startswith("pathlib."):
                return self.of_data(Ref("path"), name, node)
            if (
                ref.kind != "foreign"
                and catalogue.is_known(path)
                and not catalogue.outside_kind(path)
            ):
                return NOTHING
            if live.is_a(member, property, cached_property):
                self.unknown(path, one(ref), node)
            return one(Ref("named", path=path, receiver=ref))
        if _is_generated(owner, name, member):
            return NOTHING
        return self._bound(ref, member, path, node)

    def _bound(self, ref: Ref, member: object, path: str, node: ast.AST) -> Value:
        owners = frozenset((UNOWNED + path.removeprefix("__main__."),))
        if type(member) is property or type(member) is cached_property:
            getter = member.fget if type(member) is property else vars(member)["func"]
            if type(member) is cached_property:
                self.change(ref)
            return self.call(one(live.describe(getter, owners)), Arguments([one(ref)]), node)
        if type(member) is staticmethod:
            return one(live.describe(member.__func__, owners))
        if type(member) is classmethod:
            cls = live.describe(self._live_class(ref), owners)
            return one(live.describe(member.__func__, owners)._replace(receiver=cls))
        if live.class_name(type(member)).endswith((".member_descriptor", "._tuplegetter")):
            if ref.path == "new" or ref.live is None or ref.kind == "class":
                return self.stored(ref) | {ref.part("opaque")}
            try:
                field = member.__get__(ref.live.target)  # type: ignore[attr-defined]
            except AttributeError:
                return OPAQUE
            return one(live.describe(field, ref.same))
        if path.endswith(".__dict__") and type(member) is types.GetSetDescriptorType:
            return one(ref.part("opaque"))
        found = live.describe(member, owners)
        if found.kind == "function":
            return one(found if ref.kind == "class" else found._replace(receiver=ref))
        if live.member(type(member), "__get__")[0]:
            return self.unknown("", one(ref), node)
        return one(found) | (self.stored(ref, None) if ref.path == "new" else NOTHING)

    def _step_members(self, ref: Ref, body: Scope, name: str, node: ast.AST) -> Value:
        """The members of a class that the step defines."""
        result = NOTHING
        cls = Ref("class", boxes=frozenset((body,)))
        for member in self.stored(cls, name):
            if member.kind != "function" or member.const == "staticmethod":
                result |= {member} | self.stored(ref, None)
            elif member.const == "property":
                result |= self.call(one(member), Arguments([one(ref)]), node)
            elif member.const == "classmethod":
                result |= {member._replace(receiver=ref._replace(kind="class"))}
            else:
                result |= {member if ref.kind == "class" else member._replace(receiver=ref)}
        return result or self.inherited(ref, self.stored(cls, "__bases__"), name, node)

    def inherited(self, ref: Ref, bases: Value, name: str, node: ast.AST) -> Value:
        views = (
            ref._replace(live=base.live, node=base.node, scope=base.scope, path="new")
            for base in bases
            if base.kind == "class"
        )
        return union(self.members(view, name, node) for view in views)

    def special(
        self, value: Value, names: tuple[str, ...], node: ast.AST, operand: Value = NOTHING
    ) -> Value:
        """Run what Python or a library may call without naming it, such as `__len__`."""
        result = NOTHING
        for ref in value:
            if ref.kind == "instance":
                for name in names:
                    methods = self.members(ref, name, node)
                    called = frozenset(m for m in methods if m.kind in ("function", "named"))
                    result |= self.call(called, Arguments(spread=operand or OPAQUE), node)
            elif ref.kind == "foreign" and ref.live:
                path = live.class_name(type(ref.live.target))
                result |= self.unknown(path, one(ref) | operand, node)
                if live.member(type(ref.live.target), "__next__")[0]:
                    self.consume(ref)
            elif ref.kind == "stream" and "__iter__" in names:
                self.consume(ref)
        return result

    def consume(self, ref: Ref) -> None:
        for name in sorted(ref.same):
            self.found.irreversible[f"uses up {name.removeprefix(UNOWNED)}"] = None
        if ref.live and live.is_a(ref.live.target, types.GeneratorType):
            self.expose_globals(ref.live.target.gi_code)

    def expose_globals(self, code: types.CodeType) -> None:
        """Code that cannot be read may change any variable that it names."""
        pending, seen = [code], set[str]()
        while pending:
            for name in set(names_in(pending.pop())) - seen:
                seen.add(name)
                target = self.found.namespace.get(name, live.MISSING)
                if name in ("globals", "eval", "exec", "get_ipython"):
                    self.found.expose(n for n in self.found.namespace if not n.startswith("__"))
                elif type(target) is types.FunctionType and live.is_users(target):
                    pending.append(target.__code__)
                elif target is not live.MISSING and not live.dotted_name(target):
                    self.found.reads.add(name)
                    self.found.expose([name])

    def unknown(self, path: str, handed: Value, node: ast.AST) -> Value:
        """A call that is not known to stay in memory. It may change all that it is handed."""
        kind = catalogue.outside_kind(path)
        if kind == "dynamic code":
            self.found.dynamic(node)
        self.found.flag(kind, node)
        held = self.closure(handed)
        held |= {ref.receiver for ref in held if ref.receiver and ref.kind == "function"}
        owners = NOBODY.union(*(ref.owners for ref in held))
        if kind in (None, "process") or path.endswith("into"):
            self.found.expose(owners)
        return one(Ref("opaque", cells=owners if kind else NOBODY))


def _is_plain(found: Ref, path: str) -> bool:
    """Whether a name that one module takes from another can keep the name it was written by."""
    return bool(catalogue.outside_kind(path)) or not (
        catalogue.outside_kind(found.path) or found.path.startswith("builtins.")
    )


def _is_generated(owner: type, name: str, member: object) -> bool:
    """Whether the standard library wrote a method, for a dataclass, named tuple or enum."""
    if live.is_a(member, staticmethod, classmethod):
        member = member.__func__  # type: ignore[attr-defined]
    if type(member) is not types.FunctionType:
        return False
    if not live.is_users(member):
        return name.startswith("_")
    if name == "__new__":
        return live.member(owner, "_fields")[0] is not None
    is_dataclass = live.member(owner, "__dataclass_fields__")[0] is not None
    return is_dataclass and name in _MADE_BY_DATACLASS and member.__code__.co_filename == "<string>"
