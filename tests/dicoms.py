"""Builds DICOM files and series from arrays.

Attributes go by their DICOM keywords, and None removes one. Every file belongs to the same study
and patient unless it is told otherwise.
"""

import io
import re
import zipfile
from copy import deepcopy

import numpy as np
from PIL import Image
from pydicom import Dataset, dcmwrite
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)

from app.imaging.files import File

STUDY_UID = "2.25.1001"
ORIENTATIONS = {
    "axial": (1, 0, 0, 0, 1, 0),
    "coronal": (1, 0, 0, 0, 0, -1),
    "sagittal": (0, 1, 0, 0, 0, -1),
}
DESCRIPTIONS = {"t1": "T1", "t1c": "T1 post contrast", "t2": "T2", "flair": "FLAIR", "pd": "PD"}


def dataset(pixels, **attributes):
    """One axial MR image. 16-bit integers are stored as they are, and floats scaled to 0-4000."""
    pixels = np.asarray(pixels)
    stored = _stored(pixels, pixels.max())
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    defaults = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": MRImageStorage,
        "SOPInstanceUID": generate_uid(None),
        "StudyInstanceUID": STUDY_UID,
        "SeriesInstanceUID": generate_uid(None),
        "FrameOfReferenceUID": "2.25.1002",
        "Modality": "MR",
        "Manufacturer": "",
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
        "PatientName": "Test^Patient",
        "PatientID": "TEST-1",
        "PatientBirthDate": "19700101",
        "PatientSex": "O",
        "StudyDate": "20240101",
        "StudyTime": "120000",
        "StudyID": "1",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "ImageOrientationPatient": list(ORIENTATIONS["axial"]),
        "ImagePositionPatient": [0, 0, 0],
        "PixelSpacing": [1, 1],
        "SliceThickness": 5,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "Rows": stored.shape[0],
        "Columns": stored.shape[1],
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(stored.dtype == np.int16),
    }
    image.update(
        {key: value for key, value in (defaults | attributes).items() if value is not None}
    )
    image.add_new("PixelData", "OW", stored.tobytes())
    return image


def series(slices, *, plane="axial", pixel_mm=1.0, step_mm=5.0, positions_mm=None, **attributes):
    """One dataset for each slice, `step_mm` apart along the normal, or at `positions_mm`."""
    if positions_mm is None:
        positions_mm = [index * step_mm for index in range(len(slices))]
    orientation = ORIENTATIONS[plane]
    normal = np.cross(orientation[:3], orientation[3:])
    peak = max(np.max(pixels) for pixels in slices)
    shared = {
        "SeriesInstanceUID": generate_uid(None),
        "ImageOrientationPatient": list(orientation),
        "PixelSpacing": [pixel_mm, pixel_mm],
        "SliceThickness": step_mm,
    }
    datasets = []
    for number, (pixels, position_mm) in enumerate(zip(slices, positions_mm, strict=True), 1):
        own = {
            "InstanceNumber": number,
            "ImagePositionPatient": [round(float(x), 4) for x in normal * position_mm],
        }
        datasets.append(dataset(_stored(np.asarray(pixels), peak), **(shared | own | attributes)))
    return datasets


def stack(data, row, **attributes):
    """A row of the test data's stacks.csv as a series. InstanceNumber is the file's number."""
    paths = {int(re.findall(r"\d+", path.stem)[-1]): path for path in data.glob(row["files"])}
    numbers = sorted(paths)
    datasets = series(
        [np.asarray(Image.open(paths[number]).convert("L")) for number in numbers],
        plane=row["plane"],
        pixel_mm=float(row["pixel_mm"]),
        step_mm=float(row["mm_per_index"]),
        positions_mm=[number * float(row["mm_per_index"]) for number in numbers],
        **({"SeriesDescription": DESCRIPTIONS[row["sequence"]]} | attributes),
    )
    for image, number in zip(datasets, numbers, strict=True):
        image.InstanceNumber = number
    return datasets


def enhanced(datasets):
    """A series as one Enhanced MR object, with its geometry and rescale in functional groups."""
    groups = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }

    def item(source, keywords):
        made = Dataset()
        made.update({keyword: source[keyword].value for keyword in keywords if keyword in source})
        return made

    def functional_groups(source, names):
        made = Dataset()
        made.update({name: [item(source, groups[name])] for name in names})
        return made

    shared = ["PixelMeasuresSequence"]
    image = deepcopy(datasets[0])
    image.SOPClassUID = EnhancedMRImageStorage
    image.NumberOfFrames = len(datasets)
    image.SharedFunctionalGroupsSequence = [functional_groups(image, shared)]
    image.PerFrameFunctionalGroupsSequence = [
        functional_groups(frame, groups.keys() - shared) for frame in datasets
    ]
    for keywords in groups.values():
        for keyword in keywords:
            image.pop(keyword, None)
    image.PixelData = b"".join(frame.PixelData for frame in datasets)
    return image


def encode(image):
    """The bytes of a dataset's file."""
    stream = io.BytesIO()
    dcmwrite(stream, image, enforce_file_format=True)
    return stream.getvalue()


def dicom(pixels, **attributes):
    return encode(dataset(pixels, **attributes))


def files(items):
    """Datasets or bytes, ready for read_exam."""
    return [File.from_bytes(_bytes(item)) for item in items]


def write(datasets, folder):
    """Saves each dataset in the folder, and returns the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{image.SOPInstanceUID}.dcm" for image in datasets]
    for path, image in zip(paths, datasets, strict=True):
        path.write_bytes(encode(image))
    return paths


def zipped(items, compression=zipfile.ZIP_DEFLATED):
    """A zip of datasets or bytes, from a list or from a dict by member name."""
    if not isinstance(items, dict):
        items = {f"{index}.dcm": item for index, item in enumerate(items)}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression, compresslevel=1) as archive:
        for name, item in items.items():
            archive.writestr(name, _bytes(item))
    return stream.getvalue()


def _bytes(item):
    return item if isinstance(item, bytes) else encode(item)


def _stored(pixels, peak):
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels.clip(0) * (4000 / (peak or 1)))
    return pixels if pixels.dtype == np.int16 else pixels.astype(np.uint16)
