import base64
import hashlib
import io
import json
import zipfile

import pydicom
import pytest
from PIL import Image

from app import __version__
from tests import dicoms
from tests.api.calling import chained, metric, parts, picture, problem
from tests.toys import head

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n'


def classify(client, body, accept="*/*", **query):
    return client.post("/v1/classify", content=body, params=query, headers={"Accept": accept})


def test_a_result_is_in_the_log_when_it_arrives(client):
    body = picture(tumor=True)
    response = classify(client, body)
    result = response.json()
    assert (result["finding"], result["label"]) == ("positive", "meningioma")
    assert "overlay" not in result

    logged = client.get(response.headers["content-location"]).json()
    assert result.items() <= logged.items()
    assert logged["input_sha256"] == hashlib.sha256(body).hexdigest()
    assert logged["request_id"] == response.headers["x-request-id"]
    assert logged["software_version"] == __version__
    assert logged["latency_ms"] > 0


@pytest.mark.parametrize("size", [128, 1024], ids=["in memory", "on disk"])
def test_every_way_of_sending_a_file_gives_the_same_bytes_and_answer(client, size):
    body = dicoms.dicom(head(tumor=True, size=size))
    form = PART + body + b"\r\n--b--\r\n"
    responses = [
        client.post("/v1/classify", **how)
        for how in (
            {"content": body},
            {"content": body, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
            {"content": iter([body[:1000], body[1000:]])},
            {"files": {"file": ("größer.txt", body, "text/plain")}, "data": {"comment": "x"}},
            {"content": [*(bytes([byte]) for byte in form[:99]), form[99:]], "headers": FORM},
        )
    ]
    logged = [client.get(each.headers["content-location"]).json() for each in responses]
    assert {each["label"] for each in logged} == {"meningioma"}
    assert {each["input_sha256"] for each in logged} == {hashlib.sha256(body).hexdigest()}


def test_many_parts_are_one_exam_and_their_hash_ignores_their_order(client):
    files = [dicoms.encode(image) for image in dicoms.series([head(seed=n) for n in range(40)])]
    result = client.post("/v1/classify", files=parts(*files[::-1])).json()
    assert (result["finding"], len(result["series"][0]["slices"])) == ("negative", 40)
    lines = sorted(f"{hashlib.sha256(file).hexdigest()}\n" for file in files)
    logged = client.get(f"/v1/predictions/{result['id']}").json()
    assert logged["input_sha256"] == hashlib.sha256("".join(lines).encode()).hexdigest()
    assert logged["input_files"] == 40


def test_a_model_can_be_chosen(client):
    assert classify(client, picture(tumor=True), model="mcnn2").json()["label"] == "glioma"
    for name in ("other", "screen"):
        response = classify(client, picture(), model=name)
        assert problem(response) == (404, "unknown_model")
        assert "locus, mcnn2" in response.json()["detail"]


def test_the_overlay_is_returned_and_never_logged(server, client):
    result = classify(client, picture(tumor=True), explain="true").json()
    prefix, encoded = result["overlay"].split(",")
    assert prefix == "data:image/png;base64"
    assert Image.open(io.BytesIO(base64.b64decode(encoded))).mode == "RGB"
    assert "base64" not in next(row.payload for row in chained(server) if row.id == result["id"])


def test_a_result_can_replace_only_a_logged_one_for_its_study(client):
    image = dicoms.dicom(head(), StudyInstanceUID="1.2.3")
    first = classify(client, image).json()["id"]
    assert classify(client, image, replaces=first).json()["replaces"] == first
    other = dicoms.dicom(head(), StudyInstanceUID="1.2.4")
    assert problem(classify(client, other, replaces=first)) == (422, "invalid_request")
    unknown = "f" + first[1:]
    assert problem(classify(client, image, replaces=unknown)) == (404, "unknown_prediction")


def test_results_as_dicom(client):
    image = dicoms.dicom(head(tumor=True), StudyInstanceUID="1.2.5")
    report = classify(client, image, "application/json;q=0.5, application/dicom")
    assert report.headers["content-type"] == "application/dicom"
    assert pydicom.dcmread(io.BytesIO(report.content)).Modality == "SR"
    assert client.get(report.headers["content-location"]).json()["study_uid"] == "1.2.5"

    archive = zipfile.ZipFile(io.BytesIO(classify(client, image, "application/zip").content))
    assert archive.namelist() == ["result.json", "report.dcm", "key_image.dcm"]
    assert json.loads(archive.read("result.json"))["label"] == "meningioma"
    assert pydicom.dcmread(io.BytesIO(archive.read("key_image.dcm"))).StudyInstanceUID == "1.2.5"

    for accept in ("application/dicom", "application/zip"):
        assert problem(classify(client, picture(), accept)) == (406, "needs_dicom")
    assert classify(client, picture(), "text/html, application/zip;q=0").json()["label"]


def two_images(**second):
    first = {"StudyInstanceUID": "1.2.6", "PatientID": "1"}
    return [dicoms.dicom(head(), **first), dicoms.dicom(head(seed=1), **first | second)]


@pytest.mark.parametrize(
    ("status", "code", "files"),
    [
        (415, "unsupported_format", [b"plain text"]),
        (422, "unreadable", [b""]),
        (422, "unreadable", [picture()[:200]]),
        (422, "not_brain_mr", [dicoms.dicom(head(), Modality="CT")]),
        (422, "not_brain_mr", [dicoms.dicom(0 * head())]),
        (422, "unsuitable_series", [dicoms.dicom(head(), SeriesDescription="localizer")]),
        (422, "several_studies", two_images(StudyInstanceUID="1.2.7")),
        (422, "several_patients", two_images(PatientID="2")),
    ],
)
def test_an_exam_that_was_read_and_refused_is_logged(server, client, status, code, files):
    before = metric(server, "refusals_total", code=code)
    response = client.post("/v1/classify", files=parts(*files))
    assert problem(response) == (status, code)
    logged = client.get(f"/v1/predictions/{response.json()['id']}").json()
    assert (logged["kind"], logged["finding"], logged["code"]) == ("refusal", "refused", code)
    assert metric(server, "refusals_total", code=code) == before + 1


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"files": {"image": ("a.png", picture())}},
        {"files": {"comment": (None, "no file")}},
        {"files": parts(picture()), "data": {"model": "mcnn2"}},
        {"content": b"", "headers": FORM},
        {"content": b"--b\r\nno header\r\n\r\n", "headers": FORM},
        {"content": PART, "headers": {"Content-Type": "multipart/form-data"}},
        {"content": picture(), "params": {"explain": "perhaps"}},
        {"content": picture(), "params": {"replaces": "yesterday"}},
    ],
)
def test_malformed_requests(client, how):
    assert problem(client.post("/v1/classify", **how)) == (422, "invalid_request")


def test_a_form_that_is_cut_short_is_not_scored_as_a_smaller_exam(client):
    body = PART + picture() + b"\r\n" + PART + picture()
    assert problem(client.post("/v1/classify", content=body, headers=FORM)) == (422, "unreadable")


def test_operators_see_each_request(server, client):
    stages = ("upload", "queue", "read", "decode", "screen", "score", "decide", "log")
    before = [metric(server, "stage_seconds_count", stage=stage) for stage in stages]
    found = metric(server, "findings_total", model="locus", finding="negative")
    response = classify(client, picture())

    after = [metric(server, "stage_seconds_count", stage=stage) for stage in stages]
    assert after == [count + 1 for count in before]
    assert metric(server, "findings_total", model="locus", finding="negative") == found + 1
    line = server.logged("request")[-1]
    assert line["request_id"] == response.headers["x-request-id"]
    assert (line["route"], line["status"]) == ("/v1/classify", 200)
    assert line["prediction_id"] == response.json()["id"]
    assert all(json.loads(line)["time"] for line in server.output.read_text().splitlines())
