"""The deep parallel CNN (DPCNN), its hybrids, and its paper's baselines."""

from functools import partial

import torch
from torch import Tensor, nn

from app.imaging.preprocess import Preprocessing
from training.architectures import heads, standard
from training.architectures.base import Architecture
from training.network import Recipe
from training.staged import Head, Staged

_FILTERS = (16, 32, 64)
_LOCAL_KERNELS, _GLOBAL_KERNELS = (3, 5, 7), (12, 15, 17)
_SIZE_PX = 60


def _path(kernels: tuple[int, ...]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after, kernel in zip((1, *_FILTERS), _FILTERS, kernels, strict=False):
        if kernel % 2 == 0:  # an even kernel needs one more pixel on one side
            layers.append(nn.ZeroPad2d((0, 1, 0, 1)))
        layers += [
            nn.Conv2d(before, after, kernel, padding=(kernel - 1) // 2),
            nn.BatchNorm2d(after),
            nn.LeakyReLU(0.01),
            nn.AvgPool2d(3, padding=1),
        ]
    return nn.Sequential(*layers)


class _Paths(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.paths = nn.ModuleList(map(_path, (_LOCAL_KERNELS, _GLOBAL_KERNELS)))

    def forward(self, image: Tensor) -> Tensor:
        return torch.cat([path(image) for path in self.paths], dim=1).mean(dim=(2, 3))


def dpcnn(classes: int, pretrained: bool, head: Head | None = None) -> Staged:
    return Staged(_Paths(), nn.Linear(2 * _FILTERS[-1], classes), head)


_RECIPE = Recipe(
    epochs=20, batch_size=8, rate=2e-3, optimizer="sgd", schedule="one_cycle", augmentation="pose"
)
_architecture = partial(
    Architecture,
    preprocessing=Preprocessing(size_px=_SIZE_PX),
    paper="dpcnn",
    sartaj_folder="Training",
    split_by="random",
    shares={"test": 0.2},
)

ARCHITECTURES = [
    *(
        _architecture(
            name=name,
            description=f"A CNN with a local and a global path, and {description}.",
            build=partial(dpcnn, head=head),
            recipe=_RECIPE.but(copies=5),
        )
        for name, head, description in [
            ("dpcnn", None, "a dense layer"),
            ("dpcnn-svm", heads.SVM, "an SVM"),
            ("dpcnn-knn", heads.KNN, "five nearest neighbours"),
        ]
    ),
    *(
        _architecture(
            name=name,
            description=f"{name} at {_SIZE_PX} px, a baseline of the DPCNN paper.",
            build=partial(standard.network, name, size_px=_SIZE_PX),
            recipe=_RECIPE,
            pretrained=standard.WEIGHTS[name],
            scratch_recipe=standard.SCRATCH,
        )
        for name in ("googlenet", "vgg16", "vgg19", "resnet18", "resnet50")
    ),
]
