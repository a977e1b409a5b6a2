"""Puts labelled cases through the serving pipeline, and notes what it answered."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from PIL.Image import Image
from tqdm import tqdm

from app import pipeline
from app.errors import NotBrainMR, Refusal
from app.inference.manifest import Band, Thresholds
from app.inference.model import Model, Score
from app.inference.result import Verdict
from app.inference.scoring import refuses
from app.inference.workers import Workers
from training.cases import Case
from training.labels import BRAIN, FOREIGN
from training.samples import read_mask
from training.survey import problem


@dataclass(frozen=True)
class Observation:
    case: Case
    verdict: Verdict | None
    """The classifier's, even where the screen would have refused; None if it has none."""
    refused: bool
    peak_inside: bool | None = None
    """Whether the heat map's peak is inside the outline, where there are both."""
    series: Sequence["Observation"] = ()
    """For an exam, each of its series, under the exam's label."""


class Observer:
    def __init__(self, model: Model, screen: Model) -> None:
        self.model, self.screen, self.workers = model, screen, Workers()
        self._open_door = copy.copy(screen)
        never = Thresholds(image=Band(negative_below=1, positive_from=1))
        self._open_door.manifest = screen.manifest.model_copy(update={"thresholds": never})

    def observe(self, cases: Sequence[Case], title: str = "Evaluating") -> list[Observation]:
        with ThreadPoolExecutor(self.workers.threads) as pool:
            return list(tqdm(pool.map(self._observe, cases), title, len(cases), mininterval=2))

    def picture(self, case: Case) -> Image:
        """The key slice, with the suspected region marked."""
        with case.open() as exam:
            outcome = pipeline.classify(exam, self.model, self._open_door, self.workers)
            key = outcome.result.key_series
            return outcome.picture(key, outcome.result.series[key].key_slice)

    def _observe(self, case: Case) -> Observation:
        if self.model.manifest.role == "screen":
            return self._screen(case)
        try:
            return self._classify(case, self.screen)
        except NotBrainMR:
            if case.label == FOREIGN or case.unit == "exam":
                return Observation(case, None, refused=True)
            return replace(self._classify(case, self._open_door), refused=True)
        except (Refusal, OSError) as error:
            tqdm.write(problem(case.samples[0], error))
            return Observation(case, None, refused=True)

    def _classify(self, case: Case, screen: Model) -> Observation:
        with case.open() as exam:
            outcome = pipeline.classify(exam, self.model, screen, self.workers)
        score, mask = outcome.series[0].scores[0], case.samples[0].mask
        inside = None
        if case.unit == "image" and mask and score and score.heatmap is not None:
            inside = bool(read_mask(mask, score.shape)[peak(score)])
        verdict = None if case.label in (BRAIN, FOREIGN) else outcome.result
        series = [Observation(case, one, False) for one in outcome.result.series if verdict]
        return Observation(case, verdict, False, inside, series)

    def _screen(self, case: Case) -> Observation:
        score = self.model.score(case.pixels(case.samples[0]))
        return Observation(case, None, refuses(self.model, score))


def peak(score: Score) -> tuple[int, int]:
    """The row and column, in the slice, of the middle of the hottest cell."""
    assert score.heatmap is not None
    cell = np.unravel_index(score.heatmap.argmax(), score.heatmap.shape)
    down, across = (np.array(cell) + 0.5) / score.heatmap.shape
    left, top, right, bottom = score.head
    return int(top + down * (bottom - top)), int(left + across * (right - left))
