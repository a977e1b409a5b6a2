"""The program that decoders.py starts: compressed frames and pictures in, their pixels out.

A request is a line, `CODEC BYTES PIXELS ARGUMENTS...`, and then the bytes. A reply is a line,
`DTYPE ROWS COLUMNS`, and then the pixels. Data that does not decode gives no pixels.
"""

import io
import math
import os
import resource
import signal
import sys
from contextlib import suppress

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

_CPU_SECONDS = 1.5
_CPU_SECONDS_A_MEGAPIXEL = 1.0  # ten times what the slowest codec needs
_MEMORY_BYTES = 256 * 2**20
_MEMORY_BYTES_A_PIXEL = 32
_ENOUGH_PX = 1000  # a picture with a longer side of twice this is reduced while it is decoded
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0


def _limit(pixels: int, size: int) -> None:
    """A stream may claim a far larger image than its header did, or send its codec in circles."""
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS + _CPU_SECONDS_A_MEGAPIXEL * pixels / 1e6)
    memory = _MEMORY_BYTES + _MEMORY_BYTES_A_PIXEL * pixels + 3 * size
    with suppress(ValueError):  # a stricter limit is in force, or the system has none
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, hard))


def _frame(codec: str, data: bytes, itemsize: int, *shape: int) -> np.ndarray:
    if codec == "dicomrle":
        values = np.frombuffer(imagecodecs.dicomrle_decode(data, f"u{itemsize}"), f"u{itemsize}")
        pixels = values[: math.prod(shape)].reshape(shape)
    else:
        pixels = getattr(imagecodecs, f"{codec}_decode")(data)
    if pixels.shape != shape:
        raise ValueError("the stream and the header disagree")
    return pixels.astype(f"u{itemsize}", copy=False)


def _picture(data: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF"))
    if image.format == "PNG" and data[24:26] in (b"\x10\x02", b"\x10\x04", b"\x10\x06"):
        return _deep_colour_png(data)
    factor = max(1, max(image.size) // _ENOUGH_PX)
    image.draft("L", (max(1, image.width // factor), max(1, image.height // factor)))
    inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
    ImageOps.exif_transpose(image, in_place=True)
    return _deep_grey(image, inverted) if image.mode.startswith(("I", "F")) else _grey(image)


def _deep_colour_png(data: bytes) -> np.ndarray:
    """Pillow keeps the top 8 bits of these, which leaves a 12-bit scan 16 levels."""
    values = imagecodecs.png_decode(data)
    channels = values.shape[2]
    grey = values[..., :3] @ _LUMA if channels > 2 else values[..., 0].astype(np.float32)
    if channels != 3:
        grey *= values[..., -1] / np.float32(65535)
    return grey


def _deep_grey(image: Image.Image, inverted: bool) -> np.ndarray:
    """Pillow's convert("L") would clip these, and it inverts only 8-bit pictures itself."""
    pixels = np.asarray(image).astype(np.float32)
    if image.mode == "F":
        usable = np.abs(pixels) < 1e30
        pixels[~usable] = pixels[usable].min() if usable.any() else 0
    return pixels.max() - pixels if inverted else pixels


def _grey(image: Image.Image) -> np.ndarray:
    if image.has_transparency_data:  # a viewer shows a scan on black
        image, alpha = image.convert("RGBA").convert("LA").split()
        image = Image.composite(image, Image.new("L", image.size), alpha)
    elif image.mode != "L":
        image = image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    if (factor := max(image.size) // _ENOUGH_PX) > 1:
        image = image.reduce(factor)
    return np.asarray(image)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold a patient's pixels
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some codecs print their complaints
    while line := requests.readline().decode():
        codec, *numbers = line.split()
        size, count, *arguments = map(int, numbers)
        _limit(count, size)
        data = requests.read(size)
        try:
            pixels = _picture(data) if codec == "picture" else _frame(codec, data, *arguments)
        except Exception:  # each codec has errors of its own
            pixels = np.empty((0, 0))
        replies.write(f"{pixels.dtype.str} {pixels.shape[0]} {pixels.shape[1]}\n".encode())
        replies.write(pixels.tobytes())
        replies.flush()


if __name__ == "__main__":
    main()
