"""What every result object shares: its source's patient and study, and a series of its own."""

import hashlib
import uuid
from io import BytesIO
from typing import Any

from pydicom import Dataset
from pydicom.config import RAISE
from pydicom.datadict import dictionary_VR
from pydicom.uid import MRImageStorage
from pydicom.valuerep import validate_value

from app import __version__
from app.pacs import MANUFACTURER

_TEXT = {"SH", "LO", "ST", "UC", "UT"}
# A PACS matches on these, so they are copied as they stand, valid or not.
_IDENTIFYING = (
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "PatientSex",
    "AccessionNumber",
    "IssuerOfAccessionNumberSequence",
    "StudyID",
    "StudyDescription",
    "ReferringPhysicianName",
)
_DESCRIPTIVE = (
    "PatientBirthDate",
    "PatientAge",
    "PatientSize",
    "PatientWeight",
    "StudyDate",
    "StudyTime",
)


def derived_uid(*parts: str) -> str:
    """A UID that is the same whenever its parts are."""
    digest = hashlib.sha256("/".join([MANUFACTURER, *parts]).encode()).digest()
    return f"2.25.{uuid.UUID(bytes=digest[:16], version=5).int}"


def identity(kind: str, result_id: str, series_number: int) -> dict[str, Any]:
    """The arguments that name an object and its maker, for highdicom's constructors."""
    return {
        "sop_instance_uid": derived_uid(result_id, kind),
        "series_instance_uid": derived_uid(result_id, kind, "series"),
        "series_number": series_number,
        "series_description": f"brainslice {kind} (research use)",
        "instance_number": 1,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": __version__,
    }


def anonymous(source: Dataset) -> Dataset:
    """The source's UIDs with a blank patient and study.

    highdicom's constructors reject values that scanners really write, such as sex `U`, and quote
    names in their warnings. They get this stand-in, and `file_with` adds the real values.
    """
    blank = Dataset()
    blank.PatientName = blank.PatientID = blank.PatientBirthDate = blank.PatientSex = None
    blank.AccessionNumber = blank.StudyID = blank.StudyDate = blank.StudyTime = None
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        blank[keyword] = source[keyword]
    blank.SOPClassUID = MRImageStorage
    return blank


def file_with(source: Dataset, result: Dataset) -> bytes:
    """Encodes `result` with the patient and study of `source`."""
    # A PACS may compare names byte by byte, so the source's character set stays where it can.
    if not all(str(each.value).isascii() for each in result.iterall() if each.VR in _TEXT):
        result.SpecificCharacterSet = "ISO_IR 192"
    elif source.get("SpecificCharacterSet"):
        result.SpecificCharacterSet = source.SpecificCharacterSet

    for keyword in _IDENTIFYING:
        if source.get(keyword):
            result[keyword] = source[keyword]
    for keyword in _DESCRIPTIVE:
        if value := _well_formed(source, keyword):
            setattr(result, keyword, value)

    encoded = BytesIO()
    result.save_as(encoded, enforce_file_format=True)
    return encoded.getvalue()


def _well_formed(source: Dataset, keyword: str) -> str | None:
    """The attribute's value, unless it would make the result invalid."""
    vr = dictionary_VR(keyword)
    try:
        value = str(source.get(keyword) or "")
        # Old scanners write 1996.06.11 and 12:30:00.
        value = value.replace({"DA": ".", "TM": ":"}.get(vr, ""), "")
        validate_value(vr, value, RAISE)
    except ValueError:
        return None
    return value
