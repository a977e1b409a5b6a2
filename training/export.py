"""Exports a network to ONNX, and proves that the graph answers as the network does."""

import logging
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from app.inference.session import Session
from app.inference.workers import Workers
from training import weights
from training.dataset import Dataset
from training.errors import ExportError
from training.network import Network, predict

Precision = Literal["float32", "float16", "int8"]

_TOLERANCE: dict[Precision, float] = {"float32": 1e-3, "float16": 2e-2}
_INT8_MEAN_ERROR = 0.01
_INT8_COST = 0.003  # of AUC and of accuracy


@dataclass(frozen=True)
class Exported:
    graph: bytes
    precision: Precision
    largest_error: float


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.outputs(image).values())


def to_onnx(network: Network, size_px: int) -> onnx.ModelProto:
    """Left unoptimised, so that every weight keeps its name. ONNX Runtime optimises on load."""
    example = torch.rand(2, 1, size_px, size_px)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Graph(network).cpu().eval(),
            (example,),
            input_names=["image"],
            output_names=list(network.outputs(example)),
            dynamic_shapes=({0: torch.export.Dim("N")},),
            opset_version=20,
            optimize=False,
            verbose=False,
        )
    assert program
    return weights.tidy(program.model)


def export(network: Network, held_out: Dataset, compact: bool = False) -> Exported:
    """With `compact`, int8 if that costs under 0.3 points, and else 16-bit weights."""
    expected = predict(network.cpu(), held_out)["probabilities"]
    model = to_onnx(network, held_out.images.shape[-1])
    if compact:
        graph = weights.as_int8(model).SerializeToString()
        error = np.abs((answers := _run(graph, held_out)) - expected)
        cost = _quality(expected, held_out) - _quality(answers, held_out)
        print(
            f"int8 has a mean error of {error.mean():.4f}, and costs {100 * cost[0]:.2f} points of "
            f"accuracy and {100 * cost[1]:.2f} of AUC."
        )
        if cost.max() < _INT8_COST and error.mean() < _INT8_MEAN_ERROR:
            return Exported(graph, "int8", float(error.max()))

    precision: Precision = "float16" if compact else "float32"
    graph = (weights.as_float16(model) if compact else model).SerializeToString()
    largest = float(np.abs(_run(graph, held_out) - expected).max())
    if not largest <= _TOLERANCE[precision]:
        raise ExportError(
            f"ONNX and torch disagree by {largest:.3g} on the held-out images, so nothing was "
            "written. If the loss was not finite, train again at a lower rate."
        )
    return Exported(graph, precision, largest)


def _run(graph: bytes, data: Dataset) -> np.ndarray:
    session = Session(graph)
    return np.array(Workers().map(lambda i: session.run(data.image(i))[0], range(len(data))))


def _quality(probabilities: np.ndarray, data: Dataset) -> np.ndarray:
    accuracy = np.mean(probabilities.argmax(axis=1) == data.targets)
    both = 0 < data.has_tumor.sum() < len(data) and np.isfinite(probabilities).all()
    return np.array([accuracy, roc_auc_score(data.has_tumor, -probabilities[:, -1]) if both else 0])
