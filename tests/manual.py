"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")))}


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def fences(name, language):
    return [token.content for token in MarkdownIt().parse(text(name)) if token.info == language]


def is_script(code):
    """An example with an assertion stands alone. Any other is a cell of its page's notebook."""
    return bool(re.search(r"^assert ", code, re.MULTILINE))


def cells(name):
    """Each with what it shows, if a `text` fence follows at once."""
    tokens = MarkdownIt().parse(text(name))
    return [
        (token.content, after.content.strip() if after and after.info == "text" else None)
        for token, after in zip(tokens, [*tokens[1:], None], strict=True)
        if token.info == "python" and not is_script(token.content)
    ]
