"""Expressions, and the targets that their values are assigned to."""

import ast
from itertools import product

from cave_magic.runtime.effects import live
from cave_magic.runtime.effects.calls import Calls, only_methods
from cave_magic.runtime.effects.findings import Use
from cave_magic.runtime.effects.handover import OPERATORS, PRINTING
from cave_magic.runtime.effects.state import KEYS
from cave_magic.runtime.effects.values import (
    FRAMES,
    IMMUTABLE,
    NOBODY,
    NOTHING,
    NUMBER,
    OPAQUE,
    SCALAR,
    Arguments,
    Ref,
    Scope,
    Value,
    one,
    texts,
    union,
)

_MOST_TEXTS = 32
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Expressions(Calls):
    def evaluate(self, node: ast.expr) -> Value:
        self.spend()
        match node:
            case ast.Constant(value=constant):
                return one(live.describe(constant, NOBODY))
            case ast.Name(id=name):
                return self.look_up(name)
            case ast.Attribute(value=owner, attr=name):
                return self.attribute(self.evaluate(owner), name, node)
            case ast.Call():
                return self._call_expression(node)
            case ast.Subscript(value=owner, slice=index):
                return self.item(self.evaluate(owner), self._key(owner, index), node)
            case ast.Slice():
                self._children(node)
                return one(Ref("scalar", path="slice"))
            case ast.Tuple(elts=parts) if not any(isinstance(p, ast.Starred) for p in parts):
                return one(self.row(node, [self.evaluate(part) for part in parts]))
            case ast.List() | ast.Set() | ast.Tuple():
                return one(self.new("container", node, self._children(node)))
            case ast.Dict():
                return self._dict(node)
            case ast.Starred(value=inner):
                return self.elements(self.evaluate(inner), node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.BinOp(left=left, right=right, op=operator):
                operands = self.evaluate(left), self.evaluate(right)
                joined = _joined(list(operands)) if isinstance(operator, ast.Add) else NOTHING
                return joined or self.operate(operands[0] | operands[1], node)
            case ast.Compare() | ast.UnaryOp():
                result = self.operate(self._operands(node), node)
                return frozenset(r for r in result if r.kind != "container") or SCALAR
            case ast.IfExp(test=test, body=body, orelse=orelse):
                self.test(test)
                return self.evaluate(body) | self.evaluate(orelse)
            case ast.BoolOp():
                value = self._children(node)
                self.special(value, ("__bool__", "__len__"), node)
                return value
            case ast.JoinedStr(values=parts):
                return _joined([self.evaluate(part) for part in parts]) or SCALAR
            case ast.FormattedValue():
                value = self._children(node)
                self.special(self.closure(value), PRINTING, node)
                # No number can turn a query or a formula into other code.
                numbers = {
                    r for r in value if r in NUMBER or (r.path == "statistic" and not r.receiver)
                }
                return value - numbers | {Ref("scalar", const="0") for _ in numbers}
            case ast.Lambda():
                return one(self.define(node))
            case ast.NamedExpr(target=target, value=inner):
                value = self.evaluate(inner)
                self.bind(target.id, value | self.scope.names.get(target.id, NOTHING))
                return value
            case ast.Await(value=inner):
                value = self.evaluate(inner)
                if any(ref.live for ref in value):
                    self.found.dynamic(node, None)
                return value
            case ast.Yield() | ast.YieldFrom():
                value = self._children(node)
                value = self.elements(value, node) if isinstance(node, ast.YieldFrom) else value
                self.scope.returns |= {self.new("container", node, value)}
                return OPAQUE
        return self.unknown("", self._children(node), node)

    def test(self, node: ast.expr) -> None:
        self.special(self.evaluate(node), ("__bool__", "__len__"), node)

    def _children(self, node: ast.AST) -> Value:
        parts = ast.iter_child_nodes(node)
        return union([self.evaluate(part) for part in parts if isinstance(part, ast.expr)])

    def _operands(self, node: ast.Compare | ast.UnaryOp) -> Value:
        if isinstance(node, ast.UnaryOp):
            return self.evaluate(node.operand)
        operands = self.evaluate(node.left)
        for operator, part in zip(node.ops, node.comparators, strict=True):
            operands |= (value := self.evaluate(part))
            if isinstance(operator, ast.In | ast.NotIn):
                self.search(value, node)
        return operands

    def _key(self, owner: ast.expr, index: ast.expr) -> Value:
        """An index. pandas calls one that is a function."""
        key = self.evaluate(index)
        held = key | union(self.stored(ref) for ref in key if ref.path == "tuple")
        if functions := frozenset(ref for ref in held if ref.kind == "function"):
            self.call(functions, Arguments([self.evaluate(owner)]), index)
        return key

    def operate(self, operands: Value, node: ast.AST) -> Value:
        """The result of an operator, which is a new object."""
        is_identity = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)
        if is_identity:
            return SCALAR
        result = self.special(operands, (*OPERATORS, "__iter__"), node, operands)
        if query := self.combined(operands):
            return result | query
        kinds = {ref.kind for ref in operands}
        if "path" in kinds:
            return result | {Ref("path")}
        if kinds <= set(IMMUTABLE):
            return NUMBER if kinds == {"number"} else SCALAR
        if kinds & {*FRAMES, "array"}:
            made = self.merged("frame" if kinds & set(FRAMES) else "array", operands, copied=True)
            return result | {made}
        holders = frozenset(
            ref for ref in operands if ref.kind in ("container", "object", "opaque")
        )
        held = self.elements(holders, node)
        return result | {self.new("container" if "container" in kinds else "object", node, held)}

    def _dict(self, node: ast.Dict) -> Value:
        made = self.new("container", node)._replace(path="dict" if all(node.keys) else "")
        for key, part in zip(node.keys, node.values, strict=True):
            if key:
                self.put(made, self.evaluate(key), KEYS)
            value = self.evaluate(part)
            self.put(made, value if key else self.elements(value, node))
        return one(made)

    def _comprehension(self, node: Comprehension) -> Value:
        made = self.new("container", node)
        scope = self._scopes.setdefault((node, self.scope), Scope(self.scope))
        for part in ast.walk(node):
            if isinstance(part, ast.NamedExpr):
                scope.shared[part.target.id] = self.scope.shared.get(part.target.id, self.scope)
        scope.names = {}
        with self.inside(scope):
            for loop in node.generators:
                self.assign(loop.target, self.elements(self.evaluate(loop.iter), loop.iter))
                for condition in loop.ifs:
                    self.test(condition)
            if not isinstance(node, ast.DictComp):
                self.put(made, self.evaluate(node.elt))
            elif node.value:
                self.put(made, self.evaluate(node.key), KEYS)
                self.put(made, self.evaluate(node.value))
            else:  # {**part for part in parts}
                self.put(made, self.elements(self.evaluate(node.key), node))
        return one(made)

    def _call_expression(self, node: ast.Call) -> Value:
        match node.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="get_ipython") as shell), attr=name):
                if all(ref.path == "IPython.get_ipython" for ref in self.evaluate(shell)):
                    with self.using(Use("call", (f"IPython.get_ipython.{name}",), node)):
                        return self.magic(name, self._arguments(node), node)
        callee = self.evaluate(node.func)
        if isinstance(node.func, ast.Attribute):
            callee = only_methods(callee, node.func.attr)
        return self.call(callee, self._arguments(node), node) or OPAQUE

    def _arguments(self, node: ast.Call) -> Arguments:
        arguments = Arguments()
        for part in node.args:
            value = self.evaluate(part)
            if isinstance(part, ast.Starred) or arguments.spread:
                arguments.spread |= value or OPAQUE
            else:
                arguments.positional.append(value or OPAQUE)
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                arguments.keywords[keyword.arg] = value or OPAQUE
                continue
            held = self.item(value, OPAQUE, node)
            known = union(self._keys(ref) for ref in value)
            keys = texts(known) if known else []
            if keys is None:
                arguments.spread |= held
                arguments.open_keywords = True
            arguments.keywords |= dict.fromkeys(keys or (), held)
        return arguments

    def _keys(self, ref: Ref) -> Value:
        if ref.live and type(ref.live.target) is dict and len(ref.live.target) <= live.SAMPLE:
            known = frozenset(live.describe(key, NOBODY) for key in ref.live.target)
            return OPAQUE if self.stored(ref) else known
        return self.stored(ref, KEYS) if ref.path == "dict" else OPAQUE

    def define(self, node: live.Definition) -> Ref:
        """A function that the step defines. Its body is read when it is called."""
        ref = Ref("function", node=node, scope=self.scope, path=getattr(node, "name", ""))
        spec = node.args
        by_position = zip(
            reversed(spec.posonlyargs + spec.args), reversed(spec.defaults), strict=False
        )
        for parameter, default in (
            *by_position,
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ):
            if default:
                holder = Ref("function", boxes=frozenset((node,)))
                self.put(holder, self.evaluate(default), parameter.arg)
        for part in (
            *spec.posonlyargs,
            *spec.args,
            *spec.kwonlyargs,
            spec.vararg,
            spec.kwarg,
            node,
        ):
            self.annotation(getattr(part, "annotation", None) or getattr(part, "returns", None))
        self.type_parameters(node)
        self.uncalled[node] = ref
        return ref

    def type_parameters(self, node: ast.AST) -> None:
        for parameter in getattr(node, "type_params", ()):
            self.annotation(getattr(parameter, "bound", None))
            self.annotation(parameter.default_value)

    def annotation(self, node: ast.expr | None) -> None:
        if node and any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node)):
            self.evaluate(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                self.bind(name, value or OPAQUE)
            case ast.Attribute(value=owner, attr=name):
                self.store(self.evaluate(owner), name, value, target)
            case ast.Subscript(value=owner, slice=index):
                holder, key = self.evaluate(owner), self._key(owner, index)
                if isinstance(index, ast.Slice):
                    value |= self.elements(value, target)
                self.note_latex(key, target)
                self.store(holder, None, value, target)
                for ref in holder:
                    if ref.kind == "container":
                        self.put(ref, key, KEYS)
            case ast.Starred(value=inner):
                self.assign(inner, one(self.new("container", target, value)))
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                starred = any(isinstance(part, ast.Starred) for part in parts)
                rows = frozenset(ref for ref in value if ref.path == "tuple" and not starred)
                anywhere = self.elements(value - rows, target)
                for position, part in enumerate(parts):
                    self.assign(part, anywhere | union(self.stored(row, position) for row in rows))


def _joined(parts: list[Value]) -> Value:
    """The strings that joining these may give. Empty if they are not all known."""
    choices = [texts(part) or [] for part in parts]
    count = 1
    for choice in choices:
        count *= len(choice)
    if count > _MOST_TEXTS or any(len(text) > 400 for choice in choices for text in choice):
        return NOTHING
    return frozenset(Ref("scalar", const="".join(chosen)) for chosen in product(*choices))
