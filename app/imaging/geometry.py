"""Where a frame lies in the patient, and how to turn it to the usual view of its plane."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from app.imaging.attributes import Attributes
from app.imaging.model import Pixels, Plane

Vector = tuple[float, ...]

# Rightwards and downwards on the screen. DICOM's axes run to the patient's left, back and head.
_USUAL_VIEWS: dict[Plane, tuple[Vector, Vector]] = {
    "sagittal": ((0, 1, 0), (0, 0, -1)),
    "coronal": ((1, 0, 0), (0, 0, -1)),
    "axial": ((1, 0, 0), (0, 1, 0)),
}
_MOST_STRETCH = 16  # past this, the spacing is wrong rather than the pixels


@dataclass(frozen=True, slots=True)
class View:
    plane: Plane | None = None
    normal: Vector | None = None
    """Of the turned frame, so it is the same however the pixels were stored."""
    transposed: bool = False
    down: int = 1
    right: int = 1

    def turn(self, pixels: Pixels) -> Pixels:
        turned = pixels.T if self.transposed else pixels
        return np.ascontiguousarray(turned[:: self.down, :: self.right])


def view_of(attributes: Attributes) -> View:
    return _view(attributes["ImageOrientationPatient"])


@lru_cache(maxsize=256)
def _view(orientation: str) -> View:
    cosines = Attributes(cosines=orientation).numbers("cosines", 6) or (0,) * 6
    right, down = np.array(cosines[:3]), np.array(cosines[3:])
    normal = np.cross(right, down)
    if not 0.5 < np.linalg.norm(normal) < 2:
        return View()
    plane = list(_USUAL_VIEWS)[int(np.abs(normal).argmax())]
    usual_right, usual_down = _USUAL_VIEWS[plane]
    as_stored = abs(right @ usual_right) + abs(down @ usual_down)
    transposed = bool(abs(down @ usual_right) + abs(right @ usual_down) > as_stored)
    if transposed:
        right, down = down, right
    right_step = 1 if right @ usual_right >= 0 else -1
    down_step = 1 if down @ usual_down >= 0 else -1
    normal = np.cross(right * right_step, down * down_step) / np.linalg.norm(normal)
    return View(plane, tuple(normal.tolist()), transposed, down_step, right_step)


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def square_pixels(attributes: Attributes) -> tuple[int, int, float | None]:
    """Rows and columns once the coarser axis is stretched, and the side of a pixel in mm."""
    rows, columns = attributes.integer("Rows"), attributes.integer("Columns")
    spacing = attributes.numbers("PixelSpacing", 2)
    tall, wide = spacing or attributes.numbers("PixelAspectRatio", 2) or (1, 1)
    side = min(tall, wide)
    if side < 1e-3 or max(tall, wide) > _MOST_STRETCH * side:
        return rows, columns, None
    if max(tall, wide) > 1.005 * side:
        rows, columns = round(rows * tall / side), round(columns * wide / side)
    return rows, columns, side if spacing else None


def stretch(pixels: Pixels, rows: int, columns: int) -> Pixels:
    if pixels.shape == (rows, columns):
        return pixels
    return np.array(Image.fromarray(pixels).resize((columns, rows), Image.Resampling.BILINEAR))
