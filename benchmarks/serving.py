"""The service beside its two peers and the limit, on the same cores, networks and input."""

import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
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
from benchmarks.running import OURS, Running, running
from tests import dicoms

CORES = cpu_count()
PLAIN = "benchmarks.peers.plain {port}"
# Workers, batch size and threads. Each of the peer's figures is that of its best setting.
BEST = [
    f"benchmarks.peers.best {{port}} {setting}"
    for setting in (f"{CORES} 1 1", f"{CORES} 4 1", f"1 1 {CORES}")
]
RATE, LONE, MEMORY = "images a second, 8 clients", "one client", "peak memory, MB"
# The host's speed drifts within seconds, so the servers take short turns, and medians are given.
IMAGE_TURNS, SERIES_TURNS = 8, 3


@dataclass
class Contender:
    command: str
    samples: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    scores: list[float] = field(default_factory=list)
    """Each slice's, to show that all did the same work."""

    def weigh(self, server: Running, images: list[bytes], series: bytes) -> None:
        with server.memory() as megabytes:
            server.load(images, 8, 1.5)
            answer = json.loads(server.ask([series])[0].body)
        self.samples[MEMORY].append(max(megabytes))
        ours = answer.get("series")
        self.scores = (
            [s["tumor_probability"] for s in ours[0]["slices"]] if ours else answer["slices"]
        )

    def time_images(self, server: Running, images: list[bytes], seconds: float) -> None:
        self.samples[RATE].append(server.per_second(images, seconds))
        self.samples[LONE] += [1000 * reply.seconds for reply in server.load(images, 1, seconds)]

    def figures(self) -> dict[str, float]:
        medians = {name: float(np.median(values)) for name, values in self.samples.items()}
        return {
            RATE: medians.pop(RATE),
            f"{LONE}, median ms": medians.pop(LONE),
            f"{LONE}, p99 ms": float(np.percentile(self.samples[LONE], 99)),
            **dict(sorted(medians.items())),
        }


def race(contenders: list[Contender], model: str, data: Path, seconds: float) -> dict[str, float]:
    """Fills in their samples, and returns the limit."""
    images = [inputs.form([image]) for image in inputs.images(data)]
    files = inputs.series(data)
    parts, zipped = inputs.form(files), inputs.form([dicoms.zipped(files)])
    series = {"170 slices as zip, s": zipped, "170 slices as parts, s": parts}
    for one in contenders:  # alone, since processes that run together share their libraries' pages
        with running(one.command, model, images[0]) as server:
            one.weigh(server, images, parts)

    loaded = catalog.load(Settings(), only=model)
    image_rates, slice_rates = [], []
    with ExitStack() as stack:
        servers = [stack.enter_context(running(c.command, model, images[0])) for c in contenders]
        for server in servers:
            server.load(images, 8, 0.5)
            server.suspend()
        for turn in range(IMAGE_TURNS):
            for one, server in zip(contenders, servers, strict=True):
                with server.resumed():
                    one.time_images(server, images, seconds / 3)
                    for name, request in series.items() if turn < SERIES_TURNS else ():
                        one.samples[name].append(server.ask([request])[0].seconds)
            image_rates.append(networks_per_second([loaded.get(), loaded.screen], seconds / 6))
            slice_rates.append(networks_per_second([loaded.get()], seconds / 6))
    series_s = sum(map(bool, contenders[0].scores)) / float(np.median(slice_rates))
    return {RATE: float(np.median(image_rates))} | dict.fromkeys(series, series_s)


def networks_per_second(models: list[Model], seconds: float) -> float:
    """With every core doing nothing else."""
    images = [preprocess(known_answer.phantoms()[1], m.manifest.preprocessing) for m in models]
    started = time.perf_counter()
    end = started + seconds

    def count(_: int) -> int:
        runs = 0
        while time.perf_counter() < end:
            for model, image in zip(models, images, strict=True):
                model.session.run(image)
            runs += 1
        return runs

    return sum(Workers().map(count, range(CORES))) / (time.perf_counter() - started)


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
        ours, plain, *settings = contenders = [Contender(each) for each in (OURS, PLAIN, *BEST)]
        with slice_by_slice(model):
            limit = race(contenders, model, data, seconds)

        print(f"\n| `{model}` | brainslice | best | plain | limit |\n|---|---|---|---|---|")
        for name, value in ours.figures().items():
            sign = 1 if name == RATE else -1
            best = sign * max(sign * setting.figures()[name] for setting in settings)
            peers = best, plain.figures()[name]
            cells = [f"{peer:.3g} ({(value / peer) ** sign:.2f}x)" for peer in peers]
            share = (
                f"{limit[name]:.3g} ({(value / limit[name]) ** sign:.0%})" if name in limit else ""
            )
            print(f"| {name} | {value:.3g} | {' | '.join(cells)} | {share} |")
        gaps = np.abs(np.sort(ours.scores) - np.sort(settings[0].scores))
        air = ours.scores.count(0)
        print(f"\n{air} slices were air. Mean gap to best's scores: {gaps.mean():.3f}.")
