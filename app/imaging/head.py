"""Finds the head in a slice, whatever margins and captions surround it."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from app.imaging.model import Pixels

_THUMBNAIL_PX = 96
_TISSUE_LEVEL = 0.12  # of the way from the background to the bright tissue
_PAGE_LEVEL = 0.94
_NEIGHBOURS = np.ones((3, 3), bool)


class Box(NamedTuple):
    """A rectangle in pixels; right and bottom are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size_px(self) -> int:
        return max(self.right - self.left, self.bottom - self.top)

    def of(self, pixels: Pixels) -> Pixels:
        return pixels[self.top : self.bottom, self.left : self.right]


def levels(pixels: Pixels, *fractions: float) -> list[float]:
    """Quantiles of the grey values, from an even sample of about 10,000 pixels."""
    step = max(1, round(pixels.size**0.5 / 100))
    values = np.sort(pixels[::step, ::step], axis=None)
    return [float(values[int(fraction * (values.size - 1))]) for fraction in fractions]


def contrast(pixels: Pixels) -> float:
    """How much structure a slice holds, in its own grey values. Noise averages out."""
    blocks = Image.fromarray(pixels).reduce(max(1, max(pixels.shape) // 40))
    dark, bright = levels(np.asarray(blocks), 0.02, 0.99)
    return bright - dark


def find_head(pixels: Pixels) -> Box:
    """The head's bounding box, or the whole slice when nothing stands out."""
    box = Box(0, 0, pixels.shape[1], pixels.shape[0])
    # A head that is small in its frame is blurred in the thumbnail, so look again, closer.
    for _ in range(3):
        found, settled = _closer(box.of(pixels))
        box = Box(
            box.left + found.left,
            box.top + found.top,
            box.left + found.right,
            box.top + found.bottom,
        )
        if settled:
            break
    return box


def _closer(pixels: Pixels) -> tuple[Box, bool]:
    height, width = pixels.shape
    factor = max(1, round(max(height, width) / _THUMBNAIL_PX))
    thumbnail = np.asarray(Image.fromarray(pixels).reduce(factor))
    dark, bright = levels(thumbnail, 0.02, 0.99)
    rim = np.concatenate([thumbnail[0], thumbnail[-1], thumbnail[:, 0], thumbnail[:, -1]])
    page_level = dark + _PAGE_LEVEL * (bright - dark)

    if bright > dark and np.mean(rim >= page_level) > 0.4:
        # The picture lies on a white page. Stay inside it, or the page's edge counts as tissue.
        found = _largest(ndimage.binary_opening(thumbnail < page_level, _NEIGHBOURS), share=1)
        margin, settled = -1, False
    else:
        found = _largest(thumbnail > dark + _TISSUE_LEVEL * (bright - dark), share=0.3)
        margin, settled = 0, True

    if found is None or min(found.right - found.left, found.bottom - found.top) < 6:
        return Box(0, 0, width, height), True
    if settled and found.size_px < _THUMBNAIL_PX / 2:
        margin, settled = 4 if factor > 1 else 0, factor == 1
    box = Box(
        max(0, (found.left - margin) * factor),
        max(0, (found.top - margin) * factor),
        min(width, (found.right + margin) * factor),
        min(height, (found.bottom + margin) * factor),
    )
    return box, settled


def _largest(mask: np.ndarray, share: float) -> Box | None:
    """The box around the largest region of the mask and those of at least `share` of its area."""
    regions, count = ndimage.label(mask, _NEIGHBOURS)
    if count == 0:
        return None
    areas = np.bincount(regions.ravel())
    areas[0] = 0
    kept = (areas >= share * areas.max())[regions]
    rows, columns = np.flatnonzero(kept.any(axis=1)), np.flatnonzero(kept.any(axis=0))
    return Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)
