"""Where skills are. This runs before every question, so an empty place costs one system call."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cave_magic.skills.skill import Origin

_FOLDERS = (".agents/skills", ".cave/skills", ".claude/skills")
_ENTRY_POINTS = "cave_magic.skills"


def skill_files(project: str, user: str) -> Iterator[tuple[str, Origin]]:
    """Every SKILL.md. Of two skills with one name, the earlier wins."""
    roots: list[tuple[str, Origin]] = [(project, "project"), (user, "user")]
    for root, origin in roots[project == user :]:
        for folder in _FOLDERS:
            yield from ((path, origin) for path in _skills_in(os.path.join(root, folder)))
    for folder in package_folders():
        origin = "project" if project != user and _is_projects(folder, project) else "package"
        yield from ((path, origin) for path in _own_file(folder) or _skills_in(folder))


def package_folders() -> list[str]:
    return [each for place in sys.path if (at := stamp(place)) for each in _offered(place, at)]


def stamp(path: str) -> tuple[int, ...] | None:
    """Changes whenever the file does. Its size comes last. None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _is_projects(folder: str, project: str) -> bool:
    """A project that is on `sys.path` can declare entry points, or shadow a package that does."""
    # A link inside the project is its own, wherever it leads.
    places = [place.resolve() for place in (Path(folder), *Path(folder).absolute().parents)]
    installed = (*site.getsitepackages(), site.getusersitepackages())
    return Path(project) in places and not any(Path(each).resolve() in places for each in installed)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _own_file(folder: str) -> list[str]:
    names = sorted(name for name in _names(folder) if name.lower() == "skill.md")
    # Reading a pipe or a device would never end.
    return list(filter(os.path.isfile, (os.path.join(folder, name) for name in names)))[:1]


def _skills_in(folder: str) -> list[str]:
    return [path for each in sorted(_names(folder)) for path in _own_file(f"{folder}/{each}")]


@lru_cache(maxsize=256)
def _offered(place: str, at: tuple[int, ...]) -> tuple[str, ...]:
    """`entry_points()` parses every installed package's metadata, which takes far longer."""
    folders: list[str] = []
    for name in sorted(n for n in _names(place) if n.endswith((".dist-info", ".egg-info"))):
        try:
            with open(os.path.join(place, name, "entry_points.txt"), "rb") as file:
                declared = _ENTRY_POINTS.encode() in file.read()
        except OSError:
            continue
        if declared:
            from importlib.metadata import Distribution

            with suppress(Exception):  # Another package's broken metadata must not stop an answer.
                points = Distribution.at(Path(place, name)).entry_points.select(group=_ENTRY_POINTS)
                folders += [path for point in points for path in _package_paths(point.module)]
    return tuple(folders)


def _package_paths(module: str) -> list[str]:
    """Found without importing it, since discovery runs no code."""
    from importlib.util import find_spec

    top, *rest = module.split(".")
    spec = find_spec(top)
    return [os.path.join(at, *rest) for at in (spec and spec.submodule_search_locations) or ()]
