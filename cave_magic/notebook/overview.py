"""The two streams, as the side panel shows them. All of it is text."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from cave_magic.console import visible_text
from cave_magic.errors import UsageError
from cave_magic.events import Event, Replied, RunFinished, RunStarted, StateChanged
from cave_magic.notebook import wording
from cave_magic.notebook.known import Known
from cave_magic.transcript import RunRecord

if TYPE_CHECKING:
    from cave_magic.agent import Agent

_QUESTION = 300
# A variable's description is a line that starts with its name, and the lines of its parts.
_ENTRY = re.compile(r"^([^\s-].*?): (.*)((?:\n[ -].*)*)", re.MULTILINE)


class Overview:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.known = Known(agent)
        self._window: int | None = None
        self._touched: dict[str, dict[str, tuple[str, int]]] = {}
        """For each run: what it did to each variable, and the id of the object that it left."""
        self._undone: set[str | None] = set()
        self._run_id = ""
        agent.subscribe(self._listen)

    def look(self, *, idle: bool) -> dict[str, Any]:
        """Describing variables runs library code, so it is left out beside a running cell."""
        agent = self._agent
        model = destination = ""
        with suppress(UsageError):
            model, destination = agent.model.name, wording.destination(agent.model.destination)
            if (apart := agent.summary_model) and apart.destination != agent.model.destination:
                destination += f"; for summaries, {wording.destination(apart.destination)}"
        undoable, redoable = agent.timeline
        context = {"used": agent.context_tokens, "window": self._window}
        return {
            "model": visible_text(model),
            "destination": visible_text(destination),
            "usage": f"{wording.tokens(agent.usage)} · {wording.cost(agent.usage)}",
            "context": context if agent.sent else None,
            "runs": [_summary(run) for run in agent.runs],
            "undoable": [_text(label) for label in undoable],
            "redoable": [_text(label) for label in redoable],
            "variables": self._variables() if idle else None,
            "known": self.known.look(may_read=idle),
        }

    def _variables(self) -> list[dict[str, str]]:
        marks: dict[str, tuple[str, int]] = {}
        for run_id, touched in self._touched.items():
            marks |= {} if run_id in self._undone else touched
        found = []
        for name, head, detail in _ENTRY.findall(visible_text(self._agent.variables())):
            mark, identity = marks.get(name, ("", 0))
            if identity != id(self._agent.namespace.get(name)):
                mark = ""  # The user has since given the name to something else.
            found.append({"name": name, "head": head, "detail": detail.strip("\n"), "mark": mark})
        return found

    def _listen(self, event: Event) -> None:
        agent = self._agent
        match event:
            case Replied():
                self._window = agent.context_window()
            case StateChanged("undo"):
                self._undone.add(event.run_id)
            case StateChanged("redo"):
                self._undone.discard(event.run_id)
            case RunStarted(run_id):
                self._run_id = run_id
            # A watch's firing is no run of the conversation.
            case RunFinished(result) if agent.runs and agent.runs[-1].id == self._run_id:
                run, marks = agent.runs[-1], dict[str, str]()
                for step in result.steps:
                    for change in step.outcome.changes if step.outcome else ():
                        made = change.kind == "created"
                        marks.setdefault(change.name, "made" if made else "changed")
                if run.into and result.value is not None:
                    marks.setdefault(run.into, "made")
                self._touched[run.id] = {
                    name: (mark, id(agent.namespace[name]))
                    for name, mark in marks.items()
                    if name in agent.namespace
                }


def _text(question: str) -> str:
    return visible_text(wording.one_line(re.sub(r"```\w*", "", question), _QUESTION))


def _summary(run: RunRecord) -> dict[str, Any]:
    facts = [wording.counted(len(run.steps), "step")] if run.steps else []
    if run.usage.calls:
        facts += [wording.tokens(run.usage), wording.cost(run.usage)]
    return {
        "id": run.id,
        "cell": run.cell_id,
        "question": _text(run.question),
        "ending": wording.ending(run),
        "facts": facts,
        "asked": run.usage.calls > 0,
    }
