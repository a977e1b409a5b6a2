"""From a DICOM frame's stored values to grey levels in which brighter is larger."""

import numpy as np

from app.imaging.attributes import Attributes
from app.imaging.model import Pixels


def grey_levels(stored: np.ndarray, attributes: Attributes) -> Pixels:
    """`stored` may be of either sign: codecs often disagree with the header, which decides."""
    stored = _significant_bits(stored, attributes)
    pixels = stored.astype(np.float32)
    slope = attributes.number("RescaleSlope") or 1
    intercept = attributes.number("RescaleIntercept") or 0
    if slope != 1:
        pixels *= slope
    if intercept:
        pixels += intercept
    centre = attributes.number("WindowCenter")
    inverted = attributes["PhotometricInterpretation"] == "MONOCHROME1"
    if inverted:
        np.negative(pixels, out=pixels)

    padding = _padding(stored, attributes)
    if padding is not None and padding.any() and not padding.all():
        np.putmask(pixels, padding, pixels[~padding].min())
    if centre is not None:
        width = attributes.number("WindowWidth") or 0
        _drop_empty_range(pixels, (-centre if inverted else centre) - width / 2, width)
    if inverted:
        pixels -= pixels.min()
    return pixels


def _significant_bits(stored: np.ndarray, attributes: Attributes) -> np.ndarray:
    """Drops the bits above BitsStored, where old scanners keep overlays, and extends the sign."""
    kind = "i" if attributes.integer("PixelRepresentation") else "u"
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    stored = stored.view(f"{kind}{stored.itemsize}")
    spare = 8 * stored.itemsize - attributes.integer("BitsStored")
    return (stored << spare) >> spare if 0 < spare < 8 * stored.itemsize else stored


def _padding(stored: np.ndarray, attributes: Attributes) -> np.ndarray | None:
    value = attributes.number("PixelPaddingValue")
    if value is None:
        return None
    limit = attributes.number("PixelPaddingRangeLimit", "PixelPaddingValue")
    ends = np.array([value, limit], np.uint16)
    low, high = sorted(ends.view(np.int16 if stored.dtype.kind == "i" else np.uint16).tolist())
    return np.asarray((stored >= low) & (stored <= high))


def _drop_empty_range(pixels: Pixels, black: float, width: float) -> None:
    """Raise the floor to the display window's, if only undeclared padding lies far below it.

    A window is one reader's taste and often cuts into tissue, so it is used for nothing else.
    """
    sample = pixels[::4, ::4]
    if width <= 0 or black <= (floor := float(sample.min())) + width:
        return
    shown = np.count_nonzero((sample >= black) & (sample <= black + width))
    hidden = np.count_nonzero((sample > floor + width / 4) & (sample < black))
    if hidden < 0.05 * shown:
        np.maximum(pixels, black, out=pixels)
