"""What a check relies on, as against what it judges. A step may change only the second."""

import ast
import builtins
import dis
import inspect
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType, MethodType, ModuleType

from cave_magic.runtime.transactions.kinds import package

_ENDS_A_CONDITION = re.compile("JUMP|STORE|POP_TOP")
_DATA = "builtins", "collections", "numpy", "pandas", "polars"
"""What a function holds of any other kind, such as a shop, is there to be acted on."""


@dataclass
class Reliance:
    namespace: dict[str, object]
    answers: Collection[str]
    """The names that stand for the answer."""
    question: str
    made: Collection[str]
    """Variables that earlier runs created, as before a cell is run again."""
    subjects: set[str]
    read: set[str] = field(default_factory=set)
    _held: dict[str, object] = field(default_factory=dict)
    """The variables whose objects a function holds, but does not reach by their names."""
    _attributes: dict[tuple[ModuleType, str], object] = field(default_factory=dict)

    def tampered(self, changed: Collection[str]) -> set[str]:
        """Those of a step's changed variables that it may not change."""
        held = {n for n in changed if self._held.get(n, self) is self.namespace.get(n)}
        return (held | self.read.intersection(changed)) - self.subjects

    def patched(self) -> list[str]:
        """No rollback reaches into a module, so this is asked when the checks are judged."""
        pinned = self._attributes.items()
        return [f"{m.__name__}.{n}" for (m, n), then in pinned if vars(m).get(n) is not then]

    def add_expression(self, condition: ast.expr) -> None:
        match condition:
            case ast.BoolOp(values=parts):
                for part in parts:
                    self.add_expression(part)
            case ast.UnaryOp(ast.Not(), part):
                self.add_expression(part)
            case _:
                code = compile(ast.Expression(condition), "<check>", "eval")
                names = self._reach(FunctionType(code, self.namespace))[0]
                self.subjects.update(self._subjects_of(condition, names))

    def add_function(self, check: object) -> None:
        names, held = self._reach(check)
        code = check.__code__ if isinstance(check, FunctionType) else None
        self.subjects.update(awaited := list(filter(self._is_awaited, names)))
        if code and not any(_reads_argument(each, code) for each in _instructions(code)):
            data = [] if awaited else list(filter(self._is_data, names))
            self.subjects.update(self._first(data), filter(self._is_asked_about, data))
            return
        # Rebinding a name does nothing to what a closure holds, but a change in place does.
        objects = {
            id(each) for each in held if package(type(each)) in _DATA and not _is_plain(each)
        }
        for name, value in list(self.namespace.items()):
            if id(value) in objects and not self._is_asked_about(name):
                self._held[name] = value
        self.subjects.update(each for each in held if type(each) is str and each not in names)
        for taken in _taken(code) if code else ():
            compared = any(map(self._is_awaited, taken))
            for name in taken:
                is_yardstick = compared and _is_plain(self.namespace.get(name))
                if is_yardstick and not (self._is_awaited(name) or self._is_asked_about(name)):
                    self.read.add(name)
                else:
                    self.subjects.add(name)

    def _subjects_of(self, condition: ast.expr, names: list[str]) -> list[str]:
        """What the run is to make or, failing that, the data that the condition is about."""
        awaited, data = list(filter(self._is_awaited, names)), list(filter(self._is_data, names))
        match condition:
            case ast.Compare(ast.Name(name)) if name not in self.namespace:
                awaited.append(name)  # In `max == 5`, it is not the built-in.
            case ast.Compare(ast.Name(name), [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_]):
                # In `limit > len(orders)`, the plain number is the yardstick.
                data.sort(key=lambda each: _is_plain(self.namespace[each]))
            case ast.Compare(ast.Call(ast.Name(name), [ast.Constant() | ast.List(), *_])):
                if self._is_asked_about(name) or name in self.made:
                    return [name]  # A function under test, as in `double(2) == 4`.
        if awaited:
            return awaited
        subjects = self._first(data)
        for node in ast.walk(condition):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
                terms = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
                if set(terms) & set(subjects):  # A sum that is to hold while its terms move.
                    subjects += [name for name in terms if name in data]
        return subjects

    def _first(self, data: list[str]) -> list[str]:
        return sorted(data, key=lambda n: (n not in self.made, not self._is_asked_about(n)))[:1]

    def _is_asked_about(self, name: str) -> bool:
        return name in re.findall(r"\w+", self.question)

    def _is_awaited(self, name: str) -> bool:
        return name in self.answers or not (name in self.namespace or name in vars(builtins))

    def _is_data(self, name: str) -> bool:
        value = self.namespace.get(name, type)
        return not (isinstance(value, type | ModuleType) or inspect.isroutine(value))

    def _reach(self, check: object) -> tuple[list[str], list[object]]:
        """The variables that a check reads, in order, and the other objects that it holds."""
        names, held = dict[str, None](), list[object]()
        home = getattr(getattr(check, "func", check), "__globals__", None)
        queue, seen = [check], set[int]()
        for value in queue:
            if id(value) in seen:
                continue
            seen.add(id(value))
            inside = _inside(value)
            if type(value) is FunctionType:
                scope = value.__globals__
                if not (scope is self.namespace or scope is home):
                    continue
                for name in self._globals_of(value):
                    if scope is self.namespace:
                        names[name] = None
                        queue += [scope.get(name), *_methods(scope.get(name), value.__code__)]
                    elif name in scope:
                        inside.append(scope[name])
            held += inside
            queue += inside
        self.read.update(names)
        return list(names), held

    def _globals_of(self, function: FunctionType) -> Iterator[str]:
        module: object = None
        for each in _instructions(function.__code__):
            if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                module = function.__globals__.get(each.argval)
                yield each.argval
            elif each.opname == "LOAD_ATTR" and type(module) is ModuleType:
                owner, module = module, vars(module).get(each.argval)
                if inspect.isroutine(module):
                    self._attributes[owner, each.argval] = module
            else:
                module = None


def _is_plain(value: object) -> bool:
    return isinstance(value, int | float | str | None)


def _inside(value: object) -> list[object]:
    """What runs, or is handed over, when this object is called."""
    if type(value) is FunctionType:
        found = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # Not assigned yet.
                found.append(cell.cell_contents)
        return found
    if type(value) is MethodType:
        return [value.__func__, value.__self__]
    if type(value) is partial:
        return [value.func, *value.args, *value.keywords.values()]
    call = vars(type(value)).get("__call__")
    return [call] if type(call) is FunctionType else []


def _methods(value: object, code: CodeType) -> list[object]:
    """Those of an object that some code may call."""
    members = (vars(cls).get(name) for cls in type(value).__mro__ for name in code.co_names)
    return [each for each in members if type(each) is FunctionType]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Also those of the functions within."""
    for each in dis.get_instructions(code):
        yield from _instructions(each.argval) if isinstance(each.argval, CodeType) else [each]


def _reads_argument(each: dis.Instruction, code: CodeType) -> bool:
    names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
    return bool(re.search("LOAD_(FAST|DEREF)", each.opname)) and code.co_varnames[0] in names


def _taken(code: CodeType) -> list[list[str]]:
    """For each condition of a function, the names that it looks up in its argument."""
    conditions: list[list[str]] = [[]]
    for before, each in pairwise(i for i in _instructions(code) if i.argval != "get"):
        if _ENDS_A_CONDITION.search(each.opname):
            conditions.append([])
        elif each.opname == "LOAD_CONST" and _reads_argument(before, code):
            conditions[-1].append(str(each.argval))
    return conditions
