"""A card as HTML, for the live panel and the saved output alike, and as Markdown and text."""

import re
from difflib import SequenceMatcher
from functools import cache
from html import escape
from importlib.resources import files

from pygments.lexers.python import PythonLexer  # type: ignore[import-untyped,unused-ignore]
from pygments.token import Token  # type: ignore[import-untyped,unused-ignore]

from cave_magic.console import UNUSUAL, step_title, visible_code, visible_text
from cave_magic.markdown import fenced, html_text, markdown_text, to_html, to_markdown
from cave_magic.notebook import wording
from cave_magic.notebook.view import Card

_TOKEN_CLASSES = {
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Operator: "operator",
    Token.Name.Builtin: "builtin",
    Token.Name.Function: "def",
    Token.Name.Class: "def",
    Token.Literal.String: "string",
    Token.Literal.Number: "number",
    Token.Comment: "comment",
}


@cache
def asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def bundle(card: Card) -> dict[str, str]:
    """The card as static output."""
    if not (body := html(card)):
        return {"text/plain": ""}
    style = re.sub(r"(\s|/\*.*?\*/)+", " ", asset("card.css"), flags=re.DOTALL)
    return {
        "text/html": f'<style>{style}</style>\n<div class="cave">{body}</div>',
        "text/markdown": _markdown(card),
        "text/plain": _plain(card),
    }


def html(card: Card) -> str:
    parts = [_element("p", "note", html_text(note)) for note in card.notes]
    if job := card.progress:
        value = f' max="100" value="{100 * job.done // job.total}"' if job.total else ""
        bar = f"<span>{html_text(wording.progress(job))}</span><progress{value}></progress>"
        parts.append(_element("label", "progress", bar))
    if card.reasoning.strip():
        thinking = not (card.prose.strip() or card.code or card.step or card.over)
        parts.append(
            f'<details class="cave-reasoning"{" open" * thinking}><summary>Reasoning</summary>'
            f"<div><div>{to_html(card.reasoning)}</div></div></details>"
        )
    if card.prose.strip():
        parts.append(_element("div", "prose", to_html(card.prose)))
    if card.step or card.code or card.proposal:
        parts.append(_step(card))
    for check, line in zip(card.checks, wording.checks(card.checks), strict=True):
        parts.append(_element("p", "note" if check.passed else "caution", html_text(line)))
    if card.warning:
        parts.append(_element("p", "caution", html_text(card.warning)))
    if card.footer:
        parts.append(_element("p", "footer", html_text(" · ".join(card.footer))))
    body = "".join(parts)
    for _ in range(card.depth if body else 0):
        body = _element("div", "nested", body)
    return body


def _element(tag: str, name: str, content: str) -> str:
    return f'<{tag} class="cave-{name}">{content}</{tag}>'


def _step(card: Card) -> str:
    title, state, tone, code = "Next step", "Being written", "busy", card.code
    if step := card.step:
        title, code = step_title(step), step.code
        state, tone = card.state()
    elif card.proposal:
        title, state, tone, code = "Repaired cell", "", "quiet", card.proposal
    listing = highlight(code) if card.before is None else _diff(card.before, code)
    parts = [
        _element("div", "head", f"<b>{title}</b> {_element('span', 'state', state)}"),
        "" if card.resumed else _element("pre", "code", f"<code>{listing}</code>"),
        *(_element("p", "detail", html_text(line)) for line in card.details()),
        *(
            _element("p", "caution", f"<b>{label}:</b> {html_text(detail)}")
            for label, detail in card.cautions()
        ),
    ]
    return f'<div class="cave-step cave-{tone}">{"".join(parts)}</div>'


def _diff(before: str, code: str) -> str:
    """Every line of the code, with those that it drops from `before` in between."""
    old, new = before.strip("\n").split("\n"), code.strip("\n").split("\n")
    lines = []
    for change, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        same = change == "equal"
        lines += [("del", line) for line in old[i:j] if not same]
        lines += [("span" if same else "ins", line) for line in new[k:m]]
    return "".join(_element(tag, "line", f"{highlight(line)}\n") for tag, line in lines)


def highlight(code: str) -> str:
    def mark_hidden(match: re.Match[str]) -> str:
        shown = visible_code(match[0])
        return shown if shown == match[0] else _element("span", "hidden", shown)

    parts = []
    # The unprocessed tokens are the text exactly, with no line ending normalised.
    for _, token, text in PythonLexer().get_tokens_unprocessed(code):
        name = next((name for kind, name in _TOKEN_CLASSES.items() if token in kind), None)
        content = UNUSUAL.sub(mark_hidden, escape(text, quote=False))
        parts.append(_element("span", name, content) if name and text != "." else content)
    # One span for each run of like tokens, such as a string and its quotes.
    return re.sub(
        r'<span class="cave-string">[^<]*(?:</span><span class="cave-string">[^<]*)+',
        lambda run: run[0].replace('</span><span class="cave-string">', ""),
        "".join(parts),
    )


def heading(card: Card) -> str:
    assert card.step
    return f"{step_title(card.step)} · {card.state()[0]}"


def _lines_before(card: Card) -> list[str]:
    return [*card.notes, *([wording.progress(card.progress)] if card.progress else [])]


def _lines_after(card: Card) -> list[str]:
    cautions = [f"{label}: {detail}" for label, detail in card.cautions()]
    return [
        *card.details(),
        *cautions,
        *wording.checks(card.checks),
        card.warning,
        " · ".join(card.footer),
    ]


def _markdown(card: Card) -> str:
    parts = [*map(markdown_text, _lines_before(card)), to_markdown(card.prose)]
    if card.step:
        code = "" if card.resumed else fenced(visible_code(card.step.code), "python")
        parts += [f"**{heading(card)}**", code]
    return "\n\n".join(filter(None, [*parts, *map(markdown_text, _lines_after(card))]))


def _plain(card: Card) -> str:
    parts = [*_lines_before(card), card.prose.strip()]
    if card.step:
        parts += [heading(card), "" if card.resumed else visible_code(card.step.code)]
    return visible_text("\n".join(filter(None, [*parts, *_lines_after(card)])))
