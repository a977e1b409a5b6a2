import json
import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from app.api.predictions import Page
from app.inference.catalog import read_manifest
from tests import dicoms
from tests.api.calling import bearer, chained, picture, problem
from tests.servers import serve
from tests.toys import head

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_models_are_listed_with_their_cautions_and_figures(client, toy_models):
    listed = client.get("/v1/models").json()
    models = {model["name"]: model for model in listed["models"]}
    assert (listed["default"], list(models)) == ("locus", ["locus", "mcnn2"])
    assert "fails on outside scans" in models["mcnn2"]["caution"]
    assert models["locus"]["figures"] == {"accuracy": {"value": 0.9, "low": 0.6, "high": 1.0}}
    assert models["locus"]["execution_provider"] == "CPUExecutionProvider"
    for name in ("mcnn2", "screen"):
        manifest = json.loads((toy_models / name / "manifest.json").read_text())
        assert client.get(f"/v1/models/{name}").json() == manifest
    assert problem(client.get("/v1/models/other")) == (404, "unknown_model")


def test_unknown_routes_and_methods_are_problems_too(client):
    assert problem(client.get("/v2")) == (404, "not_found")
    assert problem(client.get("/v1/classify")) == (405, "method_not_allowed")
    assert problem(client.get("/v1/predictions/1")) == (404, "unknown_prediction")


def test_the_log_is_filtered_and_paged(client):
    study = "1.2.99"
    results = [
        client.post(
            "/v1/classify",
            content=dicoms.dicom(head(tumor), StudyInstanceUID=study),
            params={"model": model},
        ).json()
        for tumor, model in [(True, "locus"), (False, "locus"), (True, "mcnn2")]
    ]
    first, second, third = (result["id"] for result in results)

    def found(query):
        page = Page.model_validate(client.get(f"/v1/predictions?study_uid={study}&{query}").json())
        return [item.id for item in page.items], page.next_cursor

    assert found("limit=2") == ([third, second], second)
    assert found(f"limit=2&cursor={second}") == ([first], None)
    assert found("model=mcnn2") == found("label=glioma") == ([third], None)
    assert found("finding=negative") == ([second], None)
    utc = results[1]["created_at"]
    local = datetime.fromisoformat(utc).astimezone(timezone(timedelta(hours=2))).isoformat()
    for moment in (utc, utc.removesuffix("Z"), local):
        assert found(f"since={moment}")[0] == [third, second]
        assert found(f"until={moment}")[0] == [first]
    assert found("since=2020-01-01")[0] == [third, second, first]


@pytest.mark.parametrize(
    "query", ["limit=0", "since=soon", "until=9999-12-31T23:59:59-05:00", "label=%00", "cursor=1"]
)
def test_bad_filters(client, query):
    assert problem(client.get(f"/v1/predictions?{query}")) == (422, "invalid_request")


def test_a_review_joins_the_chain_and_leaves_the_prediction_as_it_was(server, client):
    path = client.post("/v1/classify", content=picture(tumor=True)).headers["content-location"]
    response = client.post(f"{path}/review", json={"label": "glioma", "note": "<b>größer</b>"})
    assert response.status_code == 201
    client.post(f"{path}/review", json={"label": "tumor"})

    logged = client.get(path).json()
    assert logged["label"] == "meningioma"
    assert [(each["label"], each["note"]) for each in logged["reviews"]] == [
        ("glioma", "<b>größer</b>"),
        ("tumor", None),
    ]
    row = next(row for row in chained(server) if row.id == response.json()["id"])
    assert (row.kind, row.subject) == ("review", logged["id"])


def test_bad_reviews(client):
    path = client.post("/v1/classify", content=picture()).headers["content-location"] + "/review"
    for body in (
        b"{",
        b"[]",
        b"{}",
        b"\xff",
        b'{"label": "flu"}',
        b'{"label": "glioma", "notes": "lost"}',
        b'{"label": "glioma", "note": "\\ud800"}',
        b'{"label": "glioma", "note": "%s"}' % (2001 * b"x"),
    ):
        response = client.post(path, content=body, headers={"Content-Type": "application/json"})
        assert problem(response) == (422, "invalid_request"), body
    assert problem(client.post(path, content=iter([b" " * 70_000]))) == (413, "too_large")

    refused = client.post("/v1/classify", content=b"text").json()["id"]
    for target, expected in (refused, "invalid_request"), ("1", "unknown_prediction"):
        response = client.post(f"/v1/predictions/{target}/review", json={"label": "glioma"})
        assert problem(response)[1] == expected


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("log-*.db")), ids=lambda path: path.stem)
def test_a_log_from_any_release_opens_and_grows(tmp_path, toy_models, stored):
    facts = json.loads(stored.with_suffix(".json").read_text())
    shutil.copy(stored, tmp_path / "log.db")
    with serve(tmp_path, toy_models) as server:
        server.client.headers.update(bearer(facts["key"]))
        logged = server.client.get(f"/v1/predictions/{facts['prediction']}").json()
        assert (logged["label"], logged["reviews"][0]["label"]) == ("meningioma", "glioma")
        assert len(server.client.get("/v1/predictions").json()["items"]) == 2
        assert server.client.get("/v1/models", headers=bearer(facts["revoked"])).status_code == 401
        assert server.client.post("/v1/classify", content=picture()).status_code == 200
        assert facts["head"] in [row.hash for row in chained(server)[:-1]]


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("manifest-*.json")), ids=lambda p: p.stem)
def test_a_manifest_from_any_release_opens(tmp_path, stored):
    shutil.copy(stored, tmp_path / "manifest.json")
    manifest, written = read_manifest(tmp_path), json.loads(stored.read_text())
    assert manifest.sha256 == written["files"]["model.onnx"]
    assert (
        manifest.thresholds.image.positive_from == written["thresholds"]["image"]["positive_from"]
    )
    assert manifest.provenance.seed == written["provenance"]["seed"]
