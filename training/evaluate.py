"""`python -m training.evaluate`"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from PIL.Image import Image
from pydantic import TypeAdapter
from typer import Option

from app.inference import catalog
from app.inference.manifest import Manifest, Report
from app.inference.model import Model
from app.settings import Settings
from training import cases, metrics, plots, splits
from training.errors import DataError
from training.labels import BRAIN, FOREIGN, tumor_free_class
from training.listing import list_samples
from training.observe import Observation, Observer
from training.samples import Sample
from training.survey import readable
from training.terminal import run_command, show
from training.trained import DEFAULT_OUT, locate

_MISTAKES_SHOWN = 24


def main(
    model: Annotated[str, Option(help="A model's name or folder.")],
    data: Annotated[Path, Option(help="Class folders or a CSV.")],
    out: Annotated[Path | None, Option(help="Default: runs/evaluation/NAME.")] = None,
    split: Annotated[
        Literal["train", "val", "test", "all"] | None,
        Option(help="Default: test, if the data has one."),
    ] = None,
    source: Annotated[list[str] | None, Option(help="Only the rows of this source.")] = None,
    by: Annotated[
        Literal["image", "exam"] | None, Option(help="Default: exam, if the data has series.")
    ] = None,
    tumor_free: Annotated[str | None, Option(help="The tumour-free label, or `none`.")] = None,
    noise: Annotated[float, Option(min=0, help="Add Rician noise of this sigma, of 0-1.")] = 0,
) -> None:
    """Measure an exported model on labelled scans, through the serving pipeline."""
    settings = Settings()
    loaded = Model.load(*locate(model), settings.device)
    manifest = loaded.manifest
    samples, name = _select(list_samples(data)[0], split, source)
    samples, free = _relabelled(samples, manifest, tumor_free)
    samples = splits.with_groups(readable(samples))

    by_exam = by == "exam" or (by is None and _has_series(samples))
    if by_exam and noise:
        raise DataError("--noise is measured on single images. Pass --by image as well.")
    observer = Observer(loaded, catalog.load_screen(settings))
    seen = observer.observe(cases.exams(samples, free) if by_exam else cases.images(samples, noise))
    reports = metrics.reports(name, seen, manifest)
    show(reports)

    out = out or DEFAULT_OUT / "evaluation" / manifest.name
    _save(out, reports, seen, observer)
    print(f"\nWrote {out}. mistakes.png shows scans and file names, so keep it private.")


def _select(
    samples: list[Sample], split: str | None, sources: list[str] | None
) -> tuple[list[Sample], str]:
    split = split or ("test" if any(sample.split == "test" for sample in samples) else "all")
    chosen = [
        s for s in samples if split in ("all", s.split) and s.source in (sources or [s.source])
    ]
    if not chosen:
        raise DataError("No scan is in that split and source. Check --split and --source.")
    return chosen, split


def _relabelled(
    samples: list[Sample], manifest: Manifest, given: str | None
) -> tuple[list[Sample], str | None]:
    """The samples with the model's name for the tumour-free class, and that name."""
    labels = {sample.label for sample in samples} - {BRAIN, FOREIGN}
    ours = manifest.tumor_free_class
    if manifest.role == "screen" or (given is None and labels <= set(manifest.classes)):
        return samples, ours
    theirs = tumor_free_class(labels, given)
    renamed = [replace(s, label=ours) if ours and s.label == theirs else s for s in samples]
    return renamed, ours or theirs


def _has_series(samples: Sequence[Sample]) -> bool:
    slices_by_study = Counter(sample.study_uid for sample in samples if sample.study_uid)
    return any(s.stack for s in samples) or any(count > 1 for count in slices_by_study.values())


def _save(
    out: Path, reports: dict[str, Report], seen: Sequence[Observation], observer: Observer
) -> None:
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    (out / "report.json").write_bytes(TypeAdapter(dict[str, Report]).dump_json(reports, indent=1))
    manifest = observer.model.manifest
    scored, tumor, scores = metrics.tumor_scores(seen, manifest)
    for name, plot in (("roc.png", plots.roc), ("reliability.png", plots.reliability)):
        (out / name).unlink(missing_ok=True)
        if manifest.tumor_free_class and 0 < tumor.sum() < scored.sum():
            plot(tumor[scored], scores[scored], out / name)
    plots.confusion(next(iter(reports.values())), out / "confusion.png")
    (out / "mistakes.png").touch(0o600)
    plots.sheet(_mistakes(seen, observer), out / "mistakes.png")


def _mistakes(seen: Sequence[Observation], observer: Observer) -> list[tuple[Image, str]]:
    """The answers that gave their label the least probability; wrong findings before types."""
    manifest = observer.model.manifest

    def wrongness(one: Observation) -> float:
        if one.verdict is None:
            return 0
        label, tumor = one.case.label, one.verdict.tumor_probability
        if tumor is not None and (error := abs(tumor - (label != manifest.tumor_free_class))) > 0.5:
            return 1 + error
        return 1 - one.verdict.probabilities.get(label, 1)

    worst = sorted((one for one in seen if wrongness(one) > 0.5), key=wrongness, reverse=True)
    return [
        (
            observer.picture(one.case),
            f"{Path(*one.case.samples[0].path.parts[-2:])}\n"
            f"is {one.case.label}, said {metrics.answer(one)}",
        )
        for one in worst[:_MISTAKES_SHOWN]
    ]


if __name__ == "__main__":
    run_command(main)
