"""From `--data` to a checked, split and preprocessed data set."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from training import splits
from training.architectures.base import Architecture
from training.cache import cached
from training.dataset import Dataset
from training.errors import DataError
from training.labels import BRAIN, FOREIGN, class_order, tumor_free_class
from training.listing import list_samples
from training.samples import SPLITS, Sample
from training.survey import readable
from training.terminal import note

LEFT_OUT = "left_out"


@dataclass(frozen=True)
class DataChoice:
    path: Path
    split_by: splits.SplitBy | None = None
    """By default, the data's own splits if it has any, else by groups."""
    tumor_free: str | None = None
    leave_out: Collection[str] = ()
    """Sources whose `train` and `val` rows become the split `left_out`."""
    noise: float = 0.0


def prepare(
    choice: DataChoice, architecture: Architecture, seed: int, cache: Path
) -> tuple[Dataset, splits.SplitBy]:
    """Everything that is wrong with the data is reported here, before any training."""
    listed, labels = list_samples(choice.path)
    if any(sample.stack for sample in listed):
        raise DataError("A `files` column labels whole series. Training needs a `path` column.")
    if unknown := set(choice.leave_out) - {sample.source for sample in listed}:
        raise DataError(f"--leave-out: no row has the source {', '.join(sorted(unknown))}.")
    listed, classes, tumor_free = _labelled(listed, labels, architecture, choice.tumor_free)

    samples = readable(listed)
    arrays = cached(samples, architecture.preprocessing, cache, choice.noise)
    if problems := list(arrays.problems.values()):
        note(f"Corrupt, so left out ({len(problems)}):", problems)
    rows = np.array([row for row in range(len(samples)) if row not in arrays.problems], np.intp)
    samples = [samples[row] for row in rows]
    if empty := set(classes) - {sample.label for sample in samples}:
        raise DataError(
            f"These classes have no readable image: {', '.join(sorted(empty))}. "
            "Add some, or remove the class."
        )

    by = choice.split_by or ("given" if any(sample.split for sample in samples) else "groups")
    samples = splits.with_groups(samples, splits.twins(samples, arrays.thumbnails[rows]))
    samples = [
        replace(s, split=LEFT_OUT) if s.source in choice.leave_out and s.split != "test" else s
        for s in splits.assign(samples, by, architecture.shares, seed)
    ]
    _check_splits(samples, classes, architecture)
    return Dataset(samples, classes, tumor_free, arrays.images, arrays.masks, rows), by


def _labelled(
    samples: list[Sample], labels: list[str], architecture: Architecture, given: str | None
) -> tuple[list[Sample], tuple[str, ...], str | None]:
    """The samples that this architecture can learn from, its classes, and the tumour-free one."""
    if architecture.role == "screen":
        screened = [s if s.label == FOREIGN else replace(s, label=BRAIN) for s in samples]
        return screened, (FOREIGN, BRAIN), BRAIN
    findings = set(labels) - {BRAIN, FOREIGN}
    tumor_free = tumor_free_class(findings, given)
    if architecture.localises and tumor_free is None:
        raise DataError(f"{architecture.name} needs a tumour-free class. Add scans of one.")
    classes = class_order(findings, tumor_free)
    usable = findings if architecture.localises else set(classes)
    if unused := Counter(sample.label for sample in samples if sample.label not in usable):
        note("Not classes, so left out:", [f"{name}: {n}" for name, n in unused.items()])
    return [sample for sample in samples if sample.label in usable], classes, tumor_free


def _check_splits(
    samples: list[Sample], classes: Sequence[str], architecture: Architecture
) -> None:
    counts = Counter((sample.split, sample.label) for sample in samples)
    used = [split for split in (*SPLITS, LEFT_OUT) if any(key[0] == split for key in counts)]
    note(
        "Images:",
        [f"{split}: " + ", ".join(f"{counts[split, c]} {c}" for c in classes) for split in used],
    )
    if leaked := splits.leaked(samples):
        note(
            f"{len(leaked)} held-out images have a duplicate or their patient in train, which "
            "flatters the figures. `--split groups` keeps them apart.",
            [str(sample.path) for sample in leaked],
            most=5,
        )
    if untrained := [name for name in classes if not counts["train", name]]:
        raise DataError(f"These classes have no image in train: {', '.join(untrained)}.")
    if absent := [
        name for name, share in architecture.shares.items() if share and name not in used
    ]:
        raise DataError(
            f"Nothing is left for the split {absent[0]}: there are too few patients or distinct "
            "images. Add some."
        )
