"""The program that decoders.py starts: compressed frames in, their integers out.

A request is a line, `CODEC BYTES ITEMSIZE SHAPE...`, and then the bytes. A reply is its own length
and then the pixels, or a length of 0 for data that does not decode to that shape.
"""

import math
import os
import resource
import signal
import struct
import sys
from contextlib import suppress

import imagecodecs
import numpy as np

_CPU_SECONDS = 1.5
_CPU_SECONDS_A_MEGAPIXEL = 1.0  # ten times what the slowest codec needs
_MEMORY_BYTES = 256 * 2**20
_MEMORY_BYTES_A_PIXEL = 32


def _limit(pixels: int, size: int) -> None:
    """A stream may claim a far larger image than its header did, or send its codec in circles."""
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS + _CPU_SECONDS_A_MEGAPIXEL * pixels / 1e6)
    memory = _MEMORY_BYTES + _MEMORY_BYTES_A_PIXEL * pixels + 3 * size
    with suppress(ValueError):  # a stricter limit is in force, or the system has none
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, hard))


def _decode(codec: str, data: bytes, shape: tuple[int, ...], itemsize: int) -> bytes:
    if codec == "dicomrle":
        values = np.frombuffer(imagecodecs.dicomrle_decode(data, f"u{itemsize}"), f"u{itemsize}")
        pixels = values[: math.prod(shape)].reshape(shape)
    else:
        pixels = getattr(imagecodecs, f"{codec}_decode")(data)
    if pixels.shape != shape:
        return b""
    return pixels.astype(f"u{itemsize}", copy=False).tobytes()


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold a patient's pixels
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some codecs print their complaints
    while line := requests.readline().decode():
        codec, *numbers = line.split()
        size, itemsize, *shape = map(int, numbers)
        _limit(math.prod(shape), size)
        data = requests.read(size)
        try:
            reply = _decode(codec, data, tuple(shape), itemsize)
        except Exception:  # each codec has errors of its own
            reply = b""
        replies.write(struct.pack("<Q", len(reply)))
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    main()
