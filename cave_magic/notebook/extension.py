"""Loading and unloading. Whatever is slow to import waits for the first use."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from cave_magic.errors import UsageError
from cave_magic.settings import Cave

if TYPE_CHECKING:
    from cave_magic.agent import Agent
    from cave_magic.notebook.bridge import Bridge
    from cave_magic.notebook.overview import Overview
    from cave_magic.notebook.undoing import Marks

_MAGIC_LINE = re.compile(r"\s*(%%?)cave(?:\s+(.*?))?\s*", re.DOTALL)


class Extension:
    """All that cave_magic adds to a shell."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.settings = Cave(parent=shell)
        self.kept: dict[str, bool] = {}
        """The ids of the runs that have become ordinary cells, and whether the question stayed."""
        self.bridge: Bridge | None = None
        """Only in a kernel."""
        self._agent: Agent | None = None
        self._overview: Overview | None = None

    @property
    def agent(self) -> Agent:
        if self._agent is None:
            from cave_magic.agent import Agent
            from cave_magic.notebook.overview import Overview

            self._agent = Agent(shell=self.shell, settings=self.settings)
            # From the first run on, since the side panel may be opened at any time.
            self._overview = Overview(self._agent) if self.bridge else None
        return self._agent

    @property
    def overview(self) -> Overview:
        _ = self.agent
        assert self._overview, "only the bridge asks"
        return self._overview

    @cached_property
    def marks(self) -> Marks:
        from cave_magic.notebook.undoing import Marks

        return Marks(self.agent)

    def install(self) -> None:
        self.shell.configurables.append(self.settings)  # type: ignore[arg-type]
        self.shell.register_magic_function(self.cave, "line_cell", "cave")
        self.shell.input_transformers_cleanup.insert(0, _keep_as_typed)
        self.shell.Completer.custom_matchers.append(self.complete)
        if getattr(self.shell, "kernel", None):
            from cave_magic.notebook.bridge import Bridge

            self.bridge = Bridge(self)

    def remove(self) -> None:
        self.shell.configurables.remove(self.settings)  # type: ignore[arg-type]
        magics = self.shell.magics_manager
        del magics.magics["line"]["cave"], magics.magics["cell"]["cave"], magics.user_magics.cave
        self.shell.input_transformers_cleanup.remove(_keep_as_typed)
        self.shell.Completer.custom_matchers.remove(self.complete)
        if self.bridge:
            self.bridge.close()
        if self._agent is not None:
            self._agent.close()

    @no_var_expand
    def cave(self, line: str, cell: str | None = None) -> None:
        """Ask about your variables in a `%%cave` cell. `%cave help` lists options and commands."""
        from cave_magic.notebook import commands

        if self._overview:
            self._overview.known.expire()  # So that it agrees with what a command lists.
        if cell is None:
            commands.dispatch(self, line)
        else:
            commands.ask(self, line, cell)

    def complete(self, context: Any) -> dict[str, Any]:
        if "%cave" not in context.full_text:
            return {"completions": []}
        from cave_magic.notebook.completion import complete

        return complete(self, context)

    complete.matcher_api_version = 2  # type: ignore[attr-defined]
    complete.matcher_priority = 100  # type: ignore[attr-defined]


def _keep_as_typed(lines: list[str]) -> list[str]:
    """Get ahead of IPython, which strips `>>>` from a question and takes a last `?` for help."""
    start = next((index for index, line in enumerate(lines) if line.strip()), None)
    if start is None or not (match := _MAGIC_LINE.fullmatch(lines[start])):
        return lines
    line, body = match[2] or "", "".join(lines[start + 1 :])
    if match[1] == "%%":
        # IPython turns down an empty body, though the question may be on the first line.
        body = body or "\n"
        return [f"get_ipython().run_cell_magic('cave', {line!r}, {body!r})\n"]
    return lines if body.strip() else [f"get_ipython().run_line_magic('cave', {line!r})\n"]


# Keeps it out of the terminal's check for a complete cell, which must still see a cell magic.
_keep_as_typed.has_side_effects = True  # type: ignore[attr-defined]

_loaded: dict[InteractiveShell, Extension] = {}


def load_ipython_extension(shell: InteractiveShell) -> None:
    if shell not in _loaded:
        _loaded[shell] = Extension(shell)
        _loaded[shell].install()


def unload_ipython_extension(shell: InteractiveShell) -> None:
    if extension := _loaded.pop(shell, None):
        extension.remove()


def current() -> Agent:
    """The agent that answers this notebook's `%%cave` cells."""
    if not _loaded:
        raise UsageError("cave_magic is not loaded. Run `%load_ext cave_magic` first.")
    return next(reversed(_loaded.values())).agent
