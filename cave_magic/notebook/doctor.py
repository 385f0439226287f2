"""The checks of `%cave doctor`: whether each part works, and if not, its remedy."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from cave_magic.console import available_person, running_kernel

if TYPE_CHECKING:
    from cave_magic.notebook.extension import Extension

Finding = tuple[bool, str]


def examine(extension: Extension) -> dict[str, Finding]:
    return {"Model": extension.agent.diagnose(), "Widget": _widget(extension), "Kernel": _kernel()}


def _widget(extension: Extension) -> Finding:
    from cave_magic.notebook.panel import NotebookView

    if available_person() is None:
        return False, "Nobody can approve a step here. Use -y or --approve all."
    if not running_kernel():
        return True, "A terminal needs none: steps are approved at a prompt."
    if not _kernel()[0]:
        return False, "The panel needs a kernel that it can reach: see the next line."
    view = NotebookView(extension)
    try:
        answered = view.probe()
    finally:
        view.close()
    if answered:
        return True, f"The panel answers (anywidget {version('anywidget')})."
    return False, (
        "The panel did not answer, so steps are approved at a prompt. Run `pip install anywidget`"
        " in the environment of the Jupyter server, then reload the page."
    )


def _kernel() -> Finding:
    from cave_magic.notebook.channel import channel_for

    if not (kernel := running_kernel()):
        return True, f"IPython {version('ipython')}, without a Jupyter kernel."
    if channel_for(kernel):
        return True, f"Clicks reach a running cell (ipykernel {version('ipykernel')})."
    return False, (
        "Clicks cannot reach a running cell in this kernel, so steps are approved at a prompt."
        " The panel works on ipykernel 6.31 and 7.3: install one, and restart the kernel."
    )
