import re
from pathlib import Path

import nbformat
import pytest
from markdown_it import MarkdownIt
from nbclient import NotebookClient

from cave_magic.settings import Cave

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
API = (ROOT / "docs/python.md").read_text(encoding="utf-8")


def examples(*names):
    for name in names:
        tokens = MarkdownIt().parse((ROOT / "docs" / name).read_text(encoding="utf-8"))
        yield from (token.content for token in tokens if token.info == "python")


@pytest.mark.parametrize("name", ["checks", "teams"])
def test_the_tours_run(name):
    book = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    assert any("assert " in cell.source for cell in book.cells)
    NotebookClient(book).execute()


@pytest.mark.parametrize("code", list(examples("python.md", "checks.md", "teams.md")))
def test_the_api_examples_hold(code):
    assert "assert " in code
    exec(code, {"__name__": "__main__"})


def test_every_setting_is_documented():
    assert [name for name in Cave.class_trait_names(config=True) if f"`{name}`" not in API] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
