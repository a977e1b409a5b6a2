"""The routes that the page is built on."""

import base64
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from tests import dicoms
from tests.toys import head
from tests.web.reader import contrast_series, png


def view(server, content, **query):
    response = server.client.post("/v1/classify", content=content, params={"viewer": True, **query})
    return response.raise_for_status().json()


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(picture["image"].split(",")[1]))))


def test_pictures_run_beside_the_slices_whatever_the_order_of_the_files(server):
    answer = view(server, dicoms.zipped(contrast_series()[::-1]))
    [pictures], [series] = answer["viewer"]["series"], answer["series"]
    bright = [pixels(picture)[24, 43] > 200 for picture in pictures]
    assert bright == [one["tumor_probability"] > 0.5 for one in series["slices"]]
    assert bright == [picture["heatmap"] is not None for picture in pictures]
    assert sum(bright) == 3


def test_no_pixels_are_kept(server):
    answer = view(server, dicoms.zipped(contrast_series()), explain=True)
    logged = server.client.get(f"/v1/predictions/{answer['id']}").text
    assert answer["id"] in logged and "base64" not in logged
    files = [path for path in server.folder.rglob("*") if path.is_file()]
    assert files and not any(b"base64" in path.read_bytes() for path in files)
    assert not list(server.temp.iterdir())


def test_air_stays_black(server):
    air = np.random.default_rng(0).integers(0, 4, (128, 128))
    answer = view(server, dicoms.zipped(dicoms.series([air, head(), head(), head()])))
    assert pixels(answer["viewer"]["series"][0][0]).max() < 20


def test_a_large_picture_is_shrunk_and_has_no_report(server):
    viewer = view(server, png(np.pad(head(size=900), ((0, 0), (62, 62)))), model="mcnn2")["viewer"]
    assert pixels(viewer["series"][0][0]).shape == (450, 512)
    assert (viewer["report"], viewer["has_heatmaps"]) == (None, False)


def test_a_file_that_cannot_be_reported_on_can_still_be_seen(server):
    viewer = view(server, dicoms.dicom(head(), SeriesInstanceUID=None))["viewer"]
    assert viewer["report"] is None and pixels(viewer["series"][0][0]).shape == (128, 128)


def test_every_encoding_of_a_real_slice_looks_the_same(server, data):
    folder = data / "dicom/one_slice_many_ways"
    paths = sorted(set(folder.iterdir()) - {folder / "pixel_padding_value.dcm"})  # a larger frame
    first, *others = (pixels(view(server, p.read_bytes())["viewer"]["series"][0][0]) for p in paths)
    assert others and all(np.abs(one.astype(int) - first).mean() < 4 for one in others)


@pytest.mark.parametrize("period, hours", [("hour", 1), ("day", 24), ("week", 168)])
def test_monitoring_periods_are_whole_and_end_with_the_present(server, period, hours):
    before = datetime.now(UTC)
    view(server, png(head()))
    answer = server.client.get("/v1/monitoring", params={"period": period, "periods": 2}).json()
    earlier, last = map(datetime.fromisoformat, answer["starts"])
    assert last - earlier == timedelta(hours=hours) > before - last
    assert last <= datetime.now(UTC)
    assert (24 * last.weekday() + last.hour + last.minute / 60) % hours == 0
    assert answer["models"][0]["positive"]["overall"]["total"] > 0


@pytest.mark.parametrize("query", ["period=year", "periods=0", "periods=121"])
def test_monitoring_refuses_other_spans(server, query):
    assert server.client.get(f"/v1/monitoring?{query}").json()["code"] == "invalid_request"


@pytest.mark.parametrize("name", ["nothing.js", "..%2Findex.html", "..%2F..%2Fsettings.py"])
def test_only_the_pages_own_files_are_served(server, name):
    assert server.client.get(f"/static/{name}").status_code == 404
