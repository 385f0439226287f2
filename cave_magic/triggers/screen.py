"""A watch's own output, which shows its state and its latest result."""

import math
import re
import sys
import time
import uuid
from typing import TYPE_CHECKING, Any

from cave_magic.console import running_kernel, visible_code, visible_text
from cave_magic.markdown import html_text, to_html

if TYPE_CHECKING:
    from cave_magic.triggers.firing import Firing
    from cave_magic.triggers.watch import Watch

Bundle = dict[str, Any]

_FRAME_SECONDS = 0.2
_DISPLAYS = 8
_TONES = {"watching": "brand-color1,#1976d2", "paused": "warn-color1,#f57c00"}
_SMALL = "margin:0;padding:2px 8px;font-size:12px"
_DIM = f"{_SMALL};color:var(--jp-content-font-color2,#888)"


def running_shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def headline(watch: Watch) -> str:
    facts = [watch.state, f"{watch.answered:,} answered", f"{watch.asked:,} by the model"]
    if watch.unanswered:
        facts.append(f"{len(watch.unanswered):,} unanswered")
    return visible_text(f"Watch {watch.number} on {watch.source}: {', '.join(facts)}")


def summary(watch: Watch) -> str:
    return "\n".join(filter(None, [headline(watch), _advice(watch)]))


def _advice(watch: Watch) -> str:
    failed = watch.result and watch.result.stop_reason != "answered" and watch.state != "ended"
    if not (watch.state == "paused" or watch.unanswered or failed):
        return visible_text(watch.message)
    message, how = watch.message, "watch.resume()"
    if _has_magic():
        message = message.replace("Nobody can approve steps here.", "It needs your approval.")
        how = f"%cave watch --resume {watch.number}"
    return visible_text(f"{message} Run `{how}` to go on.".strip())


def _has_magic() -> bool:
    return bool((shell := running_shell()) and shell.find_line_magic("cave"))


class Screen:
    """That of a script, which shows nothing."""

    is_seen = False

    def __init__(self) -> None:
        self._stale = False
        self._painted = -math.inf
        self._when = self._code = self._output = self._text = self._prose = ""
        self._displays: list[Bundle] = []

    def take(self, firing: Firing | None) -> None:
        """One with no answer leaves no result up, which would pass for the latest."""
        self._when = time.strftime("%H:%M:%S") if firing else ""
        self._code = self._output = self._text = self._prose = ""
        self._displays = []
        if firing and (result := firing.result).stop_reason == "answered":
            ran = (step for step in result.steps if step.outcome and step.outcome.status == "ok")
            self._code = "\n".join(step.code for step in ran)
            self._output, self._prose = firing.output.rstrip(), firing.prose
            self._text = result.text if result.value is not None and not self._prose else ""
            self._displays = firing.shown.displays[-_DISPLAYS:]
        self.touch()

    def touch(self) -> None:
        self._stale = True

    def show(self, watch: Watch) -> None:
        """In the cell that is running."""
        self.touch()
        self.update(watch, now=True)

    def update(self, watch: Watch, *, now: bool = False) -> None:
        """A burst shows a few of its results, and always its last."""
        if self._stale and (now or time.monotonic() - self._painted >= _FRAME_SECONDS):
            self._stale = False
            self._paint(watch)
            self._painted = time.monotonic()

    def _paint(self, watch: Watch) -> None:
        pass


class _Terminal(Screen):
    is_seen = True

    def _paint(self, watch: Watch) -> None:
        lines = [summary(watch), self._output, self._prose, self._text]
        print(visible_text("\n".join(filter(None, lines))))
        self._output = self._prose = self._text = ""


class _Notebook(Screen):
    """Two outputs, replaced by their ids. The second is the last display, whatever its type."""

    is_seen = True

    def __init__(self) -> None:
        super().__init__()
        self._ids = uuid.uuid4().hex, uuid.uuid4().hex
        self._is_up = False

    def show(self, watch: Watch) -> None:
        self._publish(watch, update=False)
        self._is_up, self._stale = True, False

    def _paint(self, watch: Watch) -> None:
        if self._is_up:
            self._publish(watch, update=True)

    def _publish(self, watch: Watch, *, update: bool) -> None:
        last = self._displays[-1] if self._displays else {"text/plain": visible_text(self._text)}
        plain = "\n".join(filter(None, [summary(watch), self._output, self._prose]))
        status = {"text/html": self._html(watch), "text/plain": visible_text(plain)}
        for display_id, bundle in zip(self._ids, (status, last), strict=True):
            transient = {"display_id": display_id}
            running_kernel().shell.display_pub.publish(bundle, transient=transient, update=update)

    def _html(self, watch: Watch) -> str:
        title, _, facts = headline(watch).rpartition(": ")
        facts = " · ".join([*facts.split(", "), *filter(None, [self._when])])
        head = [f'<p style="{_SMALL}"><b>{html_text(title)}</b> &nbsp;{facts}</p>']
        if advice := _advice(watch):
            worded = re.sub(r"`([^`<>]+)`", r"<code>\1</code>", html_text(advice))
            tint = "" if watch.state == "ended" and not watch.unanswered else "background:#ff980024"
            head.append(f'<p style="{_SMALL};{tint}">{worded}</p>')
        if self._code:
            code = f"<pre>{html_text(visible_code(self._code))}</pre>"
            head.append(f'<details style="{_DIM}"><summary>Code</summary>{code}</details>')
        tone = _TONES.get(watch.state, "border-color1,#aaa")
        parts = [f'<div style="border-left:3px solid var(--jp-{tone})">{"".join(head)}</div>']
        parts += [_pre(self._output), *map(_inlined, self._displays[:-1]), to_html(self._prose)]
        return "".join(parts)


def _pre(text: str) -> str:
    return text and f'<pre style="margin:6px 0">{html_text(text)}</pre>'


def _inlined(bundle: Bundle) -> str:
    if isinstance(html := bundle.get("text/html") or bundle.get("image/svg+xml"), str):
        return html
    for kind in ("image/png", "image/jpeg"):
        if isinstance(data := bundle.get(kind), str) and re.fullmatch(r"[\w+/=\s]+", data):
            return f'<img src="data:{kind};base64,{data}">'
    return _pre(str(bundle.get("text/plain", "")))


def for_this_shell() -> Screen:
    return _Notebook() if running_kernel() else _Terminal() if running_shell() else Screen()
