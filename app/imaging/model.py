"""What an exam is made of, once its files have been read."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pydicom import Dataset

Pixels = NDArray[np.float32]
"""One 2-D grey image. Brighter is larger; the scale is arbitrary."""

SequenceName = Literal["t1", "t1c", "t2", "flair", "pd"]
Plane = Literal["axial", "coronal", "sagittal"]


@dataclass(frozen=True, slots=True)
class Slice:
    """One frame of a file. Its pixels stay on disk until `decode` is called.

    `decode` returns them as a viewer would show them: finite, C-contiguous, with square pixels,
    and turned to the usual view of their plane. It raises `Unreadable` for corrupt data.
    """

    decode: Callable[[], Pixels]
    instance_uid: str | None = None
    frame: int = 1
    position_mm: float | None = None
    """Along the series' normal."""
    pixel_mm: float | None = None
    """The side of one decoded pixel."""
    header: Callable[[], "Dataset"] | None = None
    """Reads the DICOM file's attributes, without its pixels. None for a picture."""


@dataclass(frozen=True, slots=True)
class Series:
    """One stack of slices in anatomical order, or one plain picture (`uid` is None)."""

    slices: tuple[Slice, ...]
    uid: str | None = None
    sequence: SequenceName | None = None
    plane: Plane | None = None
    files: int = 1
    missing_files: bool = False
    """A file that belongs, or may belong, to this series could not be read."""

    def steps_mm(self) -> list[float] | None:
        """The distances between neighbouring slices, if the headers give them."""
        positions = [one.position_mm for one in self.slices if one.position_mm is not None]
        if len(positions) < len(self.slices):
            return None
        return [abs(after - before) for before, after in pairwise(positions)]


@dataclass(frozen=True, slots=True)
class Skipped:
    """Files that were sent and not scored. `detail` never quotes a header or a file name."""

    code: str
    detail: str
    series_uid: str | None = None
    files: int = 1


@dataclass(frozen=True, slots=True)
class Exam:
    """The series of one study that are worth scoring, and what was left out."""

    series: tuple[Series, ...]
    skipped: tuple[Skipped, ...] = ()
    study_uid: str | None = None
    child: bool = False
    """The headers show a patient under 18."""
