"""`%cave remember`, `recall`, `forget` and `skills`, in a real kernel."""

import re

import pytest

from tests.notebook.test_magics import failure
from tests.support import answer


def test_remember_recall_and_forget(page, tmp_path):
    page.script("Hi.", "Hi.")
    page.do("%cave remember --name fee --tags money Ann's okapi fee is $5 {a day}?")
    assert "Ann's okapi fee is $5 {a day}?" in page.do("%cave recall okapi fees")
    assert re.search(r"fee +fact, project, money", page.do("%cave recall --tags money"))
    (notes := tmp_path / "мои notes.md").write_bytes("\ufeffOkapis\r\nare shy.".encode())
    page.do(f'%cave remember --file "{notes}"')
    page.do("import cave_magic; cave_magic.remember('An okapi bites', name='bite')")
    assert page.do("%cave recall shy").endswith("document, project\nOkapis\nare shy.")
    page.do("%cave forget bite")
    page.do("%%cave -y\nWhat is the okapi fee?")
    assert "$5 {a day}" in (sent := page.do("%cave sent")) and "bites" not in sent
    for name in ("fee", notes.resolve()):
        assert "Erased" in page.do(f"%cave forget {name}")
    page.do("%%cave -y\nAnd now?")
    assert "$5" not in page.do("%cave sent")
    page.do("cave_magic.remember('An old run', name='old', author='agent')")
    assert "stay in the journal" in page.do("%cave forget old")


def test_a_trust_cell_that_runs_again_does_not_trust_what_is_new(page):
    def trust(text, **options):
        page.do(f"open('AGENTS.md', 'w').write({text!r})")
        return page.start("%cave skills trust", cell_id="trusting", **options)

    try:
        assert "Trusted" in page.finish(trust("Use euros.")).text
        assert "Not trusted" in page.finish(trust("Use lira.", allow_stdin=False)).text
        page.type(asking := trust("Use yen."), "y")
        assert "Trusted" in page.finish(asking).text
    finally:
        page.do("import os; os.remove('AGENTS.md')")


def test_skills_are_listed_checked_trusted_and_activated(page):
    write = """
from pathlib import Path
(_folder := Path(".agents/skills/twice")).mkdir(parents=True)
(_folder / "SKILL.md").write_text("---\\nname: double\\ndescription: Doubles.\\n---\\nUse twice().")
(_folder / "injection.py").write_text("def twice(n): return 2 * n\\n__exports__ = [twice]")
"""
    page.script(answer("twice(21)"))
    page.do(write)
    try:
        assert "double  project, untrusted  Doubles." in page.do("%cave skills")
        assert "differs from its folder" in page.do("%cave skills check")
        assert "skills trust" in failure(page, "%cave skills activate double")
        assert page.do("%cave skills trust") == "Trusted until changed: double"
        page.do("cave_magic.current().settings.approve = lambda step: False")
        kept = "cave_magic.activate_skill('double')\ntwice(1)"
        said = failure(page, kept)
        assert "double was not activated" in said and "NameError" not in said
        page.do("%config Cave.approve = 'all'")
        assert page.do(kept).endswith("2")
        assert "is active" in page.do("%cave skills activate double")
        page.do("%%cave --into doubled\nDouble 21")
        assert page.do("doubled") == "42" and "Use twice()." in page.do("%cave sent")
        page.do("%cave skills deactivate double")
        assert "active" not in page.do("%cave skills")
    finally:
        page.do("%config Cave.approve = 'ask'\nimport shutil; shutil.rmtree('.agents')")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("remember", "Say what"),
        ("remember --scope world x", "conversation, project, user"),
        ("remember --file nowhere.md", "No such file"),
        ("forget", "name or id"),
        ("forget nothing-of-the-kind", "no entry"),
        ("skills activat x", "Did you mean activate?"),
        ("skills activate", "Say which"),
        ("skills activate nothing", "no skill nothing"),
    ],
)
def test_a_wrong_command_says_why(page, line, message):
    assert message in failure(page, f"%cave {line}")
