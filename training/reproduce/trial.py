"""Trains one experiment on one split, and scores each of its rows."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from app.inference.manifest import Figure
from training import provenance, splits
from training.architectures.base import Architecture
from training.architectures.heads import HEADS
from training.dataset import Dataset
from training.intervals import Bootstrap, figure
from training.loop import accelerator
from training.network import Network, predict
from training.prepare import DataChoice
from training.reproduce import corpora
from training.reproduce.corpora import Protocol
from training.reproduce.programme import Experiment
from training.reproduce.results import Results, Trial
from training.run import CACHE, Run, learn
from training.staged import Staged

_TRAIN_IMAGES_SCORED = 500


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    protocol: Protocol
    fold: int

    @property
    def name(self) -> str:
        return f"{self.experiment.rows[0].key}.{self.protocol}.{self.fold}"

    def is_done(self, architecture: Architecture, results: Results) -> bool:
        """A result stands unless this would train for longer, or from pretrained weights."""

        def stands(trial: Trial) -> bool:
            if bool(trial.initial_weights) != bool(architecture.pretrained):
                return bool(trial.initial_weights)
            return trial.recipe.passes >= architecture.recipe.passes

        return all(
            any(t.fold == self.fold and stands(t) for t in results.trials(row.key, self.protocol))
            for row in self.experiment.rows
        )

    def run(self, architecture: Architecture, root: Path, out: Path, results: Results) -> None:
        started, commit = (time.process_time(), time.monotonic()), provenance.commit()
        experiment, cache = self.experiment, out / CACHE
        data, unseen = self._data(architecture, root, cache)
        checkpoints = f"{self.name}-*.pt"
        resumed = any(cache.glob(checkpoints))
        choice = DataChoice(root, noise=experiment.noise)
        network, started_from = learn(Run(architecture, choice, out, self.name), data)

        if isinstance(network, Staged):  # so that its heads share one pass over the images
            frozen = architecture.frozen
            data = network.cached_first_stage(data, cache) if frozen else network.first_stage(data)
            unseen = unseen and network.first_stage(unseen)
        train, test = data.split("train"), data.split("test")
        some = train.where(np.arange(len(train)) % -(-len(train) // _TRAIN_IMAGES_SCORED) == 0)
        leaked = {sample.group for sample in splits.leaked([*train.samples, *test.samples])}
        for row in experiment.rows:
            scorer = network
            if isinstance(network, Staged):
                scorer = network.second_stage(HEADS[row.head] if row.head else network.head)
            scorer.to(accelerator().device).finish(train, data.split("val"))
            unseen_auc, lgg_auc = _aucs(scorer, unseen) if unseen else (None, None)
            trial = Trial(
                protocol=self.protocol,
                fold=self.fold,
                recipe=architecture.recipe,
                initial_weights=started_from,
                device=f"{provenance.device()}, mixed precision {accelerator().mixed_precision}",
                commit=commit,
                train_images=len(train),
                train_accuracy=round(float(np.mean(_answers(scorer, some) == some.targets)), 4),
                unseen_auc=unseen_auc,
                lgg_auc=lgg_auc,
                classes=data.classes,
                truth=_digits(test.targets),
                answers=_digits(_answers(scorer, test)),
                twinned=_digits(sample.group in leaked for sample in test.samples),
                groups=" ".join(sample.group for sample in test.samples),
                cpu_s=round(time.process_time() - started[0]),
                wall_s=round(time.monotonic() - started[1]),
                resumed=resumed,
            )
            results.add(row.key, trial)
            print(f"{row.key}, {self.protocol}: accuracy {trial.correct.mean():.4f}", flush=True)
        for checkpoint in cache.glob(checkpoints):  # the programme's would fill a disk
            checkpoint.unlink()

    def _data(
        self, architecture: Architecture, root: Path, cache: Path
    ) -> tuple[Dataset, Dataset | None]:
        """The paper's data, split; and for the first of its own splits, the unseen sources."""
        experiment = self.experiment
        how = architecture.preprocessing, experiment.noise, cache
        data = corpora.load(root, experiment.paper.corpus, *how)
        samples = corpora.split(data.samples, experiment, self.protocol, self.fold)
        data = replace(data, samples=samples)
        if experiment.blur_px:
            data = corpora.blurred(data, experiment.blur_px)
        wanted = data.tumor_free and (self.protocol, self.fold) == ("random", 0)
        return data, corpora.load(root, "unseen", *how) if wanted else None


def _answers(network: Network, data: Dataset) -> np.ndarray:
    return np.asarray(predict(network, data)["probabilities"].argmax(axis=1))


def _aucs(network: Network, unseen: Dataset) -> tuple[Figure | None, Figure | None]:
    """Tumour or not, on all the unseen sources and within `lgg`."""
    # The sum over the tumour classes would round every sure answer to 1, and tie them.
    scores = -predict(network, unseen)["probabilities"][:, -1].astype(float)
    resample = Bootstrap([sample.group for sample in unseen.samples])
    tumor, lgg = unseen.has_tumor, np.array([s.source == "lgg" for s in unseen.samples])
    return (
        figure(resample.auc(scores, tumor, ~tumor)),
        figure(resample.auc(scores, tumor & lgg, ~tumor & lgg)),
    )


def _digits(values: Iterable[int | np.integer]) -> str:
    return "".join(str(int(value)) for value in values)
