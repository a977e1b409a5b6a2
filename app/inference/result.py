"""The answer for one exam, as it is returned and logged."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.imaging.model import Plane, SequenceName, Skipped

Finding = Literal["positive", "negative", "inconclusive"]
Reason = Literal["uncertain", "not_persistent", "incomplete_series", "outside_intended_use"]

UNTYPED = "tumor"
"""The label of a tumour whose type is not known."""


class ModelIdentity(BaseModel):
    name: str
    version: str
    sha256: str


class Verdict(BaseModel):
    finding: Finding | None = Field(description="Null for a model with no tumour-free class.")
    label: str = Field(description="One of the model's classes, `tumor` or `inconclusive`.")
    reason: Reason | None = Field(description="Why the finding is inconclusive.")
    tumor_probability: float | None
    probabilities: dict[str, float]

    @property
    def suspicious(self) -> bool:
        """Whether the model saw something, sure of it or not."""
        return self.finding == "positive" or self.reason in ("uncertain", "not_persistent")


class SliceResult(BaseModel):
    instance_uid: str | None
    frame: int
    tumor_probability: float | None


class SeriesResult(Verdict):
    uid: str | None
    sequence: SequenceName | None
    plane: Plane | None
    judged_as: Literal["image", "series"] = Field(
        description="`image` for a lone slice, which says nothing about the rest of the head."
    )
    key_slice: int
    slices: list[SliceResult]


class Result(Verdict):
    id: str
    created_at: datetime
    model: ModelIdentity
    screen: ModelIdentity
    execution_provider: str
    software_version: str
    study_uid: str | None
    replaces: str | None = None
    key_series: int
    series: list[SeriesResult]
    skipped: list[Skipped]
    overlay: str | None = Field(default=None, description="With `explain=true`: a PNG data URL.")
