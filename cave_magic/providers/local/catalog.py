"""Which model `local` means, and where installed models are recorded."""

import hashlib
import os
import re
from pathlib import Path

from cave_magic.errors import UsageError
from cave_magic.settings import home

# Best first. One that is installed wins; failing that, the first that can be had.
DEFAULT_MODELS = ("unsloth/Qwen3.5-4B-GGUF", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
# The build taken from a repository of GGUF files, best first.
PREFERRED_BUILDS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q8_0")
# Names what quantize.py does. It is part of a converted file's name, so a change converts anew.
RECIPE = "q4_k_m"

_REPOSITORY = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<build>.+))?")


def normalize(source: str) -> str:
    """An absolute path, or else `OWNER/REPO` with an optional `:BUILD` or `/FILE`."""
    path = os.path.abspath(os.path.expanduser(source))
    if os.path.exists(path):
        return os.path.dirname(path) if path.endswith(".safetensors") else path
    match = _REPOSITORY.fullmatch(source)
    if not match or match["repo"].lower().endswith(".gguf"):
        raise UsageError(
            f"local:{source} is neither a file or folder that exists, "
            "nor a Hugging Face repository of the form local:OWNER/REPO."
        )
    return source


def split_repository(source: str) -> tuple[str, str]:
    match = _REPOSITORY.fullmatch(source)
    assert match
    return match["repo"], match["build"] or ""


def stored(source: str, suffix: str) -> Path:
    """Where a file that belongs to this source is kept."""
    identity = source
    if Path(source).is_absolute():
        identity += str(sorted((f.name, f.stat().st_mtime_ns) for f in Path(source).glob("*.*")))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    name = re.sub(r"[^\w.-]", "-", Path(source).name)
    return home() / "models" / f"{name}-{RECIPE}-{digest}{suffix}"


def installed(source: str) -> Path | None:
    """The GGUF file of a source, if it is ready. Uses no network."""
    path = Path(source)
    if not (path.is_absolute() and path.is_file()):
        record = stored(source, ".path")
        if not record.is_file():
            return None
        path = Path(record.read_text(encoding="utf-8"))
    return path if path.is_file() else None


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
