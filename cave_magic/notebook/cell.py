"""What the front end has said about the cell that is running."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

from cave_magic.console import running_kernel
from cave_magic.transcript import CellAddress


def request() -> dict[str, Any]:
    """The `execute_request`, which is empty outside a kernel."""
    kernel = running_kernel()
    return dict(kernel.get_parent("shell")) if kernel else {}


def cell_id() -> str | None:
    found = request().get("metadata", {}).get("cellId")
    return found if isinstance(found, str) else None


def wishes() -> dict[str, Any]:
    """What a button of the JupyterLab extension has added to the request."""
    found = request().get("metadata", {}).get("cave")
    return found if isinstance(found, dict) else {}


def address() -> CellAddress:
    path = os.environ.get("JPY_SESSION_NAME", "")
    usable = running_kernel() and os.path.isabs(path) and (cell_id() or not _inherited(path))
    return CellAddress(cell_id(), os.path.realpath(path) if usable else None)


def source() -> str:
    """The text of the cell, if it is one that a front end can replace. Otherwise empty."""
    return str(request()["content"]["code"]).strip() if cell_id() else ""


@cache
def _inherited(path: str) -> bool:
    """After `!papermill other.ipynb`, the variable still names the notebook that ran that."""
    import psutil

    with suppress(psutil.Error):
        return bool(psutil.Process(os.getppid()).environ().get("JPY_SESSION_NAME") == path)
    return False
