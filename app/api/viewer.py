"""What a viewer needs to show an exam. It travels with the result, since no pixels are kept."""

import base64
import io
import math

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from app.errors import NeedsDicom
from app.imaging.head import find_head, levels
from app.imaging.model import Pixels, Series
from app.inference.manifest import Manifest
from app.inference.model import Score
from app.inference.result import Result
from app.inference.workers import Workers
from app.pipeline import Outcome

_LARGEST_PX = 512
_PIXELS_PER_EXAM = 200 * _LARGEST_PX**2  # longer exams get smaller pictures
_COLD_BELOW = 0.02


class Heatmap(BaseModel):
    image: str = Field(description="A grey PNG data URL: tumour probability, from 0 to 255.")
    box: tuple[float, float, float, float] = Field(
        description="Where it lies: left, top, width and height, as shares of the slice."
    )


class SlicePicture(BaseModel):
    image: str = Field(description="A JPEG data URL.")
    heatmap: Heatmap | None = Field(description="Null if there is none, or nothing shows on it.")


class Viewer(BaseModel):
    series: list[list[SlicePicture]] = Field(description="Beside `series` and their `slices`.")
    has_heatmaps: bool = Field(description="Whether this model makes heat maps.")
    report: str | None = Field(description="The Structured Report as a data URL, for DICOM input.")


class Answer(Result):
    viewer: Viewer | None = Field(None, description="With `viewer=true`. It is never logged.")


def with_viewer(outcome: Outcome, manifest: Manifest, workers: Workers) -> Answer:
    """Call it while the exam is open."""
    scores = [score for scored in outcome.series for score in scored.scores]
    size_px = min(_LARGEST_PX, math.isqrt(_PIXELS_PER_EXAM // len(scores)))
    viewer = Viewer(
        series=[_pictures(outcome, n, size_px, workers) for n in range(len(outcome.series))],
        has_heatmaps=any(score and score.heatmap is not None for score in scores),
        report=_report(outcome, manifest),
    )
    return Answer(**dict(outcome.result), viewer=viewer)


def _pictures(outcome: Outcome, index: int, size_px: int, workers: Workers) -> list[SlicePicture]:
    scored, key_slice = outcome.series[index], outcome.result.series[index].key_slice
    [window] = workers.map(lambda series: _window(series, key_slice), [scored.series])
    sharp = key_slice if index == outcome.result.key_series else None

    def picture(number: int) -> SlicePicture:
        pixels = scored.series.slices[number].decode()
        image = _jpeg(pixels, window, _LARGEST_PX if number == sharp else size_px)
        return SlicePicture(image=image, heatmap=_heatmap(scored.scores[number]))

    return workers.map(picture, range(len(scored.scores)))


def _window(series: Series, key_slice: int) -> tuple[float, float]:
    """One for the whole series, so that it does not flicker and air stays black."""
    decoded = (series.slices[n].decode() for n in {key_slice, len(series.slices) // 2})
    darks, brights = zip(*(levels(find_head(p).of(p), 0.01, 0.999) for p in decoded), strict=True)
    return min(darks), max(brights)


def _jpeg(pixels: Pixels, window: tuple[float, float], size_px: int) -> str:
    dark, bright = window
    grey = (np.clip(pixels, dark, bright) - dark) * (255 / (bright - dark or 1))
    image = Image.fromarray(grey.astype(np.uint8))
    image.thumbnail((size_px, size_px), Image.Resampling.BILINEAR)
    return _data_url("image/jpeg", _encoded(image, "JPEG", quality=88))


def _heatmap(score: Score | None) -> Heatmap | None:
    if score is None or score.heatmap is None or score.heatmap.max() < _COLD_BELOW:
        return None
    image = Image.fromarray((255 * score.heatmap.clip(0, 1)).round().astype(np.uint8))
    (height, width), (left, top, right, bottom) = score.shape, score.head
    return Heatmap(
        image=_data_url("image/png", _encoded(image, "PNG")),
        box=(left / width, top / height, (right - left) / width, (bottom - top) / height),
    )


def _report(outcome: Outcome, manifest: Manifest) -> str | None:
    if outcome.result.study_uid is None:
        return None
    from app.pacs.results import report  # highdicom is slow to import

    try:
        return _data_url("application/dicom", report(outcome, manifest))
    except NeedsDicom:
        return None


def _encoded(image: Image.Image, format: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
