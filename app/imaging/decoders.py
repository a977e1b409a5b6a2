"""Runs the native codecs in processes of their own, so that one that aborts costs one frame.

A process starts when none is idle, serves one frame at a time, and ends with its parent.
"""

import atexit
import os
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

from app.errors import Overloaded, Unreadable

_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("decoder_process.py"))]
_MOST_PROCESSES = min(os.cpu_count() or 1, 32)


class _Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._slots = threading.Semaphore(_MOST_PROCESSES)

    def close(self) -> None:
        while self._idle:
            _stop(self._idle.pop())

    def ask(self, request: bytes, data: bytes) -> bytes:
        """The reply, which is empty if the codec failed or its process died."""
        with self._slots:
            process = self._take()
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(request)
                process.stdin.write(data)
                process.stdin.flush()
                (size,) = struct.unpack("<Q", process.stdout.read(8))
                reply: bytes = process.stdout.read(size)
            except (OSError, struct.error):
                size, reply = 0, b""
            if size and len(reply) == size:
                self._idle.append(process)
                return reply
            _stop(process)  # a codec that has failed may have damaged its memory
            return b""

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


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


_pool = _Pool()
atexit.register(_pool.close)
os.register_at_fork(after_in_child=_pool.forget)


def decode(codec: str, data: bytes, shape: tuple[int, ...], itemsize: int) -> np.ndarray:
    """The integers of one frame. `codec` is imagecodecs' name for it."""
    request = f"{codec} {len(data)} {itemsize} {' '.join(map(str, shape))}\n".encode()
    reply = _pool.ask(request, data)
    if not reply:
        raise Unreadable("A file's compressed pixels are corrupt. Export it again.")
    return np.frombuffer(reply, f"u{itemsize}").reshape(shape)
