"""One skill's folder, read leniently: only what makes it unusable is an error."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cave_magic.errors import UsageError, did_you_mean

Origin = Literal["project", "user", "package"]

INJECTION = "injection.py"
DESCRIPTION_CHARACTERS = 1_024
_FRONT_MATTER = r"(?ms)\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)"
_STANDARD_NAME = r"(?=.{1,64}$)[^\W_]+(-[^\W_]+)*"
# The fast parser crashes the process on deep nesting, for which a short text has no room.
_SHORT_FRONT_MATTER = 4_000
_LONGEST_FILE = 5_000_000
_NOT_CONTENT = ("__pycache__", "node_modules")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str = field(repr=False)
    path: Path
    """Its SKILL.md."""
    origin: Origin
    trusted: bool = True
    active: bool = False

    @property
    def folder(self) -> Path:
        return self.path.parent

    def file(self, name: str) -> Path:
        """A bundled file. A path or a link that leads out of the folder is none."""
        files = {_composed(file): file for file in bundled_files(self.folder)}
        if (wanted := _composed(Path(name).as_posix())) not in files:
            raise UsageError(f"The skill {self.name} has no {name}.{did_you_mean(wanted, files)}")
        return self.folder / files[wanted]

    def injection(self) -> str | None:
        from importlib.util import decode_source

        if INJECTION not in bundled_files(self.folder):
            return None
        try:
            return decode_source((self.folder / INJECTION).read_bytes())
        except (OSError, SyntaxError, ValueError) as error:
            raise UsageError(f"Cannot read {self.folder / INJECTION}: {error}") from None

    def faults(self) -> list[str]:
        """Where it departs from the standard, or could not be activated. Nothing is run."""
        import ast

        found = []
        if self.name != _composed(self.folder.name):
            found.append(f"Its name differs from its folder's, {self.folder.name}.")
        if self.name != self.name.lower() or not re.fullmatch(_STANDARD_NAME, self.name):
            found.append("A name should be up to 64 lower-case letters, digits and hyphens.")
        if len(self.description) > DESCRIPTION_CHARACTERS:
            found.append(f"Its description is cut to {DESCRIPTION_CHARACTERS:,} characters.")
        try:
            if (source := self.injection()) is not None:
                ast.parse(source, INJECTION)
                if "__exports__" not in source:
                    found.append(f"{INJECTION} has no __exports__.")
        except (SyntaxError, ValueError, UsageError) as error:
            found.append(f"Its injection cannot run: {error}")
        return found


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_FILE + 1)
    except UnicodeDecodeError:
        raise UsageError(f"Cannot read {path}: it is not UTF-8 text.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > _LONGEST_FILE:
        raise UsageError(f"Cannot read {path}: it has over {_LONGEST_FILE:,} characters. Split it.")
    return text


def read_skill(path: Path, origin: Origin) -> Skill:
    import yaml

    if not (parts := re.match(_FRONT_MATTER, read_text(path))):
        raise UsageError(f"Skipped {path}: it has no front matter between two `---` lines.")
    # These loaders make only strings, lists and dicts, so `name: 2024` stays text.
    fast = yaml.__with_libyaml__ and len(parts[1]) <= _SHORT_FRONT_MATTER
    try:
        fields = yaml.load(parts[1], yaml.CBaseLoader if fast else yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UsageError(f"Skipped {path}: its YAML does not parse: {cause}.") from None

    def line(key: str) -> str:
        value = fields.get(key) if isinstance(fields, dict) else None
        return " ".join(value.split()) if isinstance(value, str) else ""

    if not (description := line("description")):
        raise UsageError(f"Skipped {path}: it has no description.")
    name = _composed(line("name") or path.parent.name)
    return Skill(name, description, parts[2].strip(), path, origin)


def _composed(name: str) -> str:
    """As it is typed. macOS may store an accent in a file's name apart from its letter."""
    return unicodedata.normalize("NFC", name)


def bundled_files(folder: Path) -> list[str]:
    return sorted(files_in(str(folder)))


def files_in(folder: str, inside: str = "") -> Iterator[str]:
    """This runs before every question, for each of the project's skills, so it makes no `Path`."""
    entries = []
    with suppress(OSError), os.scandir(f"{folder}/{inside}") as found:
        entries = [entry for entry in found if entry.name[0] != "."]
    for entry in entries:
        if entry.is_symlink():
            path = Path(entry)
            if os.path.isfile(path) and path.resolve().is_relative_to(os.path.realpath(folder)):
                yield inside + entry.name
        elif entry.is_file():
            yield inside + entry.name
        elif entry.is_dir() and entry.name not in _NOT_CONTENT:
            yield from files_in(folder, f"{inside}{entry.name}/")


def digest_of(skill: Skill) -> str:
    """Of all that the skill could send or run."""
    whole = hashlib.sha256(repr((skill.name, skill.description, skill.body)).encode())
    try:
        for name in bundled_files(skill.folder):
            with (skill.folder / name).open("rb") as file:
                whole.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise UsageError(f"Skipped {error.filename}: {error.strerror}.") from None
    return whole.hexdigest()
