"""PNG, JPEG and TIFF, as grey slices."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin

from app.errors import Refusal, TooLarge, Unreadable
from app.imaging import decoders
from app.imaging.allowance import Allowance
from app.imaging.files import File, Stream
from app.imaging.model import Pixels, Series, Slice

SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_FORMATS = ("PNG", "JPEG", "TIFF")
_METADATA_BYTES = 16 * 2**20
_ENOUGH_PX = 1000  # a longer side of twice this is reduced while it is decoded
_MOST_JPEG_SCANS = 500
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

warnings.filterwarnings("ignore", module="PIL")  # it remarks on metadata that is never used here


def read_picture(file: File, allowance: Allowance) -> tuple[Series, int]:
    """A series with a slice for each page, and the first page's shorter side. Decodes nothing."""
    with _refusing():
        stream = _Buffered(file)
        image = Image.open(stream, formats=_FORMATS)
        side_px = min(image.size)
        pages = []
        for page in _pages(image, stream):
            depth = {"I": 4, "F": 4, "I;16": 2, "I;16B": 2}.get(image.mode, len(image.getbands()))
            allowance.add_frames(1, image.width * image.height, depth)
            if not (page and _tiff_tag(image, 254, 0) & 1):  # flagged as a thumbnail
                pages.append(page)
    if pages == [0]:
        return Series((Slice(partial(_decode_alone, file)),)), side_px
    book = _Book(image, stream)
    return Series(tuple(Slice(partial(book.decode, p), frame=p + 1) for p in pages)), side_px


class _Buffered(io.BufferedReader):
    def __init__(self, file: File) -> None:
        self._stream = Stream(file, _METADATA_BYTES)
        super().__init__(self._stream)
        # Pillow hands libtiff the whole of a compressed file, and asks again for each page.
        self.getvalue = cache(lambda: file.exactly(0, file.size))

    def allow(self, pixels: int = 0) -> None:
        self._stream.left = _METADATA_BYTES + 16 * pixels


class _Book:
    """A TIFF of several pages stays open, because opening it at a page walks all those before."""

    def __init__(self, image: Image.Image, stream: _Buffered) -> None:
        self._image, self._stream, self._lock = image, stream, threading.Lock()

    def decode(self, page: int) -> Pixels:
        with self._lock, _refusing():
            self._stream.allow()
            self._image.seek(page)
            self._stream.allow(self._image.width * self._image.height)
            return _grey(self._image)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise TooLarge("A picture has too many pixels. Send a smaller one.") from None
    except Exception:  # Pillow raises many kinds
        raise Unreadable("A picture is truncated or corrupt. Save it again.") from None


def _pages(image: Image.Image, stream: _Buffered) -> Iterator[int]:
    """Turns to each page. The further frames of a PNG or JPEG are animation or previews."""
    yield 0
    while image.format == "TIFF":
        stream.allow()
        try:
            image.seek(image.tell() + 1)
        except EOFError:
            return
        yield image.tell()


def _tiff_tag(image: Image.Image, tag: int, default: int) -> int:
    is_tiff = isinstance(image, TiffImagePlugin.TiffImageFile)
    return int(image.tag_v2.get(tag, default)) if is_tiff else default  # type: ignore[attr-defined]


def _decode_alone(file: File) -> Pixels:
    with _refusing():
        stream = _Buffered(file)
        image = Image.open(stream, formats=_FORMATS)
        pixels = image.width * image.height
        stream.allow(pixels)
        if file.size > _METADATA_BYTES + 16 * pixels and image.format != "TIFF":
            raise TooLarge("A picture's file is far larger than its pixels. Save it again.")
        if (
            image.info.get("progressive")
            and stream.getvalue().count(b"\xff\xda") > _MOST_JPEG_SCANS
        ):
            raise ValueError("each scan costs a pass over the whole picture")
        if image.format == "PNG" and file.read(24, 2) in (b"\x10\x02", b"\x10\x04", b"\x10\x06"):
            return _deep_colour_png(stream.getvalue(), image)
        factor = max(1, max(image.size) // _ENOUGH_PX)
        image.draft("L", (max(1, image.width // factor), max(1, image.height // factor)))
        return _grey(image)


def _deep_colour_png(data: bytes, image: Image.Image) -> Pixels:
    """Pillow keeps the top 8 bits of these, which leaves a 12-bit scan 16 levels."""
    channels = {2: 3, 4: 2, 6: 4}[data[25]]
    values = decoders.decode("png", data, (image.height, image.width, channels), 2)
    grey = values[..., :3] @ _LUMA if channels > 2 else values[..., 0].astype(np.float32)
    if channels != 3:
        grey *= values[..., -1] / np.float32(65535)
    return grey


def _grey(image: Image.Image) -> Pixels:
    white_is_zero = _tiff_tag(image, 262, 1) == 0
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        pixels = np.asarray(image).astype(np.float32)  # convert("L") would clip these
        if image.mode == "F":
            usable = np.abs(pixels) < 1e30
            pixels[~usable] = pixels[usable].min() if usable.any() else 0
        return pixels.max() - pixels if white_is_zero else pixels
    if image.has_transparency_data:  # a viewer shows a scan on black
        image, alpha = image.convert("RGBA").convert("LA").split()
        image = Image.composite(image, Image.new("L", image.size), alpha)
    elif image.mode != "L":
        image = image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    if (factor := max(image.size) // _ENOUGH_PX) > 1:
        image = image.reduce(factor)
    return np.asarray(image).astype(np.float32)
