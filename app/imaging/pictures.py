"""PNG, JPEG and TIFF, as grey slices. Only their headers are read in this process."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from app.errors import Refusal, TooLarge, Unreadable
from app.imaging import decoders, tiff
from app.imaging.allowance import Allowance
from app.imaging.files import File, Stream
from app.imaging.model import Pixels, Series, Slice

SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_METADATA_BYTES = 16 * 2**20
_MOST_JPEG_SCANS = 500  # each costs a pass over the whole picture
_CORRUPT = "A picture is truncated or corrupt. Save it again."

warnings.filterwarnings("ignore", module="PIL")  # it remarks on metadata that is never used here


def read_picture(file: File, allowance: Allowance) -> tuple[Series, int]:
    """A series with a slice for each page, and the first page's shorter side. Decodes nothing."""
    with _refusing():
        first = _open(file)
        pixel_count, is_tiff = first.width * first.height, isinstance(first, TiffImageFile)
        if not (is_tiff and tiff.has_more_pages(first)):
            # The further frames of a PNG or JPEG are animation or previews.
            _count(first, allowance)
            decode = partial(_decode, file, pixel_count, bool(first.info.get("progressive")))
            if is_tiff and file.size > _most_bytes(pixel_count):  # it may hold layers
                decode = partial(_decode_page, file)
            return Series((Slice(decode),)), min(first.size)
        slices = []
        for number, (page, image) in enumerate(tiff.pages(file, _open), 1):
            _count(image, allowance)
            if number == 1 or not tiff.is_thumbnail(image):
                slices.append(Slice(partial(_decode_page, page), frame=number))
    return Series(tuple(slices)), min(first.size)


def _open(file: File) -> Image.Image:
    stream = io.BufferedReader(Stream(file, _METADATA_BYTES))
    return Image.open(stream, formats=("PNG", "JPEG", "TIFF"))


def _count(image: Image.Image, allowance: Allowance) -> None:
    depth = {"I": 4, "F": 4, "I;16": 2, "I;16B": 2}.get(image.mode, len(image.getbands()))
    allowance.add_frames(1, image.width * image.height, depth)


def _most_bytes(pixel_count: int) -> int:
    return _METADATA_BYTES + 16 * pixel_count


def _check_size(size: int, pixel_count: int) -> None:
    if size > _most_bytes(pixel_count):
        raise TooLarge("A picture's file is far larger than its pixels. Save it again.")


def _decode(file: File, pixel_count: int, progressive: bool) -> Pixels:
    _check_size(file.size, pixel_count)
    data = file.exactly(0, file.size)
    if progressive and data.count(b"\xff\xda") > _MOST_JPEG_SCANS:
        raise Unreadable(_CORRUPT)
    return decoders.picture(data, pixel_count)


def _decode_page(page: File) -> Pixels:
    with _refusing():
        image = _open(page)
        _check_size(tiff.packed_size(image), pixel_count := image.width * image.height)
        data = tiff.alone(page, image)
    return decoders.picture(data, pixel_count)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise TooLarge("A picture has too many pixels. Send a smaller one.") from None
    except Exception:  # Pillow raises many kinds
        raise Unreadable(_CORRUPT) from None
