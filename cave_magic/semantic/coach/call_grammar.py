"""A grammar that admits only valid calls of the user's tools."""

import inspect
import re
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from cave_magic.semantic.coach.shapes import quoted
from cave_magic.semantic.coach.tools import Kit

_VALUES = r"""
int ::= "-"? [0-9]{1,15}
float ::= int ("." [0-9]{1,12})? ("e" "-"? [0-9]{1,3})?
str ::= "\"" [^"\\\n]{0,200} "\""
bool ::= "True" | "False"
any ::= float | str | bool | list | dict | "None"
list ::= "[" (any (", " any)*)? "]"
dict ::= "{" (str ": " any (", " str ": " any)*)? "}"
"""
_BRANCH = r'":\n" ("    " call "\n"){1,4}'
_CONDITIONAL = re.compile(r"(?i)\s*if\b[^,]*\d")
_OTHERWISE = re.compile(r"(?i)otherwise|else|if not\b")
_RELATIVE = re.compile(
    r"(?i)\bby \d|\b(?:half|halve|double|twice|triple)\b|\bas \w+ as\b|\d\S* (?:\w+ )?\w{3,}er\b"
    r"|\d (?:more|less|fewer|extra)\b"
)


@dataclass(frozen=True)
class CallGrammar:
    kit: Kit
    question: str
    is_needed: Callable[[inspect.Parameter], bool]

    def of(self, names: Iterable[str], start: Iterable[str], most: int) -> str:
        """For a reply that has the lines `start`, and then calls of the tools named."""
        opening = quoted("".join(f"{line}\n" for line in ["```python", *start]))
        body = rf'(call "\n"){{1,{most}}}'
        rules = f"call ::= {' | '.join(map(self._call, names))}"
        # A small model does not look at the state, so the code has to.
        if readings := self._readings:
            rules += f"\nreading ::= {' | '.join(map(self._call, readings))}"
            if _CONDITIONAL.match(self.question):
                body = f'"if " reading " " ([<>] "="? | "==") " " float {_BRANCH}'
                body += f' "else" {_BRANCH}' * bool(_OTHERWISE.search(self.question))
        return f'root ::= {opening} {body} "```"\n{rules}{_VALUES}'

    @property
    def _readings(self) -> list[str]:
        return [name for name, tool in self.kit.tools.items() if tool.gives_number]

    def _call(self, name: str) -> str:
        tool = self.kit.tools[name]
        parameters = sorted(tool.parameters, key=lambda p: p.default is not p.empty)
        sets = tool.acts and re.search(r"\bset_", name)
        adjusts = sets and self._readings and _RELATIVE.search(self.question)

        def written(parameter: inspect.Parameter, lead: str) -> str:
            value = _value(parameter.annotation)
            if adjusts and value in ("int", "float"):
                value = 'reading (" " [-+*/] " " float)?'
            return f"{quoted(f'{lead}{parameter.name}=')} {value}"

        def starting_at(first: int) -> str:
            rest = (
                f"({written(p, ', ')}){'' if self.is_needed(p) else '?'}"
                for p in parameters[first + 1 :]
            )
            return " ".join([written(parameters[first], ""), *rest])

        if parameters and self.is_needed(parameters[0]):
            arguments = starting_at(0)
        else:
            choices = " | ".join(map(starting_at, range(len(parameters))))
            arguments = f"({choices})?" if parameters else ""
        return f'{quoted(f"{name}(")} {arguments} ")"'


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
