"""Short ways to read an exam in a test."""

import io

import numpy as np
import pytest
from PIL import Image

from app.errors import Refusal
from app.imaging.files import Limits, files_under
from app.imaging.read import read_exam
from tests.dicoms import files


def tissue(seed=0, shape=(40, 48)):
    """Smooth grey levels from 0 to 255, with no symmetry."""
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 6), np.uint8)
    return np.array(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))


def tissues(count):
    return [tissue(seed) for seed in range(count)]


def saved(image, form="PNG", **options):
    stream = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(stream, form, **options)
    return stream.getvalue()


def opened(*items, **limits):
    """Reads datasets, bytes and paths as one exam."""
    found = [
        file
        for item in items
        for file in (files_under(item) if hasattr(item, "iterdir") else files([item]))
    ]
    return read_exam(found, Limits(**limits))


def exam(*items, **limits):
    """For what the headers say: its slices may no longer decode."""
    with opened(*items, **limits) as found:
        return found


def decoded(*items, **limits):
    with opened(*items, **limits) as found:
        return [one.decode() for series in found.series for one in series.slices]


def pixels(item):
    (only,) = decoded(item)
    return only


def refusal(*items, **limits):
    with pytest.raises(Refusal) as caught:
        decoded(*items, **limits)
    return caught.value


def skipped(found):
    return {(entry.code, entry.detail): entry.files for entry in found.skipped}
