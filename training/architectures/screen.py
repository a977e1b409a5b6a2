"""The screen: is this MRI of a brain at all?"""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from app.imaging.preprocess import Preprocessing, preprocess
from app.inference.manifest import Band, Thresholds
from training import augment, lesions
from training.architectures.base import Architecture
from training.architectures.trunk import WEIGHTS, WIDTH, Trunk
from training.dataset import Dataset
from training.network import Example, Network, Recipe
from training.not_scans import not_a_scan, tracer_map

_PREPROCESSING = Preprocessing(size_px=112)


class Screen(Network):
    """The first class is what gets refused."""

    def __init__(self, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Trunk(_PREPROCESSING.size_px, blocks=5, frozen=1, pretrained=pretrained)
        self.norm = nn.LayerNorm(WIDTH)
        self.dense = nn.Linear(2 * WIDTH, classes)

    def forward(self, image: Tensor) -> Tensor:
        tokens = self.norm(self.trunk(image)[-1])
        logits: Tensor = self.dense(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))
        return logits

    def rate_scales(self) -> dict[nn.Module, float]:
        return self.trunk.rate_scales(0.8) | dict.fromkeys((self.norm, self.dense), 10.0)

    def example(self, data: Dataset, index: int, recipe: Recipe, rng: Generator) -> Example:
        image, target = data.image(index), data.targets[index]
        chance = rng.random()
        if target == 0 and chance < 0.15:
            image = preprocess(not_a_scan(rng), _PREPROCESSING)
        elif target == 0 and chance < 0.4:  # other organs come in more shapes than the data has
            image = augment.knead(image, rng)
        elif target == 1 and chance < 0.08:
            image = lesions.strip_skull(image, data.mask(index))
        elif target == 1 and chance < 0.13:  # sharpened or noisy, it would pass for MR
            image = augment.framing(tracer_map(image, rng)[None], rng)
            return {"image": image, "target": np.array(0)}
        elif target == 1 and chance < 0.33:
            image = lesions.dim_scalp(image, rng)
        if rng.random() < 0.85:  # a blank image must also be seen exactly blank
            image = augment.framing(image[None], rng)[0]
            if (chance := rng.random()) < 0.15:
                image = augment.remap(image, rng)
            elif chance < 0.21:
                image = augment.grey_air(image, rng)
            image = augment.acquisition(image, rng)
        return {"image": image[None].copy(), "target": np.array(target)}


_RECIPE = Recipe(
    epochs=4,
    batch_size=32,
    rate=7e-5,
    weight_decay=0.05,
    schedule="one_cycle",
    label_smoothing=0.02,
    augmentation="own",
    balanced=True,
)

ARCHITECTURES = [
    Architecture(
        name="screen",
        description="Tells brain MRI from CT, X-ray, other organs, photographs and noise.",
        build=Screen,
        preprocessing=_PREPROCESSING,
        recipe=_RECIPE,
        later_stages=(_RECIPE.but(rate=5e-5, hard_share=0.5),),
        pretrained=WEIGHTS,
        fetch="scans of brains, and other images labelled not_brain_mr (see docs/model-card.md)",
        shares={"test": 0.15, "val": 0.15},
        role="screen",
        thresholds=Thresholds(image=Band(negative_below=0.4, positive_from=0.4)),
        compact=True,
    )
]
