"""The options of a question: one table for parsing, help and completion."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from cave_magic.errors import UsageError, did_you_mean


@dataclass(frozen=True)
class Option:
    flags: tuple[str, ...]
    keyword: str
    """The argument of `Agent.run` that it sets."""
    help: str
    metavar: str = ""
    choices: tuple[str, ...] = ()
    convert: Callable[[str], object] = str
    """Raises ValueError for a value that is not what `expects` says."""
    expects: str = "a value"
    constant: object = None
    """Makes it a switch, which takes no value."""
    names_variables: bool = False
    repeats: bool = False
    """Its values gather in a list."""

    @property
    def usage(self) -> str:
        return f"{', '.join(self.flags)} {self.metavar or '|'.join(self.choices)}".strip()

    def read(self, flag: str, text: str) -> object:
        if self.choices and text not in self.choices:
            hint = did_you_mean(text, self.choices) if text else ""
            raise UsageError(f"{flag} takes one of: {', '.join(self.choices)}.{hint}")
        if not text:
            raise UsageError(f"{flag} needs {self.expects}: {self.usage}")
        try:
            return self.convert(text)
        except ValueError:
            raise UsageError(f"{flag} needs {self.expects}, not {text!r}.") from None


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        if not 0 < (number := kind(text)) < math.inf:
            raise ValueError(text)
        return number

    return convert


def _names(text: str) -> list[str]:
    if not (names := re.findall(r"[^\s,@]+", text)):
        raise ValueError(text)
    return names


OPTIONS = (
    Option(("-m", "--model"), "model", "The model for this cell", "SPEC", expects="a model"),
    Option(
        ("--approve",),
        "approve",
        "Which steps run unasked: none, those that are safe, or all",
        choices=("ask", "safe", "all"),
    ),
    Option(("-y",), "approve", "The same as --approve safe", constant="safe"),
    Option(("--into",), "into", "Bind the answer to a variable", "NAME", expects="a name"),
    Option(
        ("--with",),
        "only",
        "The model sees and may use only these variables",
        "A,B",
        convert=_names,
        expects="variable names",
        names_variables=True,
    ),
    Option(
        ("--privacy",),
        "privacy",
        "schema sends names, types and shapes, and no value",
        choices=("values", "schema"),
    ),
    Option(
        ("--check",),
        "check",
        "Must be true before the run counts as done. May repeat",
        "EXPR",
        expects="an expression",
        repeats=True,
    ),
    Option(("--as",), "role", "Answer as a named role", "ROLE", expects="a role"),
    Option(
        ("--fresh",), "fresh", "Ask the model, though approved code is on record", constant=True
    ),
    Option(
        ("--max-steps",),
        "max_steps",
        "Limit on the steps of this run",
        "N",
        convert=positive(int),
        expects="a whole number above 0",
    ),
    Option(
        ("--timeout",),
        "timeout",
        "Limit on the time of each step",
        "SECONDS",
        convert=positive(float),
        expects="a number of seconds above 0",
    ),
)


def by_flag(options: Sequence[Option]) -> dict[str, Option]:
    return {flag: option for option in options for flag in option.flags}


BY_FLAG = by_flag(OPTIONS)

# Long dashes too: an editor's "smart" dash must not turn an option into part of the question.
_FLAG = re.compile(r"([-–—]{1,2}[A-Za-z][^\s=]*)(=?)\s*")
_VALUE = re.compile(r"""(?:"([^"]*)"|'([^']*)'|((?!--?[A-Za-z])(?:\s*,\s*(?!-)|\S)+))?\s*""")
# Unquoted, it goes on to the next option: `--check n > 0` must not check `n` and ask "> 0".
_NEXT = r"(?=\s+(?:--[a-z]{2}|-[my]\b)|\s*$)"
_EXPRESSION = re.compile(
    rf"""(?:"([^"]*)"|'([^']*)')(?={_NEXT}|\s+(?!in\b|not\b)[\w@])\s*|(.*?){_NEXT}\s*""", re.DOTALL
)
# Not shlex: a path may hold backslashes, spaces or an apostrophe, and needs no quotes for that.
_SUBJECT = re.compile(r"""(?:"([^"]*)"|'([^']*)'|(.*?)(?=\s+[-–—]{1,2}[A-Za-z]|$))\s*""", re.DOTALL)


def parse(line: str) -> tuple[dict[str, Any], str]:
    """Split a magic's line into arguments for `Agent.run` and the text after them, as typed."""
    arguments: dict[str, Any] = {}
    rest = take_options(line.strip(), BY_FLAG, arguments)
    # Taken for text, a late `--privacy schema` would send the values that it was to hold back.
    for word in rest.split():
        if (flag := word.partition("=")[0]) in BY_FLAG:
            raise UsageError(f"Put {flag} before the question, or the question on the next line.")
        if re.match(r"(--|[–—])[A-Za-z]", flag):
            raise _unknown(flag, BY_FLAG)
    return arguments, rest


def parse_command(line: str, options: Sequence[Option]) -> tuple[dict[str, Any], str]:
    """A command's options, and the one name or phrase before, after or between them."""
    arguments: dict[str, Any] = {}
    known = by_flag(options)
    subject = _SUBJECT.match(take_options(line.strip(), known, arguments))
    assert subject  # It can match nothing.
    if extra := take_options(subject.string[subject.end() :], known, arguments):
        raise UsageError(f"{extra!r} is left over. Quote a name that holds quotes or options.")
    return arguments, subject[1] or subject[2] or subject[3] or ""


def take_options(rest: str, known: dict[str, Option], arguments: dict[str, Any]) -> str:
    while match := _FLAG.match(rest):
        flag, rest = match[1], rest[match.end() :]
        if not (option := known.get(flag)):
            raise _unknown(flag, known)
        value = option.constant
        if value is None:
            given = (_EXPRESSION if option.metavar == "EXPR" else _VALUE).match(rest)
            assert given  # It can match nothing.
            value = option.read(flag, given[1] or given[2] or given[3] or "")
            rest = rest[given.end() :]
        elif match[2]:
            raise UsageError(f"{flag} takes no value.")
        if option.repeats:
            arguments.setdefault(option.keyword, []).append(value)
        elif arguments.setdefault(option.keyword, value) != value:
            raise UsageError(f"{flag} contradicts an earlier option.")
    return rest


def _unknown(flag: str, known: Collection[str]) -> UsageError:
    hint = did_you_mean(flag, known) or " `%cave help` lists the options."
    return UsageError(f"Unknown option {flag}.{hint}")
