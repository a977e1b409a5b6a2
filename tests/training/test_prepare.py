import shutil
import stat

import numpy as np
import pytest
from PIL import Image, ImageOps

from app.imaging.preprocess import preprocess
from tests import dicoms
from training import cache
from training.architectures.registry import find
from training.errors import DataError
from training.prepare import DataChoice, prepare
from training.samples import read_pixels

MCNN = find("mcnn1")


def prepared(path, **choice):
    return prepare(DataChoice(path, **choice), MCNN, 0, path.parent / "cache")[0]


def test_training_sees_what_serving_sees(folders):
    data = prepared(folders)
    served = preprocess(read_pixels(data.samples[5]), MCNN.preprocessing)
    assert np.abs(data.image(5) - served).max() < 1e-3


def test_the_cache_is_private_and_is_used_until_a_file_changes(folders, person, monkeypatch):
    first = prepared(folders)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (folders.parent / "cache").rglob("*")}
    assert modes == {0o700, 0o600}
    with monkeypatch.context() as patched:
        patched.delattr(cache, "preprocess")
        assert np.array_equal(prepared(folders).images, first.images)
    Image.fromarray(person(999)).save(first.samples[0].path)
    assert not np.array_equal(prepared(folders).image(0), first.image(0))


def test_unreadable_files_are_reported_and_left_out(folders, capsys):
    (folders / "no_tumor/cut.png").write_bytes((folders / "no_tumor/Doe_1.png").read_bytes()[:900])
    (folders / "no_tumor/notes.txt").write_text("to do")
    assert len(prepared(folders)) == 40
    report = capsys.readouterr().err
    assert "cut.png" in report
    assert "notes.txt" in report


def test_an_empty_class_stops_the_run(folders):
    (folders / "meningioma").mkdir()
    with pytest.raises(DataError, match="no readable image: meningioma"):
        prepared(folders)


def test_duplicates_across_splits_are_reported_and_can_be_kept_apart(folders, capsys):
    root = folders.parent / "split"
    shutil.copytree(folders, root / "train")
    for path in folders.glob("*/*"):
        (copy := root / "test" / path.parent.name / f"{path.stem}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        ImageOps.mirror(Image.open(path)).resize((192, 192)).save(copy)
    prepared(root)
    assert "40 held-out images have a duplicate" in capsys.readouterr().err

    data = prepared(root, split_by="groups")
    train, test = ({s.path.stem for s in data.split(name).samples} for name in ("train", "test"))
    assert test
    assert not train & test


def test_dicom_is_split_by_the_patient_in_its_header(tmp_path, person):
    for patient in range(20):
        slices = [person(10 * patient + index, patient % 2) for index in range(3)]
        series = dicoms.series(slices, PatientID=f"ID{patient}", StudyInstanceUID=f"2.25.{patient}")
        dicoms.write(series, tmp_path / "scans" / ("glioma" if patient % 2 else "no_tumor"))
    data = prepared(tmp_path / "scans")
    train, test = ({s.patient for s in data.split(name).samples} for name in ("train", "test"))
    assert (len(train), len(test), len(train | test)) == (18, 2, 20)
