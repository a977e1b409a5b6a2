"""What slabs save and what they change, on thin series with and without a tumour.

python -m benchmarks.slabs FOLDER_OF_TEST_DATA SPLIT
"""

import argparse
import copy
import csv
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from app import pipeline
from app.errors import NotBrainMR
from app.imaging.files import File, Limits, files_under
from app.imaging.read import read_exam
from app.inference import catalog
from app.inference.workers import Workers
from app.settings import Settings
from tests import dicoms

_FEWEST_SLICES = 20  # to reslice


def thin_series(data: Path, split: str) -> Iterator[tuple[str, list[File]]]:
    """No thin series here has a tumour, so thick axial ones are resliced as coronal."""
    for path in sorted((data / "dicom/healthy").iterdir()):
        yield "no_tumor", files_under(path)
    for row in csv.DictReader((data / "stacks.csv").read_text().splitlines()):
        series = dicoms.stack(data, row) if row["split"] == split else []
        if series and row["label"] == "no_tumor":
            yield "no_tumor", dicoms.files(series)
        elif len(series) >= _FEWEST_SLICES:
            volume = np.array([one.pixel_array for one in series])[::-1].transpose(1, 0, 2)
            side_mm, step_mm = float(row["pixel_mm"]), float(row["mm_per_index"])
            coronal = dicoms.series(
                list(volume), plane="coronal", step_mm=side_mm, PixelSpacing=[step_mm, side_mm]
            )
            yield row["label"], dicoms.files(coronal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", choices=("val", "test"))
    options = parser.parse_args()
    loaded, workers = catalog.load(Settings()), Workers()
    shipped, alone = loaded.get(), copy.copy(loaded.get())
    assert shipped.manifest.thresholds
    no_slabs = shipped.manifest.thresholds.model_copy(update={"slab": None})
    alone.manifest = shipped.manifest.model_copy(update={"thresholds": no_slabs})

    counts: Counter[str] = Counter()
    for label, files in thin_series(options.data, options.split):
        results, seconds = [], []
        with read_exam(files, Limits()) as exam:
            try:
                for model in (alone, shipped):
                    started = time.process_time()
                    results.append(pipeline.classify(exam, model, loaded.screen, workers).result)
                    seconds.append(time.process_time() - started)
            except NotBrainMR:
                counts[f"{label}: refused"] += 1
                continue
        counts[f"{label}: {results[0].finding} alone, {results[1].finding} in slabs"] += 1
        print(
            f"{label:10} {len(results[0].series[0].slices):4} slices;",
            "probability {:.3f} and {:.3f};".format(*(r.tumor_probability for r in results)),
            f"CPU time {seconds[1] / seconds[0]:.0%}",
        )
    for name, count in sorted(counts.items()):
        print(f"{count:4} {name}")


if __name__ == "__main__":
    main()
