"""Screens an exam's series and streams their slices through a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.errors import NotBrainMR, Refusal, Unreadable
from app.imaging.head import Box, contrast, find_head
from app.imaging.model import Pixels, Series, Skipped
from app.imaging.slabs import slabs
from app.inference.manifest import Slab
from app.inference.model import Model, Score
from app.inference.stopwatch import Stopwatch
from app.inference.workers import Workers

_SCREENED_AT = (0.3, 0.4, 0.5, 0.6, 0.7)  # of the way through a series
# A slice this faint, or this small, beside the central ones holds air, an ear or a cap of scalp.
_AIR_CONTRAST = 0.08
_AIR_SIZE = 0.25
_NO_SLABS = Slab(thickness_mm=0, split_from=0)


@dataclass(frozen=True)
class ScoredSeries:
    """`scores` runs beside `series.slices`, with None for air."""

    series: Series
    scores: Sequence[Score | None]


def refuses(screen: Model, score: Score) -> bool:
    """A screen's first class is the one that it turns away."""
    thresholds = screen.manifest.thresholds
    return float(score.probabilities[0]) > (thresholds.image.positive_from if thresholds else 0.5)


class SeriesJob:
    """One series on its way through the screen and the model."""

    def __init__(self, series: Series, model: Model, workers: Workers, watch: Stopwatch) -> None:
        self.series, self.model, self.workers, self.watch = series, model, workers, watch
        self.refusal: Refusal | None = None
        self._scores: dict[int, Score | None] = {}
        self._unreadable: dict[int, Unreadable] = {}
        self._contrast, self._size_px = 0.0, 0
        thresholds = model.manifest.thresholds
        self._slab = (thresholds and thresholds.slab) or _NO_SLABS
        self._slabs = slabs(series, self._slab.thickness_mm)
        self._cleared: set[tuple[int, ...]] = set()

    def screen(self, screen: Model) -> None:
        """Judge the series by a few central slices, and score those while they are decoded."""
        count = len(self.series.slices)
        central = self._decode(sorted({int(count * share) for share in _SCREENED_AT}))
        for index in range(count):  # any slice will do when the central ones are corrupt
            central = central or self._decode([index])
        if not central:
            self.refusal = self._unreadable[0]
            return
        heads = {index: find_head(pixels) for index, pixels in central.items()}
        if count > 1:
            self._contrast = max(map(contrast, central.values()))
            self._size_px = max(head.size_px for head in heads.values())
        tissue = [i for i in central if not self._is_air(central[i], heads[i])] or list(central)

        def run(job: tuple[str, Model, int]) -> Score:
            stage, model, index = job
            with self.watch(stage):
                return model.score(central[index], heads[index])

        # Most series pass, so scoring does not wait for the screen. A thin one needs just one
        # slice, so that it is never all air.
        early = tissue if len(self._slabs) == count else tissue[:1]
        jobs = [("score", self.model, index) for index in early]
        jobs += [("screen", screen, index) for index in tissue]
        scores = self.workers.share(run, jobs)
        self._scores |= dict(zip(early, scores, strict=False))
        if sum(refuses(screen, score) for score in scores[len(early) :]) > len(tissue) / 2:
            self.refusal = NotBrainMR(
                "The pixels do not look like an MR image of the brain. Send brain MRI, "
                "not CT, X-ray, another organ, a photograph or a blank image."
            )

    def remaining(self) -> list[list[int]]:
        """The next round's slices, in lists that each cost one run of the network."""
        if self.refusal:
            return []
        for slab in [slab for slab in self._cleared if self._beside_a_finding(slab)]:
            for index in slab:
                del self._scores[index]
            self._cleared.remove(slab)
        done = self._scores.keys() | self._unreadable.keys()
        # A slab is tried once. Slices that it does not clear come back alone.
        untried, self._slabs = self._slabs, []
        tasks = [[index for index in slab if index not in done] for slab in untried]
        alone = ([index] for index in range(len(self.series.slices)) if index not in done)
        return [task for task in tasks if task] or list(alone)

    def score(self, indices: list[int]) -> None:
        """One slice, or a slab, which answers for its slices only if it shows nothing."""
        decoded = self._decode(indices)
        with self.watch("score"):
            if len(decoded) == 1:
                self._scores |= {index: self._score(pixels) for index, pixels in decoded.items()}
            elif len({pixels.shape for pixels in decoded.values()}) == 1:
                score = self._score(np.mean(list(decoded.values()), axis=0))
                if score and not self._is_finding(score):
                    self._cleared.add(tuple(decoded))
                    self._scores |= dict.fromkeys(decoded, score)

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

    def _score(self, pixels: Pixels) -> Score | None:
        head = find_head(pixels)
        return None if self._is_air(pixels, head) else self.model.score(pixels, head)

    def _is_finding(self, score: Score | None) -> bool:
        return bool(score and self.model.tumor_probability(score) >= self._slab.split_from)

    def _beside_a_finding(self, slab: tuple[int, ...]) -> bool:
        around = range(slab[0] - 1, slab[-1] + 2)
        return any(self._is_finding(self._scores.get(index)) for index in around)

    def _is_air(self, pixels: Pixels, head: Box) -> bool:
        return self._contrast > 0 and (
            head.size_px < _AIR_SIZE * self._size_px
            or contrast(pixels) < _AIR_CONTRAST * self._contrast
        )


def score_exam(
    series: Sequence[Series], model: Model, screen: Model, workers: Workers, watch: Stopwatch
) -> tuple[list[ScoredSeries], list[Skipped]]:
    """The series that show a brain, scored, and what had to be left out."""
    jobs = [SeriesJob(one, model, workers, watch) for one in series]
    workers.map(lambda job: job.screen(screen), jobs)
    if all(job.refusal for job in jobs):
        raise next(job.refusal for job in jobs if job.refusal)
    while remaining := [(job, slab) for job in jobs for slab in job.remaining()]:
        workers.map(lambda task: task[0].score(task[1]), remaining)
    scored = [job.scored() for job in jobs if not job.refusal]
    return scored, [entry for job in jobs for entry in job.skipped()]
