"""What a question takes over from the exchange before it."""

import ast
import re
from contextlib import suppress

from cave_magic.semantic.coach.wording import CHANGES, ideas, words
from cave_magic.semantic.history import Exchange

_REFERS_BACK = re.compile(
    r"^(?:and|now|also|then|what about|how about|same|just|only|as)\b|^which (?:is|was) the \w+\W*$"
    r"|\b(?:those|these|them|(?:that|which) one|the same|instead|again|in there)\b"
    r"|\b(?:it|they)\b(?! (?:take|get|rain|snow|is \w+est|that way))|\b(?:he|she|there\W*$)"
    r"|\bthat (?:in|into|as|by|to)\b|^(?:\S+ ){1,3}(?:its|their|his|her)\b"
    r"|\b(?:of|on|in|for|is|was|show|plot|sort|round|chart|from|does|did|at|by|to) that\b"
)
_STANDS_ALONE = re.compile(
    r"\b(?:are|is|were|was) there\W*$|\bcall it\b|\bin them\b|, .*\bit\b|\band \w+ it\b"
)
_SAME_ROWS = re.compile(r"\b(?:those|these|them|they|their|(?:that|same) (?:year|month|period))\b")


def follows_up(question: str) -> bool:
    return bool(_REFERS_BACK.search(_STANDS_ALONE.sub("", question.lower().strip())))


def is_elliptical(question: str) -> bool:
    """Whether it only varies the question before it."""
    opening = re.match(r"(?i)\s*(?:and|what about|how about|same|the same|do the same)\b", question)
    opening = opening or re.search(r"(?i)\binstead\b", question)
    return bool(opening) and not ideas(question) & {"plot", "which", "count", "share", *CHANGES}


def asks_whose_figure(question: str, last: Exchange) -> bool:
    """As `When was that?` does after `What was the peak?`"""
    points_back = bool({"that", "it", "this"} & set(words(question)[-3:]))
    return points_back and "which" in ideas(question) and not _chose(last)


def about_fit(question: str, last: Exchange) -> list[tuple[str, str]]:
    """A worked example for `Show its coefficients`, on the model that was just fitted."""
    if not (fitted := re.search(r"(?m)^(\w+) = .*\.fit\((\w+), (\w+)\)$", last.reply)):
        return []
    fit, inputs, target = fitted.groups()
    found, weights = ideas(question), f"pd.Series({fit}.coef_.ravel(), {inputs}.columns)"
    if "coefficient" in found:
        return [("Give the coefficients.", weights)]
    if "score" in found and "train" not in inputs:
        return [("Give its score.", f"{fit}.score({inputs}, {target})")]
    return []


def context(question: str, last: Exchange) -> str:
    """The words to read after the question, since it means them too."""
    whole = _SAME_ROWS.search(question.lower()) or asks_whose_figure(question, last)
    picked = _chose(last) and not re.search(r"(?i)(?:that|same) (?:year|month|period)", question)
    made_something = re.search(r"(?m)^(?!joined|figures)\S.* = ", last.reply)
    carried = last.question if whole and not (made_something or figures(last) or picked) else ""
    return f"{_referent(last)} {carried}".strip()


def figures(last: Exchange) -> str:
    """The expression that gave the last answer, if that was one figure for each group."""
    with suppress(SyntaxError):
        match ast.parse(code := last.reply.strip("`").partition("\n")[2]).body[-1:]:
            case [ast.Expr(ast.Call() as call)] if "pandas Series" in last.result[:30]:
                return ast.get_source_segment(code, call) or ""
    return ""


def _chose(last: Exchange) -> bool:
    return bool(re.search(r"idxm(?:ax|in)|mode\(", last.reply))


def _referent(last: Exchange) -> str:
    """What `it` stands for: the answer before, the column just made, or what was asked about."""
    if label := re.fullmatch(r"Result: ('.{1,60}')", last.result):
        return label[1]
    number = re.fullmatch(r"Result: (\d+)", last.result)
    keys = re.findall(r"""groupby\(["']([^"']+)["']\)|, ["']([^"']+)["']\]""", last.reply)
    if number and _chose(last):
        return f"{''.join(keys[-1]) if keys else ''} {number[1]}"
    found = re.search(r"""\[(["'][^"']{1,60}["'])\] = |== (["'][^"']{1,60}["'])""", last.reply)
    return (found[1] or found[2]) if found else ""
