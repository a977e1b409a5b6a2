"""The same image decodes to the same pixels, however its DICOM file stores them."""

import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate

from tests.dicoms import ORIENTATIONS, dataset, encode, enhanced, series, zipped
from tests.imaging.reading import decoded, exam, opened, pixels, refusal, tissue, tissues

TISSUE = tissue().astype(np.int16)


def compressed(image, syntax, frames, fragments=1, offsets=False):
    image.file_meta.TransferSyntaxUID = syntax
    image.PixelData = encapsulate(frames, fragments_per_frame=fragments, has_bot=offsets)
    image["PixelData"].VR = "OB"
    return image


def test_one_slice_in_fifteen_encodings(data):
    folder = data / "dicom/one_slice_many_ways"
    plain = pixels(folder / "explicit_le.dcm")
    others = sorted(set(folder.iterdir()) - {folder / "pixel_padding_value.dcm"})
    assert len(others) == 14
    for path in others:
        assert_allclose(pixels(path), plain, atol=1e-3, err_msg=path.name)
    padded = pixels(folder / "pixel_padding_value.dcm")
    assert padded.min() == 0
    assert padded.sum() == pytest.approx(plain.sum(), rel=0.005)


@pytest.mark.parametrize("name", ["MR1", "MR4"])
def test_nema_samples(data, name):
    def read(syntax):
        return pixels(data / f"dicom/nema_syntaxes/{name}_{syntax}.dcm")

    plain = read("UNC")
    for lossless in ("J2KR", "JLSL", "JPLL", "RLE"):
        assert_array_equal(read(lossless), plain)
    for lossy in ("J2KI", "JLSN", "JPLY"):
        assert np.abs(read(lossy) - plain).mean() < 0.03 * np.ptp(plain)


def test_pixels_agree_with_pydicom(data):
    path = data / "dicom/nema_syntaxes/MR1_UNC.dcm"
    assert_array_equal(pixels(path), pydicom.dcmread(path).pixel_array)


def test_tissue_in_a_narrow_band_gets_a_viewers_contrast(data):
    image = pixels(data / "dicom/nema_syntaxes/MR4_UNC.dcm")
    dark, bright = np.percentile(image[150:400, 170:350], [5, 95])
    assert bright - dark > 0.3 * np.ptp(image)


@pytest.mark.parametrize(("centre", "width"), [(128, 20), (200, 30), (10, 5), (900, 50), (0, 0)])
def test_an_ordinary_window_clips_nothing(centre, width):
    assert_array_equal(pixels(dataset(TISSUE, WindowCenter=centre, WindowWidth=width)), TISSUE)


@pytest.mark.parametrize(
    ("syntax", "encoder"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k")),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="jp2")),
    ],
)
@pytest.mark.parametrize(("fragments", "offsets"), [(1, False), (3, False), (2, True)])
def test_compressed_frames_with_negative_values(syntax, encoder, fragments, offsets):
    slices = [one.astype(np.int16) - 100 for one in tissues(3)]
    frames = [encoder(one.view(np.uint16)) for one in slices]
    image = compressed(enhanced(series(slices)), syntax, frames, fragments, offsets)
    assert_array_equal(decoded(image), slices)


@pytest.mark.parametrize(
    "command",
    [
        "dcmcrle",
        "dcmcjpls",
        "dcmcjpeg",
        "dcmconv +ti",
        "dcmconv +tb -e",
        "dcmconv +td",
        "dcmconv -F",
    ],
)
def test_enhanced_files_as_dcmtk_writes_them(program, tmp_path, command):
    name, *options = command.split()
    (tmp_path / "in").write_bytes(encode(enhanced(series(tissues(4))[::-1])))
    subprocess.run([program(name), *options, "in", "out"], cwd=tmp_path, check=True)
    assert_array_equal(decoded(tmp_path / "out"), tissues(4))


def test_a_video_is_an_unsupported_format():
    assert refusal(compressed(dataset(TISSUE), uid.MPEG4HP41, [b"12"])).code == "unsupported_format"


def test_a_stream_of_another_size_is_unreadable():
    stream = imagecodecs.jpegls_encode(np.zeros((20, 20), np.uint16))
    assert refusal(compressed(dataset(TISSUE), uid.JPEGLSLossless, [stream])).code == "unreadable"


def test_bits_above_those_stored_are_dropped():
    overlaid = TISSUE.astype(np.uint16) | 0x4000
    assert_array_equal(pixels(dataset(overlaid, BitsStored=12, HighBit=11)), TISSUE)
    unextended = (TISSUE - 100) & 0x0FFF
    assert_array_equal(pixels(dataset(unextended, BitsStored=12, HighBit=11)), TISSUE - 100)


@pytest.mark.parametrize("bits", [8, 32])
def test_other_depths(bits):
    image = dataset(tissue(), BitsAllocated=bits, BitsStored=bits, HighBit=bits - 1)
    image.PixelData = tissue().astype(f"<u{bits // 8}").tobytes()
    assert_array_equal(pixels(image), TISSUE)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("padding", [-2000, 30000])
def test_padding_is_as_dark_as_the_darkest_pixel(photometric, padding):
    stored = TISSUE if photometric == "MONOCHROME2" else 255 - TISSUE
    padded = np.pad(stored, 3, constant_values=padding)
    padded[0] += 5
    image = dataset(padded, PhotometricInterpretation=photometric)
    image.add_new("PixelPaddingValue", "SS", padding)
    image.add_new("PixelPaddingRangeLimit", "SS", padding + 5)
    found = pixels(image)
    assert_array_equal(found - found.min(), np.pad(TISSUE - TISSUE.min(), 3))


def test_each_frame_has_its_own_rescale_position_and_orientation():
    frames = series([TISSUE, TISSUE[::-1, ::-1], TISSUE], positions_mm=[10, 0, 5])
    frames[1].ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]
    for slope, frame in enumerate(frames, 1):
        frame.RescaleSlope, frame.RescaleIntercept = slope, -7
    with opened(enhanced(frames)) as found:
        (stack,) = found.series
        assert [(one.frame, one.position_mm) for one in stack.slices] == [(2, 0), (3, 5), (1, 10)]
        assert_array_equal(
            [one.decode() for one in stack.slices], [TISSUE * k - 7 for k in (2, 3, 1)]
        )
        assert stack.files == 1


@pytest.mark.parametrize("plane", ORIENTATIONS)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("across", "along"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_any_orientation_is_turned_to_the_usual_view(plane, transposed, across, along):
    right, down = np.reshape(ORIENTATIONS[plane], (2, 3)) * [[across], [along]]
    stored = TISSUE[::along, ::across]
    if transposed:
        stored, right, down = stored.T, down, right
    image = dataset(stored, ImageOrientationPatient=[*right.tolist(), *down.tolist()])
    found = pixels(image)
    assert_array_equal(found, TISSUE)
    assert found.flags.c_contiguous
    assert exam(image).series[0].plane == plane


@pytest.mark.parametrize(
    ("attributes", "shape", "pixel_mm"),
    [
        ({"PixelSpacing": [1, 0.5]}, (80, 48), 0.5),
        ({"PixelSpacing": [0.5, 1]}, (40, 96), 0.5),
        ({"PixelSpacing": [1, 0.5], "ImageOrientationPatient": [0, 1, 0, 1, 0, 0]}, (48, 80), 0.5),
        ({"PixelSpacing": None, "PixelAspectRatio": [3, 2]}, (60, 48), None),
        ({"PixelSpacing": [0, 0]}, (40, 48), None),
        ({"PixelSpacing": [1, 5000]}, (40, 48), None),
    ],
)
def test_pixels_come_out_square(attributes, shape, pixel_mm):
    image = dataset(TISSUE, **attributes)
    assert pixels(image).shape == shape
    assert exam(image).series[0].slices[0].pixel_mm == pixel_mm


@pytest.mark.parametrize("pack", [encode, lambda image: zipped([image])])
def test_a_big_file_decodes_from_many_threads_in_little_memory(tmp_path, pack):
    slices = [np.full((256, 256), number, np.uint16) for number in range(200)]
    (tmp_path / "big").write_bytes(pack(enhanced(series(slices))))
    tracemalloc.start()
    try:
        with opened(tmp_path / "big") as found, ThreadPoolExecutor(4) as threads:
            means = list(threads.map(lambda one: one.decode().mean(), found.series[0].slices))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert means == list(range(200))
    assert peak < sum(one.nbytes for one in slices) / 3


def test_the_header_is_there_for_those_who_ask():
    with opened(zipped([dataset(TISSUE, PatientID="P7")])) as found:
        header = found.series[0].slices[0].header()
    assert header.PatientID == "P7"
    assert "PixelData" not in header
