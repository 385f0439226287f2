"""What must hold before a run counts as done."""

import ast
import builtins
import dis
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from types import FunctionType, MappingProxyType
from typing import cast

from cave_magic.errors import UsageError
from cave_magic.events import Checked
from cave_magic.privacy.peek import signature_of
from cave_magic.semantic.reliance import Reliance

Check = str | Callable[[Mapping[str, object]], object]
ANSWER = "_"
_DETAIL_CHARACTERS = 400


class Checks:
    """Made before the run's first step, so that no step has a say in what they mean."""

    def __init__(self, given: Check | Sequence[Check], reliance: Reliance) -> None:
        self._given = cast("list[Check]", given if isinstance(given, list | tuple) else [given])
        self._reliance, self._builtins = reliance, dict(vars(builtins))
        self.hidden: Collection[str] = ()
        """Variables that whoever gave the checks may not use."""
        for check in self._given:
            if isinstance(check, str):
                reliance.add_expression(_parse(check).body)
            else:
                reliance.add_function(_checked_function(check))
        self.guard = reliance.tampered if self._given else None

    def __bool__(self) -> bool:
        return bool(self._given)

    @property
    def expressions(self) -> list[str]:
        return [check.strip() for check in self._given if isinstance(check, str)]

    def judge(self, answer: object, into: str | None) -> list[Checked]:
        """`into` is the name that the answer gets if they pass."""
        if patched := self._reliance.patched():
            detail = f"PermissionError: a step has replaced {patched[0]}"
            return [Checked(_name(check), False, detail) for check in self._given]
        seen = {n: v for n, v in list(self._reliance.namespace.items()) if n not in self.hidden}
        variables = seen | dict.fromkeys([ANSWER, into or ANSWER], answer)
        with self._bound(into, answer):
            return [self._judge(check, variables) for check in self._given]

    @contextmanager
    def _bound(self, name: str | None, answer: object) -> Iterator[None]:
        """The notebook's own functions would otherwise judge the name's old value."""
        namespace = self._reliance.namespace
        if name is None or name not in self._reliance.read:
            yield
            return
        before = {name: namespace[name]} if name in namespace else {}
        try:
            namespace[name] = answer
            yield
        finally:
            if not before:
                namespace.pop(name, None)
            namespace.update(before)

    def _judge(self, check: Check, variables: dict[str, object]) -> Checked:
        name = _name(check)
        try:
            if isinstance(check, str):
                verdict = eval(name, {**variables, "__builtins__": self._builtins})
            else:
                verdict = check(MappingProxyType(variables))
            if verdict is None:
                return Checked(name, asserts := _asserts(check), "" if asserts else "it gave None")
            if inspect.iscoroutine(verdict):
                verdict.close()
            if _is_true_whatever_the_data(verdict):
                return Checked(name, False, f"TypeError: it gave a {type(verdict).__name__}")
            return Checked(name, bool(verdict) and not _has_false_part(verdict))
        except (Exception, SystemExit) as error:
            detail = f"{type(error).__name__}: {error}".removesuffix(": ")
            return Checked(name, False, detail[:_DETAIL_CHARACTERS])


def _is_true_whatever_the_data(verdict: object) -> bool:
    return callable(verdict) or isinstance(verdict, Iterator) or inspect.isawaitable(verdict)


def _has_false_part(verdict: object) -> bool:
    """As `a > 0, b > 0` or `(False, "why")` may have."""
    parts = verdict if isinstance(verdict, list | tuple) else ()
    return any(type(part).__name__ in ("bool", "bool_") and not part for part in parts)


def _asserts(check: Check) -> bool:
    """Whether it is the kind that raises if something is wrong, and otherwise gives nothing."""
    code = compile(check.strip(), "<check>", "eval") if isinstance(check, str) else None
    if not (code := code or getattr(check, "__code__", None)):
        return False
    calls_one = any(name.startswith("assert") for name in code.co_names)
    if code.co_name in ("<module>", "<lambda>"):
        return calls_one
    steps = list(dis.get_instructions(code))
    given = [a for a, b in pairwise(steps) if b.opname == "RETURN_VALUE"]
    gives_nothing = all("CONST" in each.opname and each.argval is None for each in given)
    return gives_nothing and (calls_one or any(each.opname == "RAISE_VARARGS" for each in steps))


def _checked_function(check: object) -> object:
    try:
        signature_of(check).bind({})
    except TypeError, ValueError:
        raise UsageError(
            f"A check is an expression, or a function of the variables, not {check!r}."
        ) from None
    return check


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
