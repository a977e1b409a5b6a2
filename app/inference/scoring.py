"""Screens an exam's series and streams their slices through a model."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from app.errors import NotBrainMR, Refusal, Unreadable
from app.imaging.head import Box, contrast, find_head
from app.imaging.model import Pixels, Series, Skipped
from app.inference.model import Model, Score
from app.inference.workers import Workers

_SCREENED_AT = (0.3, 0.4, 0.5, 0.6, 0.7)  # of the way through a series
# A slice this faint, or this small, beside the central ones holds air, an ear or a cap of scalp.
_AIR_CONTRAST = 0.08
_AIR_SIZE = 0.25


@dataclass(frozen=True)
class ScoredSeries:
    """`scores` runs beside `series.slices`, with None for air."""

    series: Series
    scores: Sequence[Score | None]


class Stopwatch:
    """The seconds that each stage took, summed over the threads."""

    def __init__(self) -> None:
        self._laps: list[tuple[str, float]] = []

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._laps.append((stage, time.perf_counter() - start))

    def totals(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for stage, seconds in self._laps:
            totals[stage] += seconds
        return totals


def refuses(screen: Model, score: Score) -> bool:
    """A screen's first class is the one that it turns away."""
    thresholds = screen.manifest.thresholds
    return float(score.probabilities[0]) > (thresholds.image.positive_from if thresholds else 0.5)


@dataclass
class SeriesJob:
    """One series on its way through the screen and the model."""

    series: Series
    model: Model
    watch: Stopwatch
    refusal: Refusal | None = None
    _scores: dict[int, Score | None] = field(default_factory=dict)
    _unreadable: dict[int, Unreadable] = field(default_factory=dict)
    _contrast: float = 0.0
    _size_px: int = 0

    def screen(self, screen: Model) -> None:
        """Judge the series by a few central slices, and score those while they are decoded."""
        count = len(self.series.slices)
        central = self._decode(sorted({int(count * share) for share in _SCREENED_AT}))
        for index in range(count):  # any slice will do when the central ones are corrupt
            central = central or self._decode([index])
        if not central:
            self.refusal = self._unreadable[0]
            return
        with self.watch("screen"):
            heads = {index: find_head(pixels) for index, pixels in central.items()}
            if count > 1:
                self._contrast = max(map(contrast, central.values()))
                self._size_px = max(head.size_px for head in heads.values())
            tissue = [index for index in central if not self._is_air(central[index], heads[index])]
            scores = [screen.score(central[index], heads[index]) for index in tissue or central]
        if sum(refuses(screen, score) for score in scores) > len(scores) / 2:
            self.refusal = NotBrainMR(
                "The pixels do not look like an MR image of the brain. Send brain MRI, "
                "not CT, X-ray, another organ, a photograph or a blank image."
            )
            return
        with self.watch("score"):
            self._scores |= {i: self.model.score(central[i], heads[i]) for i in tissue or central}

    def remaining(self) -> list[int]:
        done = self._scores.keys() | self._unreadable.keys()
        return [] if self.refusal else [i for i in range(len(self.series.slices)) if i not in done]

    def score(self, index: int) -> None:
        for pixels in self._decode([index]).values():
            with self.watch("score"):
                head = find_head(pixels)
                air = self._is_air(pixels, head)
                self._scores[index] = None if air else self.model.score(pixels, head)

    def scored(self) -> ScoredSeries:
        order = sorted(self._scores)
        series = replace(
            self.series,
            slices=tuple(self.series.slices[index] for index in order),
            missing_files=self.series.missing_files or bool(self._unreadable),
        )
        return ScoredSeries(series, [self._scores[index] for index in order])

    def skipped(self) -> list[Skipped]:
        if error := self.refusal or next(iter(self._unreadable.values()), None):
            files = self.series.files if self.refusal else len(self._unreadable)
            return [Skipped(error.code, str(error), self.series.uid, min(files, self.series.files))]
        return []

    def _decode(self, indices: list[int]) -> dict[int, Pixels]:
        decoded = {}
        with self.watch("decode"):
            for index in [index for index in indices if index not in self._unreadable]:
                try:
                    decoded[index] = self.series.slices[index].decode()
                except Unreadable as error:
                    self._unreadable[index] = error.with_traceback(None)
        return decoded

    def _is_air(self, pixels: Pixels, head: Box) -> bool:
        return self._contrast > 0 and (
            head.size_px < _AIR_SIZE * self._size_px
            or contrast(pixels) < _AIR_CONTRAST * self._contrast
        )


def score_exam(
    series: Sequence[Series], model: Model, screen: Model, workers: Workers, watch: Stopwatch
) -> tuple[list[ScoredSeries], list[Skipped]]:
    """The series that show a brain, scored, and what had to be left out."""
    jobs = [SeriesJob(one, model, watch) for one in series]
    workers.map(lambda job: job.screen(screen), jobs)
    if all(job.refusal for job in jobs):
        raise next(job.refusal for job in jobs if job.refusal)
    remaining = [(job, index) for job in jobs for index in job.remaining()]
    workers.map(lambda task: task[0].score(task[1]), remaining)
    scored = [job.scored() for job in jobs if not job.refusal]
    return scored, [entry for job in jobs for entry in job.skipped()]
