"""Training under torchrun, on two CPU processes. Run as a program, this file is each of them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from app.inference import catalog
from app.settings import Settings
from training import loop, train
from training.dataset import Dataset
from training.network import Recipe
from training.samples import Sample
from training.staged import Staged


def fitted(checkpoint):
    """The change in a small network's weights, and which images this process drew."""
    images = np.random.default_rng(0).random((16, 4, 4)).astype(np.float16)
    samples = [Sample(None, "ab"[row % 2]) for row in range(16)]
    data = Dataset(samples, ("a", "b"), None, images, images > 1, np.arange(16))
    torch.manual_seed(0)
    network, drawn = Staged(nn.Flatten(), nn.Linear(16, 2)), []
    network.register_forward_pre_hook(
        lambda _, inputs: drawn.extend(inputs[0][:, 0, 0, 0].tolist())
    )
    before = network.dense.weight.detach().clone()
    loop.fit(
        network, data, Recipe(epochs=1, batch_size=4, rate=0.1, optimizer="sgd"), 0, checkpoint
    )
    return network.dense.weight.detach() - before, drawn


def test_two_processes_share_each_batch_and_write_one_model(folders, toy_models, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    root = Path(__file__).parents[2]
    environment = {"BRAINSLICE_MODELS_DIR": str(toy_models), "PYTHONPATH": str(root)}
    done = subprocess.run(
        [*launch, "--local-addr=127.0.0.1", __file__, str(folders), str(tmp_path / "out")],
        env=os.environ | environment | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=580,
    )
    assert done.returncode == 0, done.stderr

    alone, everything = fitted(tmp_path / "alone.pt")
    (first, half), (second, other) = (torch.load(tmp_path / f"out/{rank}.pt") for rank in (0, 1))
    assert len(half) == len(other) == 8
    assert sorted(half + other) == sorted(everything)
    assert torch.equal(first, second)
    assert (first - alone).norm() < 0.05 * alone.norm()

    assert done.stdout.count("Wrote") == 1
    model = catalog.load(Settings(models_dir=tmp_path / "out"), only="dpcnn-knn").get()
    assert model.manifest.reports["test"].count == 8


if __name__ == "__main__":
    scans, out = map(Path, sys.argv[1:])
    train.main("dpcnn-knn", scans, epochs=1, out=out)
    torch.save(fitted(out / "shared.pt"), out / f"{os.environ['RANK']}.pt")
