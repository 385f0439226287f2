"""Which skills a question names, and what a model is told of the others within a budget."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from cave_magic.messages import estimate_tokens
from cave_magic.skills.skill import DESCRIPTION_CHARACTERS, Skill

_MOST_LIKELY = 3
_STEM = 6


def pointer(name: str) -> str:
    """A pattern for `@name`. Only ASCII ends a name: some scripts have no spaces."""
    return rf"(?<![a-zA-Z0-9_@])@{re.escape(name)}(?![a-zA-Z0-9_-])"


def named(question: str, names: Iterable[str], variables: Collection[str]) -> list[str]:
    """A one-word name may be an ordinary word, so it needs an `@` or the word `skill`."""

    def is_named(name: str) -> bool:
        bare = rf"(?<![a-z0-9_./-]){re.escape(name)}(?![a-z0-9_/-]|\.\w)"
        forms = [rf"{bare}\W+skill\b", rf"\bskill\W+{bare}"]
        if name not in variables:
            forms += [pointer(name), *[bare] * ("-" in name)]
        return bool(re.search("|".join(forms), question, re.IGNORECASE))

    lowered = question.lower()
    return [name for name in names if name.lower() in lowered and is_named(name)]


def lines(skills: Sequence[Skill], question: str, budget: int) -> list[str]:
    """Every description, if they fit. Otherwise the likeliest ones, and the names of the rest."""
    whole = [f"- {each.name}: {each.description[:DESCRIPTION_CHARACTERS]}" for each in skills]
    if sum(map(_cost, whole)) <= budget:
        return whole
    asked = _stems(question)
    spread = Counter(stem for line in whole for stem in _stems(line) & asked)
    scores = {line: sum(1 / spread[stem] for stem in _stems(line) & asked) for line in whole}
    likely = sorted(filter(scores.__getitem__, whole), key=lambda line: -scores[line])
    share = budget // 2
    # Cut by characters, of which a token has three or more in most text.
    described = _take([line[: share * 2] for line in likely[:_MOST_LIKELY]], share)
    names = _take([each.name for each in skills], share - 20)
    more = f" and {len(skills) - len(names)} more" if len(names) < len(skills) else ""
    return [f"By name: {', '.join(names)}{more}", *described]


def _take(items: Iterable[str], budget: int) -> list[str]:
    return [item for item in items if (budget := budget - _cost(item)) >= 0]


@lru_cache(maxsize=4096)
def _cost(text: str) -> int:
    return estimate_tokens(text) + 1


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    words = re.findall(r"[\u3040-\u9fff]|[^\W_]{3,}", text.casefold())
    return frozenset(word.removesuffix("s")[:_STEM] for word in words)
