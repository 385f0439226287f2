"""A Python for each system. Each peer has an environment of its own, outside the repo."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from platformdirs import user_cache_path

ROOT = Path(__file__).parent.parent
PEERS = {
    "cave-agent": ("3.12", ["cave-agent[openai]==0.8.0"]),
    "smolagents": ("3.11", ["smolagents[openai]==1.26.0", "ipython"]),
    "pandasai": ("3.11", ["pandasai==3.0.0", "pandasai-openai", "ipython"]),
}


def python_for(system: str) -> str:
    if system not in PEERS:
        return sys.executable
    folder = user_cache_path("cave_magic_benchmarks") / system
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    version, packages = PEERS[system]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [*packages, *project["optional-dependencies"]["bench"]]
    record = folder / "installed.txt"
    if not record.exists() or record.read_text() != "\n".join(wanted):
        print(f"Installing {system} in {folder}", file=sys.stderr)
        # pyenv hides the versions that are not selected.
        found = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
        _uv("venv", "--clear", "--python", str(found[-1]) if found else version, str(folder))
        _uv("pip", "install", "--compile-bytecode", "--python", python, *wanted)
        record.write_text("\n".join(wanted))
    return python


def _uv(*arguments: str) -> None:
    command = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads", *arguments]
    if subprocess.run(command).returncode:
        raise SystemExit("A peer could not be installed. They need Python 3.11 and 3.12 on PATH.")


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
