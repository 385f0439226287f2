"""Where each provider is, and whether it is configured, found without importing its SDK."""

import ipaddress
import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from cave_magic.errors import UsageError

THIS_MACHINE = "this machine"


def host_of(url: str) -> str:
    """The host and port, without any password that the address holds."""
    return urlsplit(url).netloc.rpartition("@")[2]


def is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return address.is_loopback or address.is_unspecified


def checked(url: str, setting: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl().rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"{setting} must be an address such as http://localhost:8080/v1.")


def ollama_url() -> str:
    """OLLAMA_HOST may leave out the scheme, the host or the port."""
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    if "://" not in host:
        name, slash, path = host.partition("/")
        port = "" if ":" in name.rpartition("]")[2] else ":11434"
        default = "127.0.0.1" if not name or name.startswith(":") else ""
        host = f"http://{default}{name}{port}{slash}{path}"
    # The same variable tells the server where to listen, and Windows cannot connect to 0.0.0.0.
    url = checked(host, "OLLAMA_HOST").replace("//0.0.0.0", "//127.0.0.1")
    return url.removesuffix("/v1") + "/v1"


def openai_url() -> str:
    url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    return checked(url, "OPENAI_BASE_URL")


def anthropic_url() -> str:
    profile = {} if _has_anthropic_key() else _anthropic_profile() or {}
    url = os.environ.get("ANTHROPIC_BASE_URL") or profile.get("base_url")
    return checked(url or "https://api.anthropic.com", "ANTHROPIC_BASE_URL")


def openai_is_configured() -> bool:
    return bool(os.environ.get("OPENAI_API_KEY"))


def anthropic_is_configured() -> bool:
    selectors = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
    selected = any(os.environ.get(name) for name in selectors)
    return _has_anthropic_key() or selected or _anthropic_profile() is not None


def _has_anthropic_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))


def _anthropic_profile() -> dict[str, str] | None:
    """The on-disk profile that the SDK would use."""
    if configured := os.environ.get("ANTHROPIC_CONFIG_DIR"):
        folder = Path(configured)
    elif sys.platform == "win32":
        folder = Path(os.environ.get("APPDATA", ""), "Anthropic")
    else:
        folder = Path(os.path.expanduser("~/.config/anthropic"))
    try:
        pointer = folder / "active_config"
        active = pointer.read_text(encoding="utf-8").strip() if pointer.exists() else ""
        name = os.environ.get("ANTHROPIC_PROFILE") or active or "default"
        return dict(json.loads((folder / "configs" / f"{name}.json").read_bytes()))
    except OSError, TypeError, ValueError:
        return None
