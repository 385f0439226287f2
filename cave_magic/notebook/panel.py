"""The view in a Jupyter kernel.

Each card is one output, so that a step's own prints and plots fall between the cards. The newest
card is a live widget. When it is over, static output takes its place, and that is what is saved.
"""

import contextvars
import threading
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cave_magic.console import ConsolePerson, available_person, running_kernel, visible_text
from cave_magic.events import Event, Replied, RunFinished, RunStarted
from cave_magic.markdown import has_maths
from cave_magic.notebook import cell, render, undoing, wording
from cave_magic.notebook.channel import channel_for
from cave_magic.notebook.view import Card, View, in_one_piece
from cave_magic.steps import Decision, Step

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension
    from cave_magic.notebook.widget import Live

# A widget's first import takes about 0.3 s, which a replay of this length can afford.
_REPLAY_SECONDS = 2.0
_START_SECONDS = 0.15


class NotebookView(View):
    def __init__(self, extension: Extension) -> None:
        super().__init__(extension.shell.user_ns)
        self._extension = extension
        kernel = running_kernel()
        # Where nobody watches there is no widget, since nbclient would save its state.
        self._channel = channel_for(kernel) if available_person() else None
        self._in_notebook = cell.cell_id() is not None
        self._live: Live | None = None
        self._display_id: str | None = None
        self._asking: dict[str, Any] | None = None
        self._shown: dict[str, Any] = {}
        self._timer: threading.Timer | None = None
        self._settled: list[Card] = []
        self._keepable = False
        self._undoable: str | None = None
        """The run's id, from its end until its last card is out, if it changed anything."""

    def listen(self, event: Event) -> None:
        self._cancel_timer()
        if isinstance(event, RunStarted) and not self._live:
            # Only the next event tells whether this is a replay, which needs no widget.
            self.started = event
            return self._go_live_after(_START_SECONDS)
        if isinstance(event, RunFinished):
            answered = event.result.stop_reason == "answered"
            self._keepable = self.can_keep and answered and event.result.computed
            latest = undoing.run_ids(self._extension.agent.timeline.undoable[-1:])
            if self._in_notebook and self.started and latest == [self.started.run_id]:
                self._undoable = self.started.run_id
        super().listen(event)
        if isinstance(event, Replied) and self._live and self.card.code and has_maths(event.prose):
            # Jupyter typesets only static output, and the maths should be legible before approval.
            code = self.card.code
            self.settle()
            self.card.code = code
            self.refresh()

    def decide(self, step: Step) -> Decision:
        self.card.step = step
        keep = self.can_keep and not self.wants_keep
        answer = self._ask({"kind": "step", "id": step.id, "code": step.code, "keep": keep})
        if answer is None:
            self.present()
            return ConsolePerson(shown=True, keep=self._want_keep if keep else None).decide(step)
        action, code = answer["action"], answer.get("code")
        if action == "approve":
            if keep and answer.get("keep"):
                self._want_keep()
            return Decision("approve", code=code if isinstance(code, str) else None)
        if action == "reject":
            return Decision("reject", reason=str(answer.get("reason", "")).strip())
        return Decision("approve_rest" if action == "approve_rest" else "stop")

    def confirm(self, question: str) -> bool:
        answer = self._ask({"kind": "confirm", "id": uuid4().hex, "text": visible_text(question)})
        if answer is None:
            return ConsolePerson().confirm(question)
        return bool(answer["action"] == "approve")

    def probe(self) -> bool:
        """Whether the page can show the panel."""
        in_one_piece(self._go_live)
        return self._live is not None and self._live.wait_for_page(self._in_notebook)

    def refresh(self) -> None:
        if self._wants_widget:
            self._go_live()
        elif self.card.notes or self.card.progress:
            self._show_waiting_card()

    def present(self) -> None:
        if self._wants_widget:
            self._go_live()
        else:
            self._publish(render.bundle(self.card))
            self._go_live_after(_REPLAY_SECONDS)
        if self._live:
            self._live.paint()

    def keep(self) -> None:
        if self._live:
            self._leave_unseen_output()
        if self._display_id or self.card != Card(over=True):
            role = self._role(self.card)
            self._publish(render.bundle(self.card), role, "undo" if self._undoable else "")
            self._settled.append(self.card)
            if self._undoable:
                publisher = self._extension.shell.display_pub
                redraw = partial(_mark, publisher, self._display_id, self.card, role)
                self._extension.marks.redraw[self._undoable] = redraw
        self._display_id = self._undoable = None

    def close(self) -> None:
        try:
            self._cancel_timer()
            self.settle()
        finally:
            self._drop_widget()

    @property
    def _wants_widget(self) -> bool:
        return bool(self._live or (self._channel and not self.replaying))

    def _want_keep(self) -> None:
        self.wants_keep = True

    def _go_live(self) -> None:
        if self._channel is None:
            return
        is_new = self._live is None
        if self._live is None:
            from cave_magic.notebook.widget import Live

            bridge, stop = self._extension.bridge, self._extension.agent.stop
            assert bridge, "a kernel has one"
            self._live = Live(self._channel, bridge, self._state, self._outputs, stop)
        if is_new or self._display_id is None:
            self._live.paint()
            self._publish({**self._live.bundle, "text/plain": "Working…"})
        else:
            self._live.paint_soon()

    def _go_live_after(self, seconds: float) -> None:
        """Bring up the panel, and with it Stop, unless the run moves on before then."""
        if self._channel:
            self._timer = threading.Timer(seconds, contextvars.copy_context().run, [self._go_live])
            self._timer.name, self._timer.daemon = "cave_magic timer", True
            self._timer.start()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._timer = None

    def _ask(self, question: dict[str, Any]) -> dict[str, Any] | None:
        """The answer from the page, or None if the page cannot show the panel."""
        try:
            self._asking = question
            in_one_piece(self._go_live)
            if self._live and self._live.wait_for_page(self._in_notebook):
                return self._live.answer(question["id"])
        finally:
            self._asking = None
        in_one_piece(self._do_without_widget)
        return None

    def _do_without_widget(self) -> None:
        self._leave_unseen_output()
        if self._display_id:
            self._publish(render.bundle(self.card))
        self._drop_widget()

    def _show_waiting_card(self) -> None:
        """Without a widget, a download or a retry still shows, in whole per cent."""
        waiting = render.bundle(Card(notes=self.card.notes, progress=self.card.progress))
        if waiting != self._shown:
            self._publish(waiting)

    def _leave_unseen_output(self) -> None:
        """A console ignores updates, so there the card must come as a new output."""
        if self._display_id and not (self._in_notebook or (self._live and self._live.seen)):
            self._publish({"text/plain": ""})
            self._display_id = None

    def _publish(self, bundle: dict[str, Any], role: str = "", move: str = "") -> None:
        update = self._display_id is not None
        self._display_id, self._shown = self._display_id or uuid4().hex, bundle
        transient = {"display_id": self._display_id}
        self._extension.shell.display_pub.publish(
            bundle, _metadata(role, move), transient=transient, update=update
        )

    def _drop_widget(self) -> None:
        if self._live:
            self._live.close()
        self._live = self._channel = None

    def _role(self, card: Card) -> str:
        if card.depth or card.resumed:
            return "aside"
        if card.step or card.proposal:
            return "step" if card.step else "proposal"
        return "keepable" if self._keepable else ""

    def _outputs(self) -> list[dict[str, Any]]:
        """The cards so far and what their steps printed, in a notebook's format."""
        outputs: list[dict[str, Any]] = []
        display = {"output_type": "display_data", "metadata": {}}
        for card in list(self._settled):
            metadata = {"cave": self._role(card)}
            outputs.append({**display, "data": render.bundle(card), "metadata": metadata})
            if card.step and card.step.outcome and (text := card.step.outcome.output):
                outputs.append({"output_type": "stream", "name": "stdout", "text": text})
        if display_id := self._display_id:
            transient = {"display_id": display_id}
            outputs.append({**display, "data": render.bundle(self.card), "transient": transient})
        return outputs

    def _state(self) -> dict[str, Any]:
        """All that static/panel.js draws."""
        return {
            # First, since this runs beside the run: a question must never come with an older card.
            "asking": self._asking,
            "html": render.html(self.card),
            "activity": self.activity,
            "footer": [visible_text(part) for part in self.footer()],
            "seconds": time.monotonic() - self.began,
        }


def _metadata(role: str, move: str) -> dict[str, str]:
    """For the JupyterLab extension: what a finished card is, and whether to offer undo or redo."""
    return {key: value for key, value in (("cave", role), ("cave_move", move)) if value}


def _mark(publisher: Any, display_id: str | None, card: Card, role: str, undone: bool) -> None:
    """Draw a run's last card again, in whichever cell it is."""
    bundle = render.bundle(replace(card, warning=wording.UNDONE) if undone else card)
    metadata = _metadata("", "redo") if undone else _metadata(role, "undo")
    publisher.publish(bundle, metadata, transient={"display_id": display_id}, update=True)
