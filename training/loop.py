"""The one training loop: seeded, resumable, and on whatever devices there are."""

import os
import time
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DataLoaderConfiguration
from joblib import cpu_count
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils import data as torch_data
from tqdm import tqdm

from training.dataset import Dataset
from training.network import Batch, Example, Network, Recipe, predict

CHECKPOINT_EVERY_S = 60.0
_STEPS_A_REPORT = 50


def accelerator() -> Accelerator:
    """CUDA with mixed precision if there is one, else the CPU, in bf16 where that is native."""
    if torch.cuda.is_available():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        precision = "bf16" if torch.cpu.get_capabilities().get("avx512_bf16") else "no"
    return Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision=precision,
        dataloader_config=DataLoaderConfiguration(split_batches=True),
    )


def _chances(network: Network, data: Dataset, recipe: Recipe) -> NDArray[np.float64]:
    if not recipe.hard_share:
        return data.balanced_weights()
    with accelerator().autocast():
        tumor = predict(network, data)["probabilities"][:, :-1].sum(axis=1, dtype=float)
    wrong = np.where(data.has_tumor, 1 - tumor, tumor).clip(1e-4)
    # The root keeps a few mislabelled images from taking all the draws.
    hard = data.balanced_weights(np.sqrt(wrong))
    return recipe.hard_share * hard + (1 - recipe.hard_share) * data.balanced_weights()


class _Draws(torch_data.Dataset[Example]):
    """Every example of the run, in order. Each depends only on the seed and its place."""

    def __init__(self, network: Network, data: Dataset, recipe: Recipe, seed: int) -> None:
        self.network, self.data, self.recipe, self.seed = network, data, recipe, seed
        rng = np.random.default_rng(seed)
        if recipe.balanced:
            # Rounding the cumulative chances gives each image its fair count in every epoch.
            edges = np.cumsum(_chances(network, data, recipe)) * len(data)
            starts = rng.random(recipe.passes)
            epochs = [np.searchsorted(edges[:-1], np.arange(len(data)) + s) for s in starts]
        else:
            epochs = [np.arange(len(data))] * recipe.passes
        self.order = np.concatenate([rng.permutation(epoch) for epoch in epochs])

    def __getitem__(self, place: int) -> Example:
        rng = np.random.default_rng([self.seed, place])
        index = int(self.order[place % len(self.order)])
        return self.network.example(self.data, index, self.recipe, rng)


class _Objective(nn.Module):
    """Puts the loss in `forward`, which is what distributed training and autocast wrap."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, batch: Batch) -> Tensor:
        return self.network.loss(batch, self.recipe)


def _optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    scales = {p: s for module, s in network.rate_scales().items() for p in module.parameters()}
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for parameter in network.parameters():
        if parameter.requires_grad:
            decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((scales.get(parameter, 1.0), decay), []).append(parameter)
    settings = [
        {"params": parameters, "lr": recipe.rate * scale, "weight_decay": decay}
        for (scale, decay), parameters in groups.items()
    ]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(settings, momentum=0.9)
    return torch.optim.AdamW(settings, fused=True)


def _rate_factor(recipe: Recipe, progress: float) -> float:
    if recipe.schedule == "constant":
        return 1.0
    return float(min(0.04 + progress / 0.08, 0.5 + 0.5 * np.cos(np.pi * progress)))


def fit(network: Network, data: Dataset, recipe: Recipe, seed: int, checkpoint: Path) -> None:
    """Train in place. A run that was killed goes on from `checkpoint` to the same weights."""
    devices = accelerator()
    network.to(devices.device)
    size = recipe.batch_size + -recipe.batch_size % devices.num_processes
    steps = -(-recipe.passes * len(data) // size)
    optimizer = _optimizer(network, recipe)
    rates = [group["lr"] for group in optimizer.param_groups]
    state = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint.exists() else {}
    done = state.get("steps", 0)
    # The draws may depend on the weights that the run started from, so they come first.
    draws = _Draws(network, data, recipe, seed) if done < steps else None
    if state:
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
    if draws is None:
        return

    spare_cores = max(0, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1)
    loader = torch_data.DataLoader(
        draws,
        batch_size=size,
        sampler=range(done * size, steps * size),
        num_workers=min(16, spare_cores) if devices.device.type == "cuda" else 0,
    )
    objective, optimizer, loader = devices.prepare(_Objective(network, recipe), optimizer, loader)
    objective.train()
    quiet = not devices.is_main_process
    progress = tqdm(loader, "Training", steps, initial=done, disable=quiet, mininterval=2)
    saved_at, losses = time.monotonic(), []
    for step, batch in enumerate(progress, start=done):
        torch.manual_seed(seed + step * devices.num_processes + devices.process_index)  # dropout
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * _rate_factor(recipe, step / steps)
        loss = objective(batch)
        devices.backward(loss)
        devices.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        optimizer.zero_grad()

        losses.append(loss.detach())
        if len(losses) == _STEPS_A_REPORT:  # reading a loss waits for the GPU
            progress.set_postfix(loss=f"{torch.stack(losses).mean():.3f}", refresh=False)
            losses.clear()
        due = step + 1 == steps or time.monotonic() - saved_at > CHECKPOINT_EVERY_S
        if due and devices.is_main_process:
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state | {"steps": step + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            saved_at = time.monotonic()
    devices.wait_for_everyone()
