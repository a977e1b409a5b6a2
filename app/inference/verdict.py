"""From slices' scores to a verdict on each series, and on the exam."""

from collections.abc import Sequence
from statistics import median
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from app.imaging.model import Exam, Series, Skipped
from app.inference.manifest import Manifest
from app.inference.persistence import persistence
from app.inference.result import UNTYPED, Finding, Reason, SeriesResult, SliceResult, Verdict
from app.inference.scoring import ScoredSeries

MIN_COVERAGE_MM = 100.0
MAX_STEP_MM = 10.0
MAX_STEP_RATIO = 1.5

# For a model whose manifest has no exam thresholds.
_SPAN_MM = 5.0
_LONE_SLICE_FROM = 0.9

Probabilities = NDArray[np.float64]
_Verdict = TypeVar("_Verdict", bound=Verdict)


def judge_series(scored: ScoredSeries, manifest: Manifest, child: bool = False) -> SeriesResult:
    series = scored.series
    table = np.zeros((len(scored.scores), len(manifest.classes)))
    for row, score in zip(table, scored.scores, strict=True):
        if score is not None:
            row[:] = score.probabilities / score.probabilities.sum(dtype=np.float64)

    tumor: Sequence[float | None]
    if manifest.tumor_free_class is None:
        mean = table.sum(axis=0) / table.sum()
        verdict = _verdict(manifest, mean, None, manifest.classes[mean.argmax()])
        key_slice, tumor = int(table[:, mean.argmax()].argmax()), [None] * len(table)
    else:
        table[:, manifest.classes.index(manifest.tumor_free_class)] = 0
        verdict, key_slice = _detect(scored, table, manifest)
        tumor = table.sum(axis=1).round(6).tolist()
        if verdict.finding == "negative" and (has_holes(series) or is_short(series)):
            verdict = withhold(verdict, "incomplete_series")
        elif verdict.finding == "negative" and child:
            verdict = withhold(verdict, "outside_intended_use")

    return SeriesResult(
        **dict(verdict),
        uid=series.uid,
        sequence=series.sequence,
        plane=series.plane,
        judged_as="image" if len(series.slices) == 1 else "series",
        key_slice=key_slice,
        slices=[
            SliceResult(instance_uid=one.instance_uid, frame=one.frame, tumor_probability=value)
            for one, value in zip(series.slices, tumor, strict=True)
        ],
    )


def judge_exam(
    exam: Exam, scored: Sequence[ScoredSeries], lost: Sequence[Skipped], manifest: Manifest
) -> tuple[Verdict, list[SeriesResult], int]:
    """The exam's verdict, each series', and which series is the key one."""
    results = [judge_series(one, manifest, exam.child) for one in scored]
    head_cleared = any(r.finding == "negative" and r.judged_as == "series" for r in results)

    def urgency(index: int) -> tuple[int, bool, float]:
        result = results[index]
        if result.finding == "positive":
            rank = 4
        elif result.reason == "incomplete_series":
            # An intact slab, such as one of the pituitary, casts no doubt on a whole head.
            rank = 0 if head_cleared and not has_holes(scored[index].series) else 2
        else:
            rank = 3 if result.reason else 1
        sureness = result.tumor_probability
        return rank, result.label != UNTYPED, sureness or result.probabilities.get(result.label, 0)

    key = max(range(len(results)), key=urgency)
    verdict = Verdict(**{name: getattr(results[key], name) for name in Verdict.model_fields})
    types = {result.label for result in results if result.finding == "positive"} - {UNTYPED}
    if len(types) > 1:
        verdict = verdict.model_copy(update={"label": UNTYPED})
    if verdict.finding == "negative" and any(entry.code == "unreadable" for entry in lost):
        verdict = withhold(verdict, "incomplete_series")
    return verdict, results, key


def has_holes(series: Series) -> bool:
    steps = series.steps_mm()
    if steps and max(steps) > min(MAX_STEP_MM, MAX_STEP_RATIO * median(steps)) + 1e-3:
        return True
    return series.missing_files


def is_short(series: Series) -> bool:
    """A stack that is not known to span the brain. A lone image makes no such claim."""
    return len(series.slices) > 1 and sum(series.steps_mm() or ()) < MIN_COVERAGE_MM


def withhold(verdict: _Verdict, reason: Reason) -> _Verdict:
    update = {"finding": "inconclusive", "label": "inconclusive", "reason": reason}
    return verdict.model_copy(update=update)


def _detect(scored: ScoredSeries, types: Probabilities, manifest: Manifest) -> tuple[Verdict, int]:
    """`types` has each slice's probabilities, with zero for the tumour-free class."""
    assert manifest.tumor_free_class
    tumor = np.minimum(types.sum(axis=1), 1)
    band = manifest.thresholds.image if manifest.thresholds else None
    exam = manifest.thresholds.exam if manifest.thresholds else None
    probability, key_slice, lone_finding = float(tumor[0]), 0, False
    if len(tumor) > 1:
        held = persistence(scored, tumor, exam.span_mm if exam else _SPAN_MM)
        probability, key_slice, band = held.probability, held.key_slice, exam or band
        lone_from = exam.lone_slice_from if exam else _LONE_SLICE_FROM
        if exam and held.run > 2:  # only in thick slices can a lesion show just once
            lone_from = max(lone_from, exam.lone_thin_slice_from)
        lone_finding = float(tumor.max()) >= lone_from

    # The slices that are surest of a tumour have the most say in its type.
    votes = (tumor / max(tumor.max(), 1e-30)) ** 3 @ types
    probabilities = probability * votes / max(votes.sum(), 1e-30)
    probabilities[manifest.classes.index(manifest.tumor_free_class)] = 1 - probability

    top = manifest.classes[probabilities.argmax()]
    if probability >= band.positive_from if band else top != manifest.tumor_free_class:
        label = _type(votes / votes.sum(), scored.series, manifest)
        return _verdict(manifest, probabilities, "positive", label), key_slice
    verdict = _verdict(manifest, probabilities, "negative", manifest.tumor_free_class)
    if band and probability >= band.negative_below:
        return withhold(verdict, "uncertain"), key_slice
    if lone_finding:
        return withhold(verdict, "not_persistent"), int(tumor.argmax())
    return verdict, key_slice


def _type(shares: Probabilities, series: Series, manifest: Manifest) -> str:
    typed = manifest.typed_sequences
    measured = typed is None or series.sequence is None or series.sequence in typed
    sure = manifest.thresholds is None or shares.max() >= manifest.thresholds.type_from
    return manifest.classes[shares.argmax()] if measured and sure else UNTYPED


def _verdict(
    manifest: Manifest, probabilities: Probabilities, finding: Finding | None, label: str
) -> Verdict:
    by_class = dict(zip(manifest.classes, probabilities.tolist(), strict=True))
    free = manifest.tumor_free_class
    return Verdict(
        finding=finding,
        label=label,
        reason=None,
        tumor_probability=None if free is None else 1 - by_class[free],
        probabilities=by_class,
    )
