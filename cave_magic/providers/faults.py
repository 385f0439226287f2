"""Turns whatever went wrong into an error that names the cause and the remedy."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cave_magic.errors import ContextOverflow, ProviderError, did_you_mean

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|input is too long|request_too_large"
    r"|maximum model length|max_model_len"
)
_WINDOW = re.compile(
    r"""n_ctx['"]?: (\d+)|> (\d+) maximum|(?:context|model) length (?:is|of)(?: only)? (\d+)"""
    r"|context size \((\d+)"
)
_BILLING = re.compile(r"insufficient_quota|billing_|credit balance|spend limit|usage limits")
# An error inside a stream has no status of its own.
_STATUS_BY_KIND = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


class TransientFault(ProviderError):
    """Worth another try."""

    def __init__(self, cause: str, remedy: str = "", retry_after: float | None = None) -> None:
        self.cause = cause
        self.remedy = remedy or "Ask again later, or name another model with -m."
        self.retry_after = retry_after
        super().__init__(f"{cause}. {self.remedy}")


class ErrorEvent(Exception):
    """An error that the server sent inside a stream."""

    def __init__(self, body: object) -> None:
        self.body = body


@dataclass(frozen=True)
class Peer:
    """What an error message needs to know of the server."""

    host: str
    model_id: str
    key_remedy: str
    address_remedy: str
    model_remedy: str
    known_ids: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()

    def quote(self, text: object) -> str:
        """The server's own words on one short line, without our key."""
        line = str(text)
        for secret in self.secrets:
            line = line.replace(secret, "[key]")
        line = " ".join(line.split())
        return (line if len(line) <= 240 else line[:240] + "…").rstrip(".")


def explain(error: Exception, peer: Peer) -> ProviderError:
    import httpx2

    if isinstance(error, ProviderError):
        return error
    causes = list(_chain(error))

    def caused_by(*kinds: type[Exception]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if isinstance(error, ErrorEvent) or hasattr(error, "status_code"):
        return _refused(error, peer)
    if caused_by(httpx2.SSEError):
        return ProviderError(f"{peer.host} did not answer as a model does. {peer.address_remedy}")
    if caused_by(httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
        cause = f"Cannot reach {peer.host} ({peer.quote(causes[-1])})"
        return TransientFault(cause, peer.address_remedy)
    if caused_by(httpx2.TimeoutException) or type(error).__name__ == "APITimeoutError":
        return TransientFault(f"{peer.host} stopped answering")
    if caused_by(httpx2.RequestError) or type(error).__name__ == "APIConnectionError":
        return TransientFault(f"The connection to {peer.host} was cut")
    if "authentication method" in str(error):
        return ProviderError(f"There is no key for {peer.host}. {peer.key_remedy}")
    if isinstance(error, ValueError | LookupError | TypeError | AttributeError):
        return TransientFault(f"The reply of {peer.host} cannot be read ({peer.quote(error)})")
    return ProviderError(f"Cannot use {peer.host}: {peer.quote(error)}. {peer.key_remedy}")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _refused(error: Any, peer: Peer) -> ProviderError:
    body = error.body.get("error") or error.body if isinstance(error.body, dict) else error.body
    details = body if isinstance(body, dict) else {"message": body}
    status = getattr(error, "status_code", 200)
    if status == 200:
        code, kind = details.get("code"), details.get("type")
        known = _STATUS_BY_KIND.get(str(code)) or _STATUS_BY_KIND.get(str(kind))
        status = code if isinstance(code, int) else known or 500
    said = peer.quote(details.get("message") or details.get("detail") or "no reason given")
    if said.startswith("<"):
        said = "a web page"
    evidence = str(details).lower()

    if status == 401:
        # Servers quote a part of the key here, so their words are left out.
        return ProviderError(f"{peer.host} did not accept the API key (401). {peer.key_remedy}")
    if status == 402 or _BILLING.search(evidence):
        return ProviderError(f"{peer.host}: {said}.\nCheck the account's billing and limits.")
    if status == 413 or (status != 429 and _OVERFLOW.search(evidence)):
        match = _WINDOW.search(evidence)
        window = int(match[match.lastindex or 0]) if match else None
        return overflow(peer.model_id, window)
    if status == 403:
        return ProviderError(f"{peer.host} denied access (403): {said}.\n{peer.key_remedy}")
    if status == 404:
        nearest = did_you_mean(peer.model_id, set(peer.known_ids) - {peer.model_id})
        return ProviderError(
            f"{peer.host} has no model {peer.model_id} (404): {said}.{nearest}\n{peer.model_remedy}"
        )
    if status in (408, 409, 429) or status >= 500:
        wait = _retry_after(error.response.headers) if hasattr(error, "response") else None
        problem = "is limiting the rate" if status == 429 else "failed"
        return TransientFault(f"{peer.host} {problem} ({status}): {said}", retry_after=wait)
    return ProviderError(
        f"{peer.host} rejected the request ({status}): {said}.\n"
        "Check the model's name and settings, or name another model with -m."
    )


def overflow(model_id: str, window: int | None) -> ContextOverflow:
    size = f" of {window:,} tokens" if window else ""
    return ContextOverflow(
        f"The conversation does not fit the context window{size} of {model_id}. "
        "Start afresh with %cave reset, or use a model with a larger window.",
        window,
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
