"""One labelled image, and how to read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from app.errors import Unreadable
from app.imaging.files import File, Limits
from app.imaging.model import Pixels, Slice
from app.imaging.read import read_exam

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Stack:
    """The series that a picture belongs to, when a CSV gives its geometry."""

    exam: str
    name: str
    position_mm: float


@dataclass(frozen=True)
class Sample:
    """Text that is not known is empty."""

    path: Path
    label: str
    source: str = ""
    group: str = ""
    """What must stay on one side of a split, such as a patient."""
    split: str = ""
    sequence: str = ""
    mask: Path | None = None
    stack: Stack | None = None
    # From the file itself:
    index: int = 0
    """Which of the file's slices this is."""
    sha256: str = ""
    patient: str = ""
    study_uid: str = ""


@contextmanager
def slices_in(path: Path) -> Iterator[list[Slice]]:
    """The slices of a file, as the service would read them."""
    with read_exam([File.from_path(path)], Limits()) as exam:
        yield [one for series in exam.series for one in series.slices]


def read_pixels(sample: Sample) -> Pixels:
    with slices_in(sample.path) as slices:
        return slices[sample.index].decode()


def read_mask(path: Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """An outline, filled, for a slice of `shape`: bright is tumour."""
    with Image.open(path) as picture:
        mask = picture.convert("F")
    if abs(mask.width / mask.height * shape[0] / shape[1] - 1) > 0.02:
        raise Unreadable("Its mask has another shape. Draw it on the slice as it is displayed.")
    values = np.asarray(mask.resize((shape[1], shape[0]), Image.Resampling.NEAREST))
    inside: NDArray[np.bool_] = values > 0.2 * values.max()
    return inside
