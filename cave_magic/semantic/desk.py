"""What joins a question besides the variables: AGENTS.md, skills and memories."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cave_magic.errors import StoreError, UsageError
from cave_magic.events import Notice
from cave_magic.messages import estimate_tokens
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic import memories, prompt
from cave_magic.semantic.conversation import Conversation
from cave_magic.semantic.history import Clearance
from cave_magic.semantic.memories import Memories
from cave_magic.semantic.observation import opening
from cave_magic.semantic.plan import Plan
from cave_magic.skills import Skill, catalogue
from cave_magic.skills.shelf import GUIDE
from cave_magic.skills.skill import INJECTION, bundled_files

if TYPE_CHECKING:
    from cave_magic.store.memory import Entry

Share = Callable[[int, int], int]
"""From the most tokens, and the number of such parts in a window, to a budget."""

_GUIDE = 8_000, 8
_CATALOGUE = 2_000, 16
_SKILLS = 24_000, 4
_PINNED = 4_000, 8
_RECALLED = 1_000, 10
_FETCHED = 6_000, 6
_TAUGHT = "fact", "note", "document", "relation"
_MOST_RECALLED = 5
_MOST_OF_OUR_OWN = 2
_MOST_LISTED = 8
_MOST_FILES = 30
_REMEMBER = re.compile(r"\b(remember|memori[sz]e)\b", re.IGNORECASE)
_FORGET = re.compile(r"\bforget\b", re.IGNORECASE)
_HOW_TO_REMEMBER = "To keep something beyond this conversation, use `%cave remember`."


@dataclass
class Desk:
    """One run's. Each text is given once for each prefix."""

    plan: Plan
    conversation: Conversation
    memories: Memories
    workspace: Workspace
    small: bool = False
    """A small model only writes one block of code, so it is offered no calls."""
    skills: dict[str, Skill] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)
    _listed: set[str] = field(default_factory=set)
    _notices: list[str] = field(default_factory=list)
    _requested: list[Callable[[int], str]] = field(default_factory=list)
    _found: tuple[list[Entry], list[Entry]] | None = None

    def __post_init__(self) -> None:
        self.skills = dict(self.plan.stock.skills)

    def is_outdated(self) -> bool:
        """Whether the prefix holds an AGENTS.md or a skill that has since changed or gone."""
        now = {f"skill {name}": each.body for name, each in self.skills.items()}
        now[GUIDE] = self.plan.stock.guide
        return any(
            now.get(what) != content
            for what, content in self.conversation.history.shown
            if what == GUIDE or what.startswith("skill ")
        )

    def standing(self, share: Share) -> list[str]:
        """What holds for every question."""
        if self.plan.task == "play":
            return []
        active = [self.skills[name] for name in self.conversation.skills if name in self.skills]
        guide = self.plan.stock.guide
        self._list("Using", [GUIDE] * bool(guide) + [f"the skill {each.name}" for each in active])
        texts = [self._guide(guide, share(*_GUIDE))] if guide and self._is_new(GUIDE, guide) else []
        if self.skills and not self.small:
            texts.append(self._catalogue(share(*_CATALOGUE)))
        for skill in active:
            if self._is_new(f"skill {skill.name}", skill.body):
                texts.append(self._skill(skill, share(*_SKILLS) // len(active)))
        return texts

    def remembered(self, share: Share) -> list[str]:
        """What is pinned, and what bears on this question."""
        if self.plan.task == "play" or not self.plan.settings.memory:
            return []
        question, first = self.plan.question, self.conversation.history.turns[:1]
        to_remember = _REMEMBER.search(question)
        if to_remember and self.small:
            self.notify(_HOW_TO_REMEMBER)
        exists = self.memories.exists
        text = self._pinned_and_relevant(share) if exists else ""
        compacted = any(turn.kind == "summary" for turn in first)
        useful = text or to_remember or (exists and (compacted or _FORGET.search(question)))
        offer = useful and not self.small and self._is_new("memory", "")
        return [prompt.MEMORY if offer else "", text]

    def requested(self, share: Share) -> list[str]:
        """What the last step asked to read, whatever the privacy level lets it print."""
        requested, self._requested = self._requested, []
        return [text(share(*_FETCHED) // len(requested)) for text in requested]

    def recall(self, query: str, **filters: Any) -> list[Entry]:
        if not (self.plan.settings.memory and self.memories.exists):
            return []
        within = self.conversation.history.id
        return self.memories.store.recall(
            query,
            conversation=within,
            role=self.plan.memory_scope,
            **{"allowed": self._is_cleared, **filters},
        )

    def show_entries(self, entries: list[Entry]) -> None:
        self._requested.append(
            lambda budget: self._entries(_within(entries, budget)) or prompt.NOTHING_RECALLED
        )

    def show_file(self, skill: Skill, name: str, text: str, start: int) -> None:
        title = f"{name or skill.path.name} of the skill {skill.name}"
        self._requested.append(
            lambda budget: f"{title}:\n{self._page(skill, name, text, start, budget)}"
        )

    def show(self, text: str) -> None:
        self._requested.append(lambda budget: text)

    def memory_changed(self) -> None:
        self._found = None

    def notify(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._notices.append(text)

    def notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return list(map(Notice, notices))

    def store(self, action: Callable[..., object], *arguments: object) -> None:
        """A memory that fails must not stand in the way of an answer."""
        try:
            action(*arguments)
        except (StoreError, UsageError) as error:
            self.notify(str(error))

    def _is_new(self, what: str, content: str) -> bool:
        shown = self.conversation.history.shown
        new = (what, content) not in shown
        shown.add((what, content))
        return new

    def _list(self, title: str, items: Iterable[str]) -> None:
        new = [item for item in dict.fromkeys(items) if item not in self._listed]
        self._listed.update(new)
        more = f" and {len(new) - _MOST_LISTED} more" if len(new) > _MOST_LISTED else ""
        if new:
            self.notify(f"{title} {', '.join(new[:_MOST_LISTED])}{more}")

    def _guide(self, guide: str, budget: int) -> str:
        whole = self.workspace.redactor.redact(guide)
        if (text := opening(whole, budget)) != whole:
            self.notify(f"Only the start of {GUIDE} fits the model's window.")
        return f"The project's {GUIDE}:\n{text}"

    def _catalogue(self, budget: int) -> str:
        lines = catalogue.lines(list(self.skills.values()), self.plan.question, budget)
        if not (lines := [line for line in lines if self._is_new("catalogue", line)]):
            return ""
        return "\n".join([prompt.SKILLS if self._is_new("skills", "") else "Skills:", *lines])

    def _skill(self, skill: Skill, budget: int) -> str:
        files = [name for name in bundled_files(skill.folder) if name != skill.path.name]
        listed = ", ".join([name for name in files if name != INJECTION][:_MOST_FILES])
        ending = prompt.skill_files(skill.name, opening(listed, budget // 4)) if listed else ""
        ending = "" if self.small else ending
        body = self._page(skill, "", skill.body, 0, budget - estimate_tokens(ending))
        title = f"The skill {skill.name} is active. Follow it where it applies:"
        return f"{title}\n{body}\n{ending}".strip()

    def _page(self, skill: Skill, name: str, text: str, start: int, budget: int) -> str:
        rest = self.workspace.redactor.redact(text)[start:]
        if (page := opening(rest, budget)) == rest:
            return page
        if self.small:
            self.notify(f"Only the start of the skill {skill.name} fits the model's window.")
            return page
        return f"{page}\n{prompt.goes_on(skill.name, name, start + len(page))}"

    def _pinned_and_relevant(self, share: Share) -> str:
        pinned, relevant = self._found = self._found or self._look_up()
        parts = [piece for entry in pinned for piece in _whole_or_pieces(entry, share(*_PINNED))]
        chosen = _within(parts, share(*_PINNED))
        if len(chosen) < len(parts):
            self.notify("Some of what is pinned does not fit the model's window, and is left out.")
        return self._entries(chosen + _within(relevant, share(*_RECALLED)))

    def _entries(self, entries: Sequence[Entry]) -> str:
        self._list("From memory:", map(memories.label, entries))
        lines = [memories.line(each) for each in entries if self._is_new(each.id, each.text)]
        return "\n".join([prompt.RECALLED, *lines]) if lines else ""

    def _is_cleared(self, entry: Entry) -> bool:
        return self.plan.clearance.covers(Clearance.of(entry.privacy, entry.variables))

    def _look_up(self) -> tuple[list[Entry], list[Entry]]:
        history, redact = self.conversation.history, self.workspace.redactor.redact
        asked = [turn.text for turn in history.turns if turn.kind == "question"]
        # Where the questions in view have all of this one's words, older ones would only crowd.
        has_news = bool(_words(self.plan.question) - _words(" ".join(asked)))
        in_view = {memories.code_name(redact(question)) for question in asked}
        summary = "".join(turn.text for turn in history.turns[:1] if turn.kind == "summary")

        def helps(entry: Entry) -> bool:
            if entry.pinned or not self._is_cleared(entry):
                return False
            own = entry.author == "agent"
            return not own or (entry.name not in in_view and entry.text not in summary)

        # A small model would copy old code, and --fresh asks for none.
        old = [] if self.small or self.plan.fresh else ["code", *["summary"] * has_news]
        filters = {"kinds": [*_TAUGHT, *old], "allowed": helps, "limit": 2 * _MOST_RECALLED}
        pinned, found = list["Entry"](), list["Entry"]()
        scope = self.plan.memory_scope
        self.store(lambda: pinned.extend(self.memories.store.pinned(history.id, scope)))
        self.store(lambda: found.extend(self.recall(self.plan.question, **filters)))
        if not all(map(self._is_cleared, pinned)):
            self.notify("Some of what is pinned is held back by the privacy level or by --with.")
        # What the user taught goes before what the agent filed.
        own = [entry for entry in found if entry.author == "agent"][:_MOST_OF_OUR_OWN]
        taught = [entry for entry in found if entry.author != "agent"]
        return list(filter(self._is_cleared, pinned)), (taught + own)[:_MOST_RECALLED]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text.casefold()))


def _whole_or_pieces(entry: Entry, budget: int) -> list[Entry]:
    return _within([entry], budget) or memories.pieces(entry)


def _within(entries: Iterable[Entry], budget: int) -> list[Entry]:
    chosen = []
    for entry in entries:
        if (cost := estimate_tokens(memories.line(entry)) + 1) <= budget:
            budget -= cost
            chosen.append(entry)
    return chosen
