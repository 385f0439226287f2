"""Each page's cells, top to bottom in a kernel, with a scripted model and a reader who clicks."""

import shutil
from dataclasses import dataclass
from zlib import crc32

import nbformat
import pytest

from tests import manual
from tests.notebook.kernel import Page
from tests.support import answer

APPROVE = {"action": "approve"}
ORDERS = """orders = pd.DataFrame(
    {"region": list("NNS"), "product": list("aab"), "price": [2.0, None, 5.0], "year": 2026}
)"""
BY_REGION = "orders.groupby('region').price.sum()"
HEAVIEST = "penguins.groupby('species').body_mass_g.mean().idxmax()"
PER_ISLAND = "penguins.island.value_counts()"
DROP = "penguins = penguins.dropna(subset=['sex'])"


@dataclass
class Tour:
    """`replies` holds code, or code with what the reader clicks if that is not Approve."""

    replies: list
    check: str
    setup: str = ORDERS


TOURS = {
    "README.md": Tour([BY_REGION], "by_region['S'] == 5"),
    "magics.md": Tour([BY_REGION], "agent.runs[-1].stop_reason == 'answered'"),
    "guide.md": Tour(
        [
            HEAVIEST,
            PER_ISLAND,
            (
                "penguins[penguins.body_mass_g > 4000]",
                APPROVE | {"code": "penguins[penguins.body_mass_g > 6000]"},
            ),
            ("penguins.flipper_length_mm.mean()", {"action": "reject", "reason": "Use the median"}),
            "penguins.flipper_length_mm.median()",
            DROP,
            "penguins['body_mass_kg'] = penguins.body_mass_g / 1000",
            "penguins.groupby('species').bill_length_mm.mean()",
        ],
        "(len(heavy), typical, penguins.shape) == (2, 197, (344, 9))"
        " and 'Gentoo' not in repr(agent.sent) and 'per_island' not in repr(agent.sent)",
        setup="",
    ),
    "quickstart.ipynb": Tour(
        [HEAVIEST, "penguins.groupby('species').flipper_length_mm.mean()", PER_ISLAND, DROP],
        "per_island.sum() == len(penguins) == 344",
        setup="",
    ),
    "checks.md": Tour(["orders.dropna()", "orders.fillna(2.0)"], "clean.price.sum() == 9"),
    "teams.md": Tour(
        ["len(ledger) > len(set(ledger))"],
        "'Look for what does not add up.' in repr(agent.sent)",
        setup="ledger = [1, 1]",
    ),
    "memory.md": Tour([], "agent.memories() == []"),
    "triggers.md": Tour([BY_REGION], "by_region['S'] == 5 and len(agent.watches) == 1"),
    "replay.md": Tour(
        [BY_REGION],
        "'groupby' in open('approved.json').read()",
        setup=f"{ORDERS}\nget_ipython().run_cell_magic('cave', '-y', 'Total by region')",
    ),
    "policy.md": Tour(
        [],
        "Agent(model=ScriptedModel('```python\\nimport subprocess\\n```', 'No.'), approve='safe',"
        " rules=c.Cave.rules).run('Go').steps[0].state == 'denied'",
        setup="from traitlets.config import Config\nc = Config()",
    ),
}
# The Python in skills.md is a skill's file, which tests/test_docs.py installs.
WITH_CELLS = [name for name in manual.PAGES if manual.cells(name) and name != "skills.md"]


@pytest.fixture(scope="module")
def reader(kernelspec, tmp_path_factory):
    shutil.copy(manual.ROOT / "notebooks/penguins.csv", folder := tmp_path_factory.mktemp("manual"))
    page = Page(folder)
    yield page
    page.close()


def restart(page, home, codes):
    """As good as a new kernel, and seconds sooner."""
    page.do(f"""%reset -f
%env CAVE_HOME={home}
%reload_ext cave_magic
import pandas as pd
from cave_magic import Agent, ScriptedModel, current
current().settings.model = ScriptedModel(*{[answer(code) for code in codes]!r})""")


def follow(page, source, clicks):
    """Run a cell, and decide on each step that waits."""
    cell, asked = page.start(source, cell_id=str(crc32(source.encode()))), [None]
    while True:
        page.until(lambda: cell.done or cell.state.get("asking") not in asked)
        if cell.done:
            assert cell.reply["status"] == "ok", cell.text
            return cell.text.strip()
        asked.append(question := cell.state["asking"])
        click = dict(clicks.get(question["code"], APPROVE))
        page.click(cell, click.pop("action"), id=question["id"], **click)


def cells_of(name):
    if name in manual.PAGES:
        return manual.cells(name)
    book = nbformat.read(manual.ROOT / "notebooks" / name, 4)
    return [(cell.source, None) for cell in book.cells if cell.cell_type == "code"]


def take(page, name, home):
    tour = TOURS[name]
    clicks = dict(each for each in tour.replies if isinstance(each, tuple))
    restart(page, home, [each if isinstance(each, str) else each[0] for each in tour.replies])
    page.do(tour.setup)
    for source, shows in cells_of(name):
        shown = follow(page, source, clicks)
        assert shows in (None, shown), source
    page.do(f"agent = current()\nassert not agent.model.replies\nassert {tour.check}")


@pytest.mark.parametrize("name", [n for n in (*WITH_CELLS, "quickstart.ipynb") if n != "guide.md"])
def test_the_cells_run(reader, name, tmp_path):
    take(reader, name, tmp_path)


def test_the_guide_runs_and_only_its_undone_question_is_asked_again(reader, tmp_path):
    take(reader, "guide.md", tmp_path)
    restart(reader, tmp_path, [DROP])
    for source, _ in cells_of("guide.md"):
        follow(reader, source, {})
    reader.do("assert (len(heavy), typical, len(current().model.requests)) == (2, 197, 1)")
