"""How well a finding holds its place from one slice to the next."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from app.inference.model import Score
from app.inference.scoring import ScoredSeries

_GRID = 48  # cells along each side of the whole slice: about 5 mm each


@dataclass(frozen=True)
class Persistence:
    probability: float
    """The highest that one place keeps in every slice of a run."""
    key_slice: int
    run: int
    """The slices that it had to persist through."""


def persistence(scored: ScoredSeries, tumor: NDArray[np.float64], span_mm: float) -> Persistence:
    """`tumor` is each slice's probability. A run has two slices or more, and spans `span_mm`."""
    steps = scored.series.steps_mm()
    step_mm = max(float(np.median(steps)), 0.1) if steps else span_mm
    run = min(max(2, round(span_mm / step_mm) + 1), len(tumor))

    maps = np.zeros((len(tumor), _GRID, _GRID), np.uint16)
    for index, score in enumerate(scored.scores):
        if score is not None:
            maps[index] = 65535 * _on_slice(score, float(tumor[index]))
    held = maps[: len(maps) - run + 1].copy()
    for offset in range(1, run):
        np.minimum(held, maps[offset : offset + len(held)], out=held)

    # Probabilities saturate inside a tumour, so its widest part makes the key slice.
    peaks = held.max(axis=(1, 2))
    areas = np.array([(cells >= 0.5 * peaks.max()).sum() for cells in held])
    start = int(np.argmax(np.where(peaks >= 0.9 * peaks.max(), areas, -1)))
    place = held[start] >= 0.5 * peaks[start]
    key_slice = start + int(np.argmax([cells[place].sum() for cells in maps[start : start + run]]))
    return Persistence(float(peaks.max()) / 65535, key_slice, run)


def _on_slice(score: Score, probability: float) -> NDArray[np.float64]:
    """The heat map on a grid that all slices share, since each has its own crop."""
    if score.heatmap is None:
        return np.full((_GRID, _GRID), probability)
    # A lesion may drift by a cell between slices.
    heat = np.minimum(ndimage.maximum_filter(score.heatmap, 3), probability)
    heat = np.pad(heat.astype(np.float64), 1)
    centres = (np.arange(_GRID) + 0.5) / _GRID

    def cells(axis: int, low: int, high: int) -> NDArray[np.intp]:
        inside = (centres * score.shape[axis] - low) / (high - low) * (heat.shape[axis] - 2)
        return np.asarray(np.clip(np.floor(inside) + 1, 0, heat.shape[axis] - 1), np.intp)

    head = score.head
    return heat[cells(0, head.top, head.bottom)][:, cells(1, head.left, head.right)]
