"""A real kernel, and a stand-in for the page that speaks Jupyter's protocol to it."""

import json
import queue
import time
import uuid
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

KERNEL_NAME = "cave-test"
WIDGET = "application/vnd.jupyter.widget-view+json"
PATIENCE = 60

SETUP = """\
%load_ext cave_magic
import cave_magic, time
def script(*replies, **options):
    agent = cave_magic.current()
    agent.reset()
    agent.settings.model = model = cave_magic.ScriptedModel(*replies, **options)
    return model
def silence(request):
    time.sleep(600)
"""


def install_kernels(folder, python):
    """Gives the environment in which Jupyter finds them. The second claims another language."""
    for name, language in ((KERNEL_NAME, "python"), ("foreign", "julia")):
        spec = {
            "argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
            "display_name": "Python 3" if language == "python" else "Foreign",
            "language": language,
        }
        (folder / "kernels" / name).mkdir(parents=True)
        (folder / "kernels" / name / "kernel.json").write_text(json.dumps(spec))
    return {
        "JUPYTER_PATH": str(folder),
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_RUNTIME_DIR": str(folder / "runtime"),
    }


@dataclass
class Cell:
    """One execution, with its outputs as a notebook would hold them."""

    id: str
    outputs: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    reply: dict | None = None
    idle: bool = False
    prompts: list = field(default_factory=list)
    comms: set = field(default_factory=set)
    """Those that are still open."""
    widget: str | None = None
    states: list = field(default_factory=list)

    @property
    def done(self):
        return self.idle and self.reply is not None

    @property
    def state(self):
        return self.states[-1] if self.states else {}

    @property
    def text(self):
        return "\n".join(
            output.get("text") or output.get("evalue") or output["data"].get("text/plain", "")
            for output in self.outputs
        )

    @property
    def errors(self):
        return [output for output in self.outputs if "ename" in output]

    @property
    def static(self):
        return not self.comms and not any(WIDGET in each.get("data", {}) for each in self.outputs)


class Page:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(
            startup_timeout=PATIENCE, kernel_name=KERNEL_NAME, cwd=str(folder)
        )
        self.cells = {}
        self.has_widgets = True
        self.heard = []
        """What the kernel has told the JupyterLab extension."""

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def start(self, code, *, allow_stdin=True, cell_id=None, **more):
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": True}
        metadata = {"cellId": cell_id or uuid.uuid4().hex, **more} if self.has_widgets else {}
        id = self.send("execute_request", content | {"allow_stdin": allow_stdin}, metadata)
        self.cells[id] = Cell(id)
        return self.cells[id]

    def run(self, code, **options):
        return self.finish(self.start(code, **options))

    def finish(self, cell):
        self.until(lambda: cell.done)
        return cell

    def do(self, code):
        """Run a cell that has to succeed, and give what it showed."""
        cell = self.run(code)
        assert cell.reply["status"] == "ok", cell.reply
        return cell.text.strip()

    def script(self, *replies):
        self.do(f"model = script(*{replies!r})")

    def send(self, kind, content, metadata=None):
        message = self.client.session.msg(kind, content, metadata=metadata)
        self.client.shell_channel.send(message)
        return message["header"]["msg_id"]

    def click(self, cell, action, **more):
        data = {"method": "custom", "content": {"action": action, **more}}
        self.send("comm_msg", {"comm_id": cell.widget, "data": data})

    def question(self, cell, *, after=None):
        """Wait until the panel asks something, other than `after`."""
        self.until(lambda: cell.done or cell.widget)
        self.until(lambda: cell.done or cell.state.get("asking") not in (None, after))
        assert not cell.done, cell.text
        return cell.state["asking"]

    def type(self, cell, *lines):
        for line in lines:
            self.until(lambda: cell.prompts or cell.done)
            assert cell.prompts, cell.text
            cell.prompts.pop()
            self.client.input(line)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"Hung: {list(self.cells.values())[-1].text}"
            try:
                self._take(self.client.iopub_channel.get_msg(timeout=0.01))
            except queue.Empty:
                for channel in (self.client.shell_channel, self.client.stdin_channel):
                    while channel.msg_ready():
                        self._take(channel.get_msg())

    def _take(self, message):
        if message["msg_type"] == "comm_msg" and message["content"]["comm_id"] == "cave_magic":
            self.heard.append(message["content"]["data"])
        if not (cell := self.cells.get(message["parent_header"].get("msg_id"))):
            return
        cell.messages.append(message)
        content = message["content"]
        match message["msg_type"]:
            case "execute_reply":
                cell.reply = content
            case "status":
                cell.idle = content["execution_state"] == "idle"
            case "input_request":
                cell.prompts.append(content["prompt"])
            case "comm_open":
                cell.comms.add(content["comm_id"])
            case "comm_close":
                cell.comms.discard(content["comm_id"])
            case "comm_msg" if "state" in content["data"].get("state", {}):
                cell.states.append(content["data"]["state"]["state"])
            case "update_display_data":
                for output in cell.outputs:
                    if output.get("transient") == content["transient"]:
                        output.update(content)
                self._greet(cell, content)
            case "display_data" | "execute_result" | "stream" | "error":
                cell.outputs.append(dict(content))
                self._greet(cell, content)

    def _greet(self, cell, content):
        if view := content.get("data", {}).get(WIDGET):
            cell.widget = view["model_id"]
            if self.has_widgets:
                self.click(cell, "hello")
