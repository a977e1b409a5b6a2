"""Labelled images and exams, each as the service would receive it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal, cast, get_args

from app.imaging.files import File, Limits
from app.imaging.model import Exam, Pixels, SequenceName, Series, Slice
from app.imaging.read import read_exam
from training.errors import DataError
from training.noise import with_noise
from training.samples import Sample, read_pixels


@dataclass(frozen=True)
class Case:
    """What gets one answer: a slice, or an exam."""

    samples: Sequence[Sample]
    label: str
    unit: Literal["image", "exam"] = "image"
    noise: float = 0.0

    @contextmanager
    def open(self) -> Iterator[Exam]:
        first = self.samples[0]
        if self.unit == "image":
            # As for an uploaded picture, the model is told the sequence only by a DICOM header.
            sequence = _sequence(first) if first.study_uid else None
            yield Exam((Series((Slice(partial(self.pixels, first)),), sequence=sequence),))
        elif first.stack:
            yield Exam(tuple(map(self._series, _by_stack(self.samples))))
        else:
            paths = dict.fromkeys(sample.path for sample in self.samples)
            with read_exam([File.from_path(path) for path in paths], Limits()) as exam:
                yield exam

    def pixels(self, sample: Sample) -> Pixels:
        pixels = read_pixels(sample)
        return with_noise(pixels, self.noise, sample) if self.noise else pixels

    def _series(self, samples: Sequence[Sample]) -> Series:
        slices = [
            Slice(partial(self.pixels, sample), position_mm=sample.stack.position_mm)
            for sample in samples
            if sample.stack
        ]
        return Series(tuple(slices), sequence=_sequence(samples[0]), files=len(slices))


def images(samples: Sequence[Sample], noise: float = 0.0) -> list[Case]:
    return [Case([sample], sample.label, noise=noise) for sample in samples]


def exams(samples: Sequence[Sample], tumor_free: str | None) -> list[Case]:
    """One case for each DICOM study, and for each group's series of pictures."""
    members: dict[str, list[Sample]] = {}
    for row, sample in enumerate(samples):
        key = sample.stack.exam if sample.stack else sample.study_uid
        members.setdefault(key or f"row {row}", []).append(sample)
    cases = []
    for exam in members.values():
        # Where slices are labelled one by one, an exam with any tumour is that tumour's.
        labels = {sample.label for sample in exam}
        if len(tumors := labels - {tumor_free}) > 1:
            raise DataError(
                f"The exam of {exam[0].path} has several labels: {', '.join(sorted(tumors))}. "
                "Give it one, or pass --by image."
            )
        cases.append(Case(exam, (tumors or labels).pop(), "exam"))
    return cases


def _by_stack(samples: Sequence[Sample]) -> list[list[Sample]]:
    stacks: dict[str, list[Sample]] = {}
    for sample in samples:
        stacks.setdefault(sample.stack.name if sample.stack else "", []).append(sample)
    return list(stacks.values())


def _sequence(sample: Sample) -> SequenceName | None:
    known = sample.sequence in get_args(SequenceName)
    return cast(SequenceName, sample.sequence) if known else None
