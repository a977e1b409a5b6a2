"""What reports and key images say. A negative names what was looked for and never says more."""

from collections.abc import Sequence

from app.imaging.model import Skipped
from app.inference.manifest import Manifest
from app.inference.result import UNTYPED, Result, SeriesResult, Verdict

RESEARCH_USE = "For research use only. Not for diagnosis. Not verified by a physician."
LIMITS = "No other disease was looked for; priors not compared."

_CLASSES = {"pituitary": "pituitary tumour", "yes": "tumour"}
_SEQUENCES = {"t1c": "T1 with contrast"}
_REASONS = {
    "uncertain": "the model is not sure either way",
    "not_persistent": "a suspicious region does not persist over neighbouring slices",
    "incomplete_series": "the images do not cover the whole head",
    "outside_intended_use": "the exam is outside the model's intended use",
}


def class_name(name: str) -> str:
    return _CLASSES.get(name, name.replace("_", " ").replace("tumor", "tumour"))


def only_images(result: Result) -> bool:
    """No stack was scored, so the result says nothing about the rest of the head."""
    return all(series.judged_as == "image" for series in result.series)


def conclusion(result: Result, manifest: Manifest) -> str:
    sentence = _verdict(result, manifest)
    if only_images(result):
        return f"{sentence} Single images only: the rest of the head was not analysed."
    return sentence


def not_analysed(cause: str) -> str:
    return f"Not analysed: this study has no result, so a tumour is not ruled out. {cause}"


def analysed(series: SeriesResult, manifest: Manifest) -> str:
    sequence = series.sequence and _SEQUENCES.get(series.sequence, series.sequence.upper())
    kind = [series.plane, sequence, _count(len(series.slices), "slice")]
    name = f"series {series.uid}" if series.uid else "a picture"
    return f"{', '.join(filter(None, kind))} ({name}). {_verdict(series, manifest)}"


def skipped(entry: Skipped) -> str:
    series = f", series {entry.series_uid}" if entry.series_uid else ""
    return f"{entry.detail.rstrip('.')} ({_count(entry.files, 'file')}{series})."


def _verdict(verdict: Verdict, manifest: Manifest) -> str:
    match verdict.finding:
        case "positive" if verdict.label == UNTYPED:
            return "Suspected tumour, type not determined."
        case "positive":
            return f"Suspected {class_name(verdict.label)}."
        case "negative":
            sought = [name for name in manifest.classes if name != manifest.tumor_free_class]
            return f"No {_either([class_name(name) for name in sought])} detected."
        case "inconclusive":
            why = _REASONS.get(verdict.reason or "uncertain", verdict.reason)
            return f"Inconclusive: {why}. A tumour is not ruled out."
        case None:
            closest = class_name(verdict.label)
            return f"Closest class: {closest}. This model cannot say whether there is a tumour."


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
