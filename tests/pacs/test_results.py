import json
import warnings
import zipfile
from io import BytesIO

import numpy as np
import pytest
from highdicom.sr import srread
from PIL import Image
from pydicom import Dataset, dcmread
from pydicom.uid import EnhancedSRStorage, SecondaryCaptureImageStorage

from app import pipeline
from app.errors import NeedsDicom
from app.imaging.files import File, Limits
from app.imaging.read import read_exam
from app.inference.workers import Workers
from app.pacs.results import dicom_results, report
from app.pacs.structured_report import not_analysed_report, result_report
from app.pacs.ticket import Predecessor
from tests import dicoms
from tests.pacs.reading import as_html, codes, conclusion, named, read, texts, validator_errors
from tests.pacs.studies import brain
from tests.toys import head


@pytest.fixture(scope="module")
def answer(toys):
    """Files in; the result and its two objects out."""
    workers = Workers(1)

    def run(files, model="locus", **manifest):
        model = toys.get(model)
        with read_exam(dicoms.files(files), Limits()) as exam:
            outcome = pipeline.classify(exam, model, toys.screen, workers)
            objects = dicom_results(outcome, model.manifest.model_copy(update=manifest))
        return outcome.result, *objects

    return run


@pytest.fixture
def valid(program, tmp_path):
    """Parses an object that dciodvfy, and for a report dsr2html, find no fault in."""

    def check(encoded):
        path = tmp_path / "object.dcm"
        path.write_bytes(encoded)
        assert validator_errors(program, path) == []
        parsed = read(encoded)
        if parsed.Modality == "SR":
            assert "research use only" in as_html(program, path)
        return parsed

    return check


def test_a_positive_report(answer, valid):
    images = brain(tumor=True)
    result, encoded, _ = answer(images)
    document = valid(encoded)

    assert document.SOPClassUID == EnhancedSRStorage
    assert document.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert (document.VerificationFlag, document.Manufacturer) == ("UNVERIFIED", "brainslice")
    assert conclusion(document) == "Suspected meningioma."
    assert codes(document, "Finding") == ["302820008"]
    assert codes(document, "Neoplasm") == ["52101004"]
    assert texts(document, "Algorithm Name") == ["locus"]
    assert texts(document, "Algorithm Version") == [result.model.version]
    assert texts(document, "Tracking Identifier") == [result.id]
    (probability,) = named(document, "Probability of meningioma")
    assert probability.MeasuredValueSequence[0].NumericValue == pytest.approx(
        result.probabilities["meningioma"], abs=1e-4
    )
    (key,) = named(document, "Source of Measurement")
    series = result.series[0]
    key_uid = series.slices[series.key_slice].instance_uid
    assert key.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == key_uid
    assert images[0].SeriesInstanceUID in texts(document, "Analysed")[0]


def test_highdicom_reads_the_measurements_back(answer, tmp_path):
    (tmp_path / "report.dcm").write_bytes(answer(brain(tumor=True))[1])
    (group,) = srread(tmp_path / "report.dcm").content.get_image_measurement_groups()
    assert group.finding_type.value == "302820008"
    assert len(group.get_measurements()) == 5


def test_the_words_of_a_negative_report(answer, valid):
    unreadable = b"a viewer's own file"
    document = valid(answer([*brain(), unreadable])[1])
    assert conclusion(document) == "No glioma, meningioma or pituitary tumour detected."
    assert codes(document, "Neoplasm") == ["272519000"]
    assert codes(document, "Finding") == []
    assert "axial, T1 with contrast, 24 slices" in texts(document, "Analysed")[0]
    assert "1 file" in texts(document, "Left out")[0]
    assert "priors not compared" in " ".join(texts(document, "Comment"))
    assert "normal" not in str(document).lower()


def test_a_lone_image_says_that_it_is_one(answer):
    assert "Single images only" in conclusion(read(answer([dicoms.dicom(head())])[1]))


def test_an_inconclusive_report_rules_nothing_out(answer, valid):
    document = valid(answer(brain()[:5])[1])
    assert "do not cover the whole head. A tumour is not ruled out" in conclusion(document)
    assert codes(document, "Neoplasm") == ["373068000"]


def test_a_tumour_of_unknown_type_is_a_neoplasm(answer, valid):
    document = valid(answer(brain(tumor=True, SeriesDescription="FLAIR"))[1])
    assert conclusion(document) == "Suspected tumour, type not determined."
    assert codes(document, "Finding") == ["108369006"]


def test_a_class_without_a_code_gets_a_local_one(answer, valid):
    document = valid(answer(brain(tumor=True), "mcnn2")[1])
    (finding,) = named(document, "Finding")
    code = finding.ConceptCodeSequence[0]
    assert (code.CodeValue, code.CodingSchemeDesignator) == ("glioma", "99BRAINSLICE")
    assert any("fails on outside scans" in text for text in texts(document, "Comment"))


def test_a_model_with_unusual_classes_and_none_tumour_free(answer, toys, valid):
    images = brain(PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 100")
    name = "神経鞘腫 a\\b " + "long " * 20 + "name"
    change = {"finding": None, "label": name, "tumor_probability": None}
    result = answer(images)[0].model_copy(update=change | {"probabilities": {name: 1.0}})
    source = read(dicoms.encode(images[0]))
    document = valid(result_report(result, toys.get(None).manifest, source))
    assert "神経鞘腫" in conclusion(document)
    assert "cannot say whether there is a tumour" in conclusion(document)
    assert document.PatientName == "Müller^Zoë"


def test_the_key_image_shows_the_region_and_the_verdict(answer, valid):
    positive, negative = (valid(answer(brain(tumor))[2]) for tumor in (True, False))
    assert positive.SOPClassUID == SecondaryCaptureImageStorage
    assert positive.Manufacturer == "brainslice"

    def coloured(pixels):
        return np.ptp(pixels, axis=-1) > 60

    rows, columns = coloured(positive.pixel_array[:512]).nonzero()
    assert (columns.mean() / 512, rows.mean() / 512) == pytest.approx((0.63, 0.42), abs=0.05)
    assert not coloured(negative.pixel_array[:512]).any()
    # The negative's sentence is the longer one.
    written = [coloured(image.pixel_array[512:]).sum() for image in (positive, negative)]
    assert 200 < written[0] < written[1]


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (None, "Cher"),
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 144", "Иванова^Анна"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    ],
)
def test_results_keep_the_patient_and_study_as_they_are(answer, character_set, name):
    other = Dataset()
    other.PatientID, other.TypeOfPatientID = "other", "TEXT"
    kept = {
        "PatientName": name,
        "PatientSex": "U",
        "IssuerOfPatientID": "General Hospital",
        "OtherPatientIDsSequence": [other],
        "AccessionNumber": "A-1",
        "StudyDescription": "Head",
        "ReferringPhysicianName": "House",
    }
    images = brain(SpecificCharacterSet=character_set, PatientBirthDate=None, **kept)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _, *objects = answer(images)
    assert not [each for each in caught if name in str(each.message)]

    source, series = read(dicoms.encode(images[0])), {images[0].SeriesInstanceUID}
    for made in map(read, objects):
        assert made.get_item("PatientName").value == source.get_item("PatientName").value
        for keyword in (*kept, "PatientID", "StudyInstanceUID", "StudyDate"):
            assert made[keyword].value == images[0][keyword].value
        assert made.PatientBirthDate == ""
        series.add(made.SeriesInstanceUID)
    assert len(series) == 3


def test_a_frame_of_a_multiframe_object_is_named(answer, valid):
    result, encoded, _ = answer([dicoms.enhanced(brain(tumor=True))])
    (key,) = named(valid(encoded), "Source of Measurement")
    assert key.ReferencedSOPSequence[0].ReferencedFrameNumber == result.series[0].key_slice + 1


@pytest.mark.parametrize(
    "name",
    [
        "healthy/philips_t1_mprage_sag",
        "healthy/siemens_xa30_enhanced_t1_sag.dcm",
        "healthy/studyforrest_t1_every10th",
        "ge_flair_1996.dcm",
        "one_slice_many_ways/big_endian.dcm",
        "one_slice_many_ways/no_preamble_no_meta.dcm",
    ],
)
def test_results_for_real_scanners_are_valid(data, toys, valid, name):
    path = data / "dicom" / name
    paths = sorted(path.iterdir())[10:30:5] if path.is_dir() else [path]
    model = toys.get(None)
    with read_exam([File.from_path(each) for each in paths], Limits()) as exam:
        outcome = pipeline.classify(exam, model, toys.screen, Workers(1))
        objects = dicom_results(outcome, model.manifest)
    source = dcmread(paths[0], force=True, stop_before_pixels=True)
    for made in map(valid, objects):
        for keyword in ("PatientID", "PatientName", "StudyInstanceUID"):
            assert made[keyword].value == source.get(keyword, "")


def test_not_analysed_reports_for_real_files_are_valid(data, valid):
    earlier = [Predecessor(series_uid="2.25.7", instance_uid="2.25.8")]
    for name in ("ct_head_j2k", "mr_knee", "philips_raw_data_no_pixels", "xray_chest_monochrome1"):
        source = dcmread(data / f"dicom/not_brain_mr/{name}.dcm", stop_before_pixels=True)
        document = valid(not_analysed_report("1", "Not brain MR.", [], source, replaces=earlier))
        assert conclusion(document).startswith("Not analysed")
        assert document.StudyInstanceUID == source.StudyInstanceUID


def test_a_picture_has_no_report(toys, tmp_path):
    Image.fromarray(head()).save(tmp_path / "head.png")
    model = toys.get(None)
    with read_exam([File.from_path(tmp_path / "head.png")], Limits()) as exam:
        outcome = pipeline.classify(exam, model, toys.screen, Workers(1))
        with pytest.raises(NeedsDicom):
            report(outcome, model.manifest)


@pytest.mark.parametrize("uid", [None, ["1.2", "3.4"]])
def test_a_file_with_no_study_has_no_report(answer, uid):
    with pytest.raises(NeedsDicom, match="UID"):
        answer([dicoms.dicom(head(), StudyInstanceUID=uid)])


def test_the_service_returns_them(service, valid):
    def post(accept):
        body, headers = dicoms.zipped(brain(tumor=True)), {"Accept": accept}
        return service.client.post("/v1/classify", content=body, headers=headers).content

    assert conclusion(valid(post("application/dicom"))) == "Suspected meningioma."
    with zipfile.ZipFile(BytesIO(post("application/zip"))) as archive:
        result = json.loads(archive.read("result.json"))
        assert texts(valid(archive.read("report.dcm")), "Tracking Identifier") == [result["id"]]
        assert valid(archive.read("key_image.dcm")).StudyInstanceUID == result["study_uid"]
