"""The skills and the AGENTS.md that are there now, and which of them the user trusts."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from cave_magic.errors import StoreError, UsageError, did_you_mean
from cave_magic.settings import home
from cave_magic.skills import places
from cave_magic.skills.skill import Origin, Skill, digest_of, files_in, read_skill, read_text

GUIDE = "AGENTS.md"
HOW_TO_TRUST = "Read first, then run `%cave skills trust`. In Python: agent.trust()."
# Trust is in a digest of every file of a project's skill, which each question checks.
_MOST_FILES = 5_000
_MOST_MEGABYTES = 500


@dataclass
class Stock:
    skills: dict[str, Skill] = field(default_factory=dict)
    """Those that may be used."""
    untrusted: dict[str, Skill] = field(default_factory=dict)
    guide: str = ""
    """The project's AGENTS.md, if it is trusted."""
    problems: list[str] = field(default_factory=list)
    """What was skipped, and why."""
    awaiting: dict[str, str] = field(default_factory=dict)
    """The name of all that is not trusted yet, by the digest of its content."""

    def get(self, name: str) -> Skill:
        if name in self.skills:
            return self.skills[name]
        if name in self.untrusted:
            folder = self.untrusted[name].folder
            raise UsageError(f"The skill in {folder} is new or has changed. {HOW_TO_TRUST}")
        raise UsageError(f"There is no skill {name}.{did_you_mean(name, self.skills)}")

    def notices(self) -> list[str]:
        names = list(self.awaiting.values())
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        waiting = f"Not used, since this folder's copy is not trusted yet: {listed}. {HOW_TO_TRUST}"
        return self.problems + [waiting] * bool(names)


class Shelf:
    def __init__(self, project: str, user_folder: Callable[[], str]) -> None:
        self._project = project
        self._user_folder = user_folder
        self._read: dict[str, tuple[object, Skill, str]] = {}
        """By path: its stamp, the skill, and its digest if it is the project's."""
        self._trusted: set[str] = set()
        places.package_folders()  # The first look is the slow one, so no question pays for it.

    def look(self) -> Stock:
        stock, seen = Stock(), set[str]()
        user = os.path.realpath(os.path.expanduser(self._user_folder()))
        for path, origin in places.skill_files(self._project, user):
            try:
                skill, digest = self._skill(path, origin)
            except UsageError as error:
                stock.problems.append(str(error))
                continue
            if digest and not self._is_trusted(digest):
                stock.untrusted.setdefault(skill.name, replace(skill, trusted=False))
                stock.awaiting[digest] = skill.name
            elif _hides(first := stock.skills.setdefault(skill.name, skill), skill):
                stock.problems.append(f"{first.path} wins over {path}, of the same name.")
            seen.add(path)
        self._read = {path: known for path, known in self._read.items() if path in seen}
        self._add_guide(stock)
        return stock

    def checked(self, name: str) -> Skill:
        """A skill that is about to be used, so it is read again, whatever its stamps say."""
        path = self.look().get(name).path
        self._read = {key: known for key, known in self._read.items() if known[1].path != path}
        return self.look().get(name)

    def trust(self, name: str | None = None) -> list[str]:
        """One thing or everything that awaits trust, as it is now. Gives their names."""
        self._read.clear()
        stock = self.look()
        chosen = {key: each for key, each in stock.awaiting.items() if name in (None, each)}
        if name and not chosen and not (name == GUIDE and stock.guide):
            stock.get(name)
        try:
            for digest in chosen:
                _record(digest).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                _record(digest).touch(mode=0o600)
        except OSError as error:
            raise StoreError(f"Could not write {error.filename}: {error.strerror}.") from None
        return list(chosen.values())

    def _skill(self, path: str, origin: Origin) -> tuple[Skill, str]:
        folder = os.path.dirname(path)
        bundled = list(islice(files_in(folder), _MOST_FILES + 1)) if origin == "project" else []
        stamp = {file: places.stamp(file) for file in [path, *(f"{folder}/{n}" for n in bundled)]}
        if path not in self._read or self._read[path][0] != stamp:
            size = sum(each[-1] for each in stamp.values() if each)
            if len(bundled) > _MOST_FILES or size > _MOST_MEGABYTES * 10**6:
                raise UsageError(
                    f"Skipped {folder}: it holds over {_MOST_FILES:,} files or "
                    f"{_MOST_MEGABYTES} MB. Keep its data in another folder."
                )
            skill = read_skill(Path(path), origin)
            self._read[path] = stamp, skill, digest_of(skill) if origin == "project" else ""
        return self._read[path][1:]

    def _add_guide(self, stock: Stock) -> None:
        if not os.path.isfile(path := os.path.join(self._project, GUIDE)):
            return
        try:
            text = read_text(Path(path)).strip()
        except UsageError as error:
            stock.problems.append(str(error))
            return
        # A link to another project's file must not borrow that file's trust.
        link = os.fsencode(path) if os.path.islink(path) else b""
        if not text or self._is_trusted(digest := hashlib.sha256(link + text.encode()).hexdigest()):
            stock.guide = text
        else:
            stock.awaiting = {digest: GUIDE} | stock.awaiting

    def _is_trusted(self, digest: str) -> bool:
        if digest not in self._trusted and os.path.exists(_record(digest)):
            self._trusted.add(digest)
        return digest in self._trusted


def _hides(first: Skill, other: Skill) -> bool:
    """A mere copy is no news, since installers put one skill into several folders of a place."""
    return replace(other, path=first.path) != first


def _record(digest: str) -> Path:
    return home() / "trusted" / digest
