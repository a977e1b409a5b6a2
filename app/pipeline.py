"""From an exam to its result: screen, score, decide, explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from PIL import Image

from app import __version__
from app.imaging import overlay
from app.imaging.model import Exam
from app.inference.ids import new_id
from app.inference.model import Model
from app.inference.result import Result
from app.inference.scoring import ScoredSeries, score_exam
from app.inference.stopwatch import Stopwatch
from app.inference.verdict import judge_exam
from app.inference.workers import Workers


@dataclass(frozen=True)
class Outcome:
    """A result and what lies behind it. Its slices can be decoded while the exam is open."""

    result: Result
    exam: Exam
    series: Sequence[ScoredSeries]
    seconds: dict[str, float]

    def picture(self, series_index: int, slice_index: int, marked: bool = True) -> Image.Image:
        """A slice in RGB, with the suspected region marked if its series raised a suspicion."""
        scored = self.series[series_index]
        score = scored.scores[slice_index]
        grey = overlay.picture(scored.series.slices[slice_index].decode())
        suspected = marked and self.result.series[series_index].suspicious
        if suspected and score and score.heatmap is not None:
            return overlay.mark(grey, score.heatmap, score.head, score.shape)
        return grey.convert("RGB")


def classify(
    exam: Exam,
    model: Model,
    screen: Model,
    workers: Workers,
    *,
    explain: bool = False,
    replaces: str | None = None,
) -> Outcome:
    """Blocks until the exam is judged. The caller logs the result before passing it on."""
    watch = Stopwatch()
    scored, left_out = score_exam(exam.series, model, screen, workers, watch)
    with watch("decide"):
        verdict, series, key_series = judge_exam(exam, scored, left_out, model.manifest)
    result = Result(
        **dict(verdict),
        id=new_id(),
        created_at=datetime.now(UTC),
        model=model.identity,
        screen=screen.identity,
        execution_provider=model.session.provider,
        software_version=__version__,
        study_uid=exam.study_uid,
        replaces=replaces,
        key_series=key_series,
        series=series,
        skipped=[*exam.skipped, *left_out],
    )
    outcome = Outcome(result, exam, scored, watch.totals())
    if explain:
        result.overlay = overlay.data_url(outcome.picture(key_series, series[key_series].key_slice))
    return outcome
