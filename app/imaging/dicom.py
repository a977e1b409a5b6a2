"""The frames of one DICOM file, each able to decode itself."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from app.errors import Refusal, Unreadable, UnsupportedFormat
from app.imaging import decoders
from app.imaging.attributes import Attributes
from app.imaging.files import File, Stream
from app.imaging.geometry import View, square_pixels, stretch, view_of
from app.imaging.grey import grey_levels
from app.imaging.header import Header
from app.imaging.model import Pixels

if TYPE_CHECKING:
    from pydicom import Dataset

_CODECS = {
    f"1.2.840.10008.1.2.{suffix}": codec
    for codec, suffixes in {
        "jpeg8": "4.50 4.51 4.53 4.55 4.57 4.70",  # libjpeg-turbo, which also reads 12 and 16 bits
        "jpegls": "4.80 4.81",
        "jpeg2k": "4.90 4.91 4.201 4.202 4.203",
        "jpegxl": "4.110 4.111 4.112",
        "dicomrle": "5",
    }.items()
    for suffix in suffixes.split()
}
_STREAM_STARTS = (b"\xff\xd8", b"\xff\x4f", b"\xff\x0a", b"\0\0\0\x0c")
_INCONSISTENT = "A DICOM file's pixels do not match its header. Export it again."


@dataclass(frozen=True, slots=True)
class Frame:
    source: File
    header: Header
    attributes: Attributes
    """The file's, overlaid with the frame's own."""
    number: int
    pieces: list[range]
    view: View

    def decode(self) -> Pixels:
        header, attributes = self.header, self.attributes
        shape = header.attributes.integer("Rows"), header.attributes.integer("Columns")
        itemsize = header.attributes.integer("BitsAllocated") // 8
        data = b"".join(header.file.exactly(piece.start, len(piece)) for piece in self.pieces)
        if header.encapsulated:
            codec = _CODECS[header.attributes["TransferSyntaxUID"]]
            stored = decoders.frame(codec, data, shape, itemsize)
        else:
            stored = np.frombuffer(data, f"{header.byte_order}u{itemsize}").reshape(shape)
        rows, columns, _ = square_pixels(attributes)
        return self.view.turn(stretch(grey_levels(stored, attributes), rows, columns))

    def dataset(self) -> "Dataset":
        import pydicom  # only reports and training need it

        stream = io.BufferedReader(Stream(self.source, most=4 * self.source.size + 2**20))
        try:
            return pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        except Refusal:
            raise
        except Exception:  # pydicom raises many kinds, and they quote the header
            raise Unreadable("A DICOM file's header is corrupt. Export it again.") from None


def frame_attributes(header: Header) -> list[Attributes]:
    """One for each frame that has functional groups, or else the file's alone."""
    return [Attributes(header.attributes | own) for own in header.per_frame] or [header.attributes]


def frames_in(source: File, header: Header, attributes: list[Attributes]) -> list[Frame]:
    """Raises `Unreadable` or `UnsupportedFormat` for pixels that no `decode` could read."""
    count = header.frame_count()
    if header.attributes.integer("BitsAllocated") not in (8, 16, 32) or not header.frame_bytes():
        raise Unreadable(_INCONSISTENT)
    pieces = _fragments(header, count) if header.encapsulated else _ranges(header, count)
    if not header.per_frame and count > 1:
        attributes = [_unplaced(header.attributes, index) for index in range(count)]
    if not len(pieces) == len(attributes) == count:
        raise Unreadable(_INCONSISTENT)
    return [
        Frame(source, header, own, number, pieces[number - 1], view_of(own))
        for number, own in enumerate(attributes, 1)
    ]


def _ranges(header: Header, count: int) -> list[list[range]]:
    whole, size = header.pixel_data[0], header.frame_bytes()
    if len(whole) < count * size:
        raise Unreadable(_INCONSISTENT)
    return [[whole[index * size : (index + 1) * size]] for index in range(count)]


def _fragments(header: Header, count: int) -> list[list[range]]:
    if header.attributes["TransferSyntaxUID"] not in _CODECS:
        raise UnsupportedFormat(
            "A DICOM file's transfer syntax is not one for still images. Export it uncompressed."
        )
    if count == 1:
        frames = [header.pixel_data]
    elif count == len(header.pixel_data):
        frames = [[fragment] for fragment in header.pixel_data]
    else:
        frames = []
        for fragment in header.pixel_data:
            if not frames or header.file.read(fragment.start, 4).startswith(_STREAM_STARTS):
                frames.append([])
            frames[-1].append(fragment)
    # No codec swells a frame this much, and each is read into memory whole.
    if max(sum(map(len, frame)) for frame in frames) > 4 * header.frame_bytes() + 2**20:
        raise Unreadable(_INCONSISTENT)
    return frames


def _unplaced(attributes: Attributes, index: int) -> Attributes:
    """A frame of an old multi-frame file, whose one position is the first frame's."""
    own = Attributes(attributes, ImagePositionPatient="", SliceLocation="")
    if spacing_mm := attributes.number("SpacingBetweenSlices"):
        own["SliceLocation"] = str(index * abs(spacing_mm))
    return own
