import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from app.errors import TooLarge
from tests.imaging.reading import decoded, exam, pixels, refusal, saved, tissue, tissues

GREY = tissue()
PICTURE = Image.fromarray(GREY)
DEEP = GREY.astype(np.uint16) * 16


def scaled(image):
    image = image.astype(float)
    return 255 * (image - image.min()) / np.ptp(image)


def shuffled_palette():
    image = Image.fromarray(255 - GREY).convert("P")
    image.putpalette(np.repeat(np.arange(255, -1, -1, dtype=np.uint8), 3).tobytes())
    return image


WAYS = {
    "png": saved(GREY),
    "rgb png": saved(PICTURE.convert("RGB")),
    "rgba png": saved(PICTURE.convert("RGBA")),
    "grey and alpha png": saved(PICTURE.convert("LA")),
    "palette png": saved(shuffled_palette()),
    "16-bit png": saved(GREY.astype(np.uint16) * 257),
    "12-bit png": saved(DEEP),
    "12-bit rgb png": imagecodecs.png_encode(np.dstack([DEEP] * 3)),
    "12-bit grey and alpha png": imagecodecs.png_encode(np.dstack([DEEP, DEEP | 65535])),
    "animated png": saved(GREY, save_all=True, append_images=[Image.fromarray(tissue(1))]),
    "tiff": saved(GREY, "TIFF"),
    "bigtiff": saved(GREY, "TIFF", big_tiff=True),
    "16-bit lzw tiff": saved(DEEP, "TIFF", compression="tiff_lzw"),
    "big-endian tiff": saved(DEEP.astype(">u2"), "TIFF"),
    "signed tiff": saved(GREY.astype(np.int32) - 100, "TIFF"),
    "float tiff": saved(GREY.astype(np.float32) / 255, "TIFF"),
    "white-is-zero tiff": saved(GREY, "TIFF", tiffinfo={262: 0}),
    "16-bit white-is-zero tiff": imagecodecs.tiff_encode(~DEEP, photometric="miniswhite"),
    "cmyk tiff": saved(PICTURE.convert("CMYK"), "TIFF"),
    "jpeg": saved(GREY, "JPEG", quality=100),
    "progressive jpeg": saved(PICTURE.convert("RGB"), "JPEG", quality=100, progressive=True),
    "cmyk jpeg": saved(PICTURE.convert("CMYK"), "JPEG", quality=100),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_picture_is_the_same_however_it_is_saved(way):
    found = pixels(WAYS[way])
    assert found.dtype == np.float32
    assert_allclose(scaled(found), scaled(GREY), atol=3 if "jpeg" in way else 0.01)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, GREY[:, ::-1]), (3, GREY[::-1, ::-1]), (6, np.rot90(GREY)), (8, np.rot90(GREY, -1))],
)
def test_exif_rotation(form, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    options = {"quality": 100} if form == "JPEG" else {}
    assert_allclose(pixels(saved(stored, form, exif=exif, **options)), GREY, atol=3)


def test_what_is_transparent_is_black():
    alpha = np.pad(np.full(GREY.shape, 255, np.uint8), 4)
    cut_out = np.dstack([np.pad(GREY, 4, constant_values=255)] * 3 + [alpha])
    assert_array_equal(pixels(saved(cut_out)), np.pad(GREY, 4))


def test_a_float_picture_comes_out_finite():
    holes = GREY.astype(np.float32)
    holes[0, :3] = np.nan, np.inf, -np.inf
    assert_array_equal(pixels(saved(holes, "TIFF"))[0, :3], GREY.min())


def test_a_tiff_may_hold_far_more_than_its_picture():
    layers = bytes(20 * 2**20)
    (stack,) = exam(saved(GREY, "TIFF") + layers).series
    assert_array_equal(stack.slices[0].decode(), GREY)
    with pytest.raises(TooLarge):
        exam(saved(GREY) + layers).series[0].slices[0].decode()


@pytest.mark.parametrize("compression", [None, "tiff_adobe_deflate"])
def test_the_pages_of_a_tiff_are_a_series(compression):
    first, *rest = map(Image.fromarray, tissues(4))
    book = saved(first, "TIFF", save_all=True, append_images=rest, compression=compression)
    (stack,) = exam(book).series
    assert [one.frame for one in stack.slices] == [1, 2, 3, 4]
    assert_array_equal([one.decode() for one in stack.slices[::-1]], tissues(4)[::-1])
    assert_array_equal(stack.slices[0].decode(), GREY)
    assert refusal(book, files=3).code == "too_large"


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("u1", {"rowsperstrip": 7, "compression": "packbits"}),
        ("u1", {"tile": (16, 16), "compression": "zlib"}),
        ("u1", {"tile": (32, 32)}),
        ("u1", {"compression": "jpeg", "compressionargs": {"level": 100}}),
        ("u1", {"colormap": np.tile(257 * np.arange(256, dtype="u2"), (3, 1))}),
        ("u2", {"byteorder": ">", "compression": "lzw", "predictor": True}),
        ("u2", {"bigtiff": True, "rowsperstrip": 9}),
        ("u2", {"imagej": True}),
        ("f4", {}),
    ],
)
def test_the_pages_of_a_tiff_from_another_writer(kind, options):
    shown = "palette" if "colormap" in options else "minisblack"
    pages = np.array(tissues(5), kind)
    tifffile.imwrite(book := io.BytesIO(), pages, photometric=shown, **options)
    assert_allclose(decoded(book.getvalue()), pages, atol=2 * ("compressionargs" in options))


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_a_large_picture_is_reduced(form):
    found = pixels(saved(PICTURE.resize((2400, 2000)), form, compress_level=1))
    assert found.shape == (1000, 1200)
    assert_allclose(found[12::25, 12::25], GREY, atol=6)


def test_each_picture_is_a_series_and_counts_once():
    found = exam(saved(GREY), saved(tissue(1)), saved(GREY))
    assert [(stack.uid, len(stack.slices)) for stack in found.series] == [(None, 1), (None, 1)]
    assert [entry.code for entry in found.skipped] == ["duplicate"]
    assert len(decoded(saved(GREY, "TIFF"), saved(tissue(1), "TIFF"))) == 2


@pytest.mark.parametrize("way", ["png", "jpeg", "tiff", "16-bit lzw tiff", "12-bit rgb png"])
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_a_truncated_picture(way, share):
    assert refusal(WAYS[way][: int(len(WAYS[way]) * share)]).code == "unreadable"


def test_a_lost_picture_leaves_the_others_incomplete():
    assert exam(saved(GREY), saved(tissue(1))[:30]).series[0].missing_files


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [7100, 10_000, 60_000])
def test_a_picture_that_claims_too_much(side):
    whole = saved(GREY)
    chunk = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
    claim = whole[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + whole[33:]
    assert refusal(claim).code == "too_large"


@pytest.mark.parametrize("form", ["GIF", "BMP", "WEBP", "PDF"])
def test_other_formats(form):
    assert refusal(saved(GREY, form)).code == "unsupported_format"
