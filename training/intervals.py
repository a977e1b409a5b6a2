"""Figures with 95% intervals that allow for one patient giving many slices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from app.inference.manifest import Figure

Flags = NDArray[np.bool_]
Values = NDArray[np.float64]

_RESAMPLES = 1000


class Bootstrap:
    """Each statistic is an array: the plain value, then one for each resample of the groups."""

    def __init__(self, groups: Sequence[str]) -> None:
        names, member_of = np.unique(groups, return_inverse=True)
        if len(names) < 5:  # too few to resample, so the interval is by image
            member_of = np.arange(len(groups))
        count = int(member_of.max()) + 1
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        self._weights = np.vstack([np.ones(count), draws]).astype(np.float32)[:, member_of]

    def total(self, values: Flags | Values) -> Values:
        return np.asarray(self._weights @ values.astype(np.float32), np.float64)

    def ratio(self, hits: Flags, among: Flags) -> Values:
        with np.errstate(invalid="ignore"):
            return self.total(hits & among) / self.total(among)

    def share(self, hits: Flags, among: Flags) -> Figure | None:
        """Never narrower than Wilson's interval: resampling alone would call 0 of 5 certain."""
        if not (found := figure(self.ratio(hits, among))):
            return None
        wilson = stats.binomtest((hits & among).sum(), among.sum()).proportion_ci(method="wilson")
        low, high = min(found.low, wilson.low), max(found.high, wilson.high)
        return Figure(value=found.value, low=round(low, 5), high=round(high, 5))

    def auc(self, scores: Values, positive: Flags, negative: Flags) -> Values:
        ranked = np.flatnonzero(negative)[np.argsort(scores[negative])]
        below = np.pad(self._weights[:, ranked].cumsum(axis=1), ((0, 0), (1, 0)))
        left = np.searchsorted(scores[ranked], scores[positive], "left")
        right = np.searchsorted(scores[ranked], scores[positive], "right")
        wins = (self._weights[:, positive] * (below[:, left] + below[:, right]) / 2).sum(axis=1)
        with np.errstate(invalid="ignore"):
            return np.asarray(wins / (self.total(positive) * self.total(negative)))

    def calibration_error(self, scores: Values, positive: Flags, among: Flags) -> Values:
        """The expected calibration error, over ten equal bins."""
        bins = np.minimum((10 * scores).astype(int), 9)
        gaps = [np.abs(self.total((scores - positive) * (among & (bins == n)))) for n in range(10)]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.sum(gaps, axis=0) / self.total(among))


def figure(statistic: Values) -> Figure | None:
    """None when the data has no case that the statistic is about."""
    if np.isnan(statistic[0]):
        return None
    low, high = np.nanpercentile(statistic, [2.5, 97.5])
    return Figure(value=round(statistic[0], 5), low=round(low, 5), high=round(high, 5))
