"""A model's manifest: training writes it, serving reads it, and an auditor can rebuild from it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from app.imaging.preprocess import Preprocessing

MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"


class _Part(BaseModel):
    # A misspelt key in an edited manifest must not silently change the answers.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Code(_Part):
    """A coded concept, as DICOM reports state it."""

    value: str
    scheme: str
    meaning: str


class Band(_Part):
    """Two thresholds on a tumour probability, with `inconclusive` between them."""

    negative_below: float = Field(ge=0, le=1)
    positive_from: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.negative_below > self.positive_from:
            raise ValueError("negative_below must not exceed positive_from")
        return self


class ExamThresholds(Band):
    """Applied to the probability that persists in one place over neighbouring slices."""

    span_mm: float = Field(gt=0, description="How far through the stack a lesion must persist.")
    lone_slice_from: float = Field(
        ge=0, le=1, description="One slice this sure keeps a series from being cleared."
    )
    lone_thin_slice_from: float = Field(
        0, ge=0, le=1, description="A higher bar for that, where `span_mm` holds several slices."
    )


class Slab(_Part):
    """Thin slices are averaged into slabs, which cost one run of the network each."""

    thickness_mm: float = Field(ge=0, description="Each slab is thinner than this.")
    split_from: float = Field(
        ge=0, le=1, description="From this tumour probability, a slab's slices are scored alone."
    )


class Thresholds(_Part):
    image: Band
    exam: ExamThresholds | None = None
    slab: Slab | None = None
    type_from: float = Field(
        0, ge=0, le=1, description="The share of the tumour probability that names a type."
    )


class KnownAnswer(_Part):
    """What the model gave at export for the phantoms of `app.inference.known_answer`."""

    log_probabilities: list[list[float]]
    tolerance: float


class Split(_Part):
    images: int
    groups: int = Field(description="Patients, or clusters of near-duplicates.")
    sha256: str = Field(description="Of the sorted file hashes and labels.")


class Provenance(_Part):
    architecture: str
    recipe: dict[str, JsonValue]
    seed: int
    initial_weights: str | None = Field(description="Null when trained from scratch.")
    split_by: str
    splits: dict[str, Split]
    commit: str | None
    libraries: dict[str, str]
    device: str
    weights: Literal["float32", "float16", "int8"]
    largest_export_error: float = Field(description="ONNX against torch, on held-out images.")


class Figure(_Part):
    """A measurement and its 95% interval."""

    value: float
    low: float
    high: float


class Report(_Part):
    """What was measured on one set of labelled scans."""

    count: int
    groups: int
    figures: dict[str, Figure]
    confusion: dict[str, dict[str, int]] = Field(description="True label, then answer.")
    score_histogram: list[int] = Field(
        description="Tumour probabilities in ten equal bins; empty with no tumour-free class."
    )


class Manifest(_Part):
    format_version: Literal[1] = 1
    name: str = Field(pattern=NAME_PATTERN)
    version: str
    role: Literal["classifier", "screen"] = "classifier"
    created_at: datetime
    description: str
    intended_use: str
    caution: str | None = Field(None, description="Shown wherever the model is listed.")
    files: dict[str, str] = Field(description="The SHA-256 of each file.")
    preprocessing: Preprocessing
    classes: tuple[str, ...] = Field(min_length=2)
    tumor_free_class: str | None
    codes: dict[str, Code] = Field(default_factory=dict, description="By class.")
    thresholds: Thresholds | None = None
    typed_sequences: tuple[str, ...] | None = Field(
        None, description="Where a header names another sequence, no type is named."
    )
    known_answer: KnownAnswer
    provenance: Provenance | None = None
    reports: dict[str, Report] = Field(
        default_factory=dict, description="By set: `val`, `test`, `test/SOURCE` and others."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if GRAPH_FILE not in self.files:
            raise ValueError(f"files must hold the hash of {GRAPH_FILE}")
        if self.tumor_free_class not in (None, *self.classes):
            raise ValueError("tumor_free_class must be one of the classes, or null")
        return self

    @property
    def sha256(self) -> str:
        return self.files[GRAPH_FILE]
