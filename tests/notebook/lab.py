"""A real JupyterLab, driven in the Chromium that is on PATH."""

import json
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from jupyter_server.serverapp import list_running_servers
from playwright.sync_api import expect, sync_playwright

from tests.notebook.kernel import KERNEL_NAME, PATIENCE, SETUP

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUIET_LAB = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--expose-app-in-browser",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",
]


@contextmanager
def _server(folder):
    settings = folder / "settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    token = secrets.token_hex()
    arguments = [
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={folder / 'files'}",
        f"--LabApp.user_settings_dir={folder / 'settings'}",
        f"--LabApp.workspaces_dir={folder / 'workspaces'}",
        f"--NotebookNotary.data_dir={folder}",
        "--port=0",
    ]
    with (folder / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *QUIET_LAB, *arguments]
        server = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := [each for each in list_running_servers() if each["pid"] == server.pid]):
            assert server.poll() is None, (folder / "server.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield f"http://127.0.0.1:{found[0]['port']}/lab/tree/analysis.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


@contextmanager
def open_lab(folder, **page_options):
    (folder / "files").mkdir()
    path = folder / "files" / "analysis.ipynb"
    spec = {"name": KERNEL_NAME, "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": spec}), path)
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on PATH."
    expect.set_options(timeout=PATIENCE * 1000)
    with _server(folder) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        page = browser.new_page(**{"viewport": {"width": 1100, "height": 1000}, **page_options})
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(url)
        lab = Lab(page, path)
        lab.wait_for_kernel()
        lab.do(SETUP)
        yield lab
        browser.close()


class Lab:
    NOTEBOOK = "jupyterapp.shell.currentWidget"

    def __init__(self, page, path):
        self.page, self.path = page, path
        self.panel = page.get_by_role("region", name="Cave agent")

    def wait_for_kernel(self):
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        self.page.wait_for_function(f"{session}?.kernel?.status === 'idle'")

    def command(self, name, **arguments):
        self.page.evaluate(f"void jupyterapp.commands.execute({name!r}, {json.dumps(arguments)})")

    def do(self, code):
        """Run code behind the notebook's back, after the cells that are queued."""
        kernel = f"{self.NOTEBOOK}.sessionContext.session.kernel"
        reply = self.page.evaluate(f"code => {kernel}.requestExecute({{code}}).done", code)
        assert reply["content"]["status"] == "ok", reply["content"]

    def script(self, *replies):
        self.do(f"model = script(*{replies!r})")

    def write(self, *sources):
        self.page.evaluate(
            f"""sources => {{
                const notebook = {self.NOTEBOOK}.content, model = notebook.model.sharedModel;
                const cells = sources.map(source => (
                    {{cell_type: "code", source, metadata: {{trusted: true}}}}));
                model.insertCells(0, cells);
                model.deleteCellRange(cells.length, model.cells.length);
                notebook.activeCellIndex = 0;
            }}""",
            sources,
        )

    def run_all(self, *sources):
        self.write(*sources)
        self.command("notebook:run-all-cells")

    def output(self, index=0):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea")

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def waiting(self, text):
        """Wait until a step with this code can be decided."""
        expect(self.panel.locator(".cave-waiting")).to_contain_text(text)
        expect(self.button("Approve")).to_be_enabled()

    def finished(self, index=0):
        cell = f"{self.NOTEBOOK}.content.widgets[{index}].model"
        self.page.wait_for_function(f"{cell}.executionCount && {cell}.executionState === 'idle'")
        expect(self.panel).to_have_count(0)
        return self.output(index)

    def reload(self):
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.reload()
        self.wait_for_kernel()

    def save(self):
        self.page.evaluate(f"{self.NOTEBOOK}.context.save()")
        return nbformat.read(self.path, as_version=4)
