"""From observations to the figures of a report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from app.inference.manifest import Figure, Manifest, Report
from app.inference.result import UNTYPED
from training.intervals import Bootstrap, Flags, Values, figure
from training.labels import FOREIGN
from training.observe import Observation

Figures = dict[str, Figure | None]


def reports(name: str, seen: Sequence[Observation], manifest: Manifest) -> dict[str, Report]:
    """The whole set's report, and `NAME/SOURCE` for each source if there are several.

    Exams are reported as `NAME_by_exam`, and their series as `NAME_by_series`.
    """
    by_series = {}
    if seen[0].case.unit == "exam":
        if series := [one for exam in seen for one in exam.series]:
            by_series[f"{name}_by_series"] = report(series, manifest)
        name = f"{name}_by_exam"
    sources = sorted({one.case.samples[0].source for one in seen})
    parts = {
        f"{name}/{source}": [one for one in seen if one.case.samples[0].source == source]
        for source in sources
        if source and len(sources) > 1
    }
    return {key: report(part, manifest) for key, part in ({name: seen} | parts).items()} | by_series


def report(seen: Sequence[Observation], manifest: Manifest) -> Report:
    groups = [one.case.samples[0].group for one in seen]
    resample = Bootstrap(groups)
    truth = np.array([one.case.label for one in seen])
    refused = np.array([one.refused for one in seen])
    figures: Figures = {}
    histogram: list[int] = []
    if any(one.verdict for one in seen):
        figures |= _top_class(seen, manifest, resample)
        if manifest.tumor_free_class:
            figures |= _detection(seen, manifest, resample)
            scored, _, scores = tumor_scores(seen, manifest)
            histogram = np.histogram(scores[scored], 10, (0, 1))[0].tolist()
    figures["brains_refused"] = resample.share(refused, truth != FOREIGN)
    figures["others_refused"] = resample.share(refused, truth == FOREIGN)

    confusion: dict[str, Counter[str]] = {label: Counter() for label in sorted(set(truth.tolist()))}
    for one in seen:
        confusion[one.case.label][answer(one)] += 1
    return Report(
        count=len(seen),
        groups=len(set(groups)),
        figures={name: value for name, value in figures.items() if value},
        confusion={label: dict(sorted(row.items())) for label, row in confusion.items()},
        score_histogram=histogram,
    )


def answer(one: Observation) -> str:
    """What the service would have said."""
    return "refused" if one.refused else one.verdict.label if one.verdict else "accepted"


def tumor_scores(seen: Sequence[Observation], manifest: Manifest) -> tuple[Flags, Flags, Values]:
    """Which cases have a score, which of those have a tumour, and the scores."""
    scored = np.array([one.verdict is not None for one in seen])
    tumor = np.array([one.case.label != manifest.tumor_free_class for one in seen])
    scores = [(one.verdict and one.verdict.tumor_probability) or 0.0 for one in seen]
    return scored, scored & tumor, np.array(scores)


def _top_class(seen: Sequence[Observation], manifest: Manifest, resample: Bootstrap) -> Figures:
    """The papers' figures: the most probable class against the label, averaged over classes."""
    truth = np.array([one.case.label for one in seen])
    verdicts = [one.verdict.probabilities if one.verdict else {"": 1.0} for one in seen]
    top = np.array([max(by_class, key=by_class.__getitem__) for by_class in verdicts])
    if UNTYPED in manifest.classes:  # to a two-class model, every type is `tumor`
        truth = np.where(np.isin(truth, manifest.classes), truth, UNTYPED)
    among = np.isin(truth, manifest.classes) & (top != "")
    figures = {"accuracy": resample.share(top == truth, among)}

    present = [name for name in manifest.classes if (among & (truth == name)).any()]
    if len(present) > 1:
        precision = np.nan_to_num([resample.ratio(truth == c, among & (top == c)) for c in present])
        recall = np.array([resample.ratio(top == c, among & (truth == c)) for c in present])
        specificity = np.array([resample.ratio(top != c, among & (truth != c)) for c in present])
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        by_class = {"precision": precision, "recall": recall, "specificity": specificity, "f1": f1}
        for name, values in by_class.items():
            figures[name] = figure(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
    return figures


def _detection(seen: Sequence[Observation], manifest: Manifest, resample: Bootstrap) -> Figures:
    """What the service would have told a user. A refused brain is neither cleared nor decided."""
    scored, tumor, scores = tumor_scores(seen, manifest)
    free = scored & ~tumor
    truth = np.array([one.case.label for one in seen])
    said = np.array([answer(one) for one in seen])
    finding = np.array(["" if o.refused or not o.verdict else o.verdict.finding for o in seen])
    positive, negative = finding == "positive", finding == "negative"
    types = [name for name in manifest.classes if name not in (manifest.tumor_free_class, UNTYPED)]
    typed, named = tumor & np.isin(truth, types), np.isin(said, types)
    outlined = np.array([one.peak_inside is not None for one in seen])
    inside = np.array([bool(one.peak_inside) for one in seen])
    return {
        "auc": figure(resample.auc(scores, tumor, free)),
        "tumors_found": resample.share(positive, tumor),
        "tumors_cleared": resample.share(negative, tumor),
        "false_alarms": resample.share(positive, free),
        "tumor_free_cleared": resample.share(negative, free),
        "decided": resample.share(positive | negative, scored),
        "calibration_error": figure(resample.calibration_error(scores, tumor, scored)),
        "type_named": resample.share(named, typed),
        "type_right": resample.share(said == truth, typed & named),
        "peak_inside": resample.share(inside, outlined & positive),
    }
