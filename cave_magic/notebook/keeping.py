"""Turning a run into ordinary cells."""

from typing import TYPE_CHECKING

from cave_magic.errors import UsageError
from cave_magic.notebook import cell
from cave_magic.transcript import RunRecord

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension


def has_code(run: RunRecord) -> bool:
    worked = any(step.status == "ok" for step in run.steps)
    return worked and run.stop_reason == "answered" and not run.undone


def replace_cell(extension: Extension) -> None:
    """After "Approve and keep": the run that has just ended takes its cell's place."""
    if has_code(run := extension.agent.runs[-1]):
        _keep(extension, run, cell_stays=False, replace=True)


def keep_last(extension: Extension, _: str) -> str:
    runs = reversed(extension.agent.runs)
    # When a notebook runs again, this must not reach past a kept cell and keep an earlier one.
    run = next((run for run in runs if has_code(run) or run.stop_reason == "kept"), None)
    if run is None:
        raise UsageError("There is nothing to keep: no %%cave cell has been answered with code.")
    if run.stop_reason == "kept" or run.id in extension.kept:
        return "The last answer has already been kept as code."
    # Left in the notebook, the command would keep some other run on a later day.
    _keep(extension, run, cell_stays=True, replace=cell.source().split() == ["%cave", "keep"])
    return "Kept. This code has already run, and its %%cave cell now only prints a notice."


def mark_kept(extension: Extension, run: RunRecord, *, cell_stays: bool) -> None:
    extension.agent.keep(run.id, cell_stays=cell_stays)
    extension.kept[run.id] = cell_stays


def _keep(extension: Extension, run: RunRecord, *, cell_stays: bool, replace: bool) -> None:
    from cave_magic.export import kept_code

    code = kept_code(run)
    mark_kept(extension, run, cell_stays=cell_stays)
    extension.shell.set_next_input(code, replace=replace)
