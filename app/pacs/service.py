"""The bridge's client for the service."""

import secrets
from collections.abc import Iterable, Iterator
from typing import Any

import httpx
from pydantic import HttpUrl, SecretStr

from app.errors import BrainsliceError, ModelError
from app.inference.manifest import Manifest
from app.inference.result import Result
from app.pacs.peer import Peer, PeerError

# These say that the exam is at fault, so the same files will always be refused.
_REFUSALS = {413, 415, 422}


class Refused(BrainsliceError):
    def __init__(self, code: str, detail: str, record_id: str | None = None) -> None:
        super().__init__(f"{code}: {detail}")
        self.code, self.detail, self.record_id = code, detail, record_id


class Service:
    def __init__(self, url: HttpUrl, key: SecretStr | None) -> None:
        headers = {"Authorization": f"Bearer {key.get_secret_value().strip()}"} if key else {}
        self._peer = Peer("The service", url, **headers)

    def default_model(self) -> Manifest:
        """Raises ModelError if it cannot say whether there is a tumour."""
        name = _answer(self._peer.request("GET", "/v1/models"))["default"]
        manifest = Manifest.model_validate(_answer(self._peer.request("GET", f"/v1/models/{name}")))
        if manifest.tumor_free_class is None:
            raise ModelError(
                f"The model {name} has no tumour-free class, so it would report a tumour in every "
                "study. Set the service's BRAINSLICE_DEFAULT_MODEL to one that has."
            )
        return manifest

    def classify(
        self, files: Iterable[Iterable[bytes]], model: Manifest, replaces: str | None
    ) -> Result:
        """Streams the files, so that a study is never held in memory or written to disk."""
        boundary = secrets.token_hex(16)
        query = {"model": model.name, "explain": "true"}
        response = self._peer.request(
            "POST",
            "/v1/classify",
            params=query | ({"replaces": replaces} if replaces else {}),
            headers={"Content-Type": f"multipart/form-data; boundary={boundary}"},
            content=_multipart(files, boundary),
        )
        result = Result.model_validate(_answer(response))
        if result.model.sha256 != model.sha256:
            raise PeerError("The service changed its model in mid-request.")
        return result


def _multipart(files: Iterable[Iterable[bytes]], boundary: str) -> Iterator[bytes]:
    # httpx's own encoder wants every file open and seekable before it starts.
    part = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="dcm"\r\n\r\n'
    for chunks in files:
        yield part.encode()
        yield from chunks
        yield b"\r\n"
    yield f"--{boundary}--\r\n".encode()


def _answer(response: httpx.Response) -> Any:
    status = response.status_code
    if status == httpx.codes.INTERNAL_SERVER_ERROR:
        raise BrainsliceError("The service failed on this study.")
    try:
        body = response.json()
        if response.is_success:
            return body
        code, detail = body["code"], body["detail"]
    except (ValueError, KeyError, TypeError):
        raise PeerError(
            f"BRAINSLICE_SERVICE_URL gave a {status} that did not come from brainslice."
        ) from None
    if status in _REFUSALS or code == "unknown_prediction":
        raise Refused(code, detail, body.get("id"))
    if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        detail = f"{detail} The bridge takes its key from BRAINSLICE_API_KEY."
    raise PeerError(f"The service answered {code}: {detail}")
