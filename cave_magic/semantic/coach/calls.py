"""Where the namespace is a box of tools: which calls a request needs, and which it does not."""

import ast
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cave_magic.semantic.coach.call_grammar import CallGrammar
from cave_magic.semantic.coach.senses import FILLER
from cave_magic.semantic.coach.sequels import is_elliptical
from cave_magic.semantic.coach.tools import Kit, kit_of
from cave_magic.semantic.coach.wording import stem, words
from cave_magic.semantic.history import Exchange

_EXAMPLE = (
    "An example with other functions: get the 3-day forecast for Oslo and for Lima, "
    "and raise the price of A7 by 5%.",
    'forecast(city="Oslo", days=3)\nforecast(city="Lima", days=3)\nreprice(item="A7", rate=0.05)',
)
_SWITCHES = {"include", "allow", "with", "use", "show", "enable", "flag"}
_SEVERAL_TASKS = re.compile(
    r"(?i)\b(?:also|then|after that|additionally|finally|lastly)\b|[?.,] and\b"
)
_GIVEN = re.compile(r"""(?<![\w.^/])\d+(?:,\d{3})*(?:\.\d+)?(?![\w^'])|(?<=\s)'[^']{2,40}'(?!\w)""")
_REPEATS = re.compile(
    r"(?i)\b(?:twice|\w+ times|once more)\b|\b(?:and|then)\b.*\b(?:again|another)\b"
)
_LOOKS = re.compile(
    r"(?i)(?:^|[.,] |then )(?:get|give me|check|look|find|read|tell|show|report)\b|\?"
)
_MANY = re.compile(r"(?i)\b(?:all|both|each|every\w*|move|swap)\b")
_MOST_CALLS = 8
_CLAUSES = re.compile(r",? and (?:then )?|, (?:then )?|[.;] (?:Then )?| then ")
_ENQUIRY = re.compile(
    r"(?i)\s*(?:what|which|who|when|where|how|is|are|does|show|list|tell)\b"
    r"|.*\b(?:(?:every|each|all) \w+ (?:that|with|whose)|most|least|the \w+est)\b"
)


@dataclass(frozen=True)
class Toolbox:
    """The user's tools, and one request to be met with them."""

    kit: Kit
    question: str
    likewise: str = ""
    """The request that this one varies, as in `Do the same for tea`."""
    kept: tuple[str, ...] = ()
    """Calls that the reply starts with."""
    wanted: tuple[str, ...] = ()
    """The only functions that it may go on to call, if any are named."""
    skipped: frozenset[str] = frozenset()
    """Optional arguments that it has to give."""

    @classmethod
    def of(
        cls, variables: Mapping[str, object], question: str, last: Exchange | None
    ) -> Toolbox | None:
        """If there is nothing but tools and their state, and they suit the question."""
        kit = kit_of(variables)
        # What an object holds can be searched in more ways than a grammar could list.
        if not kit or (kit.fields and _ENQUIRY.match(question)):
            return None
        likewise = last.question if last and is_elliptical(question) else ""
        box = cls(kit, question, likewise)
        keys = {key for keys in kit.collections.values() for key in keys}
        held = _telling(" ".join([*kit.fields, *keys]))
        spoken = box._spoken_of(question) or held & _telling(question)
        spoken = spoken or keys.intersection(re.findall(r"\w+", question))
        goes_on = last and any(f"{name}(" in last.reply for name in kit.tools)
        return box if spoken or goes_on else None

    def examples(self) -> list[tuple[str, str]]:
        return [] if self.kit.fields else [_EXAMPLE]

    def grammar(self) -> str:
        grammar = CallGrammar(self.kit, f"{self.question} {self.likewise}", self._is_needed)
        return grammar.of(self.wanted or self._fitting(), self.kept, self._most_calls())

    def _most_calls(self) -> int:
        """One for each clause. Left free, a small model goes on to change what nobody named."""
        if not self.kit.fields or _MANY.search(self.question) or _REPEATS.search(self.question):
            return _MOST_CALLS
        return min(len(_CLAUSES.split(self.question)), _MOST_CALLS)

    def _fitting(self) -> list[str]:
        """Asked to change an object, a small model often just reads from it."""
        tools = self.kit.tools
        changes = self.kit.fields and not _LOOKS.search(self.question)
        return [name for name in tools if not (changes and tools[name].only_reads)] or [*tools]

    def faults(self, code: str) -> list[str]:
        """What the calls add to the request, and what they leave out."""
        return [
            *(f"Nothing asks for {name}()." for name in self._unasked(code)),
            *(f"It leaves out {name}()." for name in self._forgotten(code)),
            *(f"It leaves out {given}." for given in self._unused(code)),
        ]

    def with_room_for(self, code: str) -> Toolbox:
        """For a reply that must drop a call, add one, or spell out the arguments it skipped."""
        if self._unasked(code):
            return replace(self, wanted=tuple(self._spoken_of(self.question)))
        lines, forgotten = code.splitlines(), self._forgotten(code)
        kinds = {str if given[0] == "'" else float for given in self._unused(code)}
        skipped = {
            parameter.name
            for line in lines
            if not forgotten and (tool := self.kit.tools.get(line.partition("(")[0]))
            for parameter in tool.parameters
            if f"{parameter.name}=" not in line
            and (float if parameter.annotation is int else parameter.annotation) in kinds
        }
        if skipped:
            return replace(self, skipped=frozenset(skipped))
        return replace(self, kept=tuple(lines), wanted=tuple(forgotten))

    def afresh(self) -> Toolbox:
        return Toolbox(self.kit, self.question, self.likewise)

    def gathered(self, code: str) -> str:
        """Several calls as one list, so that the answer holds every result."""
        calls = code.splitlines()
        if not self._may_repeat:  # Small models loop.
            calls = list(dict.fromkeys(calls))
        tools = [self.kit.tools.get(call.partition("(")[0]) for call in calls]
        if len(calls) == 1 or all(tool and tool.acts for tool in tools):
            return "\n".join(calls)
        return "[\n" + "".join(f"    {call},\n" for call in calls) + "]"

    @property
    def _may_repeat(self) -> bool:
        given = _GIVEN.findall(self.question)
        return bool(_REPEATS.search(self.question)) or len(set(given)) < len(given)

    def _unused(self, code: str) -> list[str]:
        return [given for given in _GIVEN.findall(self.question) if not _holds(code, given)]

    def _forgotten(self, code: str) -> list[str]:
        """The functions named for words of the request that no call accounts for."""
        left = _telling(self.question) - _telling(code).union(*map(self._about, self._called(code)))
        enough = 1 if self._unused(code) else 2
        several = _SEVERAL_TASKS.search(self.question)
        return [n for n in self.kit.tools if several and len(_telling(n) & left) >= enough]

    def _unasked(self, code: str) -> list[str]:
        """Actions beside the ones that each clause speaks of. Small models repeat earlier ones."""
        called, spoken = self._called(code), self._spoken_of(self.question)
        clauses = filter(str.strip, _CLAUSES.split(self.question))
        if set(called).isdisjoint(spoken) or not all(map(self._spoken_of, clauses)):
            return []
        return [name for name in called if self.kit.tools[name].acts and name not in spoken]

    def _called(self, code: str) -> list[str]:
        return [name for name in self.kit.tools if f"\n{name}(" in f"\n{code}"]

    def _spoken_of(self, text: str) -> list[str]:
        return [name for name in self.kit.tools if self._about(name) & _telling(text)]

    def _about(self, name: str) -> set[str]:
        return _telling(f"{name} {self.kit.tools[name].doc}")

    def _is_needed(self, parameter: inspect.Parameter) -> bool:
        """So is a switch that the request names, which small models tend to skip."""
        named = _telling(parameter.name) - set(map(stem, _SWITCHES))
        spoken = parameter.annotation is bool and bool(named) and named <= _telling(self.question)
        return parameter.default is parameter.empty or spoken or parameter.name in self.skipped


def are_calls(body: list[ast.stmt]) -> bool:
    return all(isinstance(line, ast.Expr) and line.lineno == line.end_lineno for line in body)


def _holds(code: str, given: str) -> bool:
    """A number may have been scaled, as 5% is to 0.05."""
    if not given[0].isdigit():
        return set(words(given)) <= set(words(code))
    digits = re.sub(r"\D", "", given).strip("0")
    return digits in re.sub(r"[.,]", "", code)


def _telling(text: str) -> set[str]:
    return {stem(word) for word in words(text) if len(word) > 3 and word not in FILLER}
