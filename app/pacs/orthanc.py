"""The part of Orthanc's REST API that the bridge uses. It needs Orthanc 1.9.4 or later."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BytesIO
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import HttpUrl
from pydicom import Dataset, dcmread

from app.pacs import MANUFACTURER
from app.pacs.peer import Peer, PeerError
from app.pacs.ticket import Kind, Ticket

# Orthanc leaves metadata and attachment numbers from 1024 up to its users.
_TICKET, _RETRY, _PROTECTED = "48151", "48152", "48153"
_STAGED: dict[Kind, str] = {"report": "48151", "key_image": "48152"}
# What readers and other programs add to a study. Answering those could go on for ever.
_ANNOTATIONS = {"SR", "PR", "KO", "SEG", "DOC", "RTSTRUCT", "REG", "OT"}
_BATCH = 500
_HEADER_BYTES = 2**25


@dataclass(frozen=True, slots=True)
class Study:
    id: str
    uid: str
    patient: str
    stable: bool
    updated_at: datetime
    revision: str
    """Changes when an instance arrives or a series is deleted."""
    ticket: Ticket | None
    retry_asked: bool

    @property
    def finished(self) -> bool:
        """Everything that has arrived is answered, delivered and logged."""
        ticket = self.ticket
        if ticket is None or ticket.revision != self.revision:
            return False
        return not (ticket.parcels or ticket.unlogged or ticket.problem or ticket.failure)


@dataclass(frozen=True, slots=True)
class StoredSeries:
    uid: str
    modality: str
    manufacturer: str
    stable: bool
    instances: tuple[str, ...]


def without_results(series: Iterable[StoredSeries]) -> list[StoredSeries]:
    return [each for each in series if each.manufacturer != MANUFACTURER]


def fingerprint(series: Iterable[StoredSeries]) -> str:
    """Names a set of images. Orthanc's IDs are hashes of the patient ID and the UIDs."""
    images = [each for each in series if each.modality not in _ANNOTATIONS]
    instances = sorted(instance for each in images for instance in each.instances)
    return hashlib.sha256(" ".join(instances).encode()).hexdigest()


class Orthanc:
    def __init__(self, url: HttpUrl) -> None:
        self._peer = Peer("Orthanc", url)

    def studies(self) -> list[Study]:
        return [_study(each) for each in self._describe(self._json("GET", "/studies"))]

    def study(self, study_id: str) -> Study | None:
        return next(map(_study, self._describe([study_id])), None)

    def series(self, study: Study) -> list[StoredSeries]:
        return [
            StoredSeries(
                uid=each["MainDicomTags"].get("SeriesInstanceUID", ""),
                modality=each["MainDicomTags"].get("Modality", ""),
                manufacturer=each["MainDicomTags"].get("Manufacturer", ""),
                stable=each["IsStable"],
                instances=tuple(each["Instances"]),
            )
            for each in self._json("GET", f"/studies/{study.id}/series")
        ]

    def find(self, level: str, uid: str) -> list[str]:
        """Orthanc's IDs for a UID: one for each patient ID that it came with."""
        found = self._json("POST", "/tools/lookup", content=uid)
        return [each["ID"] for each in found if each["Type"] == level]

    def download(self, instance: str) -> Iterator[bytes]:
        with self._peer.stream("GET", f"/instances/{instance}/file") as response:
            yield from _checked(response).iter_bytes()

    def header(self, instance: str) -> Dataset:
        start = BytesIO()
        for chunk in self.download(instance):
            start.write(chunk)
            if start.tell() >= _HEADER_BYTES:
                break
        start.seek(0)
        return dcmread(start, stop_before_pixels=True, force=True)

    def save(self, study: Study, ticket: Ticket) -> None:
        self._change("PUT", f"/studies/{study.id}/metadata/{_TICKET}", ticket.model_dump_json())

    def ask_retry(self, study: Study, asked: bool = True) -> None:
        """Apart from the ticket, so that asking cannot undo what a running bridge just saved."""
        self._flag(f"/studies/{study.id}/metadata/{_RETRY}", asked)

    def stage(self, study: Study, kind: Kind, encoded: bytes) -> None:
        """Keeps a result object where no viewer sees it."""
        self._change("PUT", f"/studies/{study.id}/attachments/{_STAGED[kind]}", encoded)

    def store_staged(self, study: Study, kind: Kind) -> str:
        """Files a staged object in its study. Doing so twice leaves one instance."""
        path = f"/studies/{study.id}/attachments/{_STAGED[kind]}/data"
        staged = _checked(self._peer.request("GET", path)).content
        return str(self._json("POST", "/instances", content=staged)["ID"])

    def unstage(self, study: Study, kind: Kind) -> None:
        self._change("DELETE", f"/studies/{study.id}/attachments/{_STAGED[kind]}")

    def modalities(self) -> list[str]:
        return list(self._json("GET", "/modalities"))

    def forward(self, instance: str, kind: Kind, modality: str) -> None:
        """Sends an instance by C-STORE, unless Orthanc did so for a bridge that then died."""
        states = {
            job["State"]
            for job in self._json("GET", "/jobs?expand")
            if job["Type"] == "DicomModalityStore"
            and job["Content"].get("ParentResources") == [instance]
        }
        if "Success" in states:
            return
        if states & {"Pending", "Running"}:
            raise PeerError(f"Orthanc is still sending to {modality}.")
        path = f"/modalities/{quote(modality, safe='')}/store"
        order = {"Resources": [instance], "Synchronous": True}
        response = self._peer.request("POST", path, json=order)
        if response.is_server_error:
            raise PeerError(
                f"The PACS `{modality}` did not take the {kind.replace('_', ' ')}: it is down, or "
                "it refuses Orthanc's AE title or this kind of object. Orthanc's log says which."
            )
        _checked(response)

    def exists(self, resource: str) -> bool:
        return any(self._describe([resource]))

    def delete(self, instances: Sequence[str]) -> None:
        self._json("POST", "/tools/bulk-delete", json={"Resources": instances})

    def protected_by_bridge(self) -> set[str]:
        patients = self._describe(self._json("GET", "/patients"))
        return {each["ID"] for each in patients if _PROTECTED in each["Metadata"]}

    def protect(self, patient: str) -> bool:
        """Keeps a patient from being recycled. False if someone else has seen to that."""
        if self._json("GET", f"/patients/{patient}/protected"):
            return False
        self._flag(f"/patients/{patient}/metadata/{_PROTECTED}", True)
        self._change("PUT", f"/patients/{patient}/protected", "1")
        return True

    def release(self, patient: str) -> None:
        if self.exists(patient):
            self._change("PUT", f"/patients/{patient}/protected", "0")
            self._flag(f"/patients/{patient}/metadata/{_PROTECTED}", False)

    def _describe(self, ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Resources with their metadata. Those that are gone are left out."""
        for start in range(0, len(ids), _BATCH):
            query = {"Resources": ids[start : start + _BATCH], "Metadata": True}
            yield from self._json("POST", "/tools/bulk-content", json=query)

    def _flag(self, path: str, value: bool) -> None:
        self._change("PUT" if value else "DELETE", path, "1" if value else None)

    def _change(self, method: str, path: str, content: str | bytes | None = None) -> None:
        response = self._peer.request(method, path, content=content)
        if response.status_code == httpx.codes.CONFLICT:  # Orthanc runs with CheckRevisions.
            revision = {"If-Match": _checked(self._peer.request("GET", path)).headers["ETag"]}
            response = self._peer.request(method, path, content=content, headers=revision)
        _checked(response)

    def _json(self, method: str, path: str, **options: Any) -> Any:
        response = _checked(self._peer.request(method, path, **options))
        try:
            return response.json() if response.content else None
        except ValueError:
            raise PeerError("BRAINSLICE_ORTHANC_URL does not lead to Orthanc's REST API.") from None


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise PeerError(
            "Orthanc wants another password. Set BRAINSLICE_ORTHANC_URL to "
            "http://USER:PASSWORD@HOST:PORT."
        )
    response.read()
    try:
        # Its other fields can quote a header.
        cause = response.json()["Message"]
    except (ValueError, KeyError):
        cause = response.reason_phrase
    request = response.request
    raise PeerError(
        f"Orthanc answered {response.status_code} to {request.method} {request.url.path}: {cause}."
    )


def _study(described: dict[str, Any]) -> Study:
    metadata, updated = described["Metadata"], described["LastUpdate"]
    return Study(
        id=described["ID"],
        uid=described["MainDicomTags"].get("StudyInstanceUID", ""),
        patient=described["ParentPatient"],
        stable=described["IsStable"],
        updated_at=datetime.fromisoformat(updated).replace(tzinfo=UTC),
        revision=f"{updated}/{len(described['Series'])}",
        ticket=Ticket.model_validate_json(metadata[_TICKET]) if _TICKET in metadata else None,
        retry_asked=_RETRY in metadata,
    )
