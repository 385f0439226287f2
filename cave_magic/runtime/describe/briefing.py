"""Tells a model what it does not know yet about the variables, within a budget."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from cave_magic.messages import Privacy
from cave_magic.runtime.describe.fingerprints import Fingerprint, fingerprint
from cave_magic.runtime.describe.fitting import (
    clip,
    cost,
    fit,
    part_line,
    parts_of,
    take,
)
from cave_magic.runtime.describe.frames import as_frame
from cave_magic.runtime.describe.labels import Labels
from cave_magic.runtime.describe.literals import count, is_scalar
from cave_magic.runtime.describe.objects import import_text, outline
from cave_magic.runtime.describe.relevance import Question
from cave_magic.runtime.describe.view import Outline, Parts, View, identifier, label_text

_MOST_UNASKED = 8
"""Variables that are described in full although the question does not name them."""
_UNASKED_TOKENS = 160
_LEAST_DETAIL_TOKENS = 60
_CLOSING_TOKENS = 16
_POINTED, _NAMED, _COLUMN_NAMED, _TABULAR, _OTHER = range(5)


@dataclass(frozen=True)
class Told:
    """What the model knows of one variable. It also spares describing an unchanged one again."""

    identity: int
    privacy: Privacy
    head: str = ""
    """Empty if the variable was only counted among those left out."""
    state: Fingerprint | None = None
    lines: Mapping[str, str] | None = None
    """None if it was only listed."""
    labels: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class Briefing:
    text: str
    told: dict[str, Told]


@dataclass
class _Variable:
    name: str
    value: object
    outline: Outline
    before: Told | None
    question: Question
    change: str = ""
    lines: list[str] = field(default_factory=list)

    @cached_property
    def parts(self) -> Parts:
        return parts_of(self.outline)

    @cached_property
    def state(self) -> Fingerprint:
        return fingerprint(self.value)

    @cached_property
    def rank(self) -> int:
        if self.name in self.question.pointed:
            return _POINTED
        if self.question.names(self.name) and (len(self.name) > 1 or self.name not in "aI"):
            return _NAMED
        if not self.outline.tabular:
            return _OTHER
        frame = as_frame(self.value)
        return _COLUMN_NAMED if frame and self.question.favourites(frame.labels()) else _TABULAR

    @property
    def head_line(self) -> str:
        change = f" ({self.change})" if self.change else ""
        return f"{identifier(self.name)}{change}: {self.outline.head}"


def brief(
    variables: Mapping[str, object],
    question: str,
    *,
    told: Mapping[str, Told],
    touched: Collection[str],
    privacy: Privacy,
    labels: Labels,
    budget: int,
) -> Briefing:
    """`told` is the last briefing's, and `touched` names what may have changed in place since."""
    asked, view = Question(question), labels.view(privacy)
    if privacy == "schema":
        told = {name: record for name, record in told.items() if record.privacy == "schema"}
        variables = {
            name: value
            for name, value in variables.items()
            if labels.permits_variable(name, value) or asked.spells(name) or name in told
        }
    now: dict[str, Told] = {}
    imports: list[str] = []
    news: list[_Variable] = []
    for name, value in variables.items():
        before = told.get(name)
        if name not in asked.pointed and (text := import_text(name, value)):
            now[name] = Told(id(value), privacy, text)
            if before is None or before.identity != id(value):
                imports.append(text)
            continue
        variable = _Variable(name, value, outline(name, value, view), before, asked)
        variable.change = _change(variable, name in touched, privacy, first=not told)
        if before and not variable.change and not _wants_more(variable, before, privacy):
            now[name] = before
        else:
            news.append(variable)

    deleted = [identifier(name) for name in told if name not in variables and told[name].head]
    opening = _listing("Deleted", deleted, budget // 6) + _listing("Imported", imports, budget // 5)
    lines = _write(news, now, view, privacy, budget - cost(opening))
    return Briefing(clip("\n".join(opening + lines), budget), now)


def describe(name: str, value: object, *, privacy: Privacy, labels: Labels, budget: int) -> str:
    """One variable in full."""
    view = labels.view(privacy)
    shown = view.values or labels.permits_variable(name, value)
    title = identifier(name) if shown else "(private name)"
    return in_full(f"{title}: ", outline(name, value, view), view, budget)


def in_full(lead: str, described: Outline, view: View, budget: int) -> str:
    head = lead + described.head
    detail = fit(parts_of(described), view, (), budget - cost([head]), {})
    return clip("\n".join([head, *detail.lines]), budget)


def _listing(title: str, items: list[str], budget: int) -> list[str]:
    shown = take(items, budget - _CLOSING_TOKENS // 2)
    more = [f"{len(items) - len(shown)} more"] * (len(shown) < len(items))
    return [f"{title}: {', '.join(shown + more)}"] if items else []


def _change(variable: _Variable, touched: bool, privacy: Privacy, *, first: bool) -> str:
    before = variable.before
    if before is None:
        return "" if first else "new"
    if not before.head:
        return ""
    same_head = before.head == variable.outline.head or before.privacy != privacy
    same = same_head and (before.state is None or before.state.digest == variable.state.digest)
    if is_scalar(variable.value):
        return "" if same else "rebound"
    if before.identity != id(variable.value):
        return "rebound"
    if not same:
        return "changed in place"
    return "may have changed" if touched and not (before.state and before.state.exact) else ""


def _wants_more(variable: _Variable, before: Told, privacy: Privacy) -> bool:
    """Whether there is something to add about a variable that has not changed."""
    if before.head and before.privacy != privacy:
        return before.head != variable.outline.head or before.lines is not None
    if not before.head or before.lines is None:
        asked = variable.rank <= _COLUMN_NAMED
        return asked and (not before.head or variable.outline.parts is not None)
    return bool(_newly_named(variable, before))


def _newly_named(variable: _Variable, before: Told) -> list[int]:
    known = before.lines or {}
    named = variable.question.favourites(before.labels)
    return [i for i in named if label_text(before.labels[i]) not in known]


def _write(
    news: list[_Variable], now: dict[str, Told], view: View, privacy: Privacy, budget: int
) -> list[str]:
    """Spends the budget on the most relevant first, and records in `now` what was said."""
    newest_first = news[::-1]
    ranked = sorted(newest_first, key=_urgency)
    room = budget - _CLOSING_TOKENS
    heads = [cost([variable.head_line]) for variable in ranked[: budget // 4]]
    unasked = 0
    left_out: list[str] = []
    for place, variable in enumerate(ranked):
        named = variable.rank <= _NAMED
        # With too many variables to list, the end of the budget goes to bare names.
        crowded = not named and room < budget // 8 and (left_out or sum(heads[place:]) > room)
        if place >= len(heads) or crowded or (heads[place] > room and not named):
            now[variable.name] = Told(id(variable.value), privacy)
            left_out.append(identifier(variable.name))
            continue
        variable.lines = [clip(variable.head_line, max(room - 1, 0))]
        room -= cost(variable.lines)
        record = Told(id(variable.value), privacy, variable.outline.head)
        share = _share(
            variable, ranked[place + 1 :], room - min(sum(heads[place + 1 :]), budget // 4)
        )
        if variable.outline.parts is None:
            record = replace(record, state=variable.state)
        elif (share >= _LEAST_DETAIL_TOKENS or len(ranked) == 1) and (
            named or unasked < _MOST_UNASKED
        ):
            unasked += not named
            record = _add_detail(variable, record, view, share)
            room -= cost(variable.lines[1:])
        now[variable.name] = record

    lines = [line for variable in news for line in variable.lines]
    if left_out:
        names = take(left_out, min(room, budget // 5) - 2)
        listing = ", ".join(names + ["..."] * (len(names) < len(left_out)))
        lines.append(f"{count(len(left_out), 'more variable')} not shown: {listing}")
    return lines


def _urgency(variable: _Variable) -> tuple[int, bool, int, bool]:
    """After what the question names comes what the model now has a wrong idea of."""
    is_series = as_frame(variable.value) is not None
    return min(variable.rank, _TABULAR), not variable.before, variable.rank, not is_series


def _share(variable: _Variable, later: list[_Variable], room: int) -> int:
    """A wide frame must leave room for the other frames that matter as much."""
    if variable.rank == _OTHER and variable.parts.noun == "member":
        # The user's own methods are something that no model can guess.
        return min(room, max(_UNASKED_TOKENS, room // (1 + len(later))))
    if variable.rank == _OTHER:
        is_series = as_frame(variable.value) is not None
        return min(room, _UNASKED_TOKENS * (2 if is_series else 1))
    rivals = [other for other in later[:_MOST_UNASKED] if other.outline.tabular]
    equals = sum(other.rank <= max(variable.rank, _NAMED) for other in rivals)
    weight = 1 + equals + 0.25 * min(len(rivals) - equals, 2)
    return max(int(room / weight), min(room, 2 * _UNASKED_TOKENS))


def _add_detail(variable: _Variable, record: Told, view: View, budget: int) -> Told:
    parts, before = variable.parts, variable.before
    known = dict(before.lines or {}) if before and before.privacy == record.privacy else {}
    kept = tuple(
        label if _is_plain(label) else label_text(label)
        for label in parts.labels
        if view.permits(label)
    )
    first = variable.question.favourites(parts.labels)
    if before and known and not variable.change:
        fresh = {label_text(parts.labels[i]): i for i in first if view.permits(parts.labels[i])}
        fresh = {key: position for key, position in fresh.items() if key not in known}
        lines = take((part_line(parts, position) for position in fresh.values()), budget)
        variable.lines += lines
        return replace(before, lines=known | dict(zip(fresh, lines, strict=False)))

    removed: list[str] = []
    if before and known:
        old, new = set(before.labels), set(kept)
        if len(old & new) * 2 < len(old):
            known = {}
        else:
            gone = [label_text(label) for label in before.labels if label not in new]
            removed = _listing(f" {parts.noun}s removed", gone, budget // 4)
            first += [i for i, label in enumerate(parts.labels) if label not in old][:30]
    detail = fit(parts, view, first, budget - cost(removed) - 8 * bool(known), known)
    variable.lines += detail.lines + removed
    if parts.labels and known.items() & detail.known.items():
        variable.lines.append(f" other {parts.noun}s as before")
    return replace(record, state=variable.state, lines=detail.known, labels=kept)


def _is_plain(label: object) -> bool:
    """Whether keeping a label cannot keep one of the user's objects alive."""
    if type(label) is tuple:
        return all(map(_is_plain, label))
    return is_scalar(label)
