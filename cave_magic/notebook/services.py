"""What the JupyterLab extension can ask of the kernel."""

from contextlib import suppress
from typing import TYPE_CHECKING

from cave_magic.console import visible_text
from cave_magic.errors import StoreError, UsageError
from cave_magic.notebook import keeping, options, undoing, wording

if TYPE_CHECKING:
    from cave_magic.agent import Agent
    from cave_magic.notebook.bridge import Bridge, Json
    from cave_magic.notebook.extension import Extension

_RECENT_RUNS = 100


def serve(extension: Extension, bridge: Bridge, message: Json) -> object:
    match message:
        case {"action": "recall"}:
            live = bridge.live
            running = extension.shell.displayhook.exec_result
            count = running and running.execution_count
            return live and {"live": live.shown, "outputs": live.outputs(), "count": count}
        case {"action": "look"}:
            if message.get("afresh"):
                extension.overview.known.expire()
            return extension.overview.look(idle=not bridge.cell_is_running)
        case {"action": "sent"}:
            return visible_text(_sent(extension.agent, message.get("run")))
        case {"action": "models"}:
            return _models(extension.agent)
    if bridge.cell_is_running:
        raise UsageError("A cell is running. Try again when it has ended.")
    if message.get("action") in ("undo", "redo") and (asking := message.get("cell")):
        undoing.require_next(extension.agent, message["action"], asking)
    match message:
        case {"action": "undo"}:
            extension.agent.undo()
        case {"action": "redo"}:
            extension.agent.redo()
        case {"action": "model", "spec": str(spec)}:
            _choose_model(extension, spec)
        case {"action": "keep", "cell": str(cell_id), "source": str(source)}:
            return _keep(extension, cell_id, source)
        case _:
            raise UsageError("This kernel's cave_magic and the page's are of different versions.")
    return None


def _sent(agent: Agent, run_id: str | None) -> str:
    if run_id is None:
        return wording.request(agent.sent)
    try:
        requests = [entry.request for entry in agent.journal.entries(run_id) if entry.request]
    except UsageError:
        requests = []
    if not requests:
        raise UsageError("The journal has no request of this run. It was off, or they expired.")
    return wording.request(requests[-1])


def _models(agent: Agent) -> list[str]:
    """The present one, then those that were used lately. No list of names here can go stale."""
    names = []
    with suppress(UsageError):
        names.append(agent.model.name)
    with suppress(StoreError):
        runs = agent.journal.runs(limit=_RECENT_RUNS, all_projects=True)
        names += [run.model for run in runs if ":" in run.model and run.usage.calls]
    return list(dict.fromkeys([*names, "local"]))


def _choose_model(extension: Extension, spec: str) -> None:
    settings = extension.settings
    before, settings.model = settings.model, spec
    try:
        _ = extension.agent.model
    except UsageError:
        settings.model = before
        raise


def _keep(extension: Extension, cell_id: str, source: str) -> list[str]:
    from cave_magic.export import kept_steps

    agent = extension.agent
    run = next((run for run in reversed(agent.runs) if run.cell_id == cell_id), None)
    if run is None or not keeping.has_code(run):
        raise UsageError("This kernel holds no answer of this cell. Run it, and then keep it.")
    if extension.kept.get(run.id):  # A second copy would make its changes twice on Run All.
        raise UsageError("`%cave keep` has already put this code in a cell of its own.")
    line, _, body = source.lstrip().removeprefix("%%cave").partition("\n")
    asked = f"{options.parse(line)[1]}\n{body}"
    if agent.journal.redact(asked).split() != run.question.split():
        raise UsageError("The question has changed since it was answered. Run the cell first.")
    steps = kept_steps(run)
    keeping.mark_kept(extension, run, cell_stays=False)
    return steps
