"""Drawn studies that the toy models answer correctly."""

from pydicom.uid import generate_uid

from tests import dicoms
from tests.toys import head

NEGATIVE = "No glioma, meningioma or pituitary tumour detected."
POSITIVE = "Suspected meningioma."


def brain(tumor=False, **attributes):
    """A series that covers a head, in a new study of a new patient."""
    slices = [head(tumor and 14 <= index < 18, seed=index) for index in range(24)]
    study = generate_uid(None)
    defaults = {
        "StudyInstanceUID": study,
        "PatientID": f"P{study[:-13:-1]}",
        "SeriesDescription": dicoms.DESCRIPTIONS["t1c"],
    }
    return dicoms.series(slices, pixel_mm=1.6, **defaults | attributes)


def same_study(images):
    """The attributes that put another series beside `images`."""
    return {"StudyInstanceUID": images[0].StudyInstanceUID, "PatientID": images[0].PatientID}
