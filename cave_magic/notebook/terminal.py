"""The view in terminal IPython, drawn with rich."""

from collections.abc import Mapping

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.rule import Rule
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.syntax import Syntax
from rich.text import Text

from cave_magic.console import ConsolePerson, step_title, visible_code, visible_text
from cave_magic.markdown import parser
from cave_magic.notebook import wording
from cave_magic.notebook.view import View
from cave_magic.steps import Decision, Step

_TONES = {"good": "green", "bad": "red"}


class TerminalView(View):
    """A reply streams in a passing area at the bottom, and is printed for good when it is whole."""

    def __init__(self, namespace: Mapping[str, object]) -> None:
        super().__init__(namespace)
        self._console = Console(force_jupyter=False)
        self._spinner = Spinner("dots")
        self._live: Live | None = None
        self._printed_step: str | None = None

    def decide(self, step: Step) -> Decision:
        self.card.step = step
        self.present()
        return ConsolePerson(shown=True).decide(step)

    def confirm(self, question: str) -> bool:
        self._stop_streaming()
        return ConsolePerson().confirm(question)

    def refresh(self) -> None:
        self._print_notes()
        if self._live is None and self._console.is_terminal:
            self._live = Live(
                self,
                console=self._console,
                transient=True,
                refresh_per_second=8,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def present(self) -> None:
        self._stop_streaming()
        self._print_notes()
        card, show = self.card, self._print
        if card.prose.strip():
            show(_prose(card.prose))
        card.forget_reply()
        if card.step and card.step.id != self._printed_step and not card.resumed:
            self._printed_step = card.step.id
            show(Rule(Text(step_title(card.step), "bold"), align="left", style="dim"))
            show(_code(card.step.code))
            for line in card.details():
                show(_line(line, "dim"))
            for label, detail in card.cautions():
                show(_line(f"! {label}: {detail}", "yellow"))

    def keep(self) -> None:
        self.present()
        card, show = self.card, self._print
        if card.step:
            state, tone = card.state()
            state = f"{step_title(card.step)}: {state}" if card.resumed else state
            show(_line(state, _TONES.get(tone, "dim")))
            for line in card.details() if card.step.outcome else []:
                show(_line(f"  {line}", "dim"))
        for check, line in zip(card.checks, wording.checks(card.checks), strict=True):
            show(_line(line, "green" if check.passed else "yellow"))
        if card.warning:
            show(_line(card.warning, "yellow"))
        if card.footer:
            show(_line(" · ".join(card.footer), "dim"))

    def close(self) -> None:
        self._stop_streaming()

    def _print(self, part: RenderableType) -> None:
        depth = self.card.depth
        self._console.print(Padding(part, (0, 0, 0, 4 * depth)) if depth else part)

    def _print_notes(self) -> None:
        while self.card.notes:
            self._print(_line(self.card.notes.pop(0), "dim"))

    def _stop_streaming(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """The passing area: as much of the reply's end as fits the screen."""
        card = self.card
        # Only the end can show, so only the end is laid out.
        room = options.size.width * options.size.height
        parts: list[RenderableType] = []
        if card.reasoning and not (card.prose or card.code):
            parts.append(_line(card.reasoning[-room:], "dim italic"))
        if card.prose:
            parts.append(_prose(card.prose[-room:]))
        if card.code:
            parts.append(_code(card.code[-room:]))
        if job := card.progress:
            parts += [Group(ProgressBar(job.total, job.done, width=40), Text())]
        self._spinner.text = _line(wording.progress(job) if job else self.activity, "dim")
        lines = console.render_lines(Group(*parts, self._spinner), options, pad=False)
        yield SegmentLines(lines[-max(options.size.height - 2, 1) :], new_lines=True)


def _line(text: str, style: str) -> Text:
    return Text(visible_text(text), style)


def _prose(text: str) -> Markdown:
    markdown = Markdown("", code_theme="ansi_dark")
    # rich's own parser would drop HTML, and hide a link's address.
    markdown.parsed = parser(with_maths=False).parse(visible_text(text))
    return markdown


def _code(code: str) -> Padding:
    syntax = Syntax(visible_code(code), "python", theme="ansi_dark", word_wrap=True)
    return Padding(syntax, (0, 0, 0, 2), expand=False)
