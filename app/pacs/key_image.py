"""The key slice as a Secondary Capture with the verdict on it, for viewers that hide reports."""

import textwrap

import numpy as np
from highdicom.sc import SCImage
from PIL import Image, ImageDraw, ImageFont, ImageOps
from pydicom import Dataset

from app.inference.manifest import Manifest
from app.inference.result import Result
from app.pacs import wording
from app.pacs.filing import file_with, identity

_SERIES_NUMBER = 9902
_SIDE = 512
_MARGIN = 10
_ORIENTATIONS = {"axial": ["L", "P"], "coronal": ["L", "F"], "sagittal": ["P", "F"]}


def key_image(result: Result, manifest: Manifest, source: Dataset, picture: Image.Image) -> bytes:
    """`picture` is the key slice in the usual view of its plane, and `source` is its header."""
    conclusion = wording.conclusion(result, manifest)
    footnote = f"{result.model.name} {result.model.version}. {wording.RESEARCH_USE}"
    image = SCImage(
        np.asarray(_captioned(picture, conclusion, footnote)),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "P"),
        study_instance_uid=source.StudyInstanceUID,
        **identity("key image", result.id, _SERIES_NUMBER),
    )
    plane = result.series[result.key_series].plane
    image.PatientOrientation = _ORIENTATIONS[plane] if plane else []
    image.ConversionType = "WSD"
    image.BodyPartExamined = "BRAIN"
    image.ImageComments = f"{conclusion} {footnote}"
    return file_with(source, image)


def _captioned(picture: Image.Image, conclusion: str, footnote: str) -> Image.Image:
    """The words go in a band under the slice, where they cover no anatomy."""
    lines = [(line, 20, "yellow") for line in textwrap.wrap(conclusion, 46)]
    lines += [(line, 14, "white") for line in textwrap.wrap(footnote, 68)]
    band = sum(size + 6 for _, size, _ in lines) + 2 * _MARGIN
    canvas = Image.new("RGB", (_SIDE, _SIDE + band))
    canvas.paste(ImageOps.pad(picture.convert("RGB"), (_SIDE, _SIDE)))
    draw, top = ImageDraw.Draw(canvas), _SIDE + _MARGIN
    for line, size, colour in lines:
        draw.text((_MARGIN, top), line, colour, ImageFont.load_default(size))
        top += size + 6
    return canvas
