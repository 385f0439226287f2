"""What a description may hold, and the form in which every kind of value gives one."""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from cave_magic.runtime.describe.literals import library_of, literal

LABEL_WIDTH = 100


@dataclass(frozen=True)
class View:
    values: bool
    """False under schema privacy, where no cell, item or field is read into the text."""
    permits: Callable[[Hashable], bool]
    knows: Callable[[Hashable], bool]
    """The stricter test, for what may be a cell: it has been seen as a label or in code."""

    def type_name(self, cls: type) -> str:
        """A class can be named after data, so a name that no module defines is a label."""
        known = is_published(cls) or self.permits(cls.__name__)
        return identifier(cls.__name__) if known else "object"


def is_published(definition: object) -> bool:
    """Whether a class or function comes from an imported module, not from the notebook."""
    name, home = getattr(definition, "__name__", ""), getattr(definition, "__module__", None)
    if home == "builtins" and isinstance(definition, type):
        heap_type = definition.__flags__ & (1 << 9)
        return not heap_type
    module = sys.modules.get(home) if isinstance(home, str) and home != "__main__" else None
    if module is None and isinstance(definition, type) and library_of(definition) != "__main__":
        module = sys.modules.get(library_of(definition))
    return module is not None and vars(module).get(name) is definition


def identifier(name: str) -> str:
    return name if name.isidentifier() and len(name) <= LABEL_WIDTH else label_text(name)


def has_label(label: object) -> bool:
    return label_text(label) not in ("None", "''")


def label_text(label: object) -> str:
    return literal(label, LABEL_WIDTH, items=10)


@dataclass(frozen=True)
class Parts:
    """A value's columns, tables or members. A line is worked out only if it will be shown."""

    noun: str
    labels: Sequence[Hashable]
    line: Callable[[int], str]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    head: str
    """Cheap enough to work out for every variable."""
    parts: Callable[[], Parts] | None = None
    tabular: bool = False


def only_notes(*notes: str) -> Parts:
    return Parts("", (), str, tuple(filter(None, notes)))
