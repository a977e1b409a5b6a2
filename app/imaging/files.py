"""The files of an exam, wherever their bytes are kept, and the limits on them."""

import io
import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from app.errors import TooLarge, Unreadable

_NAME_OF_AN_IMAGE = re.compile(r"(^|/)[^./]+$|[^/]\.(dcm|dicom|ima|png|jpe?g|tiff?|\d+)$", re.I)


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

    def part(self, start: int, length: int) -> Self:
        def read(offset: int, size: int) -> bytes:
            return self.read(start + offset, max(0, min(size, length - offset)))

        return type(self)(length, read)

    def exactly(self, offset: int, size: int) -> bytes:
        """These bytes and no fewer."""
        if 0 <= offset <= self.size - size and len(data := self.read(offset, size)) == size:
            return data
        raise Unreadable("A file is truncated. Export it again.")


class Stream(io.RawIOBase):
    """A `File` for libraries that want a file object, which may read `most` bytes in all."""

    name = ""  # pydicom asks

    def __init__(self, file: File, most: int) -> None:
        self.file, self.left, self._position = file, most, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = (0, self._position, self.file.size)[whence] + offset
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        rest = max(0, self.file.size - self._position)
        size = rest if size is None or size < 0 else min(size, rest)
        self.left -= size
        if self.left < 0:
            raise TooLarge(
                "A file lists too many members or holds too much metadata. Send the images alone."
            )
        data = self.file.read(self._position, size) if size else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def is_marker(name: str, size: int) -> bool:
    """Folders and files such as .nomedia are empty by nature. An empty image is a lost one."""
    return size == 0 and not _NAME_OF_AN_IMAGE.search(name)


def files_under(path: Path) -> list[File]:
    """The file itself, or every file in and below a folder. What cannot be listed raises."""
    if not path.is_dir():
        return [File.from_path(path) if path.is_file() else File.from_bytes(path.read_bytes())]
    files, folders, seen = [], [path], {path.resolve()}
    for folder in folders:
        for found in sorted(folder.iterdir()):
            status = found.stat()
            if stat.S_ISREG(status.st_mode) and not is_marker(found.name, status.st_size):
                files.append(File.from_path(found))
            elif stat.S_ISDIR(status.st_mode) and found.resolve() not in seen:  # links may loop
                seen.add(found.resolve())
                folders.append(found)
    return files
