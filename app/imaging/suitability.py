"""Tells from its header alone whether a DICOM object is worth scoring."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from app.errors import NotBrainMR, UnsuitableSeries
from app.imaging.attributes import MR_IMAGES, STORAGE, Attributes, frames_of
from app.imaging.model import Skipped

if TYPE_CHECKING:
    from pydicom import Dataset

NOT_MR = "not MR"
NO_IMAGE = "no image"
OWN_RESULT = "brainslice's own result"

_MR_SPECTROSCOPY, _SECONDARY_CAPTURE = STORAGE + "4.2", STORAGE + "7"

# For each kind of series: the values of ImageType, and the words of a description, that mark it.
_KINDS = {
    "localizer": (
        "LOCALIZER,SCOUT,SURVEY",
        r"locali[sz]\w*|loc|scout|survey|aa ?head\w*|(3|three|tri)[- ]?pl(anes?)?(?!.*t[12])"
        r"|smart ?brain|rep[ée]rage|centratura|calibration|asset ?cal|ref ?scan|定位\w*|位置決め",
    ),
    "diffusion": (
        "DIFFUSION,ADC,EADC,FA,TRACEW,TENSOR,ISOTROPIC",
        r"[ds]?dwi|dti|dki|diff|dif+us\w*|[de]?adc|tracew?|tensor|col ?fa|b ?1000|弥散|拡散\w*",
    ),
    "perfusion": (
        "PERFUSION,ASL,CBF,CBV,RCBF,RCBV,RELCBF,RELCBV,MTT,TTP",
        r"perf|perfus\w*|pwi|(p|pc|c)?asl|dsc|dce|(r|rel)?cb[fv]|mtt|ttp",
    ),
    "functional": ("FMRI,BOLD,MOSAIC", r"(rs)?fmri|bold"),
    "susceptibility-weighted": (
        "SWI,SW_M_FFE,SW_P_FFE,QSM",
        r"swip?|e?swan|ven ?bold|suscept\w*|qsm",
    ),
    "angiography": (
        "ANGIO,ANGIO_TIME,FLOW_ENCODED,VELOCITY,M_PCA",
        r"tof|(ce)?mra|mrv|angio\w*|venogra\w*|pca|twist|tricks",
    ),
    "projection": ("PROJECTION IMAGE,MIP,MINIP,MNIP,MIN IP,MAXIMUM,MINIMUM,VRT", r"mip|min ?ip"),
    "phase or parameter map": (
        "P,PHASE,PHASE MAP,I,IMAGINARY,MAP,T1 MAP,T2 MAP,T1_MAP,T2_MAP,T2_STAR MAP,FIELD_MAP",
        r"(field|b[01]|t[12]\*?) ?map\w*|fmap|pha images",
    ),
    "subtraction": ("SUB,SUBTRACTION", r"subtract\w*"),
    "screen capture": ("SCREEN SAVE,SCREENSHOT", r"screen ?(save|shot)"),
}
# "T1 post perfusion" says when the series was taken, and not what it is.
_WORD = r"(?<!post )(?<!post-)(?<!after )(?<!pre )(?<![a-z])(?:{})(?![a-z])"


def unsuitable(dataset: "Dataset") -> Skipped | None:
    """Why no frame of this object would be scored, or None. Its pixels need not be loaded."""
    frames = frames_of(dataset)
    reasons = [why_unsuitable(frame) for frame in frames]
    return reasons[0] if all(reasons) else None


def why_unsuitable(frame: Attributes) -> Skipped | None:
    if detail := _not_an_mr_image(frame):
        return Skipped(NotBrainMR.code, detail, frame.uid("SeriesInstanceUID"))
    if detail := _kind(frame):
        return Skipped(UnsuitableSeries.code, detail, frame.uid("SeriesInstanceUID"))
    return None


def _not_an_mr_image(frame: Attributes) -> str | None:
    if frame["Manufacturer"].lower() == "brainslice" and frame["SOPClassUID"] not in MR_IMAGES:
        return OWN_RESULT
    if "Rows" not in frame or frame["SOPClassUID"] == _MR_SPECTROSCOPY:
        return NO_IMAGE
    return None if may_be_mr(frame) else NOT_MR


def may_be_mr(frame: Attributes) -> bool:
    """A header that says nothing either way leaves it to the pixels."""
    if frame["Modality"]:
        return frame["Modality"].upper() in ("MR", "MRI")
    return frame["SOPClassUID"] in ("", _SECONDARY_CAPTURE, *MR_IMAGES)


def _kind(frame: Attributes) -> str | None:
    marks = (*frame.image_type()[2:], frame["AcquisitionContrast"], frame["ComplexImageComponent"])
    colour = frame["PhotometricInterpretation"] not in ("", "MONOCHROME1", "MONOCHROME2")
    if colour or frame.integer("SamplesPerPixel") > 1:
        return "colour map"
    if kind := _named_kind(marks, frame.description()):
        return kind
    if (frame.number("DiffusionBValue") or 0) > 50:
        return "diffusion"
    if "EP" in frame["ScanningSequence"].split("\\") or frame["EchoPlanarPulseSequence"] == "YES":
        return "echo-planar"
    return None


@lru_cache(maxsize=256)
def _named_kind(marks: tuple[str, ...], description: str) -> str | None:
    for kind, (image_types, _) in _KINDS.items():
        if set(marks) & set(image_types.split(",")):
            return kind
    for kind, (_, words) in _KINDS.items():
        if re.search(_WORD.format(words), description):
            return kind
    return None
