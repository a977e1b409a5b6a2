"""What the bridge remembers about a study. It is kept in Orthanc, on the study itself."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

Kind = Literal["report", "key_image"]


def now() -> datetime:
    return datetime.now(UTC)


class Predecessor(BaseModel):
    """A report that the study's next report will replace."""

    series_uid: str
    instance_uid: str
    analysed: bool = True


class Parcel(BaseModel):
    """A result object on its way."""

    kind: Kind
    instance_uid: str
    prediction_id: str | None
    orthanc_id: str | None = None
    """None until it is stored in Orthanc."""


class Ticket(BaseModel):
    """Later releases must read these, so a new field needs a default."""

    opened_at: datetime = Field(default_factory=now)
    answered: str | None = None
    """The fingerprint of the instances that were last answered."""
    revision: str | None = None
    """The study's revision when that fingerprint last held."""
    prediction_id: str | None = None
    reports: list[Predecessor] = Field(default_factory=list)

    parcels: list[Parcel] = Field(default_factory=list)
    unlogged: list[dict[str, JsonValue]] = Field(default_factory=list)
    done_at: datetime | None = None

    failure: str | None = None
    """Why the answer waits for a person to put something right."""
    problem: str | None = None
    """Why the last attempt did not finish."""
    attempts: int = 0
    attempted_revision: str | None = None
    retry_at: datetime | None = None
    outages: int = 0
    """Analyses in a row that a peer was away for."""
    errors: int = 0
    """Analyses in a row that failed on the study itself."""
