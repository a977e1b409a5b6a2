"""locus: finds where a tumour is, and answers from that place alone."""

import numpy as np
import torch
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from app.imaging.preprocess import Preprocessing
from app.inference.manifest import Band, ExamThresholds, Slab, Thresholds
from training import augment, calibrate, lesions
from training.architectures.base import Architecture
from training.architectures.trunk import WEIGHTS, WIDTH, Trunk
from training.dataset import Dataset
from training.network import Batch, Example, Network, Recipe, predict

SIZE_PX = 196
_CELLS = 2  # heat-map cells along each side of a patch
_PEAK_CELLS = 4  # a slice's score is the mean of this many highest cells
_BLUR_CELLS = 1.2
_IGNORED = -100


def _soft_tissue_window(image: Tensor) -> Tensor:
    """Spend more of the grey range near the brain's own level, where faint lesions lie."""
    centre = image[:, :, SIZE_PX // 4 : -SIZE_PX // 4 : 2, SIZE_PX // 4 : -SIZE_PX // 4 : 2]
    level = centre.mean(dim=(2, 3), keepdim=True)
    for _ in range(2):  # towards the commonest level, away from ventricles and the lesion
        near = torch.exp(-(((centre - level) / (0.4 * level + 0.02)) ** 2)) + 1e-6
        level = (near * centre).mean((2, 3), keepdim=True) / near.mean((2, 3), keepdim=True)
    return 0.5 * image + 0.5 * torch.sigmoid((image - level) / (0.2 * level + 0.02))


class Locus(Network):
    """The tumour-free class is the last; the others are the tumour types."""

    blur: Tensor
    calibration: Tensor
    gate: Tensor
    place: Tensor

    def __init__(self, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Trunk(SIZE_PX, blocks=10, frozen=3, pretrained=pretrained)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.mix = nn.Sequential(nn.Linear(2 * WIDTH, 256), nn.GELU())
        self.tumor = nn.Linear(256, _CELLS**2)
        self.kind = nn.Linear(256, classes - 1)
        nn.init.constant_(self.tumor.bias, -3.0)
        # The tumour score's slope and offset, and the types' slope.
        self.register_buffer("calibration", torch.tensor([1.0, 0.0, 1.0]))
        # The weights and bias that tell a typed sequence by its look. It starts wide open.
        self.register_buffer("gate", torch.tensor([0.0] * WIDTH + [20.0]), persistent=False)
        # For each patch of the grid, its token; dropped patches point one past the last.
        place = torch.full((self.trunk.grid**2,), len(self.trunk.kept))
        place[self.trunk.kept] = torch.arange(len(self.trunk.kept))
        self.register_buffer("place", place, persistent=False)
        line = torch.arange(self.trunk.grid * _CELLS)
        blur = (-0.5 * ((line[:, None] - line) / _BLUR_CELLS) ** 2).softmax(dim=1)
        self.register_buffer("blur", blur * (blur > 1e-4), persistent=False)

    def logits(self, image: Tensor) -> dict[str, Tensor]:
        """Uncalibrated: each cell's and the slice's tumour score, each patch's and its type."""
        tokens = self.trunk(_soft_tissue_window(image))
        layers = [norm(tokens[at][:, 1:]) for norm, at in zip(self.norms, (-3, -1), strict=True)]
        features = self.mix(torch.cat(layers, dim=2))
        cells, kinds = self.tumor(features).float(), self.kind(features).float()
        attention = cells.detach().amax(dim=2, keepdim=True).softmax(dim=1)
        return {
            "cells": cells,
            "score": cells.flatten(1).topk(_PEAK_CELLS).values.mean(dim=1),
            "kinds": kinds,
            "kind": (attention * kinds).sum(dim=1),
            "look": layers[0].float().mean(dim=1),
        }

    def outputs(self, image: Tensor) -> dict[str, Tensor]:
        logits = self.logits(image)
        slope, offset, kind_slope = self.calibration
        score = (slope * logits["score"] + offset)[:, None]
        # On a slice that looks like a sequence where types were never learnt, they even out.
        typed = (logits["look"] @ self.gate[:-1, None] + self.gate[-1]).sigmoid()
        tumor, kind = score.sigmoid(), (typed * kind_slope * logits["kind"]).softmax(dim=1)
        heat = self._smooth_map(slope * logits["cells"])
        return {
            "probabilities": torch.cat([tumor * kind, 1 - tumor], dim=1),
            # Its peak is the slice's tumour probability.
            "heatmap": (heat - heat.amax(dim=(1, 2), keepdim=True) + score[:, None]).sigmoid(),
        }

    def _smooth_map(self, cells: Tensor) -> Tensor:
        """The cells in their grid, blurred so that the peak is a lesion's middle, not its rim."""
        grid = self.trunk.grid
        cells = torch.cat([cells, cells.amin(dim=1, keepdim=True)], dim=1)[:, self.place]
        heat = cells.reshape(-1, grid, grid, _CELLS, _CELLS).transpose(2, 3)
        return self.blur @ heat.reshape(-1, grid * _CELLS, grid * _CELLS) @ self.blur.T

    def finish(self, train: Dataset, val: Dataset) -> None:
        some = train.images[train.rows[:: -(-len(train) // 32)]]
        self.trunk.even_out(_soft_tissue_window(torch.from_numpy(some)[:, None].to(self.blur)))
        self._calibrate(val, train.typed_sequences)
        self._fit_gate(train)

    def _calibrate(self, val: Dataset, typed_sequences: frozenset[str]) -> None:
        logits = predict(self, val, "logits")
        typed = val.has_tumor & (val.targets >= 0) & val.on_sequences(typed_sequences)
        line = calibrate.platt(logits["score"].astype(float), val.has_tumor)
        kind_slope = calibrate.softmax_slope(logits["kind"][typed], val.targets[typed])
        self.calibration.copy_(torch.tensor([*line, kind_slope]))

    def _fit_gate(self, train: Dataset) -> None:
        known = train.where(train.has_tumor & [bool(sample.sequence) for sample in train.samples])
        known = known.where(np.arange(len(known)) % (len(known) // 600 + 1) == 0)
        typed = known.on_sequences(train.typed_sequences)
        if 0 < typed.sum() < len(typed):
            gate = LogisticRegression(max_iter=1000).fit(
                predict(self, known, "logits")["look"], typed
            )
            self.gate.copy_(torch.tensor([*gate.coef_[0], *gate.intercept_]))

    def rate_scales(self) -> dict[nn.Module, float]:
        head = dict.fromkeys((self.norms, self.mix, self.tumor, self.kind), 8.0)
        return self.trunk.rate_scales(0.8) | head

    def example(self, data: Dataset, index: int, recipe: Recipe, rng: Generator) -> Example:
        image, mask = data.image(index), data.mask(index)
        tumor = bool(data.has_tumor[index])
        outlined = not tumor or bool(mask.any())
        typed = data.samples[index].sequence in data.typed_sequences and data.targets[index] >= 0
        kind = data.targets[index] if tumor and typed else _IGNORED

        edited, chance = None, rng.random()
        drawn = recipe.drawn_lesions
        if not tumor and chance < 0.3:
            edited = lesions.grow(image, rng) if drawn else None
        elif not tumor and chance < 0.42 and len(data.outlined):
            donor = int(rng.choice(data.outlined))
            edited = lesions.paste(image, (data.image(donor), data.mask(donor)), rng)
        elif tumor and outlined and chance < 0.55:
            edited = lesions.mirror_out(image, mask)
        if edited is not None:
            (image, mask), tumor, kind = edited, not tumor, _IGNORED
        elif kind != _IGNORED and outlined and rng.random() < 0.25:
            image = lesions.resignal(image, mask, rng)
        emptied = drawn and data.has_tumor[index] and not tumor
        if emptied and rng.random() < 0.4 and (grown := lesions.grow(image, rng)):
            (image, mask), tumor = grown, True

        if outlined and rng.random() < 0.06:
            image = lesions.strip_skull(image, mask)
        framed = augment.framing(np.stack([image, mask]), rng)
        if framed[1].sum() >= 0.5 * mask.sum():  # else the tumour has left the frame
            image, mask = framed
        if drawn or rng.random() < 0.6:
            image = augment.remap(image, rng) if rng.random() < 0.25 else image
            image = augment.acquisition(image, rng)
        return {
            "image": image[None],
            "mask": mask[None],
            "tumor": np.array(tumor, np.float32),
            "outlined": np.array(outlined, np.float32),
            "kind": np.array(kind, np.int64),
        }

    def loss(self, batch: Batch, recipe: Recipe) -> Tensor:
        logits = self.logits(batch["image"])
        cover = functional.adaptive_avg_pool2d(batch["mask"], self.trunk.grid * _CELLS)
        # Outlines differ on whether swelling is tumour, so the cells around one count for little.
        near = self._by_patch(functional.max_pool2d(cover, 9, stride=1, padding=4)) > 0.2
        cover = self._by_patch(cover)
        weight = torch.where(near & (cover < 0.3), 0.15, 1.0) * batch["outlined"][:, None, None]
        error = weight * functional.binary_cross_entropy_with_logits(
            logits["cells"], cover, reduction="none"
        )
        # Each lesion counts alike whatever its size, and so do each slice's worst false cells.
        inside = (error * cover).sum((1, 2)) / cover.sum((1, 2)).clamp(min=2)
        worst = (error * ~near).flatten(1).topk(2 * _PEAK_CELLS).values.mean(dim=1)
        where = 4 * error.mean() + 0.5 * inside.mean() + 0.5 * worst.mean()

        whether = functional.binary_cross_entropy_with_logits(logits["score"], batch["tumor"])

        share = cover.mean(dim=2, keepdim=True)
        by_outline = (share * logits["kinds"]).sum(1) / share.sum(1).clamp(min=1e-3)
        which = sum(
            functional.cross_entropy(kind, batch["kind"], reduction="sum", label_smoothing=0.03)
            for kind in (logits["kind"], by_outline)
        )
        return where + whether + 0.5 * which / len(cover)

    def _by_patch(self, cells: Tensor) -> Tensor:
        by_patch = functional.pixel_unshuffle(cells, _CELLS).flatten(2).transpose(1, 2)
        return by_patch[:, self.trunk.kept]


_RECIPE = Recipe(
    epochs=8,
    batch_size=16,
    rate=7e-5,
    weight_decay=0.05,
    schedule="one_cycle",
    augmentation="own",
    balanced=True,
)

ARCHITECTURES = [
    Architecture(
        name="locus",
        description="Finds and types a tumour from where it is: fine-tuned DINOv2 with a heat map.",
        build=Locus,
        preprocessing=Preprocessing(size_px=SIZE_PX),
        recipe=_RECIPE,
        # Drawn lesions teach it to look closely, and also to suspect every grey patch of cortex.
        later_stages=(_RECIPE.but(epochs=1, rate=3e-5, drawn_lesions=False),),
        pretrained=WEIGHTS,
        fetch="labelled slices, ideally with outlines (docs/model-card.md lists the public ones)",
        shares={"test": 0.15, "val": 0.15},
        thresholds=Thresholds(
            image=Band(negative_below=0.1, positive_from=0.7),
            exam=ExamThresholds(
                negative_below=0.35,
                positive_from=0.8,
                span_mm=5,
                lone_slice_from=0.95,
                lone_thin_slice_from=0.985,
            ),
            slab=Slab(thickness_mm=4.5, split_from=0.15),
            type_from=0.8,
        ),
        localises=True,
        compact=True,
    )
]
