"""Puts lesions into tumour-free slices, and takes them out of their own.

In public data a tumour nearly always comes with its source's scanner and contrast agent. These
edits break that link: the same slice appears with and without a lesion.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from app.imaging.model import Pixels
from training.augment import smooth_field, warp

Outlined = tuple[Pixels, Pixels]
"""A slice, and the share of each pixel that is tumour."""


def _blur(image: np.ndarray, width_px: int) -> Pixels:
    once = ndimage.uniform_filter(image.astype(np.float32), width_px | 1)
    twice: Pixels = ndimage.uniform_filter(once, width_px | 1)
    return twice


def tissue_level(image: Pixels) -> float:
    quarter = image.shape[0] // 4
    return float(np.median(image[quarter:-quarter:2, quarter:-quarter:2]))


def _place(image: Pixels, radius_px: float, rng: Generator) -> tuple[int, int] | None:
    """A point in the brain: smooth, of middling brightness, and deep enough for the radius."""
    small = image[::2, ::2]
    level = tissue_level(image)
    mean = _blur(small, 3)
    tissue = (mean > 0.6 * level) & (mean < 1.5 * level) & (np.abs(small - mean) < 0.2 * level)
    fits = ndimage.uniform_filter(tissue.astype(np.float32), int(max(radius_px, 9))) > 0.85
    rows, columns = np.indices(small.shape) / small.shape[0]
    fits &= np.hypot(rows - 0.46, columns - 0.5) < 0.41
    candidates = np.argwhere(fits)
    if level < 0.1 or len(candidates) < 0.03 * small.size:
        return None
    row, column = candidates[rng.integers(len(candidates))]
    return 2 * int(row), 2 * int(column)


def _inside_skull(image: Pixels) -> Pixels:
    """A rough brain mask: the head less its outer rim."""
    head = ndimage.binary_fill_holes(_blur(image[::2, ::2], 3) > 0.08)
    depth = ndimage.distance_transform_cdt(np.pad(head, 1), "taxicab")[1:-1, 1:-1]
    inside = (depth > 0.06 * head.shape[0]).repeat(2, axis=0).repeat(2, axis=1)
    return _blur(inside[: image.shape[0], : image.shape[1]], 3)


def _blend(image: Pixels, lesion: np.ndarray, weight: np.ndarray) -> Outlined | None:
    """The slice with its lesion, unless nobody could see it."""
    blended = np.clip(image + weight * (lesion - image), 0, 1).astype(np.float32)
    mask = weight > 0.5
    if mask.sum() < 50 or abs((blended - image)[mask].mean()) < 0.06 * tissue_level(image):
        return None
    return blended, mask.astype(np.float32)


def strip_skull(image: Pixels, mask: Pixels) -> Pixels:
    """As research exports do. The tumour stays."""
    return image * np.maximum(_inside_skull(image), mask)


def dim_scalp(image: Pixels, rng: Generator) -> Pixels:
    """As with fat suppression: the brain is the brightest thing, and its contrast is stark."""
    scalp = np.float32(rng.uniform(0.2, 0.7))
    stark = (image * (scalp + (1 - scalp) * _inside_skull(image))).clip(0, 1)
    stark **= np.float32(rng.uniform(1, 2.6))
    top = np.float32(max(np.quantile(stark, rng.uniform(0.85, 0.98)), 1e-3))
    return np.asarray(np.minimum(stark / top, 1))


def grow(image: Pixels, rng: Generator) -> Outlined | None:
    """Add an infiltrating lesion, which swells the tissue, blurs it and changes its signal."""
    size_px = image.shape[0]
    radius_px = size_px * np.exp(rng.uniform(np.log(0.055), np.log(0.2)))
    if (centre := _place(image, radius_px, rng)) is None:
        return None
    grid = np.indices(image.shape, np.float32)
    offsets = grid - np.array(centre, np.float32)[:, None, None]
    stretch = np.exp(rng.normal(0, 0.2))
    distance = np.hypot(offsets[0] * stretch, offsets[1] / stretch) / radius_px
    inside = _inside_skull(image)

    swelling = rng.uniform(0.05, 0.45) * np.exp(-0.5 * (distance / 1.2) ** 2) * _blur(inside, 9)
    swollen = ndimage.map_coordinates(image, grid - offsets * swelling, order=1)

    cells = int(1.3 * size_px / radius_px)
    distance *= np.exp(
        0.18 * smooth_field(rng, size_px, cells) + 0.07 * smooth_field(rng, size_px, 3 * cells)
    )
    softness = rng.uniform(0.12, 0.8)
    weight = np.clip((1 - distance) / softness + 0.5, 0, 1) * inside

    level = tissue_level(image)
    gain = rng.uniform(0.62, 0.93) if rng.random() < 0.65 else 1.12 + 0.8 * rng.random() ** 1.5
    texture = 1 + rng.uniform(0.02, 0.1) * smooth_field(rng, size_px, int(rng.integers(15, 50)))
    grain = image - _blur(image, 3)
    anatomy = rng.uniform(0.15, 0.7)
    local = 0.5 * (level + ndimage.uniform_filter(image, 21)[centre])
    lesion = gain * texture * (anatomy * swollen + (1 - anatomy) * (local + 0.6 * grain))
    if rng.random() < 0.2:  # a necrotic or cystic core
        core = np.clip((rng.uniform(0.3, 0.75) - distance) / 0.15, 0, 1)
        lesion *= 1 - rng.uniform(0.25, 0.65) * core
    return _blend(swollen, lesion, weight)


def paste(image: Pixels, donor: Outlined, rng: Generator) -> Outlined | None:
    """Copy a real tumour in, usually smaller, with its brightness relative to the brain kept."""
    size_px = image.shape[0]
    donor_radius_px = np.sqrt(donor[1].sum() / np.pi)
    radius_px = max(donor_radius_px * rng.uniform(0.4, 1), 0.03 * size_px)
    if donor_radius_px < 4 or (centre := _place(image, radius_px, rng)) is None:
        return None
    zoom = radius_px / donor_radius_px
    source = 2 * np.array(ndimage.center_of_mass(donor[1]))[::-1] / size_px - 1
    moved = warp(np.stack(donor), rng.uniform(0, 360), (zoom, zoom), source)
    lesion, mask = ndimage.shift(moved, (0, *(np.array(centre) - size_px // 2)), order=0)
    lesion *= tissue_level(image) / max(tissue_level(donor[0]), 0.1)
    return _blend(image, lesion, _blur(mask, 3) * _inside_skull(image))


def mirror_out(image: Pixels, mask: Pixels) -> Outlined | None:
    """Cover the tumour and its surroundings with the other side, if that side is free of it."""
    around = ndimage.maximum_filter(mask, image.shape[0] // 4) > 0.5
    if (around & (mask[:, ::-1] > 0.5)).any():
        return None
    weight = _blur(around, 7)
    return image + weight * (image[:, ::-1] - image), np.zeros_like(mask)


def resignal(image: Pixels, mask: Pixels, rng: Generator) -> Pixels:
    """Give the tumour another brightness, so that its shape and site must tell its type."""
    own = float((image * mask).sum() / max(mask.sum(), 1))
    gain = rng.uniform(0.6, 0.85) if rng.random() < 0.4 else rng.uniform(1.15, 1.9)
    scale = np.float32(min(gain * tissue_level(image) / max(own, 0.05), 2.5))
    changed: Pixels = np.clip(image * (1 + _blur(mask, 3) * (scale - 1)), 0, 1)
    return changed
