"""A client for servers that have no SDK of their own.

OpenAI's would do, but it takes half a second to import, and sends whatever the OPENAI_* variables
hold to a server that is not OpenAI's.
"""

from typing import Any

from cave_magic.providers.connection import Sockets
from cave_magic.providers.servers import Json

CONNECT_SECONDS = 5
SILENT_SECONDS = 600


class StatusError(Exception):
    """With the attributes of the SDKs' own."""

    def __init__(self, response: Any) -> None:
        self.response, self.status_code = response, response.status_code
        try:
            self.body = response.json()
        except ValueError:
            self.body = response.text


class PlainClient:
    def __init__(self, url: str, api_key: str, sockets: Sockets) -> None:
        import httpx2

        self.api_key = api_key
        self._http = httpx2.Client(base_url=url, follow_redirects=True, **sockets.options(url))

    def send(self, path: str, body: Json | None, seconds: float = SILENT_SECONDS) -> Any:
        """A response whose body is still to be read. With no `body`, the request is a GET."""
        import httpx2

        request = self._http.build_request(
            "GET" if body is None else "POST",
            path,
            json=body,
            headers={"Authorization": f"Bearer {self.api_key}"},
            timeout=httpx2.Timeout(seconds, connect=CONNECT_SECONDS),
        )
        response = self._http.send(request, stream=True)
        if not response.is_success:
            response.read()
            raise StatusError(response)
        return response
