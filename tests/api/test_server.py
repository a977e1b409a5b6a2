import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat, takewhile

import pytest

from tests import dicoms
from tests.api import load
from tests.api.calling import chained, metric, picture
from tests.servers import Server, serve, wait_for
from tests.toys import detector_graph, head, write_model


def test_sighup_swaps_models_under_load_and_keeps_the_old_ones_if_the_new_are_bad(
    tmp_path, toy_models
):
    models = shutil.copytree(toy_models, tmp_path / "models")
    finished = threading.Event()
    requests = takewhile(lambda _: not finished.is_set(), repeat(load.post(picture(tumor=True))))
    with serve(tmp_path, models) as server, ThreadPoolExecutor() as pool:

        def reload(message, count):
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: len(server.logged(message)) == count, 30)
            return server.client.post("/v1/classify", content=picture(tumor=True)).json()["label"]

        sending = pool.submit(load.send, server.port, requests, 2)
        try:
            wait_for(lambda: server.logged("request"))
            folder = write_model(models, "locus", detector_graph((0, 0, 1)), version="2")
            assert reload("models swapped", 1) == "pituitary"

            manifest = json.loads((folder / "manifest.json").read_text())
            (folder / "model.onnx").write_bytes(detector_graph((1, 0, 0)))
            assert reload("models kept", 1) == "pituitary"  # its hash is wrong
            wrong = manifest["known_answer"]
            write_model(models, "locus", detector_graph((1, 0, 0)), known_answer=wrong)
            assert reload("models kept", 2) == "pituitary"
            assert not sending.done()
        finally:
            finished.set()
        assert {reply.status for reply in sending.result()} == {200}
        assert metric(server, "model", name="locus", version="2") == 1
        assert metric(server, "model_reloads_total", outcome="kept") == 2

        announced = set()
        for row in chained(server):
            payload = json.loads(row.payload)
            if row.kind == "models_loaded":
                announced |= {model["files"]["model.onnx"] for model in payload["models"]}
            else:
                assert payload["model"]["sha256"] in announced
        assert len(announced) == 4


def test_a_model_that_fails_its_hash_stops_start_up(tmp_path, toy_models):
    models = shutil.copytree(toy_models, tmp_path / "models")
    (models / "mcnn2" / "model.onnx").write_bytes(detector_graph())
    done = Server(tmp_path, models).run("serve", "--port", 0, check=False)
    assert done.returncode == 1
    assert "mcnn2" in done.stderr and "Traceback" not in done.stderr


def test_a_port_in_use_and_a_bad_certificate_are_named(tmp_path, toy_models, server):
    for settings, expected in ({}, "already in use"), ({"tls_cert": "absent.pem"}, "TLS_CERT"):
        other = Server(tmp_path, toy_models, **settings)
        done = other.run("serve", "--port", server.port, check=False)
        assert done.returncode == 1
        assert expected in done.stderr and "Traceback" not in done.stderr


def test_it_needs_no_home_folder(tmp_path, toy_models):
    with Server(tmp_path, toy_models) as server:
        server.env |= {"HOME": "/dev/null", "XDG_CACHE_HOME": "", "XDG_DATA_HOME": ""}
        assert server.start().client.post("/v1/classify", content=picture()).status_code == 200


@pytest.mark.parametrize("exams", [1, 5])
def test_long_series_hold_up_neither_health_checks_nor_single_images(server, exams):
    slices = dicoms.series([head(size=96)] * (800 // exams), step_mm=1)
    series = load.post(dicoms.zipped([dicoms.enhanced(slices)], compression=0))
    with ThreadPoolExecutor() as pool:
        scoring = pool.submit(load.send, server.port, [series] * exams, exams)
        wait_for(lambda: metric(server, "queue_depth") == exams)
        assert server.client.get("/healthz").status_code == 200
        assert server.client.post("/v1/classify", content=picture()).status_code == 200
        assert metric(server, "queue_depth") > 0
    assert [reply.status for reply in scoring.result()] == [200] * exams


def test_replicas_share_one_chain(tmp_path, toy_models, database_url):
    with (
        serve(tmp_path / "a", toy_models, database_url=database_url) as one,
        serve(tmp_path / "b", toy_models, database_url=database_url) as other,
        ThreadPoolExecutor() as pool,
    ):
        requests = [load.post(picture())] * 60
        sent = [pool.submit(load.send, each.port, requests, 4) for each in (one, other)]
        ids = [json.loads(reply.body)["id"] for each in sent for reply in each.result()]
        assert sorted(row.id for row in chained(one) if row.kind == "prediction") == sorted(ids)
        assert len(ids) == 120
        assert other.client.get(f"/v1/predictions/{ids[0]}").status_code == 200
