"""Statements: bindings, branches, loops, imports and definitions."""

import ast
import sys
from collections import ChainMap
from collections.abc import Callable

from cave_magic.runtime.effects import bounds, catalogue, engine_names, live
from cave_magic.runtime.effects.expressions import Expressions
from cave_magic.runtime.effects.findings import Use
from cave_magic.runtime.effects.handover import PRINTING
from cave_magic.runtime.effects.values import (
    IMMUTABLE,
    NOTHING,
    OPAQUE,
    SCALAR,
    UNBOUND,
    Arguments,
    Live,
    Ref,
    Scope,
    TooComplex,
    Value,
    one,
    union,
)

_MOST_ROUNDS = 12
_IN_PLACE = tuple(f"__i{name}__" for name in ("add", "sub", "mul", "truediv", "or", "and"))
_CONTEXT = ("__enter__", "__exit__", "__aenter__", "__aexit__")
_METHOD_KINDS = ("property", "staticmethod", "classmethod")


class Statements(Expressions):
    def step(self, tree: ast.Module) -> None:
        self._loaded = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        self.counts = ChainMap(bounds.assignments(tree), self.found.namespace)  # type: ignore[arg-type]
        for position, statement in enumerate(tree.body):
            self._statement(statement)
            # A generator looks its names up when it is read, which may be after they have changed.
            for earlier in tree.body[:position]:
                if isinstance(earlier, ast.Assign) and isinstance(earlier.value, ast.GeneratorExp):
                    self.evaluate(earlier.value)
        # What the step defines and does not call may still be called by a library, or later.
        read: set[ast.AST] = set()
        while self.uncalled:
            node, ref = self.uncalled.popitem()
            if node not in read and not self.was_called(node):
                read.add(node)
                self.call(one(ref), Arguments(), node)

    def was_called(self, node: ast.AST) -> bool:
        return any(isinstance(key, tuple) and key[0] is node for key in self._scopes)

    def run(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value=inner):
                value = self.evaluate(inner)
                if self.scope is self.top:
                    self.special(
                        frozenset(r for r in value if r.kind == "instance"), PRINTING, node
                    )
            case ast.Assign(targets=targets, value=inner):
                value = self.evaluate(inner)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target=target, value=optional):
                self.annotation(node.annotation)
                if optional:
                    self.assign(target, self.evaluate(optional))
            case ast.TypeAlias(name=target, value=inner):
                self.type_parameters(node)
                self.annotation(inner)
                self.assign(target, OPAQUE)
            case ast.AugAssign():
                self._augment(node)
            case ast.Delete(targets=targets):
                for target in targets:
                    self._delete(target)
            case ast.If():
                self._branch(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Match():
                self._match(node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.bind(node.name, self._decorated(one(self.define(node)), node))
            case ast.ClassDef():
                self._class(node)
            case ast.Return(value=optional):
                self.scope.returns |= self.evaluate(optional) if optional else NOTHING
            case ast.Global(names=names):
                outer = self.scope.outermost
                own = outer.function is None or outer.function.__globals__ is self.found.namespace
                self.scope.shared |= dict.fromkeys(names, self.top if own else outer)
            case ast.Nonlocal(names=names):
                for name in names:
                    scope = self.scope.parent or self.scope
                    while name not in scope.names and scope.parent:
                        scope = scope.parent
                    self.scope.shared[name] = scope
            case _:
                self._children(node)

    def _augment(self, node: ast.AugAssign) -> None:
        current, operand = self.evaluate(node.target), self.evaluate(node.value)
        self.special(current, _IN_PLACE, node, operand)
        changed = frozenset(ref for ref in current if ref.kind not in (*IMMUTABLE, "path", "named"))
        for ref in changed:
            self.change(ref)
            if ref.kind == "container":
                self.put(ref, self.elements(operand, node))
        self.assign(node.target, changed | self.operate(current | operand, node))

    def _delete(self, target: ast.expr) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self._delete(part)
        elif not isinstance(target, ast.Name):
            self.assign(target, NOTHING)
        elif self.scope.shared.get(target.id, self.scope) is self.top:
            self.found.deletes |= self.found.namespace.keys() & {target.id}
            self.note_named(target.id)

    def _merge(self, other: dict[str, Value]) -> None:
        names = self.scope.names
        for name in names.keys() | other.keys():
            names[name] = names.get(name, UNBOUND) | other.get(name, UNBOUND)

    def _branch(self, node: ast.If) -> None:
        self.test(node.test)
        before = dict(self.scope.names)
        self.run(node.body)
        taken, self.scope.names = self.scope.names, before
        self.run(node.orelse)
        self._merge(taken)

    def _partly(self, action: Callable[[], None]) -> None:
        """Run code that may stop anywhere, so that a name may keep any value that it has had."""
        before = dict(self.scope.names)
        trail: dict[str, Value] = {}
        self.trails.append((self.scope, trail))
        action()
        self.trails.pop()
        self._merge(before | {name: before.get(name, UNBOUND) | trail[name] for name in trail})

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        source = NOTHING if isinstance(node, ast.While) else self.evaluate(node.iter)

        def once() -> None:
            if isinstance(node, ast.While):
                self.test(node.test)
            else:
                self.assign(node.target, self.elements(source, node.iter))
            self.run(node.body)

        for round_number in range(_MOST_ROUNDS):
            before = dict(self.scope.names), self.growth
            self._partly(once)
            if before == (self.scope.names, self.growth):
                self._partly(lambda: self.run(node.orelse))
                return
            if round_number:
                self._forget_growing_text(before[0])
        raise TooComplex

    def _forget_growing_text(self, before: dict[str, Value]) -> None:
        """A string that is built up in a loop would never settle."""
        for name, value in self.scope.names.items():
            if any(isinstance(ref.const, str) for ref in value - before.get(name, NOTHING)):
                self.scope.names[name] = value | SCALAR

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        self._partly(lambda: self.run(node.body + node.orelse))
        for handler in node.handlers:
            if handler.type:
                self.evaluate(handler.type)
            self._case([handler.name], one(Ref("object")), None, handler.body)
        self.run(node.finalbody)

    def _case(
        self, names: list[str | None], value: Value, guard: ast.expr | None, body: list[ast.stmt]
    ) -> None:
        def action() -> None:
            for name in filter(None, names):
                self.bind(name, value)
            if guard:
                self.test(guard)
            self.run(body)

        self._partly(action)

    def _match(self, node: ast.Match) -> None:
        subject = self.closure(self.evaluate(node.subject))
        subject |= {ref.part("opaque") for ref in subject}
        for case in node.cases:
            parts = list(ast.walk(case.pattern))
            for part in parts:
                if isinstance(part, ast.MatchValue):
                    self.evaluate(part.value)
            names = [getattr(part, "name", None) or getattr(part, "rest", None) for part in parts]
            self._case(names, subject, case.guard, case.body)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        suppresses = False
        for item in node.items:
            value = self.evaluate(item.context_expr)
            value |= self.special(value, _CONTEXT, item.context_expr)
            for ref in value:
                if ref.kind == "stream":
                    self.consume(ref)
                elif ref.kind == "container":
                    value |= self.contents(ref)
            suppresses |= "suppress" in ast.unparse(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, value)
        if suppresses:
            self._partly(lambda: self.run(node.body))
        else:
            self.run(node.body)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            module = alias.name if isinstance(node, ast.Import) else node.module or "."
            path = module if isinstance(node, ast.Import) else f"{module}.{alias.name}"
            name = alias.asname or alias.name.partition(".")[0]
            with self.using(Use("import", (path, module), node)):
                if isinstance(node, ast.ImportFrom):
                    value = self.in_module(_module(module), alias.name, node)
                else:
                    value = one(_module(module if alias.asname else name))
                kind = catalogue.outside_kind(path)
                familiar = module in sys.modules or path.split(".")[0] in sys.stdlib_module_names
                if alias.name == "*" or module == "__main__":
                    self.found.dynamic(node)
                elif module in engine_names.MODULES:
                    pass  # What is taken from it is judged where it is used.
                elif kind and name not in self._loaded and not self.found.within:
                    # Where the step goes on to use it, the use is what gets flagged.
                    self.found.flag(kind, node)
                elif "._" in path or not (catalogue.is_known(path) or (kind and familiar)):
                    self.found.flag(None, node)
            if alias.name != "*":
                current = Live(self.found.namespace.get(name, live.MISSING))
                unchanged = all(ref.live == current for ref in value)
                self.bind(name, value, noted=not unchanged)

    def _decorated(
        self, value: Value, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    ) -> Value:
        for decorator in reversed(node.decorator_list):
            callee = self.evaluate(decorator)
            kinds = {ref.path.removeprefix("builtins.") for ref in callee if ref.kind == "named"}
            if len(callee) == 1 and kinds and kinds <= set(_METHOD_KINDS):
                value = frozenset(ref._replace(const=min(kinds)) for ref in value)
            else:
                value = self.call(callee, Arguments([value]), decorator)
        return value

    def _class(self, node: ast.ClassDef) -> None:
        self.type_parameters(node)
        bases = union([self.evaluate(base) for base in node.bases])
        for base in bases:
            known = catalogue.is_known(base.path) and not catalogue.outside_kind(base.path)
            if base.kind == "class":
                self.call(self.members(base, "__init_subclass__", node), Arguments(), node)
            elif not (
                base.kind == "object" or (base.kind == "named" and known)
            ) or base.path.startswith("pathlib."):
                self.found.flag(None, node)
        for keyword in node.keywords:
            self.unknown("", self.evaluate(keyword.value) or OPAQUE, node)
        body = self._scopes.setdefault((node, self.scope), Scope(self.scope))
        with self.inside(body):
            self.run(node.body)
        cls = Ref("class", boxes=frozenset((body,)), node=node, scope=body, path=node.name)
        for name, value in body.names.items():
            # A method's body does not see the names of its class.
            members = (r._replace(scope=self.scope) if r.scope is body else r for r in value)
            self.put(cls, frozenset(members) - UNBOUND, name)
        self.put(cls, bases, "__bases__")
        self.bind(node.name, self._decorated(one(cls), node))


def _module(path: str) -> Ref:
    module = sys.modules.get(path)
    return Ref("named", path=catalogue.public(path), live=Live(module) if module else None)
