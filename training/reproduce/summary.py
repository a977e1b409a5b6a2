"""The figures that a row's trials come to."""

from collections.abc import Sequence

import numpy as np

from app.inference.manifest import Figure
from training.intervals import Bootstrap, Flags, figure
from training.reproduce.results import Trial


def accuracy(trials: Sequence[Trial], among: Flags | None = None) -> Figure:
    """Over the test images of all the trials, or those that `among` picks."""
    correct = _correct(trials)
    found = _resample(trials).share(correct, np.ones_like(correct) if among is None else among)
    assert found
    return found


def twinned(trials: Sequence[Trial]) -> Flags:
    return np.array([flag == "1" for trial in trials for flag in trial.twinned])


def gain(before: Sequence[Trial], after: Sequence[Trial]) -> Figure | None:
    """The change in accuracy, image by image, over the trials that differ in nothing else."""

    def setting(trial: Trial) -> tuple[object, ...]:
        return trial.protocol, trial.fold, trial.recipe, trial.truth, trial.groups

    pairs = [(one, other) for one in before for other in after if setting(one) == setting(other)]
    if not pairs:
        return None
    before, after = zip(*pairs, strict=True)
    change = _correct(after).astype(float) - _correct(before)
    resample = _resample(after)
    return figure(resample.total(change) / resample.total(np.ones_like(change)))


def _correct(trials: Sequence[Trial]) -> Flags:
    return np.concatenate([trial.correct for trial in trials])


def _resample(trials: Sequence[Trial]) -> Bootstrap:
    return Bootstrap([group for trial in trials for group in trial.groups.split()])
