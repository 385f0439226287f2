"""Where the namespace is a box of tools, a grammar that admits only valid calls of them."""

import inspect
import re
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from cave_magic.semantic.coach.senses import FILLER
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


_SWITCHES = {"include", "allow", "with", "use", "show", "enable", "flag"}
_SEVERAL_TASKS = re.compile(
    r"(?i)\b(?:also|then|after that|additionally|finally|lastly)\b|[?.,] and\b"
)
_GIVEN = re.compile(r"""(?<![\w.^/])\d+(?:,\d{3})*(?:\.\d+)?(?![\w^'])|(?<=\s)'[^']{2,40}'(?!\w)""")


@dataclass(frozen=True)
class Toolbox:
    """The functions by their dotted names, and one request to be met with them."""

    functions: dict[str, Any]
    question: str
    kept: tuple[str, ...] = ()
    """Calls that the reply starts with."""
    wanted: tuple[str, ...] = ()
    """The only functions that it may go on to call, if any are named."""
    skipped: frozenset[str] = frozenset()
    """Optional arguments that it has to give."""

    @classmethod
    def of(cls, variables: Mapping[str, object], question: str) -> "Toolbox | None":
        """If there is nothing but functions, and they suit the question."""
        found = dict(_members(variables, "", depth=4))
        if not all(isinstance(member, FunctionType) for member in found.values()):
            return None
        kinds = {p.kind.name for member in found.values() for p in _parameters(member)}
        suits = any(_about(name, found[name]) & _telling(question) for name in found)
        plain = kinds <= {"POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY"}
        return cls(found, question) if suits and plain else None

    def grammar(self) -> str:
        calls = " | ".join(
            f'{quoted(f"{n}(")} {self._arguments(n)} ")"' for n in self.wanted or self.functions
        )
        start = quoted("".join(f"{line}\n" for line in ["```python", *self.kept]))
        return f'root ::= {start} (call "\\n"){{1,8}} "```"\ncall ::= {calls}{_VALUES}'

    def omissions(self, code: str) -> list[str]:
        """What the calls leave out of the request."""
        unused = [f"It leaves out {given}." for given in self._unused(code)]
        return [f"It leaves out {name}()." for name in self._forgotten(code)] + unused

    def with_room_for(self, code: str) -> "Toolbox":
        """For a reply that must spell out the arguments that these calls skip, or add a call."""
        lines, forgotten = code.splitlines(), self._forgotten(code)
        kinds = {str if given[0] == "'" else float for given in self._unused(code)}
        skipped = {
            parameter.name
            for line in lines
            if not forgotten and (function := self.functions.get(line.partition("(")[0]))
            for parameter in _parameters(function)
            if f"{parameter.name}=" not in line
            and (float if parameter.annotation is int else parameter.annotation) in kinds
        }
        if skipped:
            return replace(self, skipped=frozenset(skipped))
        return replace(self, kept=tuple(lines), wanted=tuple(forgotten))

    def afresh(self) -> "Toolbox":
        return Toolbox(self.functions, self.question)

    def _unused(self, code: str) -> list[str]:
        return [given for given in _GIVEN.findall(self.question) if not _holds(code, given)]

    def _forgotten(self, code: str) -> list[str]:
        """The functions named for words of the request that no call accounts for."""
        called = [name for name in self.functions if f"\n{name}(" in f"\n{code}"]
        left = _telling(self.question) - _telling(code).union(
            *(_about(n, self.functions[n]) for n in called)
        )
        enough = 1 if self._unused(code) else 2
        several = _SEVERAL_TASKS.search(self.question)
        return [n for n in self.functions if several and len(_telling(n) & left) >= enough]

    def _arguments(self, name: str) -> str:
        parameters = _parameters(self.functions[name])
        parameters.sort(key=lambda parameter: parameter.default is not parameter.empty)

        def written(parameter: inspect.Parameter, lead: str) -> str:
            return f"{quoted(f'{lead}{parameter.name}=')} {_value(parameter.annotation)}"

        def starting_at(first: int) -> str:
            rest = (
                f"({written(p, ', ')}){'' if self._is_needed(p) else '?'}"
                for p in parameters[first + 1 :]
            )
            return " ".join([written(parameters[first], ""), *rest])

        if parameters and self._is_needed(parameters[0]):
            return starting_at(0)
        return f"({' | '.join(map(starting_at, range(len(parameters))))})?" if parameters else ""

    def _is_needed(self, parameter: inspect.Parameter) -> bool:
        """So is a switch that the request names, which small models tend to skip."""
        named = _telling(parameter.name) - set(map(stem, _SWITCHES))
        spoken = parameter.annotation is bool and bool(named) and named <= _telling(self.question)
        return parameter.default is parameter.empty or spoken or parameter.name in self.skipped


def gathered(code: str) -> str:
    """Several calls as one list, so that the answer holds every result."""
    calls = list(dict.fromkeys(code.splitlines()))
    return calls[0] if len(calls) == 1 else "[\n" + "".join(f"    {c},\n" for c in calls) + "]"


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def _holds(code: str, given: str) -> bool:
    """A number may have been scaled, as 5% is to 0.05."""
    if not given[0].isdigit():
        return set(words(given)) <= set(words(code))
    digits = re.sub(r"\D", "", given).strip("0")
    return digits in re.sub(r"[.,]", "", code)


def _about(name: str, function: Any) -> set[str]:
    return _telling(f"{name} {function.__doc__ or ''}")


def _telling(text: str) -> set[str]:
    return {stem(word) for word in words(text) if len(word) > 3 and word not in FILLER}


def _members(holder: Mapping[str, object], path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, member in holder.items():
        if type(member) is SimpleNamespace and depth:
            yield from _members(vars(member), f"{path}{name}.", depth - 1)
        elif not issubclass(type(member), ModuleType):
            yield path + name, member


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
