"""Starting up, beside importing the libraries and nothing else."""

import statistics
import subprocess
import sys
import timeit
from pathlib import Path

from benchmarks import inputs
from benchmarks.running import OURS, ROOT, environment, running

FOR_CLASSIFY = "numpy, scipy.ndimage, PIL.Image, onnxruntime, sqlalchemy, pydantic_settings, typer"
FOR_SERVE = f"{FOR_CLASSIFY}, fastapi, uvicorn, prometheus_client"
SAMPLE = ROOT / "app/web/static/sample.png"


def median_s(*arguments: str) -> float:
    with environment("locus") as settings:

        def run() -> None:
            command = [sys.executable, *arguments]
            subprocess.run(command, env=settings, cwd=ROOT, check=True, capture_output=True)

        return statistics.median(timeit.repeat(run, number=1, repeat=3))


def main(data: Path, seconds: float) -> None:
    first = inputs.form([SAMPLE.read_bytes()])
    for model, more in (("locus", ""), ("mcnn2", ", numba")):
        floor = median_s("-c", f"import {FOR_CLASSIFY}{more}")
        took = median_s("-m", "app.cli", "classify", "--model", model, str(SAMPLE))
        print(f"classify, {model}: {took:.2f} s; imports {floor:.2f} s ({took / floor:.2f}x)")
    starts = []
    for _ in range(3):
        with running(OURS, "locus,mcnn2", first) as server:
            starts.append(server.start_s)
    took, floor = statistics.median(starts), median_s("-c", f"import {FOR_SERVE}, numba")
    print(f"serve, to a first answer: {took:.2f} s; imports {floor:.2f} s ({took / floor:.2f}x)")
