"""`python -m training.evaluate` on a small and a larger set, beside the networks alone."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from app.inference import catalog
from app.settings import Settings
from benchmarks.serving import networks_per_second


def main(data: Path, seconds: float) -> None:
    loaded = catalog.load(Settings())
    limit = networks_per_second([loaded.get(), loaded.screen], seconds / 2)
    table = data / "slices.csv"
    for source in ("--source abide", ""):
        with TemporaryDirectory() as out:
            options = f"--model locus --split val {source} --out {out}".split()
            command = [sys.executable, "-m", "training.evaluate", *options, f"--data={table}"]
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            took = time.perf_counter() - started
            count = json.loads(Path(out, "report.json").read_text())["val"]["count"]
        print(f"{count} images: {took:.1f} s; the networks alone {count / limit:.1f} s")
