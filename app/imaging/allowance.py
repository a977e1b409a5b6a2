"""Holds one exam to its limits, from what its headers declare."""

from dataclasses import dataclass

from app.errors import TooLarge
from app.imaging.files import Limits

_ELEMENTS_A_FRAME = 1000  # the wordiest scanners write about 600
_ELEMENTS_A_FILE = 100_000  # before its frames are counted


@dataclass(slots=True)
class Allowance:
    """What the exam has used so far. Each method adds to that, or raises `TooLarge`."""

    limits: Limits
    files: int = 0
    frames: int = 0
    unpacked_bytes: int = 0
    decoded_bytes: int = 0
    elements: int = 0

    def add_files(self, count: int) -> None:
        self.files += count
        self.check_count(self.files)

    def add_unpacked(self, size: int) -> None:
        self.unpacked_bytes += size
        self._check_bytes(self.unpacked_bytes)

    def add_frames(self, count: int, pixels: int, bytes_a_pixel: int) -> None:
        self.check_pixels(pixels)
        self.frames += count
        self.check_count(self.frames)
        self.decoded_bytes += count * pixels * bytes_a_pixel
        self._check_bytes(self.decoded_bytes)

    def elements_left(self, frames: int) -> int:
        """How many DICOM elements the next header may hold. Walking them is what takes time."""
        whole_exam = self.limits.files * _ELEMENTS_A_FRAME - self.elements
        return _ELEMENTS_A_FILE + min(frames * _ELEMENTS_A_FRAME, whole_exam)

    def check_count(self, count: int) -> None:
        if count > self.limits.files:
            raise TooLarge(
                f"The exam has over {self.limits.files:,} files or frames. Send fewer series."
            )

    def check_pixels(self, pixels: int) -> None:
        if pixels > self.limits.pixels:
            raise TooLarge(f"An image has over {self.limits.pixels:,} pixels. Send a smaller one.")

    def _check_bytes(self, size: int) -> None:
        if size > self.limits.unpacked_bytes:
            raise TooLarge(
                f"The exam is over {self.limits.unpacked_bytes:,} bytes once unpacked or decoded."
                " Send fewer series."
            )
