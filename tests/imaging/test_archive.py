import struct
import tempfile
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.imaging.files import File, Limits
from app.imaging.read import read_exam
from tests.dicoms import dicom, encode, series, zipped
from tests.imaging.reading import decoded, exam, opened, refusal, saved, tissue, tissues

DIRECTORY_ENTRY = b"PK\x01\x02"
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]


def patched(archive, offset, form, value):
    """With one field of its first directory entry changed."""
    changed = bytearray(archive)
    struct.pack_into(form, changed, archive.index(DIRECTORY_ENTRY) + offset, value)
    return bytes(changed)


@pytest.mark.parametrize("method", METHODS)
def test_a_zip_reads_as_its_files_do_however_often(method):
    with opened(zipped(series(tissues(3)), method)) as found:
        for _ in range(12):
            assert_array_equal([one.decode() for one in found.series[0].slices], tissues(3))


def test_names_say_nothing():
    members = {"SCAN.JPG": dicom(tissue()), "a/ü b/scan.dcm": saved(tissue(1, (200, 200)))}
    assert [one.shape for one in decoded(zipped(members))] == [(40, 48), (200, 200)]


def test_what_a_disc_or_a_mac_adds_is_skipped_and_listed():
    junk = {
        "__MACOSX/._0.dcm": b"\0\x05\x16\x07" + bytes(200),
        ".DS_Store": b"\0\0\0\1Bud1" + bytes(200),
        "folder/": b"",
        "folder/.nomedia": b"",
        "viewer/viewer.exe": b"MZ" + bytes(200),
        "viewer/viewer.jar": zipped({"Main.class": b"\xca\xfe"}),
        "viewer/icon.png": saved(tissue(0, (64, 64))),
        "viewer/table.bin": b"\x08\x00\x01\x00" + bytes(range(200)),
        "README.TXT": b"Insert the disc.",
    }
    images = {f"DICOM/{n}": image for n, image in enumerate(series(tissues(3)))}
    found = exam(zipped(junk | images))
    (stack,) = found.series
    assert (len(stack.slices), stack.missing_files) == (3, False)
    assert sum(entry.files for entry in found.skipped) == 7


def test_a_bomb_is_refused_from_its_directory():
    bomb = patched(zipped([dicom(np.zeros((2000, 2000), np.uint16))]), 24, "<I", 2**31 + 1)
    sizes = []
    file = File(len(bomb), lambda at, size: sizes.append(size) or bomb[at : at + size])
    with pytest.raises(Exception, match="once unpacked"), read_exam([file], Limits()):
        pass
    assert sum(sizes[1:]) < 1000


@pytest.mark.parametrize("count", [11, 4000])
def test_too_many_members(count):
    assert refusal(zipped([b"x"] * count), files=10).code == "too_large"
    assert len(decoded(zipped(series(tissues(10))), files=10)) == 10


def test_the_limits_span_all_the_zips():
    archive = zipped([bytes(600)])
    assert refusal(archive, archive, unpacked_bytes=1000).code == "too_large"


@pytest.mark.parametrize("size", [2000, 10**7])
def test_a_member_that_lies_about_its_size(size):
    assert refusal(patched(zipped([dicom(tissue())]), 24, "<I", size)).code == "unreadable"


@pytest.mark.parametrize("method", METHODS)
def test_a_flipped_bit_fails_its_checksum(method):
    archive = bytearray(zipped([dicom(tissue(0, (300, 300)))], method))
    archive[archive.index(DIRECTORY_ENTRY) - 100] ^= 1
    assert refusal(bytes(archive)).code == "unreadable"


@pytest.mark.parametrize("name", ["../x.dcm", "a/../../x.dcm", "/x.dcm", "..\\x.dcm", "C:\\x.dcm"])
def test_a_path_that_climbs_out(name):
    error = refusal(zipped({name: dicom(tissue())}))
    assert (error.code, "leads out" in str(error), "x.dcm" in str(error)) == (
        "unreadable",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("archive", "code", "cause"),
    [
        (zipped([zipped([dicom(tissue())])]), "unsupported_format", "inside a zip"),
        (zipped([dicom(tissue())], zipfile.ZIP_BZIP2), "unsupported_format", "Deflate"),
        (zipped({"notes.txt": b"text"}), "unsupported_format", "not DICOM"),
        (patched(zipped([dicom(tissue())]), 8, "<H", 1), "unreadable", "encrypted"),
        (patched(zipped([dicom(tissue())]), 20, "<I", 10**9), "unreadable", "corrupt"),
        (zipped([dicom(tissue())])[:-40], "unreadable", "truncated"),
        (zipped([]), "unreadable", "no files"),
    ],
    ids=["nested", "bzip2", "junk", "encrypted", "overlapping", "truncated", "empty"],
)
def test_a_refused_zip_names_its_cause(archive, code, cause):
    error = refusal(archive)
    assert error.code == code
    assert cause in str(error)


def test_unpacking_leaves_no_file_and_survives_a_full_disk(tmp_path, monkeypatch):
    big = zipped([encode(series([np.zeros((1500, 1500), np.uint16)])[0])])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with opened(big) as found:
        assert found.series[0].slices[0].decode().shape == (1500, 1500)
        assert not list(tmp_path.iterdir())
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: PTH123, SIM115
    assert refusal(big).code == "overloaded"
