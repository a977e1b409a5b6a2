"""Draws a face and neck under a head.

Public slices are mostly cropped or defaced, and scanners' own are not. Without this, a muscle of
the jaw passes for a tumour: it is smooth, round and as grey as the brain.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from app.imaging.model import Pixels
from training.augment import smooth_field, warp
from training.lesions import Outlined, tissue_level


def on_a_neck(image: Pixels, mask: Pixels, rng: Generator) -> Outlined:
    """The head shrinks into the top of the frame, and its tumour with it."""
    size_px = image.shape[0]
    height = rng.uniform(0.45, 0.75)
    width = min(1, height * rng.uniform(1, 1.6))
    shift = np.array([rng.uniform(-1, 1) * (1 - width) / width, (1 - height) / height])
    head, mask = warp(np.stack([image, mask]), 0, (width, height), shift)
    covered = ndimage.gaussian_filter(ndimage.binary_fill_holes(head > 0.08).astype("f4"), 1.5)

    rows, columns = 2 * np.indices(image.shape) / size_px - 1
    reach = np.hypot(
        (rows - rng.uniform(0.1, 0.6)) / rng.uniform(0.6, 0.95),
        (columns + 0.5 * width * shift[0]) / (width * rng.uniform(0.6, 1)),
    ) * np.exp(0.1 * smooth_field(rng, size_px, 4))
    skin = np.clip((1 - reach) / 0.03, 0, 1)
    body = skin * _flesh(tissue_level(image), reach > rng.uniform(0.75, 0.95), rng)
    return np.asarray(head + (1 - covered) * body, np.float32).clip(0, 1), mask


def _flesh(level: float, under_skin: np.ndarray, rng: Generator) -> np.ndarray:
    """Muscles and glands, marbled and parted by fat, with pockets of air and bone."""
    size_px = len(under_skin)

    def field(fewest: int, most: int) -> Pixels:
        return smooth_field(rng, size_px, int(rng.integers(fewest, most)))

    shades = np.where(field(3, 7) > 0, *rng.uniform(0.55, 1.35, 2))
    muscle = level * shades * np.exp(0.1 * field(5, 12) + 0.05 * field(20, 60))
    seams = np.abs(field(3, 7) + 0.1 * field(15, 30)) < rng.uniform(0.03, 0.3)
    marbling = field(20, 50) > rng.uniform(1.2, 2.5)
    fat = rng.uniform(0.5 * level, 1.4) * np.exp(0.12 * field(20, 60))
    flesh = np.where(under_skin | seams | marbling, fat, muscle)
    flesh *= np.clip((rng.uniform(1, 2.2) - field(5, 12)) / 0.3, 0.08, 1)
    return np.asarray(ndimage.gaussian_filter(flesh, rng.uniform(0.6, 1.5)))
