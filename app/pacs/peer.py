"""HTTP to Orthanc and the service. Errors name the peer, never a password or a patient."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from pydantic import HttpUrl

from app.errors import BrainsliceError


class PeerError(BrainsliceError):
    """Orthanc, the PACS or the service did not do what was asked. Asking again may work."""


class Peer:
    def __init__(self, name: str, url: HttpUrl, **headers: str) -> None:
        self._name = f"{name} at {url.host}:{url.port}"
        self._client = httpx.Client(
            base_url=str(url),
            headers={"Accept-Encoding": "identity", **headers},
            timeout=httpx.Timeout(900, connect=10),
            # A machine's web proxy is no place for scans.
            trust_env=False,
            verify=ssl.create_default_context(),
        )

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, path, **options) as response:
                yield response
        except httpx.TransportError as error:
            raise PeerError(f"{self._name} does not answer ({type(error).__name__}).") from None

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self.stream(method, path, **options) as response:
            response.read()
        return response
