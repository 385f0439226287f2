"""Grammars for code: any at all, or for a second try the form of a worked example."""

import json
import re

from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal

# Comments and blank lines cost a small model time, and lead it off into a tutorial.
_LINE = r"""
line ::= [^`#\n] [^`\n]* "\n"
"""
CODE_ONLY = rf'root ::= "```python\n" line{{1,24}} "```"{_LINE}'
# On a long task it can spend its whole reply on imports. A repair adds those that are needed.
_STATEMENT = r"""
statement ::= start [^`\n]* "\n"
start ::= [^`#\nif{] | "i" [^m`\n] | "im" [^p`\n] | "imp" [^o`\n] | "f" [^r`\n] | "fr" [^o`\n]
"""
NO_IMPORTS = rf'root ::= "```python\n" (statement | "{{" [^`\n]* "\n"){{1,24}} "```"{_STATEMENT}'
# A value has to be worked out. Left free, a small model states a label or a figure from nowhere.
_VALUE = r"""
value ::= (label " if ")? ([a-zA-Z_~-] | nested) (plain | label | nested)*
plain ::= [^,\n(){}\[\]"'`#]
nested ::= "(" inner* ")" | "[" inner* "]" | "{" inner* "}"
inner ::= plain | string | nested | ","
string ::= "\"" [^"\n]* "\"" | "'" [^'\n]* "'"
"""
_CHOICES = {
    "text": r'"(?:[^"\\]|\\.)*"',
    "number": r"(?<![\w.])\d+(?:\.\d+)?",
    "aggregate": r"(?<=\.)(?:mean|sum|median|std|var|max|min)(?=\(\))",
    "which": r"idxm(?:ax|in)",
    "several": r"n(?:larg|small)est",
    "sign": r"(?<= )[<>]=?(?= )",
    "name": r"\A(?:subset|figures)(?= = .*\Z)|^both",
}
_CHOICE = re.compile("|".join(f"(?P<{name}>{form})" for name, form in _CHOICES.items()), re.M)
_RULES = r"""
text ::= "\"" [^"\\\n]{1,80} "\""
number ::= "-"? [0-9]{1,12} ("." [0-9]{1,8})?
aggregate ::= "mean" | "sum" | "median" | "std" | "var" | "max" | "min"
which ::= "idxmax" | "idxmin"
several ::= "nlargest" | "nsmallest"
sign ::= ("<" | ">") "="?
name ::= [a-zA-Z_] [a-zA-Z0-9_]{0,30}
"""


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def keyed(reading: Reading, example: str = "") -> str:
    """Code that ends in a dict with the keys asked for. It starts like the example, if given."""
    entries = ' ", " '.join(f"{quoted(f'{literal(key)}: ')} value" for key in reading.keys)
    body = f'{_opened(_lead(example), reading)} statement{{0,12}} "{{" {entries} "}}"'
    label = "string"
    # Where the question offers labels, a small model still takes those of its example.
    if len(offered := set(reading.quotes) - {*reading.keys, *reading.by_label}) > 1:
        said = sorted(offered | set(re.findall(r"\w+", reading.question)))
        label = r'"\"" word ([ -] word){0,3} "\""'
        label += f"\nword ::= {' | '.join(map(quoted, said))}"
    rules = f"label ::= {label}{_VALUE}{_STATEMENT}{_RULES}"
    return f'root ::= "```python\\n" {body} "\\n```"\n{rules}'


def like(code: str, reading: Reading) -> str:
    """Every choice in the example is left open. A long task only has to start like it."""
    if reading.is_short:
        return f'root ::= "```python\\n" {_opened(code, reading)} "\\n```"{_RULES}'
    start = _opened(_lead(code), reading)
    return f'root ::= "```python\\n" {start} line{{1,12}} "```"{_RULES}{_LINE}'


def _lead(code: str) -> str:
    return code[: code.rfind("\n") + 1]


def _opened(code: str, reading: Reading) -> str:
    columns = [column for table in reading.tables.values() for column in table.columns]
    kinds = {literal(column.label): column.kind in ("integer", "float") for column in columns}
    spelt = [m for m in reading.columns + reading.values if m.sure or m.value]
    named = {literal(mention.column.label) for mention in spelt}
    parts, position = [], 0
    for choice in _CHOICE.finditer(code):
        parts.append(quoted(code[position : choice.start()]))
        position, label = choice.end(), choice.group()
        if label in kinds:
            alike = [each for each in kinds if kinds[each] == kinds[label]]
            parts.append(f"({' | '.join(map(quoted, [label] if label in named else alike))})")
        else:
            parts.append(choice.lastgroup or "")
    return " ".join([*parts, quoted(code[position:])])
