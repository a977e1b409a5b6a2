"""Runs the speed benchmarks. Nothing else should be using the machine."""

import argparse
import importlib
import os
from pathlib import Path

PARTS = ("serving", "growth", "start", "routes", "bridge", "evaluation", "cost", "learning")
DATA = Path(os.environ.get("BRAINSLICE_TEST_DATA", Path(__file__).parents[2] / "shared/data"))

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", action="append", choices=PARTS)
parser.add_argument("--seconds", type=float, default=4, help="for each measurement")
options = parser.parse_args()
if not DATA.is_dir():
    parser.error("The benchmarks need real scans. Point BRAINSLICE_TEST_DATA at them.")
for name in options.only or PARTS:
    part = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}", flush=True)
    part.main(DATA.resolve(), options.seconds)
