"""The default model's verdicts on the series of stacks.csv, each patient wrapped as a DICOM study.

python -m benchmarks.exams FOLDER_OF_TEST_DATA SPLIT
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

from app import pipeline
from app.imaging.files import Limits
from app.imaging.read import read_exam
from app.inference import catalog
from app.inference.workers import Workers
from app.settings import Settings
from tests import dicoms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", choices=("val", "test"))
    options = parser.parse_args()
    data, loaded, workers = options.data, catalog.load(Settings()), Workers()

    def rows(table: str) -> list[dict[str, str]]:
        every = csv.DictReader((data / table).read_text().splitlines())
        return [row for row in every if row["split"] == options.split]

    outlined = {row["path"] for row in rows("slices.csv") if row["mask"]}
    patients: dict[tuple[str, str], list[dict[str, str]]] = {}
    for row in rows("stacks.csv"):
        patients.setdefault((row["group"], row["label"]), []).append(row)

    counts: Counter[str] = Counter()
    for (_, label), stacks in patients.items():
        datasets, on_outline = [], set()
        for row in stacks:
            datasets += (series := dicoms.stack(data, row))
            numbers = {
                int(Path(path).stem.rpartition("_")[2])
                for path in outlined
                if Path(path).match(row["files"])
            }
            on_outline |= {one.SOPInstanceUID for one in series if one.InstanceNumber in numbers}
        with read_exam(dicoms.files(datasets), Limits()) as exam:
            result = pipeline.classify(exam, loaded.get(), loaded.screen, workers).result
        counts[f"{label} patients: {result.finding}"] += 1
        counts.update(f"{label} series: {one.reason or one.finding}" for one in result.series)
        if result.finding == "positive":
            key = result.series[result.key_series]
            inside = key.slices[key.key_slice].instance_uid in on_outline
            counts[f"key slice {'with' if inside else 'without'} an outline"] += 1
    for name, count in sorted(counts.items()):
        print(f"{count:4} {name}")


if __name__ == "__main__":
    main()
