"""Files as people save them give what clean ones do, or a message that names the cause."""

import json
import unicodedata

import pytest

from cave_magic.errors import UsageError
from cave_magic.skills.skill import read_text
from cave_magic.transcript import CellAddress
from tests.support import answer, scripted, whole

SKILL = "---\ndescription: >\n  Preise für Bücher,\n  含税.\n---\nНалог в конце.\n\n- round up\n"
GUIDE = "# Guide\n\nUse euros, für alle.\n价格含税。\n"
DOCUMENT = "## Refunds\n\n" + "Ten days. " * 90 + "\n\n## Окапи\n\nOkapis avoid cafés.\n"
ASKED = {"question": "Wie groß?\n多少", "cell": CellAddress("a")}
SAVED = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
}
every_way = pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "мой 项目 #1 [new]").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CAVE_HOME", str(tmp_path / "données 100% #1"))
    return folder


def install(project, name, content):
    (folder := project / ".agents/skills" / name).mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(content)
    return folder


@every_way
def test_a_skill_and_a_guide(project, saved):
    install(project, "vat-rules", saved(SKILL))
    (project / "AGENTS.md").write_bytes(saved(GUIDE))
    agent, model = scripted({}, "Hi.")
    assert agent.trust() == ["AGENTS.md", "vat-rules"]
    agent.run("Use @vat-rules")
    sent = whole(model.requests[0])
    assert agent.skills()[0].description == "Preise für Bücher, 含税."
    assert GUIDE.strip() in sent and "Налог в конце.\n\n- round up" in sent
    assert "\r" not in sent and "\ufeff" not in sent


def test_names_as_macos_stores_them(project):
    folder = install(project, unicodedata.normalize("NFD", "bücher"), SKILL.encode())
    (folder / unicodedata.normalize("NFD", "für alle.md")).write_text("Rates")
    agent, _ = scripted({}, "Hi.")
    agent.trust("bücher")
    agent.run("Use @bücher")
    [skill] = agent.skills()
    assert skill.active and skill.faults() == []
    assert agent.skill_file("bücher", "für alle.md").read_text() == "Rates"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(project, encoding):
    install(project, "vat-rules", SKILL.encode(encoding, "replace"))
    (project / "AGENTS.md").write_bytes(GUIDE.encode(encoding, "replace"))
    skill, guide = scripted({})[0].skill_notices()
    assert skill.endswith("SKILL.md: it is not UTF-8 text.")
    assert guide.endswith("AGENTS.md: it is not UTF-8 text.")


@every_way
def test_a_document_read_by_us_or_by_the_user(project, saved):
    (file := project / "my notes.md").write_bytes(saved(DOCUMENT))
    agent, _ = scripted({})
    for text in (read_text(file), file.read_bytes().decode()):
        assert agent.remember(text).text == DOCUMENT.strip()
        assert [e.text for e in agent.recall("окапи cafe")] == ["## Окапи\nOkapis avoid cafés."]
    assert len(agent.forget(file.read_bytes().decode())) == 1 and agent.memories() == []


@pytest.fixture
def exported(project, tmp_path, monkeypatch):
    agent, _ = scripted({}, answer("size = 'groß'\nsize"))
    agent.run(**ASKED)
    monkeypatch.setenv("CAVE_HOME", str(tmp_path / "colleague"))
    return agent.export(project / "geprüfter code.json")


@pytest.mark.parametrize("saved", [*SAVED.values(), lambda text: text.encode("utf-16")])
def test_approved_code_that_an_editor_has_saved_again(exported, saved):
    reformatted = json.dumps(json.loads(exported.read_text()), ensure_ascii=False, indent=4)
    exported.write_bytes(saved(reformatted))
    result = scripted({}, approved_file=str(exported))[0].run(**ASKED)
    assert (result.replayed, result.value) == (True, "groß")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda cell: cell["steps"][0].update(code="42"), "a list of lines"),
        (lambda cell: cell.update(kept="not yet"), "cells.0.kept"),
        (lambda cell: cell.update(inputs=["df"]), "cells.0.inputs"),
        (lambda cell: cell.pop("question"), "cells.0.question"),
    ],
)
def test_a_wrong_edit_of_approved_code_is_named(exported, edit, cause):
    edit((document := json.loads(exported.read_text()))["cells"][0])
    exported.write_text(json.dumps(document))
    with pytest.raises(UsageError, match=cause):
        scripted({}, approved_file=str(exported))[0].run(**ASKED)
