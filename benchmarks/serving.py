"""The service beside its two peers and the limit, on the same cores, networks and input."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from joblib import cpu_count

from app.imaging.preprocess import preprocess
from app.inference import catalog, known_answer
from app.inference.manifest import MANIFEST_FILE
from app.inference.model import Model
from app.inference.workers import Workers
from app.settings import Settings
from benchmarks import inputs
from benchmarks.running import OURS, running
from tests import dicoms

CORES = cpu_count()
PLAIN = "benchmarks.peers.plain {port}"
# Workers, batch size and threads. Each of the peer's figures is that of its best setting.
BEST = [
    f"benchmarks.peers.best {{port}} {setting}"
    for setting in (f"{CORES} 1 1", f"{CORES} 4 1", f"1 1 {CORES}")
]
RATE = "images a second, 8 clients"

Figures = dict[str, float]


def measure(command: str, model: str, data: Path, seconds: float) -> tuple[Figures, list[float]]:
    """The figures, and each slice's score, to show that all did the same work."""
    images = [inputs.form([image]) for image in inputs.images(data)]
    files = inputs.series(data)
    series = {"zip": inputs.form([dicoms.zipped(files)]), "parts": inputs.form(files)}
    with running(command, model, images[0]) as server:
        with server.memory() as megabytes:  # which is the warm-up too
            server.load(images, 8, 1.5)
            answer = json.loads(server.ask([series["parts"]])[0].body)
        figures = {RATE: server.per_second(images, seconds)}
        waits = [1000 * reply.seconds for reply in server.load(images, 1, seconds)]
        figures["one client, median ms"], figures["one client, p99 ms"] = np.percentile(
            waits, [50, 99]
        )
        for name, request in series.items():
            waits = [reply.seconds for reply in server.load([request], 1, seconds / 2)]
            figures[f"170 slices as {name}, s"] = float(np.median(waits))
    figures["peak memory, MB"] = max(megabytes)
    if "series" in answer:
        return figures, [one["tumor_probability"] for one in answer["series"][0]["slices"]]
    return figures, answer["slices"]


def networks_per_second(models: list[Model], seconds: float) -> float:
    """With every core doing nothing else."""
    images = [preprocess(known_answer.phantoms()[1], m.manifest.preprocessing) for m in models]
    end = time.perf_counter() + seconds

    def count(_: int) -> int:
        runs = 0
        while time.perf_counter() < end:
            for model, image in zip(models, images, strict=True):
                model.session.run(image)
            runs += 1
        return runs

    return sum(Workers().map(count, range(CORES))) / seconds


@contextmanager
def slice_by_slice(model: str) -> Iterator[None]:
    """Turns the model's slabs off, so that brainslice runs its network as often as the peers."""
    with TemporaryDirectory() as models, mock.patch.dict(os.environ, BRAINSLICE_MODELS_DIR=models):
        path = shutil.copytree(catalog.BUNDLED / model, Path(models, model)) / MANIFEST_FILE
        manifest = json.loads(path.read_text())
        if manifest["thresholds"]:
            manifest["thresholds"]["slab"] = None
        path.write_text(json.dumps(manifest))
        yield


def main(data: Path, seconds: float) -> None:
    for model in ("mcnn2", "locus"):
        with slice_by_slice(model):
            ours, scores = measure(OURS, model, data, seconds)
        plain, _ = measure(PLAIN, model, data, seconds)
        settings = [measure(command, model, data, seconds) for command in BEST]
        loaded = catalog.load(Settings(), only=model)
        scored = sum(map(bool, scores))
        slices_s = scored / networks_per_second([loaded.get()], seconds / 2)
        limit = {name: slices_s for name in ours if name.startswith("170")}
        limit[RATE] = networks_per_second([loaded.get(), loaded.screen], seconds / 2)

        print(f"\n| `{model}` | brainslice | best | plain | limit |\n|---|---|---|---|---|")
        for name, value in ours.items():
            sign = 1 if name == RATE else -1
            best = sign * max(sign * figures[name] for figures, _ in settings)
            cells = [f"{peer:.3g} ({(value / peer) ** sign:.2f}x)" for peer in (best, plain[name])]
            share = (
                f"{limit[name]:.3g} ({(value / limit[name]) ** sign:.0%})" if name in limit else ""
            )
            print(f"| {name} | {value:.3g} | {' | '.join(cells)} | {share} |")
        gaps = np.abs(np.sort(scores) - np.sort(settings[0][1]))
        print(f"\n{170 - scored} slices were air. Mean gap to best's scores: {gaps.mean():.3f}.")
