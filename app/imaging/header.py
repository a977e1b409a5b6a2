"""Walks a DICOM file for the attributes that brainslice reads and the place of its pixels.

pydicom takes a third as long over a header as a network takes over the slice, and sets no bound on
a hostile one. This builds no object for an element that it does not want.
"""

import struct
from dataclasses import dataclass, field

from app.errors import TooLarge, Unreadable
from app.imaging.allowance import Allowance
from app.imaging.archive import Spool, inflate
from app.imaging.attributes import (
    BINARY,
    FUNCTIONAL_GROUPS,
    MR_IMAGES,
    PER_FRAME_GROUPS,
    TEXT,
    Attributes,
)
from app.imaging.files import File

WINDOW = 16_384
"""Bytes read at a time. Most headers fit in one."""

_BIG_ENDIAN = "1.2.840.10008.1.2.2"
_DEFLATED = "1.2.840.10008.1.2.1.99"
_DEFLATED_HEADER_BYTES = 32 * 2**20

_SHORT_VRS = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_UNDEFINED = 0xFFFF_FFFF
_DIRECTORY_RECORDS = 0x0004_1220
_PIXEL_DATA = 0x7FE0_0010
_TRAILING_PADDING = 0xFFFC_FFFC
_ITEM, _SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E0DD
_WANTED = frozenset({*TEXT, *BINARY, *FUNCTIONAL_GROUPS, PER_FRAME_GROUPS})
_LONGEST_VALUE = 512
_DEEPEST = 24
_CORRUPT = "A DICOM file is truncated or corrupt. Export it again."


@dataclass(slots=True)
class Header:
    """As much as could be read. `fault` says why the rest could not."""

    file: File
    """Inflated, if its transfer syntax is Deflate."""
    attributes: Attributes = field(default_factory=Attributes)
    per_frame: list[Attributes] = field(default_factory=list)
    byte_order: str = "<"
    pixel_data: list[range] = field(default_factory=list)
    """Where it lies in the file: one range, or one for each fragment."""
    encapsulated: bool = False
    fault: str | None = None

    def frame_count(self) -> int:
        return max(1, self.attributes.integer("NumberOfFrames"))

    def frame_bytes(self) -> int:
        number = self.attributes.integer
        samples = number("Rows") * number("Columns") * number("SamplesPerPixel", 1)
        return samples * number("BitsAllocated") // 8


def dicom_start(head: bytes) -> int | None:
    """Where the elements begin, or None if these are not the first bytes of a DICOM file."""
    if head[128:132] == b"DICM":
        return 132
    if head.startswith(b"DICM"):
        return 4
    # With no preamble there is no signature, but the first element is always one of a few.
    for order in "<>":
        group, element = struct.unpack_from(order + "HH", head.ljust(4, b"\xff"))
        if group in (2, 8) and element <= 0x18:
            return 0
    return None


def read_header(file: File, head: bytes, start: int, allowance: Allowance, spool: Spool) -> Header:
    """`head` is the file's first bytes, and `start` is their `dicom_start`."""
    header = Header(file)
    try:
        walk = _Walk(header, allowance, head)
        start = walk.elements(start, file.size, header.attributes, stop=0x0003_0000)
        if header.attributes["TransferSyntaxUID"] == _DEFLATED:
            _read_deflated(header, file.part(start, file.size - start), allowance, spool)
        else:
            walk.dataset(start)
        if header.pixel_data and header.pixel_data[-1].stop > header.file.size:
            raise Unreadable(_CORRUPT)
    except Unreadable as error:
        header.fault = str(error)
    return header


def _read_deflated(header: Header, packed: File, allowance: Allowance, spool: Spool) -> None:
    """The stream does not say how long it is, so inflate no more than its header accounts for."""
    header.file = spool.keep(inflate(packed, _DEFLATED_HEADER_BYTES))
    allowance.add_unpacked(header.file.size)
    _Walk(header, allowance).dataset(0)
    if header.file.size == _DEFLATED_HEADER_BYTES:
        more = header.frame_count() * header.frame_bytes()
        allowance.add_unpacked(more)
        header.file = spool.keep(inflate(packed, _DEFLATED_HEADER_BYTES + more))
        if header.file.size == _DEFLATED_HEADER_BYTES + more:
            raise TooLarge("A DICOM file inflates to far more than its pixels. Export it again.")


class _Walk:
    def __init__(self, header: Header, allowance: Allowance, head: bytes = b"") -> None:
        self._header, self._allowance = header, allowance
        self._window, self._base = head, 0
        self._explicit = True
        self._count, self._most = 0, allowance.elements_left(frames=1)

    def dataset(self, position: int) -> None:
        header, attributes = self._header, self._header.attributes
        # The bytes are believed over the transfer syntax, which is sometimes wrong or absent.
        first = self._bytes(position, 8)
        if attributes["TransferSyntaxUID"] == _BIG_ENDIAN or first[:2] == b"\x00\x08":
            header.byte_order = ">"
        self._explicit = first[4:6] in _SHORT_VRS or first[4:6] in _LONG_VRS
        size = header.file.size
        try:
            position = self.elements(position, size, attributes, stop=_DIRECTORY_RECORDS)
            if position < size and self._item(position)[0] == _DIRECTORY_RECORDS:
                return
            position = self.elements(position, size, attributes, stop=0x0029_0000)
            if "Rows" not in attributes and attributes["SOPClassUID"] not in ("", *MR_IMAGES):
                return  # a report or the like, however long
            if self._pixels_end_the_file(position):
                return
            self._most = self._allowance.elements_left(header.frame_count())
            position = self.elements(position, size, attributes, stop=_PIXEL_DATA)
            if position < size:
                self._pixel_data(position)
        finally:
            self._allowance.elements += self._count

    def elements(
        self, position: int, end: int, into: Attributes | None, stop: int = _ITEM, depth: int = 0
    ) -> int:
        """Walk to `end`, or to the first tag from `stop` up, and say where that is."""
        order, explicit = self._header.byte_order, self._explicit
        unpack = struct.Struct(order + "HH2sH").unpack_from
        unpack_length = struct.Struct(order + "I").unpack_from
        window, base = self._window, self._base
        previous = -1
        while position < end:
            at = position - base
            if not 0 <= at <= len(window) - 12:
                self._fill(position)
                window, base, at = self._window.ljust(12, b"\0"), self._base, position - self._base
            group, element, vr, length = unpack(window, at)
            tag = group << 16 | element
            if tag >= stop:
                return position
            if tag == previous == 0:  # a hole of zeros, as a failed copy leaves
                raise Unreadable(_CORRUPT)
            previous = tag
            self._count += 1
            if self._count > self._most:
                self._too_many()
            if explicit and vr in _SHORT_VRS:
                position += 8
            elif explicit and vr in _LONG_VRS:
                position, length = position + 12, unpack_length(window, at + 8)[0]
            else:
                position, length = position + 8, unpack_length(window, at + 4)[0]

            if tag in _WANTED and into is not None:
                if tag in FUNCTIONAL_GROUPS or tag == PER_FRAME_GROUPS:
                    position = self._sequence(position, length, vr, into, tag, depth)
                    continue
                if 0 < length <= _LONGEST_VALUE:
                    value = self._bytes(position, length)
                    if tag in TEXT:
                        into[TEXT[tag]] = value.decode("latin-1").strip(" \0")
                    elif length >= struct.calcsize(code := order + BINARY[tag][1]):
                        into[BINARY[tag][0]] = str(struct.unpack_from(code, value)[0])
            if length == _UNDEFINED:
                position = self._sequence(position, length, vr, None, tag, depth)
            else:
                position += length
        if position > end:
            raise Unreadable(_CORRUPT)
        return position

    def _sequence(
        self, position: int, length: int, vr: bytes, into: Attributes | None, tag: int, depth: int
    ) -> int:
        if depth > _DEEPEST:
            raise Unreadable(_CORRUPT)
        explicit, self._explicit = self._explicit, self._explicit and vr != b"UN"
        end = self._header.file.size if length == _UNDEFINED else position + length
        while position < end:
            item, size = self._item(position)
            position += 8
            if item == _SEQUENCE_END:
                break
            if item != _ITEM:
                raise Unreadable(_CORRUPT)
            if tag == PER_FRAME_GROUPS and into is not None:
                into = Attributes()
                self._header.per_frame.append(into)
            if size == _UNDEFINED:
                position = self.elements(position, end, into, depth=depth + 1) + 8
                continue
            if into is not None:
                self.elements(position, position + size, into, depth=depth + 1)
            position += size
        self._explicit = explicit
        return position

    def _pixels_end_the_file(self, position: int) -> bool:
        """Look where a lone frame would begin, and save walking the vendor's private groups."""
        header = self._header
        length = header.frame_bytes()
        start = header.file.size - length
        if "NumberOfFrames" in header.attributes or start < position + 8:
            return False
        expected = (
            b"\xe0\x7f\x10\x00" + b"OW\0\0" * self._explicit + length.to_bytes(8, "little")[:4]
        )
        if self._bytes(start - len(expected), len(expected)) != expected:
            return False
        header.pixel_data = [range(start, header.file.size)]
        return True

    def _pixel_data(self, position: int) -> None:
        header = self._header
        tag, length = self._item(position)
        if tag > _TRAILING_PADDING:  # the walk has lost its way
            raise Unreadable(_CORRUPT)
        if tag != _PIXEL_DATA:
            return
        position += 8
        if self._explicit:
            (length,) = struct.unpack(header.byte_order + "I", self._bytes(position, 4))
            position += 4
        if length != _UNDEFINED:
            header.pixel_data = [range(position, position + length)]
            return
        header.encapsulated = True
        while position != header.file.size and (item := self._item(position))[0] == _ITEM:
            header.pixel_data.append(range(position + 8, position + 8 + item[1]))
            position += 8 + item[1]
        del header.pixel_data[:1]  # the offset table, which is often empty and sometimes wrong
        if not header.pixel_data:
            raise Unreadable(_CORRUPT)

    def _item(self, position: int) -> tuple[int, int]:
        self._count += 1
        if self._count > self._most:
            self._too_many()
        group, element, size = struct.unpack(
            self._header.byte_order + "HHI", self._bytes(position, 8)
        )
        return group << 16 | element, size

    def _bytes(self, position: int, size: int) -> bytes:
        if not 0 <= position - self._base <= len(self._window) - size:
            self._fill(position, size)
        at = position - self._base
        return self._window[at : at + size]

    def _fill(self, position: int, least: int = 8) -> None:
        if not 0 <= position - self._base <= len(self._window) - max(least, 12):
            size = max(least, min(WINDOW, self._header.file.size - position))
            self._window, self._base = self._header.file.exactly(position, size), position

    def _too_many(self) -> None:
        raise TooLarge("The DICOM headers hold too many elements. Send the images alone.")
