"""Files that no scanner writes: built to exhaust the service, or damaged at random."""

import io
import random
import struct
import zipfile
import zlib

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate

from tests import dicoms
from tests.api.calling import picture
from tests.toys import head

CODECS = {
    uid.JPEGBaseline8Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels.astype(np.uint8)),
    uid.JPEGExtended12Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, bitspersample=12),
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=1, bitspersample=16
    ),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"),
}
_UIDS = {"StudyInstanceUID": "1.2.1", "SeriesInstanceUID": "1.2.2", "SOPInstanceUID": "1.2.3"}


def compressed(syntax, edit=bytes):
    image = dicoms.dataset(head(size=64), **_UIDS)
    if syntax in CODECS:
        frame = CODECS[syntax](head(size=64).astype(np.uint16))
        image.PixelData = encapsulate([edit(bytearray(frame))])
        image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    if syntax == uid.JPEGBaseline8Bit:
        image.update({"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7})
    if syntax == uid.RLELossless:
        image.compress(syntax, generate_instance_uid=False)
    image.file_meta.TransferSyntaxUID = syntax
    return dicoms.encode(image)


def _zeros_zipped(members, megabytes):
    """Deflates one megabyte and repeats it, since really compressing gigabytes is slow."""
    deflater = zlib.compressobj(9, wbits=-15)
    block = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for index in range(members):
            archive.writestr(f"{index}.dcm", block * megabytes + deflater.copy().flush())
            member = archive.filelist[-1]
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, megabytes * 2**20
    return stream.getvalue()


def _claiming(marker, offset, claim):
    def edit(data):
        start = data.index(marker) + offset
        data[start : start + len(claim)] = claim
        return bytes(data)

    return edit


def bombs(escape_to):
    """By name. `escape_to` is where the member with a climbing path asks to be written."""
    png = bytearray(picture())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    nested = _zeros_zipped(1, 500)
    for _ in range(5):
        nested = dicoms.zipped([nested] * 10)
    small = _zeros_zipped(1, 2000)
    size_field = small.rindex(b"PK\1\2") + 24
    deflated = compressed(uid.DeflatedExplicitVRLittleEndian)
    meta = deflated[: 144 + int.from_bytes(deflated[140:144], "little")]
    with zipfile.ZipFile(io.BytesIO(large := _zeros_zipped(1, 3000))) as archive:
        zeros = large[35 : 35 + archive.filelist[0].compress_size]
    huge_jpeg = _claiming(b"\xff\xc0", 5, struct.pack(">HH", 60_000, 60_000))
    return {
        "zip of one 3 GiB member": large,
        "zip of 40 members of 100 MiB": _zeros_zipped(40, 100),
        "zip just under the limit": small,
        "zip that understates its size": small[:size_field] + b"\0\1\0\0" + small[size_field + 4 :],
        "zip of 50,000 members": dicoms.zipped([b""] * 50_000, zipfile.ZIP_STORED),
        "nested zips": nested,
        "paths that climb out": dicoms.zipped({"../" * 20 + str(escape_to): b"x", "/": b""}),
        "deflated DICOM of 3 GiB": meta + zeros,
        "huge PNG": bytes(png),
        "huge JPEG": huge_jpeg(bytearray(picture(kind="JPEG"))),
        "huge DICOM": dicoms.dicom(head(), Rows=60_000, Columns=60_000),
        "a billion frames": dicoms.dicom(head(), NumberOfFrames=10**9),
        "small DICOM, huge JPEG inside": compressed(uid.JPEGBaseline8Bit, huge_jpeg),
        "small DICOM, huge JPEG-LS inside": compressed(
            uid.JPEGLSLossless, _claiming(b"\xff\xf7", 5, struct.pack(">HH", 60_000, 60_000))
        ),
        "small DICOM, huge JPEG 2000 inside": compressed(
            uid.JPEG2000Lossless, _claiming(b"\xff\x51", 6, struct.pack(">II", 60_000, 60_000))
        ),
    }


def originals():
    stack = dicoms.series([head(size=64)] * 3, StudyInstanceUID="1.2.1", SeriesInstanceUID="1.2.2")
    for number, image in enumerate(stack):
        image.SOPInstanceUID = f"1.2.3.{number}"
    plain = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
    packed = (uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, *CODECS)
    return [
        *map(compressed, plain + packed),
        dicoms.encode(dicoms.enhanced(stack)),
        dicoms.zipped(stack),
        dicoms.zipped(stack, zipfile.ZIP_STORED),
        picture(size=64),
        picture(kind="JPEG", size=64),
        picture(kind="JPEG", size=64, progressive=True),
        picture(kind="TIFF", size=64),
        picture(kind="TIFF", size=64, compression="tiff_lzw"),
    ]


def mutated(files, seed):
    """One of the files, damaged in up to four places. Headers are hit most."""
    chance = random.Random(seed)
    data = bytearray(files[seed % len(files)])
    for _ in range(chance.randint(1, 4)):
        size = len(data) or 1
        at = chance.choice([chance.randrange(n) % size for n in (size, 300, 1500, 1500)])
        at = size - 1 - at % 300 if chance.random() < 0.1 else at
        extreme = chance.choice([b"\0\0", b"\xff\xff", b"\xff\xff\xff\x7f", b"\xff" * 4, b"nan "])
        length, replacement = chance.choice(
            [
                *[(1, chance.randbytes(1))] * 5,
                *[(len(extreme), extreme)] * 3,
                (chance.randint(1, 64), b""),
                (0, chance.randbytes(chance.randint(1, 64))),
                (size, b""),
            ]
        )
        data[at : at + length] = replacement
    return bytes(data)
