"""The files of an exam, wherever their bytes are kept, and the limits on them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True, slots=True)
class Limits:
    unpacked_bytes: int = 2**31
    """Unpacked or decoded, for the whole exam."""
    files: int = 10_000
    """Files or frames."""
    pixels: int = 50_000_000
    """For one image."""


@dataclass(frozen=True, slots=True)
class File:
    """Bytes with no name. `read(offset, size)` may be called from several threads at once."""

    size: int
    read: Callable[[int, int], bytes]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(len(data), lambda offset, size: data[offset : offset + size])

    @classmethod
    def from_path(cls, path: Path) -> Self:
        def read(offset: int, size: int) -> bytes:
            with path.open("rb") as stream:
                stream.seek(offset)
                return stream.read(size)

        return cls(path.stat().st_size, read)

    @classmethod
    def within(cls, descriptor: int, start: int, length: int) -> Self:
        """A range of an open file, which must stay open while the exam is in use."""

        def read(offset: int, size: int) -> bytes:
            return os.pread(descriptor, max(0, min(size, length - offset)), start + offset)

        return cls(length, read)


def files_under(path: Path) -> list[File]:
    """The file itself, or every file in and below a folder, in a stable order."""
    if not path.is_dir():
        return [File.from_path(path)]
    return [File.from_path(found) for found in sorted(path.rglob("*")) if found.is_file()]
