"""Drawn pictures that are not MR scans, for the screen to refuse."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from app.imaging.model import Pixels
from app.imaging.preprocess import Preprocessing, preprocess
from training.augment import smooth_field
from training.lesions import strip_skull, tissue_level
from training.noise import rician


def _noise(rng: Generator, size_px: int) -> Pixels:
    if rng.random() < 0.5:
        return rng.random((size_px, size_px), np.float32)
    return rician(np.zeros((size_px, size_px), np.float32), 1, rng)


def _blank(rng: Generator, size_px: int) -> Pixels:
    ramp = np.tensordot(rng.normal(size=2), np.indices((size_px, size_px)), 1)
    return np.asarray(ramp * (rng.random() < 0.5), np.float32)


def _clouds(rng: Generator, size_px: int) -> Pixels:
    slope = rng.uniform(0.3, 1.5)
    octaves = [smooth_field(rng, size_px, 2**n) / 2 ** (slope * n) for n in range(1, 8)]
    return np.asarray(np.sum(octaves, axis=0), np.float32)


def _scene(rng: Generator, size_px: int) -> Pixels:
    """Shaded shapes of every size that hide one another, as things in photographs do."""
    canvas = Image.new("L", (size_px, size_px), int(rng.choice([0, 0, 128, 255])))
    draw = ImageDraw.Draw(canvas)
    for _ in range(int(np.exp(rng.uniform(0, 5.5)))):
        centre, half = rng.uniform(0, size_px, 2), size_px * np.exp(rng.uniform(-4, -0.7))
        half = half * rng.uniform(0.3, 1, 2)
        box, grey = [*(centre - half), *(centre + half)], int(rng.integers(256))
        getattr(draw, ["ellipse", "rectangle", "line"][rng.integers(3)])(box, fill=grey)
    shading = np.exp(np.float32(rng.uniform(0, 0.6)) * _clouds(rng, size_px))
    return np.asarray(np.asarray(canvas, np.float32) * shading, np.float32)


def _page(rng: Generator, size_px: int) -> Pixels:
    paper, height = int(rng.choice([0, 255])), int(rng.integers(7, 40))
    canvas = Image.new("L", (size_px, size_px), paper)
    for top in range(0, size_px, int(height * rng.uniform(1.1, 3))):
        letters = "".join(rng.choice(list("abcdefghiklmnoprstu ABC 0123  "), 2 * size_px // height))
        ImageDraw.Draw(canvas).text((4, top), letters, 255 - paper, font_size=height)
    return np.asarray(canvas, np.float32)


def not_a_scan(rng: Generator) -> Pixels:
    draw = [_noise, _blank, _clouds, _page, _scene, _scene, _scene][rng.integers(7)]
    return draw(rng, int(rng.integers(64, 256)))


def tracer_map(brain: Pixels, rng: Generator) -> Pixels:
    """What PET would show of an MR slice: one tissue glows, blurred, and there is no scalp."""
    level = max(tissue_level(brain), 0.1)
    uptake = np.exp(-(((brain / level - rng.uniform(0.6, 0.9)) / rng.uniform(0.12, 0.3)) ** 2))
    uptake = strip_skull(brain, np.zeros_like(brain)) / (brain + 1e-3) * (uptake + 0.15)
    blurred = ndimage.gaussian_filter(uptake, brain.shape[0] * rng.uniform(0.012, 0.025))
    return preprocess(blurred.astype(np.float32), Preprocessing(size_px=brain.shape[0]))
