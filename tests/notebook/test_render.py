"""Text stays text, in each form that a card takes."""

import pytest
from bs4 import BeautifulSoup
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbconvert.filters.markdown_mistune import markdown2html_mistune

from cave_magic.console import visible_code
from cave_magic.markdown import has_maths, to_html, to_markdown
from cave_magic.notebook import render
from cave_magic.notebook.view import Card
from cave_magic.steps import Change, Effects, Outcome, Step
from tests.notebook.hostile import hostile_pieces

PIECES = [
    *hostile_pieces("http://127.0.0.1:9"),
    *["\n", "\n\n", " ", "    ", "`", "```", "$", "$$", "\\", "- ", "> ", "1. ", "*", "!", "\r"],
]
# nbconvert adds a link of its own to each heading.
FETCHING = "img, script, style, link, iframe, a:not(.anchor-link)"
OTHER_RENDERERS = [markdown2html_mistune, MarkdownIt("commonmark").enable("table").render]


def parsed(html):
    return BeautifulSoup(html, "html.parser")


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
@example("$a$$b$ <img src=x>")
def test_no_text_becomes_markup(text):
    outcome = Outcome("ok", changes=(Change("x", "changed", text),))
    step = Step("id", 1, text, effects=Effects(unknown=(text,)), outcome=outcome)
    card = Card([text], None, text, text, step=step, footer=[text])
    markdown = render.bundle(card)["text/markdown"]
    for html in (render.html(card), *(renderer(markdown) for renderer in OTHER_RENDERERS)):
        assert not parsed(html).select(FETCHING)


@given(st.text() | st.text("ab'\"#\\\n\r\t <&{}f"))
def test_code_is_shown_byte_for_byte(code):
    shown = parsed(f"<pre>{render.highlight(code)}</pre>").get_text()
    assert shown == visible_code(code)


@pytest.mark.parametrize(
    "money",
    [
        "$5 and $10",
        "$5-$10",
        "$1,200/$300",
        "($5) or ($-3)",
        "US$ 5, CA$ 7",
        "5$ or 10$",
        "$.5,$.7",
    ],
)
def test_money_stays_money(money):
    assert not has_maths(money)
    assert parsed(to_html(money)).get_text().strip() == money


@pytest.mark.parametrize(
    ("prose", "formula"),
    [
        ("costs $5, and $x^2$", "$x^2$"),
        ("so $2 a_1 * b_1 * c$", "$2 a_1 * b_1 * c$"),
        ("so \\(\\frac{a}{b}\\)", "$\\frac{a}{b}$"),
        ("$$\n\\sum_i \\alpha_i\n$$", "$$\\sum_i \\alpha_i$$"),
    ],
)
def test_maths_reaches_mathjax_whole(prose, formula):
    assert formula in to_html(prose)
    assert formula in to_markdown(prose)


@pytest.mark.parametrize("command", ["href", "style", "bbox", "def", "require", "color"])
def test_tex_that_can_reach_an_address_is_not_maths(command):
    assert not has_maths(f"$\\{command}{{a}}{{b}}$ $$x \\\\\\{command}{{a}}$$")


def test_ordinary_markdown_keeps_its_meaning():
    prose = (
        "## Totals\n\n**North** is *up*, by `a_b` and x_y.\n\n3. one\n4. two\n   - nested\n\n"
        "| a | b |\n|---|---|\n| 1 < 2 | c |\n\n> quoted\n\n```\nselect 1\n```"
    )
    again = OTHER_RENDERERS[1](to_markdown(prose))
    first, second = parsed(to_html(prose)), parsed(again)
    assert first.get_text().split() == second.get_text().split()
    tags = [[tag.name for tag in each.find_all() if tag.name != "p"] for each in (first, second)]
    assert tags[0] == tags[1]
