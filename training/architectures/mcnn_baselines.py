"""The networks that Yazdan et al. (2022) compare their MCNNs with. The paper gives no recipe."""

from functools import partial

from app.imaging.preprocess import Preprocessing
from training.architectures import standard
from training.architectures.base import Architecture

ARCHITECTURES = [
    Architecture(
        name=name,
        description=f"{name} on denoised slices, a baseline of Yazdan et al. (2022).",
        build=build,
        preprocessing=Preprocessing(size_px=size_px, denoise=True),
        recipe=standard.SCRATCH.but(epochs=6, rate=rate),
        scratch_recipe=standard.SCRATCH,
        pretrained=standard.WEIGHTS[name],
        paper="mcnn",
        split_by="random",
    )
    for name, build, size_px, rate in [
        ("resnet18", partial(standard.network, "resnet18", size_px=224), 224, 1e-3),
        ("alexnet", partial(standard.alexnet, head=None), 227, 1e-4),
    ]
]
