"""Rician noise, for augmentation and for measuring what noise costs a model."""

import numpy as np
from numpy.random import Generator

from app.imaging.model import Pixels
from training.samples import Sample


def rician(image: Pixels, sigma: float, rng: Generator) -> Pixels:
    """The noise of a magnitude image."""
    real, imaginary = np.float32(sigma) * rng.standard_normal((2, *image.shape), np.float32)
    noisy: Pixels = np.sqrt((image + real) ** 2 + imaginary**2)
    return noisy


def with_noise(pixels: Pixels, sigma: float, sample: Sample) -> Pixels:
    """Noise on a scale where the slice runs from 0 to 1. A sample always gets the same noise."""
    rng = np.random.default_rng([int(sample.sha256[:16], 16), sample.index])
    return rician((pixels - pixels.min()) / (np.ptp(pixels) or np.float32(1)), sigma, rng)
