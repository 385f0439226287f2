"""The user's own cells, read from IPython's history on demand so that they cost nothing extra."""

import ast
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cave_magic.runtime.effects import analyse
from cave_magic.steps import Failure

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_OURS = re.compile(r"\s*(%%?cave\b|%(re|un)?load_ext cave_magic\s*$|%config Cave\b)")
_LOOK_BACK = 50


@dataclass(frozen=True)
class Cell:
    number: int
    source: str
    failure: Failure | None


def recent_cells(shell: InteractiveShell, after: int = 0) -> list[Cell]:
    """Cells with an execution count above `after`, oldest first."""
    history = shell.history_manager
    if history is None:
        return []
    sources = history.input_hist_raw
    cells = []
    for number in range(max(after + 1, len(sources) - _LOOK_BACK), len(sources)):
        if not _OURS.match(sources[number]):
            error = history.exceptions.get(number)
            failure = Failure(error["ename"], error["evalue"]) if error else None
            cells.append(Cell(number, sources[number], failure))
    return cells


def changed_in_place(shell: InteractiveShell, cells: list[Cell]) -> set[str]:
    """A sample of a large frame can miss an edit, but the cell that made it gives it away."""
    names: set[str] = set()
    for cell in cells:
        try:
            tree = ast.parse(shell.input_transformer_manager.transform_cell(cell.source))
        except SyntaxError:
            continue
        names |= analyse(tree, shell.user_ns).mutates
    return names
