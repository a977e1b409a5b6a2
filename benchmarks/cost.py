"""Each shipped network beside a float ResNet18 at 160 px, in ONNX Runtime on one thread."""

from pathlib import Path

from app.inference import catalog
from app.settings import Settings
from training.architectures import standard
from training.export import to_onnx
from training.reproduce.costs import milliseconds

_RUNS = 60


def main(data: Path, seconds: float) -> None:
    resnet = to_onnx(standard.network("resnet18", 4, False, size_px=160), 160)
    print(f"resnet18: {(unit := milliseconds(resnet.SerializeToString(), 160, _RUNS)):.1f} ms")
    for name, (folder, manifest) in catalog.discover(Settings().models_dir).items():
        graph = (folder / "model.onnx").read_bytes()
        took = milliseconds(graph, manifest.preprocessing.size_px, _RUNS)
        print(f"{name}: {took:.1f} ms, {took / unit:.2f} of ResNet18, {len(graph) / 1e6:.1f} MB")
