import os
import sys

import pytest

from tests.notebook.kernel import SETUP, Page, install_kernels
from tests.notebook.lab import open_site


@pytest.fixture(scope="package")
def kernelspec(tmp_path_factory, isolated_session):
    """Kernels run on KERNEL_PYTHON, so that one set of tests covers each version of ipykernel."""
    folder = tmp_path_factory.mktemp("jupyter")
    python = os.environ.get("KERNEL_PYTHON", sys.executable)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in install_kernels(folder, python).items():
            patch.setenv(name, value)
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


@pytest.fixture(scope="package")
def site(kernelspec, tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("site")) as site:
        yield site
