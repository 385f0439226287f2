"""A real JupyterLab, driven in the Chromium that is on PATH."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from jupyter_server.serverapp import list_running_servers
from playwright.sync_api import Browser, expect, sync_playwright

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
    "--JupyterNotebookApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",
]


EXTENSION = Path(__file__).parents[2] / "labextension" / "prebuilt"


@contextmanager
def _server(folder):
    """It serves Notebook 7 too, and the extension as built here rather than an installed copy."""
    settings = folder / "settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    for name in ("files", "config/labconfig", "data/labextensions"):
        (folder / name).mkdir(parents=True)
    shutil.copytree(EXTENSION, folder / "data" / "labextensions" / "cave-magic")
    token = secrets.token_hex()
    arguments = [
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={folder / 'files'}",
        f"--NotebookNotary.data_dir={folder}",
        "--port=0",
    ]
    environment = os.environ | {
        "JUPYTER_PATH": os.pathsep.join([str(folder / "data"), os.environ["JUPYTER_PATH"]]),
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / "workspaces"),
    }
    with (folder / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *QUIET_LAB, *arguments]
        server = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := [each for each in list_running_servers() if each["pid"] == server.pid]):
            assert server.poll() is None, (folder / "server.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield f"http://127.0.0.1:{found[0]['port']}", token
    finally:
        server.terminate()
        server.wait()


@contextmanager
def open_site(folder):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on PATH."
    expect.set_options(timeout=PATIENCE * 1000)
    with _server(folder) as (url, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        yield Site(folder, url, token, browser)
        browser.close()


@dataclass
class Site:
    """One server and one browser, for every test that needs them."""

    folder: Path
    url: str
    token: str
    browser: Browser

    def notebook(self, name, kernel=KERNEL_NAME):
        path = self.folder / "files" / name
        spec = {"name": kernel, "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": spec}), path)
        return path

    @contextmanager
    def open(self, name, *, extension=True, classic=False, width=1100, height=1000):
        """A page with a new notebook, in a workspace of its own."""
        disabled = {"disabledExtensions": {"cave-magic": not extension}}
        (self.folder / "config/labconfig/page_config.json").write_text(json.dumps(disabled))
        path = self.notebook(name)
        page = self.browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE * 1000)
        others = self._sessions(page)
        route = "notebooks" if classic else f"lab/workspaces/{path.stem}/tree"
        page.goto(f"{self.url}/{route}/{name}?token={self.token}")
        lab = Lab(page, path)
        lab.wait_for_kernel()
        assert page.evaluate("jupyterapp.commands.hasCommand('cave:insert')") == extension
        lab.do(SETUP)
        yield lab
        for session in self._sessions(page) - others:
            page.evaluate("id => jupyterapp.serviceManager.sessions.shutdown(id)", session)
        page.close()

    def _sessions(self, page):
        listed = page.request.get(f"{self.url}/api/sessions?token={self.token}").json()
        return {session["id"] for session in listed}


class Lab:
    NOTEBOOK = "jupyterapp.shell.currentWidget"

    def __init__(self, page, path):
        self.page, self.path = page, path
        self.panel = page.get_by_role("region", name="Cave agent")
        self.side = page.get_by_role("region", name="Cave side panel")

    @property
    def cells(self):
        """Of the active notebook."""
        id = self.page.evaluate(f"{self.NOTEBOOK}.id")
        return self.page.locator(f"[id='{id}'] .jp-Notebook .jp-Cell")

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
        return self.cells.nth(index).locator(".jp-OutputArea")

    def sources(self):
        cells = f"{self.NOTEBOOK}.content.model.sharedModel.cells"
        return self.page.evaluate(f"{cells}.map(cell => cell.source)")

    def switch_to(self, name):
        self.command("docmanager:open", path=name)
        self.page.wait_for_function(f"{self.NOTEBOOK}?.context?.path === {name!r}")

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
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        self.page.wait_for_function(f"{session}?.kernel?.connectionStatus === 'connected'")

    def save(self):
        self.page.evaluate(f"{self.NOTEBOOK}.context.save()")
        return nbformat.read(self.path, as_version=4)
