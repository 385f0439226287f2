import json
import subprocess
import sys
from dataclasses import replace

import nbformat
import pytest
from markdown_it import MarkdownIt
from nbclient import NotebookClient
from nbconvert.filters.markdown_mistune import markdown2html_mistune

from cave_magic import export
from cave_magic.errors import StoreError, UsageError
from cave_magic.transcript import RunRecord, StepRecord
from tests.notebook.hostile import hostile_markdown


def ok(code, **fields):
    return StepRecord(code, "ok", **fields)


def run(*steps, question="Total?", stop_reason="answered", **fields):
    return RunRecord("id", 0.0, question, "model", "values", stop_reason, steps=steps, **fields)


def test_only_the_steps_that_matter_are_kept():
    record = run(
        ok("print(rows[:2])", reads=("rows",)),
        StepRecord("rows.summ()", "failed"),
        StepRecord("rows.clear()", "rejected"),
        ok("unused = 1", writes=("unused",)),
        ok("import math"),
        ok("random.seed(0)"),
        ok("del old", writes=("old",)),
        ok("left = 2", writes=("left",)),
        ok("_used = 3", writes=("_used",)),
        ok("send(rows)", outside=True),
        ok("math.sqrt(_used)", final=True),
        variables=("rows", "left"),
    )
    assert export.kept_steps(record) == [
        "# Total?\nimport math",
        "random.seed(0)",
        "del old",
        "left = 2",
        "_used = 3",
        "send(rows)",
        "math.sqrt(_used)",
    ]


def test_a_run_without_code_keeps_nothing():
    assert export.kept_steps(run(StepRecord("1/0", "failed"), prose="No.")) == []


@pytest.mark.parametrize(
    ("code", "into", "kept"),
    [
        ("a + 1", "out", "out = a + 1\nout"),
        ("b = a + 1", None, "b = a + 1\nb"),
        ("b = a + 1", "out", "b = a + 1\nout = b\nout"),
        ("out = a", "out", "out = a\nout"),
        ("é = 'é'; a, é  # both", "out", "é = 'é'; out = (a, é)  # both\nout"),
        ("(a\n + 1);", "out", "out = (a\n + 1)\nout"),
        ("print(a)", "out", "print(a)"),
        ("%precision 2\na", "out", "%precision 2\nout = a\nout"),
    ],
)
def test_the_answer_is_bound_and_shown(code, into, kept):
    assert export.kept_code(run(ok(code, final=True), into=into)) == f"# Total?\n{kept}"


def test_into_is_not_bound_to_an_earlier_steps_value():
    record = run(ok("a"), StepRecord("1/0", "failed"), into="out", prose="I could not.")
    assert export.kept_code(record) == "# Total?\na"


@pytest.mark.parametrize("break_", ["\n", "\r", "\r\n", "\x0c", "\u2028", "\x00", "\\\n", "\ud800"])
def test_any_question_stays_a_comment(break_, tmp_path):
    record = run(ok("x = 1"), question=f"coding: utf-16{break_}raise SystemExit{break_}'''")
    script = export.write([record], tmp_path / "a.py").read_bytes()
    for code in (export.kept_code(record).encode(errors="replace").decode(), script):
        namespace = {}
        exec(code, namespace)
        assert namespace["x"] == 1


def test_kept_code_and_exported_notebooks_run_in_a_plain_kernel(tmp_path):
    record = run(
        ok("import matplotlib.pyplot as plt\nplt.plot([1, 2])", figures=1),
        ok("plt.bar([1], [2])", figures=1),
        ok("%%capture\nn = 20", writes=("n",)),
        ok("import asyncio\nm = await asyncio.sleep(0, n + 1)", writes=("m",)),
        ok("total = m * 2", final=True),
        into="answer",
        variables=("n",),
    )
    notebook = nbformat.read(export.write([record], tmp_path / "a.ipynb"), 4)
    nbformat.validate(notebook)
    check = "import sys\nassert answer == 42 and 'cave_magic' not in sys.modules\ndel answer, n, m"
    notebook.cells += map(nbformat.v4.new_code_cell, [check, export.kept_code(record), check])
    NotebookClient(notebook).execute()
    shown = [output["data"] for output in notebook.cells[-2].outputs]
    assert ["image/png" in data for data in shown] == [True, True, False]
    assert shown[-1]["text/plain"] == "42"


def test_a_script_runs_and_prints_the_answers(tmp_path):
    awaiting = "import asyncio; n: int = await asyncio.sleep(0, 3)\nawait asyncio.sleep(0, n + 1)"
    runs = [
        run(ok("a = 1\na, 2", final=True)),
        run(ok("raise SystemExit(1)"), undone=True),
        run(ok("raise SystemExit(1)"), stop_reason="step_limit"),
        run(ok(awaiting, final=True)),
        run(ok("from __future__ import annotations\nn * 2", final=True), into="out"),
        run(ok("said = !echo {out}\nsaid[0] + '!'", final=True), prose="Done.\nraise"),
    ]
    path = export.write(runs, tmp_path / "a.py")
    done = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["(1, 2)", "4", "6", "6!"], done.stderr


@pytest.mark.parametrize("suffix", [".md", ".ipynb"])
def test_text_stays_text(suffix, tmp_path):
    hostile = hostile_markdown("http://127.0.0.1:9") + "\n\n`````\nFrom $5 to $6."
    step = ok(f"'''\n{hostile}\n'''", output=hostile)
    text = export.write([run(step, question=hostile, prose=hostile)], tmp_path / f"a{suffix}")
    pages = [text.read_text()]
    if suffix == ".ipynb":
        cells = nbformat.reads(pages[0], 4).cells
        pages = [cell.source for cell in cells if cell.cell_type == "markdown"]
    for page in pages:
        for html in (MarkdownIt().render(page), markdown2html_mistune(page)):
            assert not any(tag in html for tag in ("<img", "<script", "<style", 'href="http'))
    assert "From <span>&#36;</span>5 to <span>&#36;</span>6." in pages[0]


@pytest.mark.parametrize("suffix", [".py", ".md", ".ipynb"])
def test_undone_and_failed_runs_give_no_code(suffix, tmp_path):
    done = run(ok("drop_everything()"))
    runs = [replace(done, undone=True), replace(done, stop_reason="interrupted")]
    text = export.write(runs, tmp_path / f"a{suffix}").read_text()
    assert "drop_everything" not in text
    assert "undone" in text and "interrupted" in text


def test_json_lines_hold_every_run_with_a_version(tmp_path):
    runs = [run(ok("1"), question="a\u2028b"), run(StepRecord("x", "failed"), undone=True)]
    lines = export.write(runs, tmp_path / "a.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    assert [row.pop("version") for row in rows] == [1, 1]
    assert [RunRecord.from_json(row) for row in rows] == runs


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "a.md"
    path.write_text("mine")
    path.chmod(0o600)
    with pytest.raises(UsageError, match="already exists"):
        export.write([run()], path)
    assert path.read_text() == "mine"
    export.write([run()], path, overwrite=True)
    assert "Total?" in path.read_text() and path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_bad_paths_are_explained(tmp_path):
    with pytest.raises(UsageError, match=r"\.py, \.ipynb, \.md, \.jsonl"):
        export.write([], tmp_path / "a.pdf")
    with pytest.raises(StoreError, match="No such file"):
        export.write([], tmp_path / "nowhere" / "a.md")
