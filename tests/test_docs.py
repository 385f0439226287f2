import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from cave_magic.settings import Cave

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
API = (ROOT / "docs/python.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("code", [t.content for t in MarkdownIt().parse(API) if t.info == "python"])
def test_the_api_examples_hold(code):
    assert "assert " in code
    exec(code, {"__name__": "__main__"})


def test_every_setting_is_documented():
    assert [name for name in Cave.class_trait_names(config=True) if f"`{name}`" not in API] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
