"""Networks from timm and torchvision, as the papers use them."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torchvision import models

from training.network import Recipe
from training.staged import Head, Staged

WEIGHTS = {
    "alexnet": "torchvision/alexnet.IMAGENET1K_V1",
    "googlenet": "torchvision/googlenet.IMAGENET1K_V1",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "mobilenet": "mobilenetv3_large_100.ra_in1k",
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "inception-resnet-v2": "inception_resnet_v2.tf_in1k",
}
# The papers' rates are for fine-tuning, and would leave random weights almost where they are.
SCRATCH = Recipe(epochs=20, batch_size=32, rate=3e-4, weight_decay=0.05, schedule="one_cycle")


class _Colour(nn.Module):
    """A grey slice in three channels, scaled as the pretrained weights expect."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(mean)[:, None, None])
        self.std = nn.Buffer(torch.tensor(std)[:, None, None])

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std


def convolutions(name: str, pretrained: bool) -> nn.Sequential:
    """From a slice to the network's last feature map."""
    weights = "IMAGENET1K_V1" if pretrained else None
    if name == "googlenet":
        net: Any = models.googlenet(weights=weights, init_weights=False)
        stages = ("conv", "maxpool", "inception")
        layers = [layer for key, layer in net.named_children() if key.startswith(stages)]
        return nn.Sequential(_Colour([0.5] * 3, [0.5] * 3), *layers)
    net = timm.create_model(WEIGHTS[name], pretrained=pretrained, num_classes=0, global_pool="")
    colour = _Colour(net.pretrained_cfg["mean"], net.pretrained_cfg["std"])
    # VGG's dense layers need a 7 x 7 map, and at 60 px its map is 1 x 1.
    return nn.Sequential(colour, net.features if name.startswith("vgg") else net)


@torch.no_grad()
def width(features: nn.Module, size_px: int) -> int:
    return int(features.eval()(torch.zeros(1, 1, size_px, size_px)).numel())


def network(
    name: str, classes: int, pretrained: bool, *, size_px: int, pooled: bool = True
) -> Staged:
    """One new dense layer, on the mean of the last feature map or on all of it."""
    pool = nn.AdaptiveAvgPool2d(1) if pooled else nn.Identity()
    features = nn.Sequential(convolutions(name, pretrained), pool, nn.Flatten())
    return Staged(features, nn.Linear(width(features, size_px), classes))


def alexnet(classes: int, pretrained: bool, head: Head | None = None) -> Staged:
    """For 227 px. Its features are those of the last pooling layer."""
    net = models.alexnet(weights="IMAGENET1K_V1" if pretrained else None)
    net.classifier[-1] = nn.Linear(net.classifier[-1].in_features, classes)
    colour = _Colour(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    return Staged(nn.Sequential(colour, net.features, nn.Flatten()), net.classifier, head)
