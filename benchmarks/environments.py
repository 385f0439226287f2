"""A Python for each system. Each peer has an environment of its own, outside the repo."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from platformdirs import user_cache_path

ROOT = Path(__file__).parent.parent
PEERS = {
    "cave-agent": ["cave-agent[openai]==0.8.0"],
    "smolagents": ["smolagents[openai]==1.26.1", "ipython"],
    "pandasai": ["pandasai==3.0.0", "pandasai-openai", "ipython"],
}
# PandasAI pins releases of these that have no build for this Python.
_UNPINNED = ["matplotlib", "numpy", "pillow", "pyarrow", "scipy"]


def python_for(system: str) -> str:
    if system not in PEERS:
        return sys.executable
    folder = user_cache_path("cave_magic_benchmarks") / system
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [*PEERS[system], *project["optional-dependencies"]["bench"]]
    record, contents = folder / "installed.txt", "\n".join([sys.version, *wanted])
    if not record.exists() or record.read_text() != contents:
        print(f"Installing {system} in {folder}", file=sys.stderr)
        _uv("venv", "--clear", "--python", sys.executable, str(folder))
        (overrides := folder / "overrides.txt").write_text("\n".join(_UNPINNED))
        options = "--compile-bytecode", "--overrides", str(overrides), "--python", python
        _uv("pip", "install", *options, *wanted)
        record.write_text(contents)
    return python


def _uv(*arguments: str) -> None:
    command = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads", *arguments]
    if subprocess.run(command).returncode:
        raise SystemExit("A peer could not be installed.")


def variables(scratch: Path) -> dict[str, str]:
    """A system's environment variables: no keys, no telemetry, nothing stored for good."""
    kept = ("PATH", "HOME", "LANG", "SYSTEMROOT", "USERPROFILE", "TMPDIR", "TEMP")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "PYTHONPATH": str(ROOT),
        "PYTHONHASHSEED": "0",
        "CAVE_HOME": str(scratch / "cave"),
        "IPYTHONDIR": str(scratch / "ipython"),
        "MPLBACKEND": "agg",
        "DO_NOT_TRACK": "true",
        "SCARF_NO_ANALYTICS": "true",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
