"""Where the namespace is a box of tools, a grammar that admits only valid calls of them."""

import inspect
import typing
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from cave_magic.semantic.coach.shapes import quoted
from cave_magic.semantic.coach.wording import stem, words

EXAMPLES = [
    (
        "An example with other functions: get the 3-day forecast for Oslo and for Lima, "
        "and raise the price of A7 by 5%.",
        'forecast(city="Oslo", days=3)\nforecast(city="Lima", days=3)\n'
        'reprice(item="A7", rate=0.05)',
    ),
]
_VALUES = r"""
int ::= "-"? [0-9]{1,15}
float ::= int ("." [0-9]{1,12})? ("e" "-"? [0-9]{1,3})?
str ::= "\"" [^"\\\n]{0,200} "\""
bool ::= "True" | "False"
any ::= float | str | bool | list | dict | "None"
list ::= "[" (any (", " any)*)? "]"
dict ::= "{" (str ": " any (", " str ": " any)*)? "}"
"""


def toolbox(variables: Mapping[str, object], question: str) -> dict[str, inspect.Signature]:
    """The functions by their dotted names, if there is nothing else and they suit the question."""
    found = dict(_members(variables, "", depth=4))
    if not all(isinstance(member, FunctionType) for member in found.values()):
        return {}
    about = " ".join(f"{name} {member.__doc__ or ''}" for name, member in found.items())
    if not _telling(about) & _telling(question):
        return {}
    signatures = {name: inspect.signature(member) for name, member in found.items()}
    kinds = {
        p.kind.name for signature in signatures.values() for p in signature.parameters.values()
    }
    return signatures if kinds <= {"POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY"} else {}


def grammar(tools: dict[str, inspect.Signature]) -> str:
    calls = " | ".join(
        f'{quoted(name + "(")} {_arguments(sign)} ")"' for name, sign in tools.items()
    )
    return f'root ::= "```python\\n" (call "\\n"){{1,8}} "```"\ncall ::= {calls}{_VALUES}'


def gathered(code: str) -> str:
    """Several calls as one list, so that the answer holds every result."""
    calls = list(dict.fromkeys(code.splitlines()))
    return calls[0] if len(calls) == 1 else "[\n" + "".join(f"    {c},\n" for c in calls) + "]"


def _telling(text: str) -> set[str]:
    return {stem(word) for word in words(text) if len(word) > 3}


def _members(holder: Mapping[str, object], path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, member in holder.items():
        if type(member) is SimpleNamespace and depth:
            yield from _members(vars(member), f"{path}{name}.", depth - 1)
        elif not issubclass(type(member), ModuleType):
            yield path + name, member


def _arguments(signature: inspect.Signature) -> str:
    parameters = sorted(signature.parameters.values(), key=lambda p: p.default is not p.empty)

    def written(parameter: inspect.Parameter, lead: str) -> str:
        return f"{quoted(f'{lead}{parameter.name}=')} {_value(parameter.annotation)}"

    def starting_at(first: int) -> str:
        rest = (
            f"({written(p, ', ')}){'' if p.default is p.empty else '?'}"
            for p in parameters[first + 1 :]
        )
        return " ".join([written(parameters[first], ""), *rest])

    if parameters and parameters[0].default is inspect.Parameter.empty:
        return starting_at(0)
    return f"({' | '.join(map(starting_at, range(len(parameters))))})?" if parameters else ""


def _value(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        written = (quoted(each) if isinstance(each, str) else repr(each) for each in arguments)
        return f"({' | '.join(map(quoted, written))})"
    if origin is list and arguments:
        item = _value(arguments[0])
        return f'"[" ({item} (", " {item})*)? "]"'
    kind = origin or annotation
    return str(kind.__name__) if kind in (int, float, str, bool, list, dict) else "any"
