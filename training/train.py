"""`python -m training.train`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from app.errors import BrainsliceError
from app.settings import Settings
from training import download, splits
from training.architectures.base import Architecture
from training.architectures.registry import NAMES, find
from training.errors import DataError
from training.initial import Initial
from training.listing import list_samples
from training.prepare import DataChoice
from training.run import Run, train
from training.splits import SplitBy
from training.survey import readable
from training.terminal import run_command, show
from training.trained import DEFAULT_OUT

_FINE_TUNING_RATE = 0.3  # of the recipe's, so that a few new scans don't erase the old ones


def main(
    model: Annotated[str | None, Option(help="An architecture, or `all`.")] = None,
    data: Annotated[Path | None, Option(help="Class folders or a CSV; else SARTAJ.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="In place of the recipe's.")] = None,
    out: Annotated[Path | None, Option(help="Default: BRAINSLICE_MODELS_DIR, or runs.")] = None,
    paper: Annotated[str | None, Option(help="Whose recipe, where several have one.")] = None,
    init: Annotated[str | None, Option(help="A trained model to fine-tune.")] = None,
    tumor_free: Annotated[str | None, Option(help="The tumour-free class, or `none`.")] = None,
    split: Annotated[SplitBy | None, Option(help="Default: given if any, else groups.")] = None,
    leave_out: Annotated[list[str] | None, Option(help="A source to score, not train on.")] = None,
    name: Annotated[str | None, Option(help="Default: the architecture's.")] = None,
    version: Annotated[str, Option(help="The version that results will carry.")] = "1.0.0",
    seed: Annotated[int, Option(min=0)] = 0,
    from_scratch: Annotated[bool, Option("--from-scratch", help="No pretrained weights.")] = False,
    test: Annotated[bool, Option(help="Score the test split. Don't, while choosing.")] = True,
    exams: Annotated[Path | None, Option(help="A CSV of whole series, to report on too.")] = None,
    list_names: Annotated[bool, Option("--list", help="Print the architectures.")] = False,
) -> None:
    """Train a model, measure it, and export model.onnx and manifest.json into OUT/NAME/."""
    if list_names:
        print(*NAMES, sep="\n")
        return
    if model is None or (model == "all" and (name or init)):
        raise DataError("Name one architecture with --model; --list prints them.")
    out = out or Settings().models_dir or DEFAULT_OUT

    series = splits.with_groups(readable(list_samples(exams)[0])) if exams else []

    def train_one(each: str) -> None:
        architecture = find(each, paper).from_scratch() if from_scratch else find(each, paper)
        architecture = _adjusted(architecture, epochs, fine_tuning=init is not None)
        if data is None and architecture.fetch:
            raise DataError(f"{each} needs --data: {architecture.fetch}.")
        choice = DataChoice(
            path=data or download.sartaj() / architecture.sartaj_folder,
            split_by=split or (None if data else architecture.split_by),
            tumor_free=tumor_free,
            leave_out=leave_out or (),
        )
        start = Initial(init, from_scratch)
        run = Run(architecture, choice, out, name or each, version, seed, start, test, series)
        if manifest := train(run):
            show({key: report for key, report in manifest.reports.items() if "/" not in key})
            print(f"\nWrote {out / run.name}. Serve it with BRAINSLICE_MODELS_DIR={out}.")

    if model != "all":
        train_one(model)
        return
    failures = []
    for each in [n for n in NAMES if n != "screen"]:
        try:
            train_one(each)
        except BrainsliceError as error:  # one model's missing data or weights spare the others
            failures.append(f"{each}: {error}")
    if failures:
        raise DataError("\n  ".join(["These models were not trained:", *failures]))


def _adjusted(architecture: Architecture, epochs: int | None, fine_tuning: bool) -> Architecture:
    """Later stages keep their length and rate relative to the first."""
    length = epochs / architecture.recipe.epochs if epochs else 1
    rate = _FINE_TUNING_RATE if fine_tuning else 1
    first, *later = (
        recipe.but(epochs=max(1, round(length * recipe.epochs)), rate=rate * recipe.rate)
        for recipe in (architecture.recipe, *architecture.later_stages)
    )
    return replace(architecture, recipe=first, later_stages=tuple(later))


if __name__ == "__main__":
    run_command(main)
