"""The keys that a question wants its answer under, as in `a dict with the keys low and high`."""

import re

_NAME = r"""(?:"[^"\n]{1,80}"|'[^'\n]{1,80}'|`[^`\n]{1,80}`|\b(?!(?:and|or|as|for|of|are)\b)\w+)"""
_LISTED = re.compile(
    rf"(?i)\b(?:dict|dictionary)\b[^.\n]{{0,30}}?(?<!as )\b(?:key|field)(s?):? \[?"
    rf"({_NAME}(?:, ?{_NAME})*(?:,? and {_NAME})?)(?=\]|[.:;?\n]|$|, | \(|\))"
)


def named_in(question: str) -> list[str]:
    found = _LISTED.search(question)
    if not found:
        return []
    names = re.findall(_NAME, found[2])
    quoted = [name[1:-1] for name in names if name[0] in "\"'`"]
    # `With keys species` speaks of a column's values, and `the key n, rounded` names one key.
    if not quoted and found[1] and not names[1:]:
        return []
    return list(dict.fromkeys(quoted or (names if found[1] else names[:1])))
