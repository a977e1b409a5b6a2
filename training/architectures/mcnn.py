"""The multi-scale CNNs of Yazdan et al. (2022)."""

from functools import partial

import torch
from torch import Tensor, nn

from app.imaging.preprocess import Preprocessing
from training.architectures.base import Architecture
from training.network import Network, Recipe

_FILTERS = (8, 16, 32, 64, 128)
_SIZE_PX = 160


def _path(kernel: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for depth, (before, after) in enumerate(zip((1, *_FILTERS), _FILTERS, strict=False)):
        layers.append(nn.Conv2d(before, after, kernel, padding=kernel // 2))
        if depth == 1:
            layers.append(nn.BatchNorm2d(after))
        layers += [nn.MaxPool2d(2), nn.ReLU()]  # the same as ReLU first, on a quarter of the pixels
    return nn.Sequential(*layers, nn.Flatten())


class MCNN(Network):
    """Parallel paths, one for each kernel size, into one dense layer."""

    def __init__(self, kernels: tuple[int, ...], classes: int, pretrained: bool) -> None:
        super().__init__()
        self.paths = nn.ModuleList(map(_path, kernels))
        side = _SIZE_PX // 2 ** len(_FILTERS)
        self.dense = nn.Linear(len(kernels) * _FILTERS[-1] * side**2, classes)
        self.paths.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.dense(torch.cat([path(image) for path in self.paths], dim=1))
        return logits


ARCHITECTURES = [
    Architecture(
        name=name,
        description=f"A multi-scale CNN with kernels {kernels}, after Yazdan et al. (2022).",
        build=partial(MCNN, kernels),
        preprocessing=Preprocessing(size_px=_SIZE_PX, denoise=True),
        recipe=Recipe(
            epochs=24,
            batch_size=32,
            rate=1.5e-3,
            weight_decay=0.05,
            schedule="one_cycle",
            label_smoothing=0.05,
            augmentation="pose",
        ),
        paper="mcnn",
        split_by="random",
    )
    for name, kernels in {"mcnn1": (3, 5), "mcnn2": (3, 5, 7), "mcnn3": (3, 5, 7, 9)}.items()
]
