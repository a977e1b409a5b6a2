"""The DICOM attributes that brainslice reads, held as text whatever their encoding."""

import logging
import math
import re
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydicom import Dataset

# pydicom quotes the values that it dislikes, and those may be a patient's name.
logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module="pydicom")

TEXT = {
    0x0002_0010: "TransferSyntaxUID",
    0x0008_0005: "SpecificCharacterSet",
    0x0008_0008: "ImageType",
    0x0008_0016: "SOPClassUID",
    0x0008_0018: "SOPInstanceUID",
    0x0008_0020: "StudyDate",
    0x0008_0060: "Modality",
    0x0008_0070: "Manufacturer",
    0x0008_103E: "SeriesDescription",
    0x0008_9007: "FrameType",
    0x0008_9208: "ComplexImageComponent",
    0x0008_9209: "AcquisitionContrast",
    0x0010_0020: "PatientID",
    0x0010_0030: "PatientBirthDate",
    0x0010_1010: "PatientAge",
    0x0018_0010: "ContrastBolusAgent",
    0x0018_0020: "ScanningSequence",
    0x0018_0080: "RepetitionTime",
    0x0018_0081: "EchoTime",
    0x0018_0082: "InversionTime",
    0x0018_0086: "EchoNumbers",
    0x0018_0088: "SpacingBetweenSlices",
    0x0018_1030: "ProtocolName",
    0x0018_1041: "ContrastBolusVolume",
    0x0018_1314: "FlipAngle",
    0x0018_9008: "EchoPulseSequence",
    0x0018_9018: "EchoPlanarPulseSequence",
    0x0018_9342: "ContrastBolusAgentAdministered",
    0x0020_000D: "StudyInstanceUID",
    0x0020_000E: "SeriesInstanceUID",
    0x0020_0011: "SeriesNumber",
    0x0020_0012: "AcquisitionNumber",
    0x0020_0013: "InstanceNumber",
    0x0020_0032: "ImagePositionPatient",
    0x0020_0037: "ImageOrientationPatient",
    0x0020_0052: "FrameOfReferenceUID",
    0x0020_0100: "TemporalPositionIdentifier",
    0x0020_1041: "SliceLocation",
    0x0028_0004: "PhotometricInterpretation",
    0x0028_0008: "NumberOfFrames",
    0x0028_0030: "PixelSpacing",
    0x0028_0034: "PixelAspectRatio",
    0x0028_1050: "WindowCenter",
    0x0028_1051: "WindowWidth",
    0x0028_1052: "RescaleIntercept",
    0x0028_1053: "RescaleSlope",
}

BINARY = {
    0x0018_9079: ("InversionTimes", "d"),
    0x0018_9082: ("EffectiveEchoTime", "d"),
    0x0018_9087: ("DiffusionBValue", "d"),
    0x0020_9128: ("TemporalPositionIndex", "I"),
    0x0028_0002: ("SamplesPerPixel", "H"),
    0x0028_0010: ("Rows", "H"),
    0x0028_0011: ("Columns", "H"),
    0x0028_0100: ("BitsAllocated", "H"),
    0x0028_0101: ("BitsStored", "H"),
    0x0028_0103: ("PixelRepresentation", "H"),
    0x0028_0120: ("PixelPaddingValue", "H"),
    0x0028_0121: ("PixelPaddingRangeLimit", "H"),
}
"""With the `struct` code of each."""

FUNCTIONAL_GROUPS = {
    0x0018_9112: "MRTimingAndRelatedParametersSequence",
    0x0018_9114: "MREchoSequence",
    0x0018_9115: "MRModifierSequence",
    0x0018_9117: "MRDiffusionSequence",
    0x0018_9226: "MRImageFrameTypeSequence",
    0x0018_9341: "ContrastBolusUsageSequence",
    0x0020_9111: "FrameContentSequence",
    0x0020_9113: "PlanePositionSequence",
    0x0020_9116: "PlaneOrientationSequence",
    0x0020_9170: "UnassignedSharedConvertedAttributesSequence",
    0x0020_9171: "UnassignedPerFrameConvertedAttributesSequence",
    0x0028_9110: "PixelMeasuresSequence",
    0x0028_9132: "FrameVOILUTSequence",
    0x0028_9145: "PixelValueTransformationSequence",
    0x5200_9229: "SharedFunctionalGroupsSequence",
}
"""Sequences whose attributes count as their parent's, so that a frame reads like a plain file."""

PER_FRAME_GROUPS = 0x5200_9230

STORAGE = "1.2.840.10008.5.1.4.1.1."
MR_IMAGES = frozenset(STORAGE + suffix for suffix in ("4", "4.1", "4.3", "4.4"))

_UID = re.compile(r"(?=.{3,64}$)[0-9]+(\.[0-9]+)+")


class Attributes(dict[str, str]):
    """Values by keyword. One that is absent is "", and one that is malformed is no number."""

    __slots__ = ()

    def __missing__(self, keyword: str) -> str:
        return ""

    def numbers(self, keyword: str, count: int) -> tuple[float, ...] | None:
        """The first `count` values, if all are numbers of a believable size."""
        if keyword not in self:
            return None
        try:
            values = tuple(map(float, self[keyword].replace(",", ".").split("\\")[:count]))
        except ValueError:
            return None
        return values if len(values) == count and math.hypot(*values) < 1e12 else None

    def number(self, *keywords: str) -> float | None:
        """The first value of the first of these attributes that has one."""
        for keyword in keywords:
            if values := self.numbers(keyword, 1):
                return values[0]
        return None

    def integer(self, keyword: str, default: int = 0) -> int:
        return int(self.number(keyword) or default)

    def uid(self, keyword: str) -> str | None:
        """Only a well-formed UID may reach a result: anything else could be a name."""
        return self[keyword] if _UID.fullmatch(self[keyword]) else None

    def image_type(self) -> list[str]:
        return [
            part.strip() for part in (self["FrameType"] or self["ImageType"]).upper().split("\\")
        ]

    def description(self) -> str:
        """In lower case, with spaces for underscores.

        Some vendors give every series the exam's protocol name, so that is only a stand-in.
        """
        text = self["SeriesDescription"] or self["ProtocolName"]
        if self["SpecificCharacterSet"] and (not text.isascii() or "\x1b" in text):
            from pydicom.charset import convert_encodings, decode_bytes

            try:
                encodings = convert_encodings(self["SpecificCharacterSet"].split("\\"))
                text = decode_bytes(text.encode("latin-1"), encodings, set())
            except (LookupError, ValueError):
                return ""
        return text.lower().replace("_", " ")


def frames_of(dataset: "Dataset") -> list[Attributes]:
    """The attributes of each frame of a pydicom dataset."""
    shared = _flatten(dataset, Attributes())
    shared.pop("SpecificCharacterSet", None)  # pydicom has decoded the text already
    groups = dataset[PER_FRAME_GROUPS].value if PER_FRAME_GROUPS in dataset else ()
    return [_flatten(group, Attributes(shared)) for group in groups] or [shared]


def _flatten(dataset: "Dataset", into: Attributes) -> Attributes:
    for tag in sorted(dataset.keys() & {*TEXT, *BINARY, *FUNCTIONAL_GROUPS}):
        try:
            element = dataset[tag]
        except Exception:  # pydicom raises many kinds for a malformed value, which counts as absent
            continue
        if element.VR == "SQ":
            for item in element.value:
                _flatten(item, into)
        elif element.VM:
            values = element.value if element.VM > 1 else [element.value]
            into[element.keyword] = "\\".join(map(str, values)).strip()
    return into
