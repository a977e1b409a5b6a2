"""How the service behaves as the series, the cores and the competition grow."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, takewhile
from pathlib import Path

import numpy as np
import pydicom

from benchmarks import inputs
from benchmarks.running import OURS, running
from tests import dicoms


def main(data: Path, seconds: float) -> None:
    images = [inputs.form([image]) for image in inputs.images(data)]
    real = [pydicom.dcmread(io.BytesIO(part)) for part in inputs.series(data)]
    real.sort(key=lambda dataset: int(dataset.InstanceNumber))

    def series(count: int) -> bytes:
        """The same head in thinner slices."""
        slices = [real[index * len(real) // count].pixel_array for index in range(count)]
        datasets = dicoms.series(slices, plane="sagittal", step_mm=len(real) / count)
        return inputs.form(list(map(dicoms.encode, datasets)))

    for count in (200, 2000):
        request = series(count)
        with running(OURS, "locus", images[0]) as server, server.memory() as megabytes:
            took = server.ask([request])[0].seconds
        print(f"{count} slices: {took:.2f} s, peak {max(megabytes):.0f} MB")

    request = series(600)
    for model in ("mcnn2", "locus"):
        with running(OURS, model, images[0]) as server, ThreadPoolExecutor() as beside:
            idle = server.load(images, 1, seconds)
            long = beside.submit(server.ask, [request])
            busy = server.ask(takewhile(lambda _, long=long: not long.done(), cycle(images)))  # type: ignore[misc]
            both = server.per_second(images, seconds)
        p99 = [1000 * np.percentile([one.seconds for one in run], 99) for run in (idle, busy)]
        print(f"{model}, one image's p99: {p99[0]:.1f} ms idle, {p99[1]:.1f} ms beside a series")
        one_core = f"taskset --cpu-list {min(os.sched_getaffinity(0))}"
        with running(OURS, model, images[0], one_core) as server:
            one = server.per_second(images, seconds)
        print(f"{model}, images a second: {one:.0f} on one core, {both:.0f} on all")
