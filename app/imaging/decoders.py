"""Runs the native codecs in processes of their own, so that one that aborts costs one frame.

A process starts when none is idle, serves one frame at a time, and ends with its parent.
"""

import atexit
import io
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

from app.errors import Overloaded, Unreadable
from app.imaging.model import Pixels

_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("decoder_process.py"))]
_MOST_PROCESSES = min(os.cpu_count() or 1, 32)
_CORRUPT = "A file's pixels are truncated or corrupt. Export it again."


class _Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._slots = threading.Semaphore(_MOST_PROCESSES)

    def close(self) -> None:
        while self._idle:
            _stop(self._idle.pop())

    def ask(self, codec: str, data: bytes, *numbers: int) -> np.ndarray:
        with self._slots:
            process = self._take()
            try:
                pixels = _exchange(process, " ".join(map(str, (codec, len(data), *numbers))), data)
            except (OSError, ValueError):
                _stop(process)
                raise Unreadable(_CORRUPT) from None
            self._idle.append(process)
        if not pixels.size:
            raise Unreadable(_CORRUPT)
        return pixels

    def _take(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                _stop(process)
            return process
        try:
            return subprocess.Popen(
                _COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the server, which finishes its requests
            )
        except OSError:
            raise Overloaded("No decoder could be started. Try again later.") from None


def _exchange(process: subprocess.Popen[bytes], request: str, data: bytes) -> np.ndarray:
    """Raises OSError or ValueError if the process dies."""
    assert process.stdin
    assert isinstance(process.stdout, io.BufferedReader)
    process.stdin.writelines([f"{request}\n".encode(), data])
    process.stdin.flush()
    kind, rows, columns = process.stdout.readline().decode().split()
    pixels = np.empty((int(rows), int(columns)), kind)
    if process.stdout.readinto(pixels.data) != pixels.nbytes:
        raise OSError("the reply is cut short")
    return pixels


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


_pool = _Pool()
atexit.register(_pool.close)
os.register_at_fork(after_in_child=_pool.forget)


def frame(codec: str, data: bytes, shape: tuple[int, int], itemsize: int) -> np.ndarray:
    """The integers of one DICOM frame. `codec` is imagecodecs' name for it."""
    return _pool.ask(codec, data, shape[0] * shape[1], itemsize, *shape)


def picture(data: bytes, pixel_count: int) -> Pixels:
    """The first page of a PNG, JPEG or TIFF, in grey, upright and on black."""
    return _pool.ask("picture", data, pixel_count).astype(np.float32, copy=False)
