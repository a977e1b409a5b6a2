"""Pictures of a slice for people to look at."""

import base64
import io

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from app.imaging.head import Box, find_head, levels
from app.imaging.model import Pixels
from app.imaging.preprocess import resize

_MARK = (255, 176, 0)  # amber stands out from grey for colour-blind readers too
_MARKED_FROM = 0.5  # of the heat map's peak
SIZE_PX = 512


def picture(pixels: Pixels, size_px: int = SIZE_PX) -> Image.Image:
    """The whole slice in grey, with `size_px` along its longer side."""
    dark, bright = levels(find_head(pixels).of(pixels), 0.01, 0.998)
    width, height = (max(1, round(n * size_px / max(pixels.shape))) for n in pixels.shape[::-1])
    grey = (resize(np.clip(pixels, dark, bright), width, height) - dark) / (bright - dark or 1)
    return Image.fromarray((255 * grey).round().astype(np.uint8))


def mark(grey: Image.Image, heatmap: Pixels, head: Box, shape: tuple[int, ...]) -> Image.Image:
    """Outline and faintly tint the hottest region. `shape` is that of the slice `head` is in."""
    scale = max(grey.size) / max(shape)
    left, top, right, bottom = (round(edge * scale) for edge in head)
    heat = resize(heatmap, max(1, right - left), max(1, bottom - top))
    region = Image.new("L", grey.size)
    region.paste(Image.fromarray(heat >= _MARKED_FROM * heat.max()).convert("L"), (left, top))
    outline = ImageChops.subtract(region.filter(ImageFilter.BoxBlur(2)).point(_any), region)
    marked = grey.convert("RGB")
    marked.paste(_MARK, mask=ImageChops.lighter(outline, region.point(lambda v: v // 7)))
    return marked


def _any(value: int) -> int:
    return 255 if value else 0


def data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
