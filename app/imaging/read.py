"""Turns the files of one exam into series of slices."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pydicom
from PIL import Image

from app.errors import NotBrainMR, Unreadable, UnsupportedFormat
from app.imaging.files import File, Limits
from app.imaging.model import Exam, Series, Slice


@contextmanager
def read_exam(files: Sequence[File], limits: Limits) -> Iterator[Exam]:
    """Read the headers and sort the slices, or raise a `Refusal`. Decode inside the block."""
    pictures: list[Series] = []
    stacks: dict[str, list[Slice]] = {}
    study_uid = None
    for data in _unpacked(files):
        if not data:
            raise Unreadable("The file is empty. Send it again.")
        if data.startswith((b"\x89PNG", b"\xff\xd8", b"II*", b"MM\0*")):
            try:
                pixels = np.asarray(Image.open(io.BytesIO(data)).convert("F"))
            except OSError:
                raise Unreadable("The picture is truncated or corrupt. Send it again.") from None
            pictures.append(Series((Slice(pixels.copy),)))
        elif data[128:132] == b"DICM":
            header = pydicom.dcmread(io.BytesIO(data))
            if header.get("Modality") != "MR" or "PixelData" not in header:
                raise NotBrainMR("This is not an MR image. Send brain MR.")
            study_uid = str(header.StudyInstanceUID)
            cosines = header.get("ImageOrientationPatient", [1, 0, 0, 0, 1, 0])
            normal = np.cross(cosines[:3], cosines[3:])
            stacks.setdefault(str(header.SeriesInstanceUID), []).append(
                Slice(
                    partial(header.pixel_array.astype, np.float32),
                    str(header.SOPInstanceUID),
                    position_mm=float(normal @ header.get("ImagePositionPatient", [0, 0, 0])),
                    pixel_mm=float(header.get("PixelSpacing", [1])[0]),
                    header=partial(pydicom.Dataset, header),
                )
            )
        else:
            raise UnsupportedFormat("Send DICOM, PNG, JPEG or TIFF, or a zip of them.")
    series = [
        Series(tuple(sorted(found, key=lambda s: s.position_mm or 0)), uid, files=len(found))
        for uid, found in stacks.items()
    ]
    yield Exam((*series, *pictures), study_uid=study_uid)


def _unpacked(files: Sequence[File]) -> Iterator[bytes]:
    for file in files:
        data = file.read(0, file.size)
        if data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            yield from map(archive.read, archive.infolist())
        else:
            yield data
