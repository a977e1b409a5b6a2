"""The papers' data sets, and their splits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import ndimage

from app.imaging.preprocess import Preprocessing
from app.inference.result import UNTYPED
from training import splits
from training.cache import cached
from training.dataset import Dataset
from training.errors import DataError
from training.labels import NO_TUMOR, class_order
from training.listing import list_samples
from training.reproduce.programme import Corpus, Experiment
from training.samples import Sample
from training.survey import survey

Protocol = Literal["random", "groups"]
"""As the papers split, or with patients and near-duplicates kept on one side."""

UNSEEN_SOURCES = ("lgg", "ixi", "freesurfer", "ms")
_NEEDED = ("sartaj", "br35h", "navoneel", "slices.csv")
_BR35H_PER_CLASS = 230  # 90% of the paper's 255


def check(root: Path) -> None:
    if missing := [name for name in _NEEDED if not (root / name).exists()]:
        raise DataError(
            f"{root} lacks {', '.join(missing)}. Point --data at the papers' data; "
            "docs/papers.md says what it holds."
        )


def listed(root: Path, corpus: Corpus | Literal["unseen"]) -> list[Sample]:
    if corpus in ("sartaj", "sartaj-training"):
        return list_samples(root / "sartaj" / ("" if corpus == "sartaj" else "Training"))[0]
    if corpus == "br35h":
        return [
            replace(sample, split=split)
            for folder, split in (("br35h", "train"), ("navoneel", "test"))
            for sample in list_samples(root / folder)[0]
            if sample.label in (UNTYPED, NO_TUMOR)
        ]
    rows = [replace(sample, mask=None) for sample in list_samples(root / "slices.csv")[0]]
    if corpus == "figshare":
        return [sample for sample in rows if sample.source == corpus]
    return [s for s in rows if s.source in UNSEEN_SOURCES and s.split == "test"]


@cache
def _surveyed(root: Path, corpus: Corpus | Literal["unseen"]) -> list[Sample]:
    samples, problems = survey(listed(root, corpus))
    if problems or not samples:
        raise DataError(f"The set {corpus} is incomplete. {next(iter(problems), 'It is empty.')}")
    return samples


@cache
def load(
    root: Path, corpus: Corpus | Literal["unseen"], how: Preprocessing, noise: float, store: Path
) -> Dataset:
    """The whole set, in groups. A missing image would change the splits, so it is an error."""
    samples = _surveyed(root, corpus)
    arrays = cached(samples, how, store, noise)
    if arrays.problems:
        raise DataError(f"The set {corpus} is incomplete. {next(iter(arrays.problems.values()))}")
    samples = splits.with_groups(samples, splits.twins(samples, arrays.thumbnails))
    labels = {sample.label for sample in samples}
    free = NO_TUMOR if NO_TUMOR in labels else None
    rows = np.arange(len(samples))
    return Dataset(samples, class_order(labels, free), free, arrays.images, arrays.masks, rows)


def blurred(data: Dataset, kernel_px: int) -> Dataset:
    """The paper gives only the kernel's size, so sigma is the one that OpenCV derives from it."""
    sigma, radius = 0.15 * kernel_px + 0.35, kernel_px // 2
    images = [
        ndimage.gaussian_filter(image.astype(np.float32), sigma, radius=radius).astype(np.float16)
        for image in data.images
    ]
    return replace(data, images=np.array(images))


def split(
    samples: Sequence[Sample], experiment: Experiment, by: Protocol, fold: int
) -> list[Sample]:
    if experiment.paper.corpus == "br35h":
        return _br35h_draw(samples, by)
    share = experiment.architecture().shares["test"]
    return _fold(samples, by, share, experiment.paper.folds, fold)


def _fold(
    samples: Sequence[Sample], by: Protocol, share: float, count: int, fold: int
) -> list[Sample]:
    """Cross-validation where `count` test sets fit side by side; else independent splits.

    The first is always the split that `training.train` makes with seed 0.
    """
    if count * share != 1:
        return splits.assign(samples, by, {"test": share}, seed=fold)
    untested, tested = list(range(len(samples))), []
    for done in range(min(fold + 1, count - 1)):
        rest = [samples[row] for row in untested]
        drawn = splits.assign(rest, by, {"test": 1 / (count - done)}, seed=0)
        tested = [row for row, one in zip(untested, drawn, strict=True) if one.split == "test"]
        untested = sorted(set(untested) - set(tested))
    test = set(untested if fold == count - 1 else tested)
    return [replace(s, split="test" if row in test else "train") for row, s in enumerate(samples)]


def _br35h_draw(samples: Sequence[Sample], by: Protocol) -> list[Sample]:
    """The test set is given. Training draws as many of each class as the paper had."""
    barred = {s.group for s in samples if s.split == "test"} if by == "groups" else set()
    pool = [row for row, s in enumerate(samples) if s.split == "train" and s.group not in barred]
    np.random.default_rng(0).shuffle(pool)
    drawn = {
        row
        for label in (UNTYPED, NO_TUMOR)
        for row in [row for row in pool if samples[row].label == label][:_BR35H_PER_CLASS]
    }
    return [
        sample if sample.split == "test" or row in drawn else replace(sample, split="")
        for row, sample in enumerate(samples)
    ]
