"""The papers' experiments, and the accuracies that they published."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from torch import nn

from training.architectures import heads
from training.architectures.base import Architecture
from training.architectures.registry import REGISTRY, find
from training.cache import THUMBNAIL
from training.network import Recipe
from training.staged import Staged

Corpus = Literal["sartaj", "sartaj-training", "figshare", "br35h"]
THUMBNAILS = "thumbnails"
NOISE = 0.05


@dataclass(frozen=True)
class Paper:
    key: str
    corpus: Corpus
    folds: int
    """How many splits the full protocol has."""


MCNN = Paper("mcnn", "sartaj", 10)
HYBRIDS = Paper("alexnet_hybrids", "sartaj-training", 5)
DPCNN = Paper("dpcnn", "sartaj-training", 1)
BR35H = Paper("br35h_cnn", "br35h", 1)
DDIRNET = Paper("ddirnet", "figshare", 5)
PAPERS = (MCNN, HYBRIDS, DPCNN, BR35H, DDIRNET)


@dataclass(frozen=True)
class Experiment:
    """One network to train. It fills a row of its own, and one for each head."""

    paper: Paper
    model: str
    published: float | None
    variant: str = ""
    heads: Mapping[str, float] = field(default_factory=dict)
    """The published accuracy with each."""
    own: bool = True
    """The paper's own model, rather than a baseline."""
    denoise: bool | None = None
    noise: float = 0.0
    blur_px: int = 0
    test_share: float | None = None
    short_epochs: int | None = None
    """The most that it gets, short of the full protocol."""
    short_changes: Mapping[str, object] = field(default_factory=dict)

    @property
    def rows(self) -> list["Row"]:
        return [Row(self, "", self.published), *(Row(self, *each) for each in self.heads.items())]

    def folds(self, full: bool) -> int:
        return self.paper.folds if full or self.model == THUMBNAILS else 1

    def architecture(self, full: bool = False, from_scratch: bool = False) -> Architecture:
        found = _thumbnails(self.paper) if self.model == THUMBNAILS else self._registered()
        found = found.from_scratch() if from_scratch else found
        if self.short_epochs and not full:
            epochs = min(self.short_epochs, found.recipe.epochs)
            found = replace(found, recipe=found.recipe.but(epochs=epochs, **self.short_changes))
        return found

    def _registered(self) -> Architecture:
        found = find(self.model, self.paper.key)
        if self.denoise is not None:
            how = found.preprocessing.model_copy(update={"denoise": self.denoise})
            found = replace(found, preprocessing=how)
        return replace(found, shares={"test": self.test_share}) if self.test_share else found


@dataclass(frozen=True)
class Row:
    experiment: Experiment
    head: str
    published: float | None

    @property
    def model(self) -> str:
        return "-".join(filter(None, (self.experiment.model, self.head)))

    @property
    def key(self) -> str:
        paper, variant = self.experiment.paper, self.experiment.variant
        return ".".join(filter(None, (paper.key, self.model, variant)))


def _thumbnails(paper: Paper) -> Architecture:
    """The label of the nearest training image. What it scores, a model need not have learned."""
    return Architecture(
        name=THUMBNAILS,
        description="One nearest neighbour on thumbnails.",
        build=lambda classes, _: Staged(
            nn.Flatten(), nn.Linear(THUMBNAIL.size_px**2, classes), partial(heads.KNN, neighbours=1)
        ),
        preprocessing=THUMBNAIL,
        recipe=Recipe(epochs=0, batch_size=1, rate=0),
        shares=next(each.shares for each in REGISTRY if each.paper == paper.key),
    )


def _noise_table(model: str, *published: float, epochs: int = 4) -> Iterator[Experiment]:
    conditions = {
        "raw": (False, 0.0),
        "denoised": (True, 0.0),
        "noisy": (False, NOISE),
        "noisy-denoised": (True, NOISE),
    }
    for (variant, (denoise, noise)), accuracy in zip(conditions.items(), published, strict=True):
        yield Experiment(
            MCNN,
            model,
            accuracy,
            variant,
            own=model.startswith("mcnn"),
            denoise=denoise,
            noise=noise,
            short_epochs=epochs,
            # In so few epochs there is no overfitting for augmentation to prevent.
            short_changes={"batch_size": 16, "augmentation": "none"},
        )


def _baselines(paper: Paper, published: dict[str, float]) -> Iterator[Experiment]:
    for model, accuracy in published.items():
        yield Experiment(paper, model, accuracy, own=False, short_epochs=5)


EXPERIMENTS = [
    *(Experiment(paper, THUMBNAILS, None, own=False) for paper in PAPERS),
    Experiment(MCNN, "mcnn2", 94.19, "shipped"),
    *_noise_table("mcnn2", 91.13, 94.19, 87.77, 92.36, epochs=6),
    *_noise_table("mcnn1", 82.72, 89.27, 74.54, 89.91),
    *_noise_table("mcnn3", 83.18, 89.67, 81.65, 90.52),
    *_noise_table("resnet18", 90.92, 91.98, 87.42, 91.74, epochs=3),
    *_noise_table("alexnet", 84.56, 87.89, 81.04, 89.30),
    Experiment(HYBRIDS, "alexnet", 90.2, heads={"svm": 96.9, "knn": 98.6}),
    Experiment(HYBRIDS, "googlenet", 91.5, short_epochs=4),
    Experiment(DPCNN, "dpcnn", 95.5, heads={"svm": 97.7, "knn": 93.4}),
    Experiment(BR35H, "br35h-cnn", 98.8),
    Experiment(DDIRNET, "ddirnet", 99.66, "train-75"),
    Experiment(DDIRNET, "ddirnet", 99.62, "train-60", test_share=0.4),
    Experiment(DDIRNET, "ddirnet", 99.69, "train-50", test_share=0.5),
    Experiment(DDIRNET, "ddirnet", 99.48, "blur-5", blur_px=5),
    Experiment(DDIRNET, "ddirnet", 99.56, "blur-9", blur_px=9),
    *_baselines(
        DDIRNET,
        {
            "inception-resnet-v2": 97.03,
            "mobilenet": 97.19,
            "efficientnet-b0": 97.32,
            "resnet50": 93.60,
            "googlenet": 97.91,
        },
    ),
    *_baselines(
        DPCNN, {"resnet18": 96.0, "resnet50": 96.8, "googlenet": 93.9, "vgg16": 94.8, "vgg19": 95.3}
    ),
]
ROWS = [row for experiment in EXPERIMENTS for row in experiment.rows]
