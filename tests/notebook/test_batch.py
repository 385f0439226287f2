"""Notebooks that run unattended."""

import nbformat
import papermill
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter

from tests.notebook.kernel import KERNEL_NAME, SETUP
from tests.support import answer, step


def notebook(*sources):
    cells = [nbformat.v4.new_code_cell(source) for source in (SETUP, *sources)]
    spec = {"name": KERNEL_NAME, "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec})


def test_papermill_passes_a_run_that_recovers_and_saves_static_output(kernelspec, tmp_path):
    replies = [step("1 / 0"), answer("import matplotlib.pyplot as plt\nplt.plot([1])\n6 * 7")]
    saved = papermill.execute_notebook(
        notebook(f"script(*{replies!r});", "%%cave -y\nq"),
        tmp_path / "out.ipynb",
        progress_bar=False,
    )
    outputs = saved.cells[-1].outputs
    assert "widgets" not in saved.metadata
    assert {each.output_type for each in outputs} == {"display_data"}
    assert sum("image/png" in each.data for each in outputs) == 1
    page, _ = HTMLExporter().from_notebook_node(saved)
    for shown in ("Failed, rolled back", "ZeroDivisionError", "Ran unasked", "<pre>42</pre>"):
        assert shown in page


def test_nbclient_fails_at_a_step_that_needs_a_person(kernelspec, tmp_path):
    writes = step(f"open({str(tmp_path / 'written')!r}, 'w')")
    book = notebook(f"script({writes!r});", "%%cave -y\nq", "'not reached'")
    with pytest.raises(CellExecutionError, match="--approve all"):
        NotebookClient(book).execute()
    assert not book.cells[-1].outputs
    assert not (tmp_path / "written").exists()


def test_a_cell_and_a_step_in_the_background_each_show_their_own_figure(kernelspec):
    reply = answer("plt.plot([1])\nthere.set()\ngo_on.wait(60)\nlen(plt.gca().lines)")
    begin = f"""import threading, cave_magic, matplotlib.pyplot as plt
there, go_on, results = threading.Event(), threading.Event(), []
script({reply!r})
ask = lambda: results.append(cave_magic.current().run("q", approve="all"))
(worker := threading.Thread(target=ask)).start()
assert there.wait(60)"""
    end = """go_on.set()
worker.join()
assert (results[0].value, results[0].steps[0].outcome.figures, plt.get_fignums()) == (1, 1, [])"""
    book = NotebookClient(notebook(begin, "plt.plot([2]);", end)).execute()
    assert sum("image/png" in each.get("data", ()) for each in book.cells[2].outputs) == 1
