"""Preprocessed slices in memory, with their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.imaging.model import Pixels
from app.inference.result import UNTYPED
from training.samples import Sample


@dataclass(frozen=True)
class Dataset:
    """`rows` picks this set's samples out of arrays that all the splits share."""

    samples: Sequence[Sample]
    classes: tuple[str, ...]
    tumor_free: str | None
    images: NDArray[np.float16]
    masks: NDArray[np.bool_]
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.samples)

    def image(self, index: int) -> Pixels:
        image: Pixels = self.images[self.rows[index]].astype(np.float32)
        return image

    def mask(self, index: int) -> Pixels:
        """The tumour's outline, filled; all zero where there is none."""
        mask: Pixels = self.masks[self.rows[index]].astype(np.float32)
        return mask

    def where(self, keep: Sequence[bool] | NDArray[np.bool_]) -> Self:
        samples = [sample for sample, kept in zip(self.samples, keep, strict=True) if kept]
        rows = self.rows[np.asarray(keep, bool)]
        return type(self)(samples, self.classes, self.tumor_free, self.images, self.masks, rows)

    def split(self, name: str) -> Self:
        return self.where([sample.split == name for sample in self.samples])

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        """Each sample's class index; -1 for a label that is not a class."""
        index = {name: place for place, name in enumerate(self.classes)}
        return np.array([index.get(sample.label, -1) for sample in self.samples], np.int64)

    @cached_property
    def has_tumor(self) -> NDArray[np.bool_]:
        return np.array([sample.label != self.tumor_free for sample in self.samples], bool)

    @cached_property
    def outlined(self) -> NDArray[np.intp]:
        return np.flatnonzero([sample.mask is not None for sample in self.samples])

    @cached_property
    def typed_sequences(self) -> frozenset[str]:
        """The sequences seen with several tumour types. On any other, it gives the type away."""
        pairs = {
            (sample.sequence, sample.label)
            for sample in self.samples
            if sample.label not in (self.tumor_free, UNTYPED)
        }
        types_seen = Counter(sequence for sequence, _ in pairs)
        telling = frozenset(sequence for sequence, count in types_seen.items() if count > 1)
        return telling or frozenset(types_seen)

    def on_sequences(self, sequences: frozenset[str]) -> NDArray[np.bool_]:
        return np.array([sample.sequence in sequences for sample in self.samples], bool)

    def balanced_weights(self, favour: NDArray[np.float64] | float = 1.0) -> NDArray[np.float64]:
        """Chances of being drawn that lift small sources, and make half the draws tumour-free."""
        kinds = [(sample.source, sample.label, sample.sequence) for sample in self.samples]
        sizes = Counter(kinds)
        weights = favour * np.array([sizes[kind] ** -0.4 for kind in kinds])
        for side in (self.has_tumor, ~self.has_tumor):
            weights[side] /= weights[side].sum()
        return np.asarray(weights / weights.sum())
