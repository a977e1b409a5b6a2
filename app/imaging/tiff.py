"""Takes a TIFF of several pages apart, so that a page costs the same however many there are."""

import io
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import cast

from PIL import Image
from PIL.TiffImagePlugin import (
    STRIPBYTECOUNTS,
    STRIPOFFSETS,
    TILEBYTECOUNTS,
    TILEOFFSETS,
    ImageFileDirectory_v2,
    TiffImageFile,
)
from PIL.TiffTags import LONG

from app.imaging.files import File

_SUBFILE_TAG = 254
# Those that say how a page's pixels are laid out, coded, coloured and turned.
_PIXEL_TAGS = {256, 257, 258, 259, 262, 266, 274, 277, 278, 284, 292, 293, 317, 320, 322, 323}
_PIXEL_TAGS |= {338, 339, 347, 529, 530, 531, 532}


def pages(file: File, read: Callable[[File], Image.Image]) -> Iterator[tuple[File, Image.Image]]:
    """For each page, the file as if it began with that page, and its header."""
    signature, page, seen = file.exactly(0, 4), file, set()
    size = 8 if b"+" in signature else 4  # BigTIFF has longer offsets
    while True:
        yield page, (image := read(page))
        seen.add(_tags(image).offset)
        if not (offset := _tags(image).next) or offset in seen:
            return
        pointer = offset.to_bytes(size, "little" if signature.startswith(b"II") else "big")
        page = _with_head(file, file.exactly(0, size) + pointer)


def has_more_pages(image: Image.Image) -> bool:
    return bool(_tags(image).next)


def is_thumbnail(image: Image.Image) -> bool:
    return bool(_tags(image).get(_SUBFILE_TAG, 0) & 1)


def packed_size(image: Image.Image) -> int:
    return int(sum(_tags(image)[_layout(image)[1]]))


def alone(page: File, image: Image.Image) -> bytes:
    """A TIFF that holds only this page, still compressed."""
    tags, (places, sizes) = _tags(image), _layout(image)
    own = ImageFileDirectory_v2(prefix=tags.prefix)
    own.update({tag: tags[tag] for tag in _PIXEL_TAGS if tag in tags})
    own.tagtype |= {places: LONG, sizes: LONG}
    own[sizes] = own[places] = tags[sizes]
    # Pillow itself moves the offsets of strips past the directory, but not those of tiles.
    first = own.save(io.BytesIO()) if places == TILEOFFSETS else 0
    own[places] = tuple(accumulate(tags[sizes][:-1], initial=first))
    own.save(stream := io.BytesIO())
    stream.writelines(map(page.exactly, tags[places], tags[sizes]))
    return stream.getvalue()


def _tags(image: Image.Image) -> ImageFileDirectory_v2:
    return cast(TiffImageFile, image).tag_v2


def _layout(image: Image.Image) -> tuple[int, int]:
    tiled = TILEOFFSETS in _tags(image)
    return (TILEOFFSETS, TILEBYTECOUNTS) if tiled else (STRIPOFFSETS, STRIPBYTECOUNTS)


def _with_head(file: File, head: bytes) -> File:
    def read(offset: int, size: int) -> bytes:
        own = head[offset : offset + size]
        return own + file.read(offset + len(own), size - len(own))

    return File(file.size, read)
