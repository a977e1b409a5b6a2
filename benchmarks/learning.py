"""Training mcnn2, beside a plain PyTorch loop that follows the same recipe on the same split.

Both start from the files. The plain loop's DataLoader reads, preprocesses and augments each
image as it is drawn, and the network runs in float32.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

from app.imaging.preprocess import preprocess
from training import augment
from training.architectures.registry import find
from training.dataset import Dataset
from training.loop import fit
from training.network import Network, predict
from training.prepare import DataChoice, prepare

MCNN = find("mcnn2")
RECIPE = MCNN.recipe.model_copy(update={"epochs": 3})


class Files(torch.utils.data.Dataset[tuple[np.ndarray, int]]):
    def __init__(self, data: Dataset) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        pixels = np.asarray(Image.open(self.data.samples[index].path).convert("L"), np.float32)
        image = preprocess(pixels, MCNN.preprocessing)[None]
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        return augment.pose(image, rng, strength=0.6), self.data.targets[index]


def plain_fit(network: Network, data: Dataset) -> None:
    network.to(memory_format=torch.contiguous_format)
    loader = DataLoader(Files(data), RECIPE.batch_size, shuffle=True)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=RECIPE.weight_decay)
    steps = RECIPE.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RECIPE.rate, steps, pct_start=0.08)
    for _ in range(RECIPE.epochs):
        for image, target in loader:
            optimizer.zero_grad()
            network.loss({"image": image, "target": target}, RECIPE).backward()
            optimizer.step()
            schedule.step()


def main(data: Path, seconds: float) -> None:
    with TemporaryDirectory() as scratch:
        started = time.perf_counter()
        scans, _ = prepare(DataChoice(data / "sartaj", "random"), MCNN, 0, Path(scratch))
        test = scans.split("test")
        for name in ("brainslice", "plain"):
            torch.manual_seed(0)
            network = MCNN.build(len(scans.classes), False)
            if name == "plain":
                started = time.perf_counter()
                plain_fit(network, scans.split("train"))
            else:
                fit(network, scans.split("train"), RECIPE, 0, Path(scratch, "checkpoint.pt"))
            took = time.perf_counter() - started
            right = np.mean(predict(network, test)["probabilities"].argmax(axis=1) == test.targets)
            print(f"{name}: {RECIPE.epochs} epochs in {took:.0f} s, accuracy {right:.3f}")
