import struct
import subprocess
import sys
import zlib
from contextlib import closing

import numpy as np
import pydicom
import pytest
from pydicom.datadict import dictionary_VR, keyword_for_tag

from app.imaging import attributes
from app.imaging import header as header_module
from app.imaging.allowance import Allowance
from app.imaging.archive import Spool
from app.imaging.dicom import frame_attributes
from app.imaging.files import File, Limits
from app.imaging.header import dicom_start, read_header
from tests.dicoms import dataset, dicom, encode, enhanced, series
from tests.imaging.reading import decoded, exam, pixels, refusal, tissue, tissues

PIXEL_DATA = b"\xe0\x7f\x10\x00"
OPEN_SEQUENCE = b"\x29\x00\x01\x10SQ\0\0\xff\xff\xff\xff"
OPEN_ITEM = b"\xfe\xff\x00\xe0\xff\xff\xff\xff"


def with_elements(elements):
    """A file with these bytes before its pixels, and padding after them."""
    padding = b"\xfc\xff\xfc\xffOB\0\0\0\0\0\0"
    return dicom(tissue()).replace(PIXEL_DATA, elements + PIXEL_DATA) + padding


def test_the_tags_are_the_standards():
    codes = {"US": "H", "US or SS": "H", "UL": "I", "FD": "d"}
    for tag, keyword in (attributes.TEXT | attributes.FUNCTIONAL_GROUPS).items():
        assert keyword_for_tag(tag) == keyword
        assert dictionary_VR(tag) not in codes
    for tag, entry in attributes.BINARY.items():
        assert (keyword_for_tag(tag), codes[dictionary_VR(tag)]) == entry


def test_real_headers_read_as_pydicom_reads_them(data):
    paths = [path for path in (data / "dicom").rglob("*") if path.is_file()]
    paths = [
        path for path in paths if "healthy" not in path.parent.parent.name or "10." in path.name
    ]
    assert len(paths) > 60
    ignored = {"TransferSyntaxUID", "SpecificCharacterSet", "PixelPaddingValue"}

    def comparable(frame):
        return {
            keyword: [part.strip() for part in value.split("\\")]
            for keyword, value in frame.items()
            if value and keyword not in ignored
        }

    for path in paths:
        head = path.read_bytes()
        with closing(Spool()) as spool:
            file = File.from_bytes(head)
            header = read_header(file, head[:200], dicom_start(head), Allowance(Limits()), spool)
        assert header.fault is None, path
        if "Rows" in header.attributes:
            theirs = attributes.frames_of(pydicom.dcmread(path, force=True))
            assert list(map(comparable, frame_attributes(header))) == list(map(comparable, theirs))


def test_a_value_inside_another_sequence_is_not_the_images():
    icon = dataset(np.zeros((4, 4), np.uint8), Modality="CT")
    image = dataset(tissue(), IconImageSequence=[icon], DataSetTrailingPadding=b"\0" * 64)
    image["IconImageSequence"].is_undefined_length = True
    np.testing.assert_array_equal(pixels(image), tissue())


def test_an_unknown_sequence_is_implicit_inside():
    length_like_a_vr = b"\x09\x00\x01\x10LO\0\0" + bytes(0x4F4C)
    ends = b"\xfe\xff\x0d\xe0\0\0\0\0\xfe\xff\xdd\xe0\0\0\0\0"
    unknown = OPEN_SEQUENCE.replace(b"SQ", b"UN") + OPEN_ITEM + length_like_a_vr + ends
    np.testing.assert_array_equal(pixels(with_elements(unknown)), tissue())


def test_a_wrong_transfer_syntax_is_overruled_by_the_bytes():
    mislabelled = dicom(tissue()).replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.10008.1.2\0\0\0")
    np.testing.assert_array_equal(pixels(mislabelled), tissue())


@pytest.mark.parametrize("start", [128, 132])
def test_no_preamble(start):
    np.testing.assert_array_equal(pixels(dicom(tissue())[start:]), tissue())


def test_a_file_cut_anywhere_is_refused():
    whole = encode(enhanced(series(tissues(2))))
    ends = [*range(132, whole.index(PIXEL_DATA) + 20), len(whole) - 1]
    codes = [refusal(whole[:end]).code for end in ends]
    # A cut between two elements leaves a whole object that has no pixels.
    assert set(codes) == {"unreadable", "not_brain_mr"}
    assert codes.count("unreadable") > 0.95 * len(codes)


@pytest.mark.parametrize(
    ("elements", "code"),
    [
        ((OPEN_SEQUENCE + OPEN_ITEM) * 5000, "unreadable"),
        (bytes(2**20), "unreadable"),
        (b"\x29\x00\x01\x10LO\0\0" * 200_000, "too_large"),
        (OPEN_SEQUENCE + b"\xfe\xff\x00\xe0\0\0\0\0" * 200_000, "too_large"),
    ],
    ids=["deep", "zeros", "elements", "items"],
)
def test_endless_headers_are_refused(elements, code):
    assert refusal(with_elements(elements)).code == code


@pytest.mark.parametrize(
    "claim",
    [
        {"Rows": 65535, "Columns": 65535},
        {"NumberOfFrames": 10_001},
        {"NumberOfFrames": 2**31 - 1},
        {"Rows": 7000, "Columns": 7000, "NumberOfFrames": 30},
        {"Rows": 7000, "Columns": 7000, "PixelSpacing": [1, 10]},
    ],
)
def test_a_header_that_claims_too_much_is_refused_unread(claim):
    assert refusal(dataset(tissue(), **claim)).code == "too_large"


@pytest.mark.parametrize("claim", [{"Rows": 41}, {"Rows": 0}, {"BitsAllocated": 12}])
def test_pixels_that_do_not_match_their_header(claim):
    assert refusal(dataset(tissue(), **claim)).code in ("unreadable", "not_brain_mr")


def test_a_deflated_file_inflates_no_further_than_its_pixels(monkeypatch):
    monkeypatch.setattr(header_module, "_DEFLATED_HEADER_BYTES", 4000)
    image = enhanced(series(tissues(3)))
    image.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    whole = encode(image)
    np.testing.assert_array_equal(decoded(whole), tissues(3))

    start = 144 + struct.unpack_from("<I", whole, 140)[0]
    swollen = zlib.decompress(whole[start:], -15) + bytes(10**6)
    assert refusal(whole[:start] + zlib.compress(swollen, wbits=-15)).code == "too_large"


@pytest.mark.filterwarnings("ignore")
def test_only_well_formed_uids_get_out():
    names = dict.fromkeys(["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"], "Doe^Jane")
    found = exam(dataset(tissue(), **names), dataset(tissue(), Modality="CT", **names))
    (stack,), (left_out,) = found.series, found.skipped
    assert {found.study_uid, stack.uid, stack.slices[0].instance_uid, left_out.series_uid} == {None}


def test_pydicom_does_not_repeat_what_it_dislikes(tmp_path):
    whole = dicom(tissue(), PatientID="X").replace(b"2.25.1001", b"Doe^Janet")
    (tmp_path / "file").write_bytes(whole.replace(b"ISO_IR 192", b"Doe^Janet "))
    script = """
import logging, pathlib, sys
from app.imaging.files import Limits, files_under
from app.imaging.read import read_exam
logging.basicConfig(level=logging.DEBUG)
with read_exam(files_under(pathlib.Path(sys.argv[1])), Limits()) as exam:
    assert exam.series[0].slices[0].header().StudyInstanceUID.startswith("Doe")
"""
    command = [sys.executable, "-c", script, tmp_path / "file"]
    assert b"Janet" not in subprocess.run(command, capture_output=True, check=True).stderr
