"""What must hold before a run counts as done."""

import ast
import builtins
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import cast

from cave_magic.errors import UsageError
from cave_magic.events import Checked

Check = str | Callable[[Mapping[str, object]], object]
ANSWER = "_"
_DETAIL_CHARACTERS = 400


@dataclass(frozen=True)
class _Reading:
    """The global names that one condition reads, in order."""

    names: Sequence[str]
    takes_variables: bool = False
    """It is a function that finds what it judges through its argument."""


class Checks:
    """Made before the run's first step, so that no step has a say in what they mean."""

    def __init__(
        self,
        given: Check | Sequence[Check],
        namespace: dict[str, object],
        *,
        into: str | None,
        pointed_at: Collection[str],
    ) -> None:
        self._namespace, self._answer_names = namespace, {ANSWER, into or ANSWER}
        self._builtins = dict(vars(builtins))
        listed = cast("list[Check]", given if isinstance(given, list | tuple) else [given])
        self._checks = [(_name(check), self._as_function(check)) for check in listed]
        read, judged = set[str](), {*self._answer_names, *pointed_at}
        for reading in (each for check in listed for each in _readings(check, namespace)):
            read.update(reading.names)
            judged.update(self._subjects(reading))
        self.guarded = frozenset(read - judged)
        """What the checks compare with or call. A step that changes one is rolled back."""

    def __bool__(self) -> bool:
        return bool(self._checks)

    def judge(self, answer: object) -> list[Checked]:
        variables = {**self._namespace, **dict.fromkeys(self._answer_names, answer)}
        return [_judge(name, check, variables) for name, check in self._checks]

    def _as_function(self, check: object) -> Callable[[Mapping[str, object]], object]:
        if isinstance(check, str):
            code = compile(_parse(check), "<check>", "eval")
            return lambda variables: eval(code, {**variables, "__builtins__": self._builtins})
        try:
            inspect.signature(check).bind({})  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise UsageError(
                f"A check is an expression, or a function of the variables, not {check!r}."
            ) from None
        assert callable(check)
        return check

    def _subjects(self, reading: _Reading) -> list[str]:
        """What the run is to make or, failing that, the first data that the condition names."""
        namespace = self._namespace
        awaited = [
            name
            for name in reading.names
            if name in self._answer_names or not (name in namespace or name in self._builtins)
        ]
        if awaited or reading.takes_variables:
            return awaited
        data = [n for n in reading.names if n in namespace and not _is_code(namespace[n])]
        # In `limit > len(orders)`, the plain number is the yardstick.
        return sorted(data, key=lambda name: isinstance(namespace[name], int | float | str))[:1]


def _judge(
    name: str, check: Callable[[Mapping[str, object]], object], variables: dict[str, object]
) -> Checked:
    try:
        verdict = check(MappingProxyType(variables))
        if inspect.iscoroutine(verdict):
            verdict.close()
        # Each of these is true whatever the data.
        if callable(verdict) or isinstance(verdict, Iterator) or inspect.isawaitable(verdict):
            return Checked(name, False, f"TypeError: it gave a {type(verdict).__name__}")
        return Checked(name, bool(verdict), "it gave None" if verdict is None else "")
    except Exception as error:
        detail = f"{type(error).__name__}: {error}".removesuffix(": ")
        return Checked(name, False, detail[:_DETAIL_CHARACTERS])


def _name(check: object) -> str:
    if isinstance(check, str):
        return check.strip()
    summary = (check.__doc__ or "").strip() if isinstance(check, FunctionType) else ""
    name = getattr(check, "__name__", type(check).__name__)
    return summary.partition("\n")[0] or ("a function" if name == "<lambda>" else name)


def _parse(expression: str) -> ast.Expression:
    try:
        tree = ast.parse(expression.strip(), mode="eval")
        compile(tree, "<check>", "eval")
    except (SyntaxError, ValueError) as error:
        cause = getattr(error, "msg", error)
        raise UsageError(f"The check {expression!r} is not an expression: {cause}.") from None
    return tree


def _is_code(value: object) -> bool:
    return isinstance(value, type | ModuleType) or inspect.isroutine(value)


def _readings(check: Check, namespace: dict[str, object]) -> list[_Reading]:
    if not isinstance(check, str):
        own = isinstance(check, FunctionType) and check.__globals__ is namespace
        if not own:
            return []
        code = check.__code__
        uses = any(code.co_varnames[0] in names for _, names in _loads(code))
        return [_Reading(_reached(_globals_of(code), namespace), takes_variables=uses)]
    body = _parse(check).body
    conditions = body.values if isinstance(body, ast.BoolOp) else [body]
    codes = (compile(ast.Expression(each), "<check>", "eval") for each in conditions)
    return [_Reading(_reached(_globals_of(code), namespace)) for code in codes]


def _loads(code: CodeType) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Each instruction that reads names, also in the functions within."""
    import dis

    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _loads(each.argval)
        elif "LOAD_" in each.opname and each.opname not in ("LOAD_CONST", "LOAD_ATTR"):
            yield each.opname, each.argval if isinstance(each.argval, tuple) else (each.argval,)


def _globals_of(code: CodeType) -> list[str]:
    return [str(names[0]) for how, names in _loads(code) if how in ("LOAD_GLOBAL", "LOAD_NAME")]


def _reached(names: list[str], namespace: dict[str, object]) -> list[str]:
    """These names, and then those that the notebook's functions among them read."""
    found = list(dict.fromkeys(names))
    for name in found:
        value = namespace.get(name)
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            found += [n for n in dict.fromkeys(_globals_of(value.__code__)) if n not in found]
    return found
