"""Random changes that another scanner, protocol or export could have made to a slice."""

import math

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch.nn import functional

from app.imaging.head import levels
from app.imaging.model import Pixels
from app.imaging.preprocess import resize
from training.noise import rician

TURNS = ((0, (1, 1)), (0, (-1, 1)), (0, (1, -1)), (45, (1, 1)), (90, (1, 1)))
"""Angles and zooms for `warp`: as it is, mirrored either way, and turned by 45 or 90 degrees."""


def smooth_field(rng: Generator, size_px: int, cells: int) -> Pixels:
    """Smooth noise of about unit strength, with `cells` bumps along each side."""
    coarse = torch.from_numpy(rng.standard_normal((1, 1, cells, cells), np.float32))
    return functional.interpolate(coarse, (size_px, size_px), mode="bicubic")[0, 0].numpy()


def warp(layers: Pixels, degrees: float, zoom: tuple[float, float], shift: np.ndarray) -> Pixels:
    """Rotate, zoom and shift a stack of square images alike. A negative zoom mirrors."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = [[cos / zoom[0], -sin / zoom[1], shift[0]], [sin / zoom[0], cos / zoom[1], shift[1]]]
    stack = torch.from_numpy(np.ascontiguousarray(layers))[None]
    theta = torch.tensor([matrix], dtype=torch.float32)
    grid = functional.affine_grid(theta, list(stack.shape), align_corners=False)
    warped = functional.grid_sample(stack, grid, mode="bicubic", align_corners=False)
    return warped[0].clamp(0, 1).numpy()


def pose(layers: Pixels, rng: Generator, strength: float = 1.0) -> Pixels:
    """A mirrored, tilted, zoomed or shifted head."""
    zoom = np.exp(strength * (rng.uniform(-0.1, 0.16) + rng.uniform(-0.07, 0.07, 2)))
    degrees = strength * rng.normal(0, 9)
    shift = strength * rng.uniform(-0.08, 0.08, 2)
    return warp(layers, degrees, (zoom[0] * rng.choice([-1, 1]), zoom[1]), shift)


def framing(layers: Pixels, rng: Generator) -> Pixels:
    """A pose, and now and then a picture saved on its side or cropped close."""
    if rng.random() < 0.08:
        layers = np.rot90(layers, int(rng.integers(1, 4)), axes=(1, 2))
    return pose(layers, rng, strength=2.2 if rng.random() < 0.15 else 1.0)


def knead(image: Pixels, rng: Generator) -> Pixels:
    """Another shape with the same tissues."""
    size_px = image.shape[0]
    push = [smooth_field(rng, size_px, int(rng.integers(3, 7))) for _ in range(2)]
    grid = np.indices(image.shape) + size_px * rng.uniform(0.02, 0.07) * np.array(push)
    kneaded: Pixels = ndimage.map_coordinates(image, grid, order=1)
    return kneaded


def grey_air(image: Pixels, rng: Generator) -> Pixels:
    """As in a real-valued inversion recovery, where tissue is darker than the air around it."""
    small = warp(image[None], 0, tuple(rng.uniform(0.7, 1, 2)), np.zeros(2))[0]
    shown = np.float32(rng.uniform(0.6, 1)) * (1 - small)
    if rng.random() < 0.5:  # a black and a white edge keep the air grey through any scaling
        shown[:, [0, -1]], shown[:, [1, -2]] = 0, 1
    return np.asarray(shown)


def remap(image: Pixels, rng: Generator) -> Pixels:
    """Shuffle which tissues are bright, as another sequence would. Air stays dark."""
    knots = np.linspace(0, 1, 7)
    values = np.concatenate([[0], np.cumsum(np.exp(rng.normal(0, 0.55, 6)))])
    values /= values[-1]
    if rng.random() < 0.4:  # dark tissue turns bright, as from T1 to T2
        knots[1] = rng.uniform(0.08, 0.16)
        values[1:] = np.maximum(1 - rng.uniform(1, 1.4) * (knots[1:] - knots[1]), 0.08)
    return np.asarray(np.interp(image, knots, values), np.float32)


def acquisition(image: Pixels, rng: Generator) -> Pixels:
    """Another coil, resolution, noise level and display window."""
    size_px = image.shape[0]
    if rng.random() < 0.5:
        image = image * np.exp(np.float32(rng.uniform(0, 0.18)) * smooth_field(rng, size_px, 3))
    image = image ** np.float32(np.exp(rng.normal(0, 0.25)))

    sharpness = rng.random()
    if sharpness < 0.25:
        width, height = (int(size_px * share) for share in rng.uniform(0.45, 0.9, 2))
        image = resize(image, width, height)
    elif sharpness < 0.45:
        detail = image - ndimage.gaussian_filter(image, rng.uniform(0.7, 2.5))
        image = np.maximum(image + np.float32(rng.uniform(0.3, 1.3)) * detail, 0)
    if rng.random() < 0.35:
        image = rician(image, 0.11 * rng.random() ** 1.5, rng)
    image = resize(image, size_px, size_px)

    top = rng.uniform(0.88, 0.995) if rng.random() < 0.25 else 0.995
    dark, bright = levels(image, 0.01, top)
    return np.clip((image - dark) / np.float32(max(bright - dark, 1e-3)), 0, 1)
