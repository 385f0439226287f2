"""Results as Markdown tables."""

from collections.abc import Iterable
from statistics import mean
from typing import Any

Results = list[dict[str, Any]]


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:.2f}" if theirs else "–"


def report(results: Results) -> str:
    latest = list({(result["system"], result["id"]): result for result in results}.values())
    sections = []
    for name, of_set in _grouped(latest, "set").items():
        systems = _grouped(of_set, "system")
        sections += [f"## {name}, with {of_set[0]['model']}", _totals(systems), _kinds(systems)]
        if "cave_magic" in systems and len(systems) > 1:
            sections.append(_ratios(systems))
    return "\n\n".join(sections)


def _grouped(results: Results, key: str) -> dict[str, Results]:
    groups: dict[str, Results] = {}
    for result in results:
        groups.setdefault(result[key], []).append(result)
    return groups


def _means(results: Results) -> list[float]:
    """Errors, calls, tokens, uncached tokens and seconds, a question."""
    figures = [
        (not r["right"], r["calls"], r["tokens"], r["tokens"] - r["cached_tokens"], r["seconds"])
        for r in results
    ]
    return [mean(column) for column in zip(*figures, strict=True)]


def _right(results: Results) -> str:
    right = sum(result["right"] for result in results)
    return f"{right} of {len(results)} ({right / len(results):.0%})"


def _totals(systems: dict[str, Results]) -> str:
    forms = (".2f", ",.0f", ",.0f", ".1f")
    return table(
        ["A question", "Right", "Calls", "Tokens", "Uncached tokens", "Seconds"],
        ([name, _right(rs), *map(format, _means(rs)[1:], forms)] for name, rs in systems.items()),
    )


def _kinds(systems: dict[str, Results]) -> str:
    def entry(results: Results) -> str:
        return f"{_right(results)}; {_means(results)[2]:,.0f}" if results else "–"

    groups = [_grouped(results, "kind") for results in systems.values()]
    kinds = dict.fromkeys(kind for group in groups for kind in group)
    rows = ([kind, *(entry(group.get(kind, [])) for group in groups)] for kind in kinds)
    return table(["Right; tokens", *systems], rows)


def _ratios(systems: dict[str, Results]) -> str:
    """Each over the questions that both were asked."""
    ours = {result["id"]: result for result in systems["cave_magic"]}
    rows = []
    for name, results in systems.items():
        theirs = [result for result in results if result["id"] in ours]
        if theirs and name != "cave_magic":
            mine = [ours[result["id"]] for result in theirs]
            rows.append([name, str(len(theirs)), *map(ratio, _means(mine), _means(theirs))])
    header = ["cave_magic ÷", "Questions", "Errors", "Calls", "Tokens", "Uncached", "Seconds"]
    return table(header, rows)
