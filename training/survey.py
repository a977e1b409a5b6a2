"""Opens every listed file once, to hash it and to learn its patient and its slices."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from app.errors import Refusal
from app.imaging.files import File, Limits
from app.imaging.read import read_exam
from training.errors import DataError
from training.samples import Sample
from training.terminal import note


def survey(samples: Sequence[Sample]) -> tuple[list[Sample], list[str]]:
    """A sample for each slice, and a line for each file that cannot be used."""
    found, problems = [], []
    for sample in tqdm(samples, "Reading", unit="file", mininterval=2):
        try:
            found += _slices(sample)
        except (Refusal, OSError) as error:
            problems.append(problem(sample, error))
    return found, problems


def readable(listed: Sequence[Sample]) -> list[Sample]:
    """A sample for each slice that can be read. The other files are reported."""
    samples, problems = survey(listed)
    if problems:
        note(f"Unreadable, so left out ({len(problems)}):", problems)
    if not samples:
        raise DataError("None of the listed files is a readable scan.")
    return samples


def problem(sample: Sample, cause: Exception | str) -> str:
    return f"{sample.path}: {cause}"


def _slices(sample: Sample) -> list[Sample]:
    content = sample.path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    with read_exam([File.from_bytes(content)], Limits()) as exam:
        header = exam.series[0].slices[0].header
        patient: object = ""
        if header:
            attributes = header()
            patient = attributes.get("PatientID") or attributes.get("PatientName") or exam.study_uid
        sequences = [series.sequence or "" for series in exam.series for _ in series.slices]
        return [
            replace(
                sample,
                index=index,
                sha256=sha256,
                patient=str(patient or ""),
                study_uid=exam.study_uid or "",
                sequence=sample.sequence or sequence,
            )
            for index, sequence in enumerate(sequences)
        ]
