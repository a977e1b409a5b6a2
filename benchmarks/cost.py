"""Each shipped network beside a float ResNet18 at 160 px, in ONNX Runtime on one thread."""

import statistics
import timeit
from pathlib import Path

import numpy as np

from app.inference import catalog
from app.inference.session import open_session
from app.settings import Settings
from training.architectures import standard
from training.export import to_onnx


def milliseconds(graph: bytes, size_px: int) -> float:
    session = open_session(graph, "cpu")
    image = {"image": np.random.default_rng(0).random((1, 1, size_px, size_px), np.float32)}
    return 1000 * statistics.median(
        timeit.repeat(lambda: session.run(None, image), number=1, repeat=60)
    )


def main(data: Path, seconds: float) -> None:
    resnet = to_onnx(standard.network("resnet18", 4, False, size_px=160), 160)
    print(f"resnet18: {(unit := milliseconds(resnet.SerializeToString(), 160)):.1f} ms")
    for name, (folder, manifest) in catalog.discover(Settings().models_dir).items():
        graph = (folder / "model.onnx").read_bytes()
        took = milliseconds(graph, manifest.preprocessing.size_px)
        print(f"{name}: {took:.1f} ms, {took / unit:.2f} of ResNet18, {len(graph) / 1e6:.1f} MB")
