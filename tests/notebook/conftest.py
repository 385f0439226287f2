import json
import os
import sys

import pytest

from tests.notebook.kernel import KERNEL_NAME, SETUP, Page


@pytest.fixture(scope="package")
def kernelspec(tmp_path_factory, isolated_session):
    """Kernels run on KERNEL_PYTHON, so that one set of tests covers each version of ipykernel."""
    folder = tmp_path_factory.mktemp("jupyter")
    python = os.environ.get("KERNEL_PYTHON", sys.executable)
    spec = {
        "argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Python 3",
        "language": "python",
    }
    (folder / "kernels" / KERNEL_NAME).mkdir(parents=True)
    (folder / "kernels" / KERNEL_NAME / "kernel.json").write_text(json.dumps(spec))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(folder))
        patch.setenv("JUPYTER_CONFIG_DIR", str(folder / "config"))
        patch.setenv("JUPYTER_RUNTIME_DIR", str(folder / "runtime"))
        yield


@pytest.fixture(scope="package")
def shared_page(kernelspec, tmp_path_factory):
    page = Page(tmp_path_factory.mktemp("kernel"))
    try:
        page.do(SETUP)
        yield page
    finally:
        page.close()


@pytest.fixture
def page(shared_page):
    yield shared_page
    shared_page.has_widgets = True
    if unfinished := [cell for cell in shared_page.cells.values() if not cell.done]:
        shared_page.manager.interrupt_kernel()
        shared_page.until(lambda: all(cell.done for cell in unfinished))
    shared_page.cells.clear()
