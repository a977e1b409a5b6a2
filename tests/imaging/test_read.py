"""Refusals, their order, and whose exam it is."""

import os
import random
import threading

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from app.errors import Refusal
from app.imaging.files import files_under
from tests.dicoms import dataset, dicom, encode, enhanced, series, write, zipped
from tests.imaging.reading import decoded, exam, refusal, saved, tissue, tissues
from tests.imaging.test_dicom import compressed

MR = dicom(tissue())
CT = dicom(tissue(), Modality="CT")
LOCALIZER = dicom(tissue(), SeriesDescription="Localizer")
OTHER_STUDY = dicom(tissue(), StudyInstanceUID="2.25.3", PatientID="OTHER")
OTHER_PATIENT = dicom(tissue(), PatientID="OTHER")
HUGE = dicom(tissue(), Rows=60_000, Columns=60_000)
CASES = {
    "no file": ([], "invalid_request"),
    "empty": ([b""], "unreadable"),
    "text": ([b"hello"], "unsupported_format"),
    "one byte": ([b"\x08"], "unsupported_format"),
    "zeros": ([bytes(1000)], "unsupported_format"),
    "noise after the signature": ([bytes(128) + b"DICM" + bytes(range(1, 250))], "unreadable"),
    "a dot": ([saved(np.zeros((1, 1), np.uint8))], "not_brain_mr"),
    "CT": ([CT, b"junk"], "not_brain_mr"),
    "CT cut short": ([CT[:-9]], "not_brain_mr"),
    "localizer": ([CT, LOCALIZER], "unsuitable_series"),
    "cut short": ([LOCALIZER, MR[:-9]], "unreadable"),
    "two studies": ([MR, OTHER_STUDY], "several_studies"),
    "two patients": ([MR, OTHER_PATIENT], "several_patients"),
    "another's localizer": ([OTHER_PATIENT, LOCALIZER], "several_patients"),
    "size comes first": ([b"junk", MR, OTHER_STUDY, HUGE], "too_large"),
}


@pytest.mark.parametrize("case", CASES)
def test_refusals(case):
    items, code = CASES[case]
    error = refusal(*items)
    assert error.code == code
    assert "OTHER" not in str(error)


@pytest.mark.parametrize(
    ("limit", "enough"), [("files", 3), ("pixels", 40 * 48), ("unpacked_bytes", 3 * 40 * 48 * 2)]
)
def test_each_limit_is_exact(limit, enough):
    for items in (series(tissues(3)), [enhanced(series(tissues(3)))]):
        assert len(decoded(*items, **{limit: enough})) == 3
        assert refusal(*items, **{limit: enough - 1}).code == "too_large"


def test_more_than_a_thousand_files():
    first = encode(dataset(tissue(), ImagePositionPatient=["0", "0", "7777"]))
    found = exam(*(first.replace(b"\\7777", b"\\%04d" % z) for z in range(1200)))
    assert [one.position_mm for one in found.series[0].slices] == list(range(1200))


def test_a_result_filed_before_an_id_was_corrected_is_no_second_patient():
    own = dataset(
        tissue(),
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        Manufacturer="brainslice",
        PatientID="OLD",
    )
    assert len(exam(MR, own).series) == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("age", "born", "child"),
    [
        ("017Y", "", True),
        ("018Y", "", False),
        ("006M", "", True),
        ("240M", "", False),
        ("003D", "", True),
        ("12", "", True),
        ("000Y", "", False),
        ("000Y", "19700101", False),
        ("000Y", "20240101", False),
        ("000Y", "20230901", True),
        ("045Y", "20230901", False),
        ("", "20060102", True),
        ("", "20060101", False),
        ("", "2010.05.05", True),
        ("", "20300101", False),
    ],
)
def test_a_child_by_the_header(age, born, child):
    image = dataset(tissue(), PatientAge=age, PatientBirthDate=born, StudyDate="20240101")
    assert exam(image).child is child


def test_a_folder_is_read_through_links_and_only_once(tmp_path):
    write(series(tissues(3)), tmp_path / "elsewhere")
    (tmp_path / "exam").mkdir()
    (tmp_path / "exam/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "exam/loop").symlink_to(tmp_path / "exam")
    (tmp_path / "exam/.nomedia").touch()
    assert len(files_under(tmp_path / "exam")) == 3
    (tmp_path / "exam/gone").symlink_to(tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError):
        files_under(tmp_path / "exam")


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[MR], daemon=True).start()
    np.testing.assert_array_equal(decoded(tmp_path / "pipe"), [tissue()])


def seeds():
    fixed = {"SOPInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2", "SeriesDescription": "T1 é"}
    window = {"WindowCenter": 99, "WindowWidth": 50, "RescaleSlope": 2, "RescaleIntercept": 1}

    def volume(syntax=uid.ExplicitVRLittleEndian, encoder=None):
        image = enhanced(series(tissues(2), **fixed, **window))
        image.file_meta.TransferSyntaxUID = syntax
        if encoder:
            compressed(image, syntax, [encoder(one.astype(np.uint16)) for one in tissues(2)])
        return encode(image)

    pages = {"save_all": True, "append_images": [Image.fromarray(tissue(1))]}
    return {
        "classic": dicom(tissue(), **fixed, **window),
        "enhanced": volume(),
        "implicit": volume(uid.ImplicitVRLittleEndian),
        "deflated": volume(uid.DeflatedExplicitVRLittleEndian),
        "jpeg-ls": volume(uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        "jpeg 2000": volume(uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode),
        "png": saved(tissue()),
        "jpeg": saved(tissue(), "JPEG"),
        "tiff": saved(tissue(), "TIFF", **pages),
        "lzw tiff": saved(tissue(), "TIFF", compression="tiff_lzw"),
        "zip": zipped([volume(), saved(tissue())]),
    }


def mutated(whole, chance):
    data = bytearray(whole)
    for _ in range(chance.choice([1, 1, 2, 8])):
        ends = chance.randrange(min(len(data), 1200))
        at = chance.choice([ends, ends, len(data) - 1 - ends // 6, chance.randrange(len(data))])
        new = chance.choice(
            [chance.randbytes(1), chance.randbytes(4), b"\xff" * 4, bytes(4), b"9e9"]
        )
        data[at : at + (len(new) if chance.random() < 0.9 else 1)] = new
    return bytes(data if chance.random() < 0.95 else data[: chance.randrange(len(data))])


@pytest.mark.filterwarnings("ignore:::PIL", "ignore:::pydicom")
@pytest.mark.parametrize("kind", seeds())
def test_a_mutated_file_decodes_or_is_refused(kind):
    whole, chance, outcomes = seeds()[kind], random.Random(kind), set()
    for _ in range(int(os.environ.get("BRAINSLICE_TEST_MUTATIONS", 60))):
        try:
            images = decoded(mutated(whole, chance), pixels=10**6)
        except Refusal as error:
            outcomes.add(error.code)
            continue
        for image in images:
            assert (image.ndim, image.dtype, image.flags.c_contiguous) == (2, np.float32, True)
            assert image.size
            assert np.isfinite(image).all()
    assert "unreadable" in outcomes
