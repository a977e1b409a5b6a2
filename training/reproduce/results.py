"""The result files: one for each row, and one for the models' costs."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter

from app.inference.manifest import Figure
from training.intervals import Flags
from training.network import Recipe
from training.reproduce.corpora import Protocol


class Trial(BaseModel):
    """One training, scored on one test set."""

    protocol: Protocol
    fold: int
    recipe: Recipe
    initial_weights: str | None
    device: str
    commit: str | None
    cpu_s: int
    wall_s: int
    resumed: bool
    """It went on from a checkpoint, so the times leave out some or all of the training."""
    train_images: int
    train_accuracy: float
    unseen_auc: Figure | None
    lgg_auc: Figure | None
    classes: tuple[str, ...]
    # For each test image, in the data set's order:
    truth: str
    answers: str
    """A digit each, which indexes `classes`."""
    twinned: str
    """1 where its patient or a near-duplicate is among the training images."""
    groups: str

    @property
    def correct(self) -> Flags:
        return np.asarray(np.array(list(self.truth)) == np.array(list(self.answers)))


class Cost(BaseModel):
    parameters: int
    latency_ms: float


_TRIALS, _COSTS = TypeAdapter(list[Trial]), TypeAdapter(dict[str, Cost])


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def trials(self, key: str, protocol: Protocol | None = None) -> list[Trial]:
        found = _TRIALS.validate_json(self._read(key) or "[]")
        return [trial for trial in found if protocol in (None, trial.protocol)]

    def add(self, key: str, trial: Trial) -> None:
        by_place = {(each.protocol, each.fold): each for each in (*self.trials(key), trial)}
        self._write(key, _TRIALS.dump_json([by_place[at] for at in sorted(by_place)], indent=1))

    def costs(self) -> dict[str, Cost]:
        return _COSTS.validate_json(self._read("costs") or "{}")

    def add_cost(self, key: str, cost: Cost) -> None:
        costs = dict(sorted((self.costs() | {key: cost}).items()))
        self._write("costs", _COSTS.dump_json(costs, indent=1))

    def _read(self, key: str) -> bytes | None:
        path = self.folder / f"{key}.json"
        return path.read_bytes() if path.exists() else None

    def _write(self, key: str, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (part := self.folder / f"{key}.part").write_bytes(content + b"\n")
        part.replace(self.folder / f"{key}.json")
