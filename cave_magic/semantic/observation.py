"""What the model is told of a step, and of the user's own cells."""

from collections.abc import Callable

from cave_magic.errors import UsageError
from cave_magic.messages import Privacy, estimate_tokens
from cave_magic.privacy.peek import column_labels
from cave_magic.runtime import figures
from cave_magic.runtime.cells import Cell, recent_cells
from cave_magic.runtime.describe import preview
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic import prompt
from cave_magic.steps import Failure, Step

_RECENT_CELLS = 3
_ERROR_CHARACTERS = 600
# An answer is for the user. The model needs only enough of it to follow up.
_ANSWER_SHARE = 4


def shorten(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    head, tail = characters * 2 // 3, characters // 3
    return f"{text[:head]}\n[…]\n{text[-tail:]}"


def opening(text: str, tokens: int) -> str:
    """As much of its start as fits, in whole lines where that loses little."""
    part = text[: max(tokens, 0) * 8]
    while part and (cost := estimate_tokens(part)) > tokens:
        part = part[: min(len(part) * tokens // cost, len(part) - 1)]
    end = part.rfind("\n")
    return part[:end] if part != text and end > len(part) * 3 // 4 else part


def observe(
    step: Step, workspace: Workspace, privacy: Privacy, tokens: int, value_text: str = ""
) -> str:
    """Under `schema`, built from types, shapes and exception classes alone.

    `value_text` is a preview at hand, which is cheaper to cut than to make anew.
    """
    outcome = step.outcome
    assert outcome
    if step.final and outcome.status == "ok":
        tokens //= _ANSWER_SHARE

    def excerpt(text: str) -> str:
        # Redacted before it is cut, since half a secret is harder to recognise.
        return shorten(workspace.redactor.redact(text.strip()), tokens * 2)

    lines = []
    if step.edited:
        shown = f" to:\n{prompt.fenced(step.code)}" if privacy == "values" else "."
        lines.append(f"The user edited your code{shown}")
    if outcome.output.strip():
        shown = f"\n{excerpt(outcome.output)}" if privacy == "values" else " withheld"
        lines.append(f"Output:{shown}")
    if outcome.value is not None and not figures.is_drawing(outcome.value):
        if name := _table_assigned(step, workspace, privacy):
            value = f"the variable {name}"
        elif value_text and privacy == "values":
            value = excerpt(value_text)
        else:
            value = preview(outcome.value, privacy=privacy, labels=workspace.labels, budget=tokens)
        lines.append("Result:" + ("\n" if "\n" in value else " ") + value)
    if outcome.figures:
        lines.append(f"Figures shown: {outcome.figures}")
    changes = [
        f"{change.name} {change.kind}"
        for change in outcome.changes
        if privacy == "values" or _may_name(change.name, step, workspace)
    ]
    if changes:
        lines.append(excerpt(", ".join(changes)))
    if outcome.failure:
        lines.append(f"{error_line(outcome.failure, privacy, excerpt)}\nRolled back. Fix the code.")
    elif outcome.status == "timed_out":
        lines.append("The step ran out of time and was rolled back. Find a faster way.")
    return "\n".join(lines) or "Done, with no output."


def _table_assigned(step: Step, workspace: Workspace, privacy: Privacy) -> str:
    """An answer that is a changed variable gets described anyway, with the next question."""
    assert step.outcome
    value = step.outcome.value
    if not step.final or privacy != "values" or column_labels(value) is None:
        return ""
    names = (change.name for change in step.outcome.changes)
    return next((name for name in names if workspace.namespace.get(name) is value), "")


def _may_name(name: str, step: Step, workspace: Workspace) -> bool:
    """A step could name a variable after a value, or delete one that was so named."""
    if name not in workspace.namespace:
        return name in step.effects.deletes and not step.edited
    return workspace.labels.permits_variable(name, workspace.namespace[name])


def error_line(failure: Failure, privacy: Privacy, excerpt: Callable[[str], str]) -> str:
    where = f" at line {failure.line}" if failure.line else ""
    if privacy == "schema":
        return failure.library_kind + where
    return f"{failure.kind}{where}: {excerpt(failure.message)}".removesuffix(": ")


def recount_cells(cells: list[Cell], workspace: Workspace, tokens: int) -> str:
    """The last few cells, and the last error."""
    cells = cells[-_RECENT_CELLS:]
    if not cells:
        return ""

    def excerpt(text: str) -> str:
        return shorten(workspace.redactor.redact(text.strip()), tokens * 2 // len(cells))

    lines = ["The user's latest cells, already run:"]
    for cell in cells:
        lines.append(f"In [{cell.number}]: {excerpt(cell.source)}")
        if cell.failure:
            lines.append(f"It failed: {error_line(cell.failure, 'values', excerpt)}")
    return "\n".join(lines)


def fix_question(workspace: Workspace, privacy: Privacy, failed: tuple[str, str] | None) -> str:
    """`failed` is a cell's source and its error. By default, those of the last cell to fail."""
    source, error = failed or _last_failure(workspace)
    if privacy == "schema":
        # The typed command knows only of the last cell to fail.
        first = "run the cell again, and then " if failed else ""
        raise UsageError(
            "A fix sends the cell and its error, which schema privacy holds back. "
            f"To allow that once, {first}use `%cave fix --privacy values`."
        )
    workspace.redactor.refresh()
    return prompt.fix(source, shorten(workspace.redactor.redact(error), _ERROR_CHARACTERS))


def _last_failure(workspace: Workspace) -> tuple[str, str]:
    for cell in reversed(recent_cells(workspace.shell) if workspace.shell else []):
        if cell.failure:
            return cell.source, f"{cell.failure.kind}: {cell.failure.message}"
    raise UsageError("No recent cell has failed, so there is nothing to fix.")
