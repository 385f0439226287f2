"""A grammar for a second try: the form of a worked example, with every choice in it left open."""

import json
import re

from cave_magic.semantic.coach.reading import Reading
from cave_magic.semantic.coach.roles import literal

_CHOICES = {
    "text": r'"(?:[^"\\]|\\.)*"',
    "number": r"(?<![\w.])\d+(?:\.\d+)?",
    "aggregate": r"(?<=\.)(?:mean|sum|median|std|var|max|min)(?=\(\))",
    "which": r"idxm(?:ax|in)",
    "several": r"n(?:larg|small)est",
    "sign": r"(?<= )[<>]=?(?= )",
    "name": r"^(?:subset|both|figures)\b",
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


def grammar(codes: list[str], reading: Reading) -> str:
    columns = [column for table in reading.tables.values() for column in table.columns]
    kinds = {literal(column.label): column.kind in ("integer", "float") for column in columns}
    named = {literal(mention.column.label) for mention in reading.columns + reading.values}

    def opened(code: str) -> str:
        parts, position = [], 0
        for choice in _CHOICE.finditer(code):
            parts.append(quoted(code[position : choice.start()]))
            position, label = choice.end(), choice.group()
            if label in kinds:
                alike = [each for each in kinds if kinds[each] == kinds[label]]
                allowed = [label] if label in named else alike
                parts.append(f"({' | '.join(map(quoted, allowed))})")
            else:
                parts.append(choice.lastgroup or "")
        return " ".join([*parts, quoted(code[position:])])

    return f'root ::= "```python\\n" ({" | ".join(map(opened, codes))}) "\\n```"{_RULES}'
