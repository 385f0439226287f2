"""The part of `Agent` that keeps, exports, saves and restores its work."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from cave_magic.errors import UsageError
from cave_magic.events import StateChanged
from cave_magic.runtime.interrupts import held
from cave_magic.runtime.workspace import Workspace
from cave_magic.semantic.conversation import Conversation, Label
from cave_magic.semantic.parts import Parts
from cave_magic.steps import Effects
from cave_magic.store.journal import Journal
from cave_magic.transcript import RunRecord

if TYPE_CHECKING:
    from cave_magic.store.checkpoints import Checkpoint, Saved


class Persistence:
    namespace: dict[str, Any]
    project: str
    journal: Journal
    _parts: Parts
    _workspace: Workspace

    def keep(self, run_id: str | None = None, *, cell_stays: bool = True) -> RunRecord:
        """Mark a run, by default the last, as turned into ordinary code, which `export` gives.

        If its cell stays in the notebook, that cell only prints a notice from now on.
        """
        run = self._parts.conversation.find(run_id)
        self._parts.records.keep(run, cell_stays=cell_stays)
        self._parts.audience.publish(StateChanged("keep", run.question, run.id))
        return run

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the conversation as .py, .ipynb, .md or .jsonl, or its approved code as .json."""
        from cave_magic import export

        path = Path(path).expanduser()
        if path.suffix.lower() != ".json":
            return export.write(self._redacted_runs(), path, overwrite=overwrite)
        self._parts.records.export(self.runs, path, overwrite=overwrite)
        return path

    def save(self, name: str) -> Saved:
        """Store the conversation and the variables under a name, a path or an fsspec URL."""
        from cave_magic.store import checkpoints

        self._parts.require_idle()
        workspace = self._workspace
        workspace.redactor.refresh()
        withheld, unnamable = workspace.labels.withheld(), workspace.unnamable()
        notes = {name: workspace.redactor.redact(note) for name, note in workspace.notes.items()}
        return checkpoints.save(
            name,
            workspace.variables(private=True),
            self.runs,
            namespace=self.namespace,
            project=self.project,
            redactor=workspace.redactor,
            extras={"withheld": withheld, "unnamable": unnamable, "notes": notes},
        )

    def load(self, name: str, *, trust: bool = False) -> Checkpoint:
        """Go back to a checkpoint. Undo takes the load back. `trust` admits another person's."""
        from cave_magic.store import checkpoints

        self._parts.require_idle()
        workspace = self._workspace
        found = checkpoints.load(name, project=self.project, namespace=self.namespace, trust=trust)
        replaced = frozenset(found.variables.keys() & self.namespace.keys())
        if limits := workspace.ledger.limits(Effects(overwrites=replaced)):
            raise UsageError(
                f"This load could not be undone: {'; '.join(limits)}. Nothing was changed. "
                "Delete or rename what it would replace, or raise Cave.undo_memory."
            )
        extras = cast("dict[str, Any]", found.extras)
        label = Label(f"%cave load {name}")
        label.other_side = self._parts.conversation, workspace.notes
        with held():
            workspace.labels.withhold(set(extras.get("withheld", ())))
            workspace.ledger.open_run(label)
            workspace.restore(found.variables, extras.get("unnamable", ()))
            workspace.ledger.close_run()
            notes = {k: note for k, note in workspace.notes.items() if k not in found.variables}
            workspace.notes = notes | extras.get("notes", {})
            self._parts.records.trace(found.runs)
            self._continue_from(Conversation.resumed(found.runs, self.namespace), label)
        return found

    def resume(self) -> Sequence[RunRecord]:
        """Carry on this project's last conversation from the journal, as after a crash."""
        self._parts.require_idle()
        runs = self.journal.last_conversation(excluding=self._parts.conversation.history.id)
        if not (runs := [run for run in runs if not run.is_firing]):
            raise UsageError("The journal has no earlier conversation from this folder.")
        conversation = Conversation.resumed(runs, self.namespace)
        # Under its old id, so that it is still whole after another crash.
        conversation.history.id = self.journal.entries(runs[-1].id)[0].conversation_id
        self._continue_from(conversation, "the last conversation")
        return runs

    @property
    def runs(self) -> tuple[RunRecord, ...]:
        return tuple(self._parts.conversation.runs)

    def _continue_from(self, conversation: Conversation, source: str) -> None:
        self._switch_to(conversation)
        self._parts.audience.publish(StateChanged("load", source))

    def _switch_to(self, conversation: Conversation) -> None:
        """It may be older than a `forget`."""
        if self._parts.memories.forgotten:
            conversation.rewrite(self._parts.memories.without_forgotten)
        self._parts.conversation = conversation

    def _redacted_runs(self) -> list[RunRecord]:
        """Again, since a value may have become known as a secret after it was recorded."""
        redactor = self._workspace.redactor
        redactor.refresh()
        return [run.with_text(redactor.redact) for run in self.runs]
