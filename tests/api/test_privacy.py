import io
import logging
import sys
import warnings

from PIL import Image, PngImagePlugin

from app.api.json_logs import JsonFormatter
from tests import dicoms
from tests.servers import serve
from tests.toys import head

NAME, PATIENT_ID = "Quillfeather", "ZX90417733"
PLANT = f"{NAME}^{PATIENT_ID}"


def planted_files():
    def image(pixels=None, **attributes):
        named = {"PatientName": PLANT, "PatientID": PATIENT_ID, "SeriesDescription": PLANT}
        return dicoms.dicom(head() if pixels is None else pixels, **named | attributes)

    with warnings.catch_warnings(action="ignore"):
        misplaced = [
            image(**{keyword: value})
            for value in (NAME, PATIENT_ID)
            for keyword in (
                "Modality",
                "StudyInstanceUID",
                "SeriesInstanceUID",
                "SOPInstanceUID",
                "PhotometricInterpretation",
                "BodyPartExamined",
                "ImageType",
                "PatientAge",
            )
        ]
    text, png = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Author", PLANT)
    Image.fromarray(head()).save(png, "PNG", pnginfo=text)
    good = image(StudyInstanceUID="1.2.3")
    charset = image(SpecificCharacterSet="ISO_IR 100").replace(b"ISO_IR 100", PATIENT_ID.encode())
    archive = dicoms.zipped({f"{PLANT}/{PLANT}.dcm": good, f"../{PLANT}.txt": PLANT.encode()}, 0)
    other_patient = image(StudyInstanceUID="1.2.3", PatientID=f"{PATIENT_ID}2")
    return [
        *misplaced,
        *(good, good[:700], good[:-9], charset, image(head(size=1024)), png.getvalue()),
        *(archive, archive.replace(b"DICM", b"DICN"), archive[:-30]),
        *(dicoms.zipped([good, other_patient]), PLANT.encode()),
    ]


def test_a_patients_name_and_id_are_kept_nowhere(tmp_path, toy_models):
    with serve(tmp_path, toy_models) as server:
        client, files = server.client, planted_files()
        client.headers = {"X-Request-ID": PLANT, "User-Agent": PLANT, "Authorization": PLANT}
        responses = [
            client.post("/v1/classify", files={"file": (f"{PLANT}.dcm", file)}) for file in files
        ]
        assert {200, 415, 422} <= {response.status_code for response in responses}
        result = next(each for each in responses if each.is_success).headers["content-location"]
        for file in files:  # these hold the patient's name, as a PACS needs
            report = client.post(
                "/v1/classify", content=file, headers={"Accept": "application/zip"}
            )
            responses += [report] if report.is_error else []
        form = {"Content-Type": f"multipart/form-data; boundary={NAME}"}
        responses += [
            *(client.post(f"/v1/classify?{q}={PLANT}") for q in ("model", "explain", "replaces")),
            *(client.get(f"/v1/predictions?{q}={PLANT}") for q in ("since", "finding", "cursor")),
            *(client.get(f"{path}/{PLANT}") for path in ("", "/v1/models", "/v1/predictions")),
            client.get(f"/v1/predictions/{PLANT}/"),
            client.post("/v1/classify", files={PLANT: (PLANT, files[0])}),
            client.post("/v1/classify", content=f"--{NAME}\r\n{PLANT} :\r\n", headers=form),
            client.post(f"{result}/review", json={"label": PLANT}),
            client.post(f"{result}/review", json={"label": "glioma", PLANT: PLANT}),
            client.get("/v1/models", headers={"Host": NAME, "Origin": f"http://{NAME}"}),
            client.get("/v1/predictions?limit=1000"),
            client.get("/metrics"),
        ]
        assert 500 not in {response.status_code for response in responses}
        (tmp_path / "scan").write_bytes(files[-8])
        exposed = [f"{each.headers} {each.text}".encode() for each in responses]
        exposed.append(repr(server.run("classify", "scan", check=False)).encode())
        (tmp_path / "scan").unlink()
        server.kill()

    assert list(server.temp.iterdir()) == []
    exposed += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for text in exposed:
        assert NAME.lower().encode() not in text.lower()
        assert PATIENT_ID.lower().encode() not in text.lower()


def test_the_texts_of_exceptions_and_library_messages_stay_out_of_the_logs():
    try:
        raise KeyError(PLANT)
    except KeyError:
        ours = logging.LogRecord("app.api", logging.ERROR, "", 1, "failed", (), sys.exc_info())
    theirs = logging.LogRecord("pydicom", logging.ERROR, "values.py", 7, "bad %s", (PLANT,), None)
    lines = JsonFormatter().format(ours) + JsonFormatter().format(theirs)
    assert NAME not in lines
    assert "KeyError" in lines and "test_privacy.py" in lines and "values.py:7" in lines
