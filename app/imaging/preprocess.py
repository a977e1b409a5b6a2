"""Turns a slice into a network's input. Training and serving both call `preprocess`."""

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from app.imaging.head import Box, find_head, levels
from app.imaging.model import Pixels


class Preprocessing(BaseModel):
    """How a model wants its slices. It is part of the model, and travels in the manifest."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size_px: int = Field(gt=0, description="The head is cropped and stretched to this square.")
    denoise: bool = Field(False, description="Whether FSNLM runs, after the resize.")
    percentiles: tuple[float, float] = Field(
        (1.0, 99.5), description="The grey levels of the crop that become 0 and 1."
    )


def preprocess(pixels: Pixels, how: Preprocessing, head: Box | None = None) -> Pixels:
    """Crop to the head, scale the grey levels to 0-1, resize, and denoise if asked."""
    crop = (head or find_head(pixels)).of(pixels)
    dark, bright = levels(crop, how.percentiles[0] / 100, how.percentiles[1] / 100)
    # Clipping first keeps a few very bright pixels from bleeding into their neighbours.
    image = resize(np.clip(crop, dark, bright), how.size_px, how.size_px)
    image = (image - dark) / np.float32(bright - dark or 1)
    if how.denoise:
        from app.imaging.denoise import fsnlm  # numba takes a while to import

        image = fsnlm(image)
    return image


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    resized = Image.fromarray(pixels).resize(
        (width, height), Image.Resampling.BILINEAR, reducing_gap=3
    )
    return np.asarray(resized)
