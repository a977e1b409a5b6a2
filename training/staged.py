"""Networks in two stages, either of which can be fitted without the other."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import trange

from training.dataset import Dataset
from training.loop import accelerator
from training.network import Network, predict

Head = Callable[[NDArray[np.float32], NDArray[np.int64]], nn.Module]
"""Fits a module that gives logits, from the training images' features and targets."""


class Staged(Network):
    """A `head` takes the place of the dense layers once they have trained the features."""

    def __init__(self, features: nn.Module, dense: nn.Module, head: Head | None = None) -> None:
        super().__init__()
        self.features, self.dense, self.head = features, dense, head
        self.features.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.dense(self.features(image))
        return logits

    def embed(self, image: Tensor) -> dict[str, Tensor]:
        return {"features": self.features(image)}

    def finish(self, train: Dataset, val: Dataset) -> None:
        if self.head:
            features = predict(self, train, "embed")["features"]
            self.dense = self.head(features, train.targets).to(next(self.parameters()).device)

    def second_stage(self, head: Head | None = None) -> "Staged":
        """The same dense layers, for data that `first_stage` has been over."""
        return Staged(nn.Flatten(), self.dense, head)

    @torch.no_grad()
    def first_stage(self, data: Dataset) -> Dataset:
        """The data with features in place of its images, at the precision of training."""
        devices = accelerator()
        self.features.to(devices.device).eval()
        parts = []
        with devices.autocast():
            for start in trange(0, len(data.images), 8, desc="Features", mininterval=2):
                images = torch.tensor(data.images[start : start + 8, None], device=devices.device)
                parts.append(self.features(images.float()).half().cpu().numpy())
        return replace(data, images=np.concatenate(parts))

    def cached_first_stage(self, data: Dataset, cache: Path) -> Dataset:
        """Features are patient data, so the file is private."""
        key = hashlib.sha256(data.images.data)
        for tensor in self.features.state_dict().values():
            key.update(tensor.cpu().numpy().tobytes())
        path = cache / f"features-{key.hexdigest()[:24]}.npy"
        if not path.exists():
            (part := path.with_suffix(".part.npy")).touch(0o600)
            np.save(part, self.first_stage(data).images)
            part.replace(path)
        return replace(data, images=np.load(path, mmap_mode="r"))
