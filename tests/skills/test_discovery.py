"""Where skills are found, and which files load or are skipped."""

import os

import pytest

from cave_magic.settings import home
from tests.skills.helpers import PLAIN, install
from tests.support import last_turn, notices, scripted


def test_with_nothing_installed_nothing_is_added_and_no_file_is_made(project):
    agent, model = scripted({}, "Hi.", journal=False)
    assert (agent.skills(), agent.memories(), notices(agent, "Hello")) == ([], [], "")
    assert [message.text for message in model.requests[0].messages] == ["Hello"]
    assert not home().exists() and not list(project.iterdir())


@pytest.mark.parametrize(
    ("text", "file"),
    [
        (PLAIN.replace("\n", "\r\n"), "SKILL.md"),
        ("\ufeff" + PLAIN, "SKILL.md"),
        (PLAIN, "skill.md"),
        ("\n" + PLAIN.replace("name: {name}\n", ""), "SKILL.md"),
        (PLAIN.replace("Prices things.", ">\n  Prices\n  things.\nodd: [1, {a: b}]"), "SKILL.md"),
        (PLAIN.replace("Prices things.", "|-\n  Prices things."), "SKILL.md"),
    ],
)
def test_a_skill_loads_however_it_was_saved(text, file):
    install("税 rules", text, file=file)
    (skill,) = scripted({})[0].skills()
    assert (skill.name, skill.description) == ("税 rules", "Prices things.")
    assert skill.body == "Add the tax last."


def test_departures_from_the_standard_load_and_are_found_by_a_check():
    install("folder", f"---\nname: 2024\ndescription: {'long ' * 300}\n---\nA\n---\nB")
    (skill,) = scripted({})[0].skills()
    assert (skill.name, skill.body) == ("2024", "A\n---\nB")
    assert ["differs" in skill.faults()[0], "1,024" in skill.faults()[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: x\n---\nBody", "no description"),
        ("---\n- a list\n---\n", "no description"),
        ("---\ndescription: [open\n---\n", "YAML does not parse"),
        ("Just text", "no front matter"),
        pytest.param(f"---\ndescription: {'[' * 200_000}\n---\n", "does not parse", id="deep"),
    ],
)
def test_a_broken_skill_is_skipped_with_its_file_and_cause_once(text, cause):
    install()
    folder = install("broken", text)
    agent, _ = scripted({}, "Hi.", "Hi.")
    said = notices(agent, "Hello")
    assert str(folder / "SKILL.md") in said and cause in said
    assert [skill.name for skill in agent.skills()] == ["vat-rules"]
    assert notices(agent, "Again") == ""


def test_every_place_is_searched_and_the_projects_skill_wins_once_trusted(project):
    for under in (".agents", ".cave", ".claude"):
        install(f"user{under}", under=under)
        install(f"project{under}", root=project, under=under)
    install()
    install(text=PLAIN.replace("last", "first"), root=project)
    agent, model = scripted({}, "Hi.", "Hi.")
    agent.run("Use @vat-rules")
    assert "tax last" in last_turn(model)
    agent.trust()
    assert len(agent.skills()) == 7 and "wins over" in notices(agent, "Again")
    assert "tax first" in last_turn(model)


def test_a_package_offers_skills_without_being_imported(tmp_path, monkeypatch):
    site = tmp_path / "site"
    install(root=site, under="acme_tools")
    (site / "acme_tools/__init__.py").write_text("raise SystemExit")
    (info := site / "acme_tools-1.dist-info").mkdir()
    (info / "entry_points.txt").write_text("[cave_magic.skills]\nacme = acme_tools.skills\n")
    monkeypatch.syspath_prepend(site)
    assert [(s.name, s.origin) for s in scripted({})[0].skills()] == [("vat-rules", "package")]


@pytest.mark.applies(hasattr(os, "mkfifo"))
@pytest.mark.timeout(20)
def test_a_skill_file_that_never_ends_is_not_read(project):
    (file := install(root=project) / "SKILL.md").unlink()
    os.mkfifo(file)
    assert scripted({})[0].skills() == []


@pytest.mark.parametrize(("limit", "value"), [("_MOST_FILES", 2), ("_MOST_MEGABYTES", 0.001)])
def test_a_skill_that_holds_a_data_set_is_skipped_with_the_cause(
    project, monkeypatch, limit, value
):
    monkeypatch.setattr(f"cave_magic.skills.shelf.{limit}", value)
    folder = install(root=project, notes="Within the limit.")
    agent, _ = scripted({})
    assert agent.trust() == ["vat-rules"]
    (folder / "data").mkdir()
    (folder / "data/rows.csv").write_text("1\n" * 1_000)
    assert (agent.skills(), agent.trust()) == ([], [])
    assert "Keep its data in another folder" in agent.skill_notices()[0]


def test_an_overlong_guide_is_skipped_with_the_cause(project):
    (project / "AGENTS.md").write_text("x" * 5_000_001)
    agent, _ = scripted({})
    assert agent.trust() == [] and "over 5,000,000 characters" in agent.skill_notices()[0]
