"""What the training loop needs from a network, and the recipe that it follows."""

from typing import Literal, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional

from training import augment
from training.dataset import Dataset

Example = dict[str, np.ndarray]
Batch = dict[str, Tensor]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: int
    batch_size: int
    rate: float
    optimizer: Literal["adamw", "sgd"] = "adamw"
    weight_decay: float = 0.0
    schedule: Literal["one_cycle", "constant"] = "constant"
    label_smoothing: float = 0.0
    augmentation: Literal["none", "pose", "turns", "own"] = "none"
    """`turns` is one of `augment.TURNS`; `own` is written in the network's `example`."""
    copies: int = 1
    """Augmented copies of each image in an epoch."""
    balanced: bool = False
    """Draw by `Dataset.balanced_weights`, rather than each image once an epoch."""
    hard_share: float = 0.0
    """Of balanced draws, the share that favours the images that the network is least sure of."""
    drawn_lesions: bool = True
    """Whether locus draws lesions, and changes every image's contrast and noise."""

    @property
    def passes(self) -> int:
        return self.epochs * self.copies

    def but(self, **changes: object) -> Self:
        return self.model_validate(self.model_dump() | changes)


class Network(nn.Module):
    """A classifier whose `forward` maps N x 1 x H x W images to logits.

    That is all most architectures write. The rest is there to be overridden.
    """

    def example(self, data: Dataset, index: int, recipe: Recipe, rng: Generator) -> Example:
        """One augmented training example."""
        image = data.image(index)[None]
        if recipe.augmentation == "pose":
            image = augment.pose(image, rng, strength=0.6)
        elif recipe.augmentation == "turns":
            degrees, zoom = augment.TURNS[rng.integers(len(augment.TURNS))]
            image = augment.warp(image, degrees, zoom, np.zeros(2))
        return {"image": image, "target": data.targets[index]}

    def loss(self, batch: Batch, recipe: Recipe) -> Tensor:
        return functional.cross_entropy(
            self(batch["image"]).float(), batch["target"], label_smoothing=recipe.label_smoothing
        )

    def rate_scales(self) -> dict[nn.Module, float]:
        """Modules that learn at a multiple of the recipe's rate."""
        return {}

    def finish(self, train: Dataset, val: Dataset) -> None:
        """Fit what gradient descent does not, such as a calibration."""

    def outputs(self, image: Tensor) -> dict[str, Tensor]:
        """The exported graph's outputs."""
        return {"probabilities": self(image).softmax(dim=1)}


@torch.no_grad()
def predict(network: Network, data: Dataset, method: str = "outputs") -> dict[str, np.ndarray]:
    """Run one of the network's methods that return named tensors over a whole set, unaugmented."""
    network.eval()
    device = next(network.parameters()).device
    parts = []
    for start in range(0, len(data), 16):
        images = torch.from_numpy(data.images[data.rows[start : start + 16]])
        parts.append(getattr(network, method)(images[:, None].to(device, torch.float32)))
    return {name: torch.cat([p[name] for p in parts]).float().cpu().numpy() for name in parts[0]}
