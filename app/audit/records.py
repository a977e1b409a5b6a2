"""What the log holds: one kind of row, built here for each kind of event."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel, Field
from pydantic_core import to_json

from app.errors import Refusal
from app.inference.ids import new_id
from app.inference.result import ModelIdentity, Result

PREDICTION, REFUSAL, REVIEW = "prediction", "refusal", "review"
REFUSED = "refused"
"""The `finding` of a refusal."""


class Record(NamedTuple):
    """Every field is hashed, in this order. Those beside the payload are there to search by."""

    id: str
    created_at: str
    kind: str
    key_name: str | None = None
    subject: str | None = None
    """The id of the prediction that a review or a delivery is about."""
    model: str | None = None
    finding: str | None = None
    label: str | None = None
    tumor_probability: float | None = None
    study_uid: str | None = None
    payload: str = "{}"
    """A JSON object."""


class Receipt(BaseModel):
    """How an exam came in."""

    request_id: str | None = Field(description="Null for `brainslice classify`.")
    input_sha256: str = Field(description="Of the file; for several, of their sorted hashes.")
    input_files: int
    latency_ms: float = Field(description="From the end of the upload to the verdict.")


def timestamp(moment: datetime | None = None) -> str:
    """UTC in a fixed width, so that it sorts as text and hashes alike in every database."""
    utc = (moment or datetime.now(UTC)).astimezone(UTC)
    return utc.isoformat(timespec="microseconds").replace("+00:00", "Z")


def event(
    kind: str,
    payload: Mapping[str, object],
    *,
    key_name: str | None = None,
    subject: str | None = None,
    study_uid: str | None = None,
) -> Record:
    """Any event. The payload must hold no patient details."""
    return Record(
        new_id(), timestamp(), kind, key_name, subject, study_uid=study_uid, payload=_json(payload)
    )


def prediction(result: Result, receipt: Receipt, key_name: str | None) -> Record:
    return Record(
        id=result.id,
        created_at=timestamp(result.created_at),
        kind=PREDICTION,
        key_name=key_name,
        model=result.model.name,
        finding=result.finding,
        label=result.label,
        tumor_probability=result.tumor_probability,
        study_uid=result.study_uid,
        payload=_json({**result.model_dump(exclude={"overlay"}), **receipt.model_dump()}),
    )


def refusal(
    error: Refusal,
    model: ModelIdentity,
    study_uid: str | None,
    receipt: Receipt,
    key_name: str | None,
) -> Record:
    payload = {"code": error.code, "detail": str(error), "model": model, **receipt.model_dump()}
    record = event(REFUSAL, payload, key_name=key_name, study_uid=study_uid)
    return record._replace(model=model.name, finding=REFUSED)


def review(prediction_id: str, label: str, note: str | None, key_name: str | None) -> Record:
    record = event(REVIEW, {"label": label, "note": note}, key_name=key_name, subject=prediction_id)
    return record._replace(label=label)


def _json(payload: Mapping[str, object]) -> str:
    return to_json(payload, ensure_ascii=True, inf_nan_mode="null").decode()
