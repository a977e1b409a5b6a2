"""Preprocessed slices, kept on disk between runs. They are patient data, so they are private."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray
from tqdm import tqdm

import app.imaging
from app.errors import Refusal
from app.imaging.head import find_head
from app.imaging.preprocess import Preprocessing, preprocess, resize
from training.noise import with_noise
from training.samples import Sample, read_mask, slices_in
from training.survey import problem

THUMBNAIL = Preprocessing(size_px=32)


@dataclass(frozen=True)
class Cached:
    """One row for each sample."""

    images: NDArray[np.float16]
    masks: NDArray[np.bool_]
    thumbnails: NDArray[np.float16]
    problems: dict[int, str]
    """The rows that could not be decoded."""


def cached(samples: Sequence[Sample], how: Preprocessing, root: Path, noise: float = 0.0) -> Cached:
    """`noise` adds Rician noise of that sigma to every slice first."""
    key = hashlib.sha256(f"{how.model_dump_json()} {noise}".encode())
    for source in sorted(Path(app.imaging.__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    for sample in samples:
        key.update(f"{sample.sha256} {sample.index}".encode())
        key.update(sample.mask.read_bytes() if sample.mask and sample.mask.is_file() else b"")
    folder = root / key.hexdigest()[:24]
    if not folder.exists():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.rmtree(part := folder.with_suffix(".part"), ignore_errors=True)
        part.mkdir(mode=0o700)
        _fill(part, samples, how, noise)
        for path in part.iterdir():
            path.chmod(0o600)
        part.rename(folder)
    problems = json.loads((folder / "problems.json").read_text())
    return Cached(
        np.load(folder / "images.npy", mmap_mode="r"),
        np.load(folder / "masks.npy", mmap_mode="r"),
        np.load(folder / "thumbnails.npy"),
        {row: problem(samples[row], cause) for row, cause in problems},
    )


def _fill(folder: Path, samples: Sequence[Sample], how: Preprocessing, noise: float) -> None:
    def array(name: str, kind: type, size_px: int) -> np.ndarray:
        return open_memmap(folder / name, "w+", kind, (len(samples), size_px, size_px))

    images = array("images.npy", np.float16, how.size_px)
    masks = array("masks.npy", np.bool_, how.size_px)
    thumbnails = array("thumbnails.npy", np.float16, THUMBNAIL.size_px)
    problems = []
    rows = tqdm(range(len(samples)), "Preprocessing", unit="slice", mininterval=2)
    for path, its_rows in groupby(rows, lambda row: samples[row].path):
        with slices_in(path) as slices:
            for row in its_rows:
                sample = samples[row]
                try:
                    pixels = slices[sample.index].decode()
                    mask = read_mask(sample.mask, pixels.shape) if sample.mask else None
                except (Refusal, OSError) as error:
                    problems.append((row, str(error)))
                    continue
                head = find_head(pixels)
                thumbnails[row] = preprocess(pixels, THUMBNAIL, head)
                if noise:
                    head = find_head(pixels := with_noise(pixels, noise, sample))
                images[row] = preprocess(pixels, how, head)
                if mask is not None:
                    inside = head.of(mask.astype(np.float32))
                    masks[row] = resize(inside, how.size_px, how.size_px) > 0.5
    (folder / "problems.json").write_text(json.dumps(problems))
