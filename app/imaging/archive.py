"""Reads zips where they lie. A member is inflated when it is read, and never by its name."""

import itertools
import re
import struct
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import imagecodecs

from app.errors import Overloaded, Unreadable, UnsupportedFormat
from app.imaging.allowance import Allowance
from app.imaging.files import File, Stream, is_marker

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")

_DIRECTORY_BYTES_A_FILE = 512
_CHUNK = 2**20
_IN_MEMORY = 4 * 2**20
_READS_IN_MEMORY = 8
_CLIMBS = re.compile(r"^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)")
_CORRUPT = "The zip is truncated or corrupt. Make it again."


class Spool:
    """One unlinked temporary file, for what is too big to inflate at each read."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, chunks: Iterable[bytes]) -> File:
        with self._lock:
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                start = self._file.tell()
                self._file.writelines(chunks)
                self._file.flush()
            except OSError:
                raise Overloaded("There is no room to unpack the exam. Try again later.") from None
            return File.within(self._file.fileno(), start, self._file.tell() - start)

    def close(self) -> None:
        if self._file:
            self._file.close()


def members(archive: File, allowance: Allowance, spool: Spool) -> list[File]:
    """The files in a zip, once what it declares has been held against the limits."""
    most = 2**17 + _DIRECTORY_BYTES_A_FILE * allowance.limits.files
    try:
        with zipfile.ZipFile(Stream(archive, most)) as directory:
            listed = directory.infolist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, OverflowError):
        raise Unreadable(_CORRUPT) from None
    entries = [entry for entry in listed if not is_marker(entry.filename, entry.file_size)]
    allowance.add_files(len(entries) - 1)  # the zip itself has been counted
    allowance.add_unpacked(sum(entry.file_size for entry in entries))

    if any(_CLIMBS.search(entry.filename) for entry in listed):
        raise Unreadable("A path in the zip leads out of it. Make it again from within its folder.")
    if any(entry.flag_bits & 1 for entry in entries):
        raise Unreadable("The zip is encrypted. Make it again without a password.")
    if {entry.compress_type for entry in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UnsupportedFormat("The zip's compression is not Deflate. Make it again with Deflate.")
    if sum(entry.compress_size for entry in entries) > archive.size:  # members overlap
        raise Unreadable(_CORRUPT)
    if not entries:
        raise Unreadable("The zip holds no files. Make it again.")
    return [File(entry.file_size, _Member(archive, entry, spool).read) for entry in entries]


def inflate(packed: File, most: int) -> Iterator[bytes]:
    """A raw Deflate stream in chunks, up to its end or to `most` bytes."""
    inflater, offset = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while most > 0 and not inflater.eof:
        data = inflater.unconsumed_tail
        if not data:
            data = packed.read(offset, min(max(most, 4096), _CHUNK))
            offset += len(data)
        try:
            chunk = inflater.decompress(data, min(most, _CHUNK))
        except zlib.error:
            raise Unreadable("A file's compressed data is corrupt. Export it again.") from None
        if not data and not chunk:
            return
        most -= len(chunk)
        yield chunk


class _Member:
    """Most members are read just twice, for the header and the pixels, and are not kept.

    One that is big, or is read again and again, moves to the spool.
    """

    def __init__(self, archive: File, entry: zipfile.ZipInfo, spool: Spool) -> None:
        self._archive, self._entry, self._spool = archive, entry, spool
        self._deflated = entry.compress_type == zipfile.ZIP_DEFLATED
        self._reads = itertools.count(1)
        self._lock = threading.Lock()
        self._spooled: File | None = None

    def read(self, offset: int, size: int) -> bytes:
        entry = self._entry
        end = min(offset + size, entry.file_size)
        if not self._spooled and next(self._reads) <= _READS_IN_MEMORY:
            if end < min(entry.file_size // 2, _IN_MEMORY):
                return b"".join(self._chunks(end))[offset:]
            if max(entry.file_size, entry.compress_size) <= _IN_MEMORY:
                return self._whole()[offset:end]
        with self._lock:
            self._spooled = self._spooled or self._spool.keep(
                self._checked(self._chunks(entry.file_size))
            )
        return self._spooled.read(offset, size)

    def _packed(self) -> File:
        start = self._entry.header_offset
        signature, name, extra = struct.unpack("<4s22xHH", self._archive.exactly(start, 30))
        if signature != SIGNATURES[0]:
            raise Unreadable(_CORRUPT)
        return self._archive.part(start + 30 + name + extra, self._entry.compress_size)

    def _chunks(self, most: int) -> Iterator[bytes]:
        packed = self._packed()
        if self._deflated:
            return inflate(packed, most)
        return (packed.exactly(at, min(_CHUNK, most - at)) for at in range(0, most, _CHUNK))

    def _whole(self) -> bytes:
        data = self._packed().exactly(0, self._entry.compress_size)
        if self._deflated and self._entry.file_size:
            try:  # libdeflate is three times as fast as zlib, but cannot stop part of the way
                data = bytes(imagecodecs.deflate_decode(data, raw=True, out=self._entry.file_size))
            except (imagecodecs.DeflateError, ValueError):
                raise Unreadable(_CORRUPT) from None
        return b"".join(self._checked([data]))

    def _checked(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        crc = size = 0
        for chunk in chunks:
            crc, size = imagecodecs.deflate_crc32(chunk, crc), size + len(chunk)
            yield chunk
        if (crc, size) != (self._entry.CRC, self._entry.file_size):
            raise Unreadable(_CORRUPT)
