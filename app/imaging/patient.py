"""Whose exam it is, as far as brainslice needs to know."""

import re
from collections.abc import Sequence

from app.errors import SeveralPatients, SeveralStudies
from app.imaging.attributes import Attributes

_ADULT_YEARS = 18
_UNITS_A_YEAR = {"": 1, "Y": 1, "M": 12, "W": 52, "D": 365}


def one_study(scored: Sequence[Attributes], left_out: Sequence[Attributes]) -> str | None:
    """The study's UID. Images that are left out count only if they claim the same study."""
    studies = {image["StudyInstanceUID"]: image for image in scored if image["StudyInstanceUID"]}
    if len(studies) > 1:
        raise SeveralStudies(f"The files are from {len(studies)} studies. Send each on its own.")
    images = [*scored, *(image for image in left_out if image["StudyInstanceUID"] in studies)]
    if len({image["PatientID"] for image in images} - {""}) > 1:
        raise SeveralPatients(
            "The study's files carry different patient IDs. Correct them, and send it again."
        )
    return next((image.uid("StudyInstanceUID") for image in studies.values()), None)


def is_child(image: Attributes) -> bool:
    """De-identifiers write an age of zero, or one dummy for both dates, so neither is believed."""
    age = re.fullmatch(r"([0-9]{1,3}) ?([YMWD]?)", image["PatientAge"].upper())
    if age and int(age[1]):
        return int(age[1]) < _ADULT_YEARS * _UNITS_A_YEAR[age[2]]
    born, scanned = _date(image["PatientBirthDate"]), _date(image["StudyDate"])
    return bool(born) and 0 < scanned - born < _ADULT_YEARS * 10_000


def _date(text: str) -> int:
    """As the number YYYYMMDD, or 0. Old files put dots between the parts."""
    digits = re.sub(r"[^0-9]", "", text)
    return int(digits) if len(digits) == 8 else 0
