"""The deep dense inception residual network of Kokkalla et al., and its paper's baselines."""

from functools import partial
from itertools import pairwise

from torch import nn

from app.imaging.preprocess import Preprocessing
from training.architectures import standard
from training.architectures.base import Architecture
from training.network import Recipe
from training.staged import Staged

_BACKBONE = "inception-resnet-v2"
_UNITS = (2048, 2048, 1024)
_SIZE_PX = 256


def ddirnet(classes: int, pretrained: bool, *, size_px: int) -> Staged:
    features = nn.Sequential(standard.convolutions(_BACKBONE, pretrained), nn.Flatten())
    layers: list[nn.Module] = []
    for before, after in pairwise((standard.width(features, size_px), *_UNITS)):
        layers += [nn.Linear(before, after), nn.LeakyReLU(0.3), nn.Dropout(0.2)]
    return Staged(features, nn.Sequential(*layers, nn.Linear(_UNITS[-1], classes)))


_architecture = partial(
    Architecture,
    preprocessing=Preprocessing(size_px=_SIZE_PX),
    recipe=Recipe(epochs=5, batch_size=50, rate=1e-4),
    scratch_recipe=standard.SCRATCH,
    frozen=True,
    paper="ddirnet",
    fetch="Jun Cheng's brain tumor dataset from figshare, as pictures in a folder for each type",
    shares={"test": 0.25},
)

ARCHITECTURES = [
    _architecture(
        name="ddirnet",
        description="Three dense layers on a frozen Inception-ResNet-v2, after Kokkalla et al.",
        build=partial(ddirnet, size_px=_SIZE_PX),
        pretrained=standard.WEIGHTS[_BACKBONE],
    ),
    *(
        _architecture(
            name=name,
            description=f"One dense layer on {name}, a baseline of Kokkalla et al.",
            build=partial(standard.network, name, size_px=_SIZE_PX, pooled=False),
            pretrained=standard.WEIGHTS[name],
        )
        for name in ("mobilenet", "efficientnet-b0", _BACKBONE, "resnet50", "googlenet")
    ),
]
