"""The manual against the code. Its notebook cells run in tests/notebook/test_manual.py."""

import re
from dataclasses import fields
from typing import get_args

import nbformat
import pytest
from markdown_it import MarkdownIt
from nbclient import NotebookClient
from opentelemetry import trace

import cave_magic
from cave_magic import Agent, Result, Role, Rollout, events, export
from cave_magic.notebook.commands import COMMANDS
from cave_magic.notebook.options import BY_FLAG
from cave_magic.semantic.plan import Options
from cave_magic.settings import Cave
from cave_magic.steps import Decision, Effects, Step
from cave_magic.store import approved
from cave_magic.store.checkpoints import container
from cave_magic.store.journal import chain
from tests.loopback import Loopback
from tests.manual import PAGES, ROOT, fences, is_script, text
from tests.support import Somebody, scripted

SCRIPTS = [
    pytest.param(code, id=f"{name}-{number}")
    for name in PAGES
    for number, code in enumerate(filter(is_script, fences(name, "python")), 1)
]
NOTEBOOKS = [p for p in sorted(ROOT.glob("notebooks/**/*.ipynb")) if p.parent.name[0] != "."]
FLAGS = {
    name: {flag for option in command.options for flag in option.flags}
    for name, command in COMMANDS.items()
}
SETTINGS = Cave.class_trait_names(config=True)
# Public only so that the magics and the side panel can call them.
FOR_THE_VIEWS = {"fix_question", "foremost_memories", "introduce", "revision", "role_names"}


def inline(markdown, kind):
    blocks = MarkdownIt().enable("table").parse(markdown)
    return [token for block in blocks for token in block.children or () if token.type == kind]


def quoted(*pages):
    """The words that these pages set as code."""
    spans = [token.content for page in pages for token in inline(text(page), "code_inline")]
    return set(re.findall(r"[\w-]+", " ".join(spans)))


def links(markdown):
    found = [token.attrs["href"] for token in inline(markdown, "link_open")]
    found += [token.attrs["src"] for token in inline(markdown, "image")]
    return [target for target in found if not target.startswith("https://")]


def anchors(path):
    tokens = MarkdownIt().parse(path.read_text(encoding="utf-8"))
    titles = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    book = nbformat.read(path, 4)
    return "\n\n".join(cell.source for cell in book.cells if cell.cell_type == "markdown")


def names(kind):
    return {field.name for field in fields(kind)}


@pytest.fixture(scope="module")
def server():
    with Loopback() as server:
        yield server


@pytest.mark.filterwarnings("ignore:Payload indexes have no effect")
@pytest.mark.parametrize("code", SCRIPTS)
def test_the_scripts_hold(code, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "own-key")
    monkeypatch.setenv("OPENAI_API_VERSION", "2026-01-01")

    def set_provider(provider):  # The real one cannot be taken back.
        monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)

    monkeypatch.setattr(trace, "set_tracer_provider", set_provider)
    exec(code, namespace := {"__name__": "__main__"})
    for agent in [value for value in namespace.values() if isinstance(value, Agent)]:
        agent.close()


def test_the_example_skill_works(tmp_path):
    (folder := tmp_path / ".agents/skills/vat-rules").mkdir(parents=True)
    for file, language in (("SKILL.md", "markdown"), ("injection.py", "python")):
        (folder / file).write_text(*fences("skills.md", language))
    agent, _ = scripted({}, skills_home=str(tmp_path), approve="ask")
    agent.activate_skill("vat-rules", person=Somebody(Decision("approve")))
    assert agent.retrieve("gross")(100, "books") == pytest.approx(107)


@pytest.mark.parametrize("name", ["checks", "teams"])
def test_the_tours_run(name):
    book = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    assert any("assert " in cell.source for cell in book.cells)
    NotebookClient(book).execute()


@pytest.mark.parametrize("page", [*PAGES.values(), *NOTEBOOKS], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(prose(page)) if not leads(link)] == []


def test_the_readme_lists_every_page():
    pages = {f"docs/{path.name}" for path in ROOT.glob("docs/*.md")}
    assert pages - set(links(text("README.md"))) == set()


@pytest.mark.parametrize(
    ("wanted", "pages"),
    [
        pytest.param(SETTINGS, ["python.md"], id="settings"),
        pytest.param(
            set(Options.__annotations__) - {"cell", "fresh", "person"}, ["python.md"], id="options"
        ),
        pytest.param(
            {n for n in dir(Agent) if n[0] != "_"} - FOR_THE_VIEWS, ["python.md"], id="Agent"
        ),
        pytest.param(
            [kind.__name__ for kind in get_args(events.Event)], ["python.md"], id="events"
        ),
        pytest.param(get_args(events.StopReason), ["python.md"], id="endings"),
        pytest.param(names(Result) - {"preparing"}, ["python.md"], id="Result"),
        pytest.param(
            (names(Step) | names(Effects)) - {"id", "writes_through"}, ["python.md"], id="Step"
        ),
        pytest.param(names(Role), ["teams.md"], id="Role"),
        pytest.param(names(Rollout), ["tasks.md"], id="Rollout"),
        pytest.param(cave_magic.__all__, PAGES, id="exports"),
        pytest.param(
            set().union(*FLAGS.values()), ["magics.md", "memory.md", "triggers.md"], id="flags"
        ),
    ],
)
def test_everything_is_documented(wanted, pages):
    assert set(wanted) - quoted(*pages) == set()


def test_every_environment_variable_is_documented():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("cave_magic/**/*.py"))
    assert set(re.findall(r'"(CAVE_[A-Z_]+)"', source)) - quoted("python.md") == set()


@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_documented_that_does_not_exist(name):
    page = text(name)
    assert set(re.findall(r"\bCave\.([a-z_]+)", page)) - set(SETTINGS) == set()
    for command, rest in re.findall(r"(?<!%)%cave ([a-z]+)([^`\n]*)", page):
        assert set(re.findall(r"--[a-z-]+", rest)) - FLAGS[command] == set()
    for rest in re.findall(r"%%cave([^`\n]*)", page):
        assert set(re.findall(r"--[a-z-]+", rest)) - set(BY_FLAG) == set()


@pytest.mark.parametrize("setting", ["approve", "privacy", "max_steps", "max_tokens", "max_depth"])
def test_the_defaults_are_as_documented(setting):
    default = getattr(Cave(), setting)
    shown = f'`"{default}"`' if isinstance(default, str) else f"{default:,}"
    assert f"| `{setting}` | {shown} |" in text("python.md")


@pytest.mark.parametrize(
    ("title", "module"),
    [
        ("The journal", chain),
        ("Approved code", approved),
        ("The file of approved code", approved),
        ("Checkpoints", container),
        ("The JSON Lines export", export),
        ("The rollout file", export),
    ],
)
def test_the_changelog_has_each_formats_version(title, module):
    assert f"| {title} | {module.VERSION}" in text("CHANGELOG.md")


def test_the_architecture_names_every_layer():
    layers = {path.stem for path in ROOT.glob("cave_magic/[a-z]*")} - {"py"}
    assert layers - quoted("architecture.md") == set()
