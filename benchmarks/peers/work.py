"""What both peers do with an upload: decode, denoise where the manifest says so, screen, score.

They borrow brainslice's crop and resize, since those are part of a model.
"""

import io
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_modality_lut

from app.imaging.head import find_head
from app.imaging.model import Pixels
from app.imaging.preprocess import Preprocessing, preprocess
from app.inference import catalog
from app.settings import Settings

MODEL = os.environ["BRAINSLICE_MODELS"]
INSTALLED = catalog.discover(Settings().models_dir)
SIGMA = 0.02  # the peers are spared estimating it

Denoiser = Callable[[Pixels], Pixels]


def datasets(parts: Iterable[bytes]) -> list[pydicom.Dataset]:
    def read(part: bytes) -> Iterator[pydicom.Dataset]:
        if part.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(part)) as members:
                yield from datasets(map(members.read, members.infolist()))
        else:
            yield pydicom.dcmread(io.BytesIO(part))

    return [dataset for part in parts for dataset in read(part)]


def central(exam: list[pydicom.Dataset]) -> list[pydicom.Dataset]:
    """Sorts the exam, and returns the slices to screen."""
    exam.sort(key=lambda dataset: int(dataset.InstanceNumber))
    return [exam[index] for index in {int(len(exam) * n / 10) for n in range(3, 8)}]


@dataclass(frozen=True)
class Prepared:
    image: Pixels
    for_screen: Pixels | None


def prepare(dataset: pydicom.Dataset, screened: bool, denoise: Denoiser) -> Prepared:
    pixels = apply_modality_lut(dataset.pixel_array, dataset).astype(np.float32)
    head, how = find_head(pixels), INSTALLED[MODEL][1].preprocessing
    image = preprocess(pixels, Preprocessing(size_px=how.size_px), head)
    if how.denoise:
        image = np.sqrt(np.maximum(denoise(image) ** 2 - np.float32(2 * SIGMA**2), 0))
    small = preprocess(pixels, INSTALLED["screen"][1].preprocessing, head) if screened else None
    return Prepared(image, small)


def answer(screened: Iterable[Pixels], scored: Iterable[Pixels]) -> dict[str, object]:
    return {
        "refused": bool(np.median([row[0] for row in screened]) > 0.5),
        "slices": [1 - float(row[-1]) for row in scored],
    }
