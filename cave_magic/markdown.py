"""A model's Markdown, as HTML and as Markdown that can fetch nothing and holds no raw HTML.

Links and images stay as they were typed, since even a link's host name can carry data out.
"""

import re
from functools import cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from cave_magic import maths
from cave_magic.console import visible_text

_MARKS = {"strong": "**", "em": "*", "s": "~~"}


@cache
def parser(*, with_maths: bool = True) -> MarkdownIt:
    markdown = MarkdownIt("js-default")
    markdown.disable(["link", "image", "autolink", "reference", "entity"])
    if with_maths:
        markdown.inline.ruler.before("escape", "maths", _maths_rule)
        markdown.add_render_rule("text", lambda _, tokens, at, *__: html_text(tokens[at].content))
        markdown.add_render_rule("maths", lambda _, tokens, at, *__: escape(tokens[at].content))
    return markdown


def _maths_rule(state: StateInline, silent: bool) -> bool:
    found = maths.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        state.push("maths", "", 0).content = found[0]
    state.pos = found[1]
    return True


def has_maths(prose: str) -> bool:
    return any(node.type == "maths" for node in _tree(prose).walk())


def _tree(prose: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(parser().parse(visible_text(prose)))


def html_text(text: str) -> str:
    """Plain text as HTML. MathJax pairs no delimiters across elements, so money stays money."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", escape(visible_text(text), quote=False))


def to_html(prose: str) -> str:
    return str(parser().render(visible_text(prose)))


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"


def markdown_text(text: str) -> str:
    """Plain text as one line of Markdown. Renderers disagree on backslashes, not on entities."""

    def entity(match: re.Match[str]) -> str:
        return f"<span>{_entity(match)}</span>" if match[0] in "$\\" else _entity(match)

    line = visible_text(text).replace("\n", " ")
    return re.sub(r"[$\\<>&\[`*~|@#]|(?<!\w)_|_(?!\w)|:(?=/)|(?<=www)\.|^[-+=]", entity, line)


def fenced(code: str, language: str = "") -> str:
    # A renderer that looks for maths first can lose the opening fence to a formula that ends in
    # the code, and then reads the rest as Markdown.
    if re.search(r"\$|\\(end|[])])", code) and re.search(r"<\S|\][(:]|://", code):
        return f"<pre>{re.sub(r'[^A-Za-z0-9 ]', _entity, code)}</pre>"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.removesuffix(chr(10))}\n{fence}"


def to_markdown(prose: str) -> str:
    """Written anew from the parsed text, so that no other renderer can read more into it."""
    return _markdown(_tree(prose))


def _markdown(node: SyntaxTreeNode) -> str:
    parts = [_markdown(child) for child in node.children]
    match node.type:
        case "root" | "list_item":
            return "\n\n".join(parts)
        case "heading":
            return f"{'#' * int(node.tag[1])} {''.join(parts)}"
        case "blockquote":
            return "> " + "\n\n".join(parts).replace("\n", "\n> ")
        case "bullet_list":
            return "\n".join(_list_item("- ", part) for part in parts)
        case "ordered_list":
            numbered = enumerate(parts, int(node.attrs.get("start", 1)))
            return "\n".join(_list_item(f"{number}. ", part) for number, part in numbered)
        case "table" | "tbody":
            return "\n".join(parts)
        case "thead":
            return f"{parts[0]}\n|{' --- |' * len(node.children[0].children)}"
        case "tr":
            return f"| {' | '.join(parts)} |"
        case "fence" | "code_block" if node.level == 0:
            return fenced(node.content)
        case "fence" | "code_block":
            # Renderers differ on where a nested block ends.
            return "  \n".join(_code_span(line) for line in node.content.splitlines())
        case "code_inline":
            return _code_span(node.content)
        case "maths":
            return maths.without_markup(node.content)
        case "text":
            return markdown_text(node.content)
        case "softbreak" | "hardbreak":
            return " "
        case "hr":
            return "---"
    mark = _MARKS.get(node.type, "")
    return mark + "".join(parts) + mark


def _list_item(marker: str, text: str) -> str:
    return marker + text.replace("\n", "\n" + " " * len(marker))


def _code_span(code: str) -> str:
    # Harmless even where a renderer fails to see the span.
    inert = code.strip() and not re.search(r"[<`$\\|]|!\[|\][(:]", code)
    return f"`{code}`" if inert else markdown_text(code)
