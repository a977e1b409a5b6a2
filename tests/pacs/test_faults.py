"""The bridge when it dies, and when its peers do."""

import itertools
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest
from pydantic import HttpUrl

from app.errors import BrainsliceError, LogUnavailable
from app.pacs import worklist
from app.pacs.peer import Peer
from app.pacs.service import Service
from app.pacs.ticket import Ticket, now
from tests.pacs.peers import Orthanc
from tests.pacs.reading import conclusion, replaced
from tests.pacs.studies import NEGATIVE, POSITIVE, brain, same_study
from tests.servers import serve, wait_for
from tests.toys import write_model


class Killed(BaseException):
    """Passes every `except Exception`, as a kill would."""


@pytest.fixture
def later(monkeypatch):
    """Every back-off has run out."""
    monkeypatch.setattr(worklist, "now", lambda: now() + timedelta(hours=1))


def test_dying_after_any_change_leaves_one_report(site, monkeypatch):
    """Each study is given to a bridge that dies one change later than the last, then to another."""
    studies = [brain(tumor=True)[15:16] for _ in range(30)]
    ids = [site.orthanc.upload(images)["ParentStudy"] for images in studies]
    site.orthanc.settle()
    request, bridge = Peer.request, site.in_process()

    for fatal, (images, study_id) in enumerate(zip(studies, ids, strict=True)):
        changes = itertools.count()

        def mortal(peer, method, path, fatal=fatal, changes=changes, **options):
            response = request(peer, method, path, **options)
            if method != "GET" and not path.startswith("/tools/") and next(changes) == fatal:
                raise Killed
            return response

        with monkeypatch.context() as patch:
            patch.setattr(Peer, "request", mortal)
            try:
                bridge.attend(study_id)
                break
            except Killed:
                pass
        bridge.attend(study_id)
        for modality in ("SR", "OT"):
            assert len(site.orthanc.stored(images, modality)) == 1
            wait_for(lambda images=images, modality=modality: site.pacs.received(images, modality))
            assert len(site.pacs.received(images, modality)) == 1
        assert "forwarded" in {each["status"] for each in site.records(images, "delivery")}
    else:
        pytest.fail("No bridge lived to the end, so the last steps were not tried.")
    assert fatal > 10


def test_a_running_bridge_outlasts_orthanc_and_the_service(site, tmp_path, toy_models, command):
    images = brain(tumor=True)
    with serve(tmp_path / "second", toy_models, threads=1) as service:
        key = service.run("keys", "add", "bridge", "--scope", "classify").stdout.split()[-1]
        service.kill()
        site.orthanc.upload(images)
        site.orthanc.kill()
        with site.bridge(service_url=service.url, api_key=key) as bridge:
            wait_for(lambda: "keeps trying" in bridge.output.read_text())
            site.orthanc.start()
            wait_for(lambda: "The service at 127.0.0.1" in command("status"))
            service.start()
            command("retry")
            wait_for(lambda: site.pacs.received(images, "OT"))
        assert [conclusion(each) for each in site.pacs.received(images)] == [POSITIVE]

        unkeyed = brain()[:1]
        site.process(unkeyed, service_url=service.url)
        assert "BRAINSLICE_API_KEY" in command("status")
        assert site.pacs.received(unkeyed) == []


def test_failures_back_off_then_file_not_analysed_and_can_be_retried(site, command, monkeypatch):
    images = brain()
    calls = []

    def fail(*_):
        calls.append(now())
        raise ValueError(images[0].PatientID)

    with monkeypatch.context() as patch:
        patch.setattr(Service, "classify", fail)
        patch.setattr(worklist, "now", lambda: now() - timedelta(hours=1))
        site.process(images)
        site.sweep()
        assert (len(calls), site.pacs.received(images)) == (1, [])
        patch.setattr(worklist, "now", lambda: now() + timedelta(hours=1))
        for _ in range(6):
            site.sweep()
    assert len(calls) == 5
    (apology,) = site.pacs.received(images)
    assert conclusion(apology).startswith("Not analysed")
    assert command("status").startswith("failed")
    assert images[0].PatientID not in command("status") + conclusion(apology)

    with pytest.raises(BrainsliceError, match="Not stuck"):
        command("retry", "1.2.3")
    command("retry", images[0].StudyInstanceUID)
    site.orthanc.settle()
    site.sweep()
    _, report = site.pacs.received(images)
    assert (conclusion(report), replaced(report)) == (NEGATIVE, [apology.SOPInstanceUID])
    assert command("status") == "1 done, 0 outstanding.\n"


def test_not_analysed_never_replaces_a_result(site):
    images = brain(tumor=True)
    site.process(images)
    site.service.kill()
    try:
        site.process(brain(**same_study(images))[:1], max_attempts=1)
    finally:
        site.service.start()
    _, apology = site.pacs.received(images)
    assert "does not answer" in conclusion(apology) and "An earlier report" in conclusion(apology)
    assert replaced(apology) == []


def test_a_study_that_hangs_holds_up_no_other(site, monkeypatch):
    stuck, good = brain()[:1], brain()
    site.orthanc.upload(stuck)
    site.orthanc.settle()
    hanging, release, classify = threading.Event(), threading.Event(), Service.classify

    def hang_once(*arguments):
        if not hanging.is_set():
            hanging.set()
            release.wait(120)
        return classify(*arguments)

    monkeypatch.setattr(Service, "classify", hang_once)
    bridge = site.in_process()
    bridge.start_workers()

    def sweep_until(condition):
        wait_for(lambda: bridge.sweep(bridge.enqueue) or condition())

    sweep_until(hanging.is_set)
    site.orthanc.upload(good)
    sweep_until(lambda: site.pacs.received(good, "OT"))
    assert site.pacs.received(stuck) == []
    release.set()
    sweep_until(lambda: site.pacs.received(stuck, "OT"))
    assert len(site.records(stuck, "prediction")) == 1


def test_a_slow_answer_is_waited_for():
    """httpx would give up after five seconds, which a large study can take."""
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        peer = Peer("The service", HttpUrl(f"http://127.0.0.1:{listener.getsockname()[1]}"))
        asking = pool.submit(peer.request, "GET", "/")
        with listener.accept()[0] as connection:
            assert not wait([asking], timeout=5.5).done
            connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            assert asking.result().status_code == 204


def test_deliveries_made_while_the_log_is_down_are_logged_later(site, monkeypatch, later):
    def unavailable(_):
        raise LogUnavailable("The log is down.")

    images = brain()[:1]
    with monkeypatch.context() as patch:
        patch.setattr(site.log, "append", unavailable)
        site.process(images)
    assert site.records(images, "delivery") == []
    site.sweep()
    statuses = [each["status"] for each in site.records(images, "delivery")]
    assert statuses == ["prepared", "stored", "stored", "forwarded", "forwarded"]
    assert len(site.pacs.received(images)) == 1


def test_an_orthanc_with_a_password_and_revision_checks(site, program):
    options = {"AuthenticationEnabled": True, "RegisteredUsers": {"me": "s3cret@"}}
    with Orthanc(site.folder / "strict", program, site.pacs, CheckRevisions=True, **options) as own:
        own.client.auth, site.orthanc = ("me", "s3cret@"), own
        images = brain()[:1]
        site.process(images, orthanc_url=own.url.replace("//", "//me:s3cret%40@"))
        assert len(site.pacs.received(images, "OT")) == 1

        wrong = site.installation(orthanc_url=own.url.replace("//", "//me:hunter2@"))
        refused = wrong.run("bridge", "status", check=False)
        assert refused.returncode == 1 and "another password" in refused.stderr
        assert "hunter2" not in refused.stderr


def test_it_will_not_start_with_settings_that_cannot_work(site, tmp_path, toy_models):
    def complaint(**settings):
        done = site.installation(**settings).run("bridge", check=False)
        assert done.returncode == 1 and "Traceback" not in done.stderr
        return done.stderr

    assert "BRAINSLICE_ORTHANC_URL" in complaint(orthanc_url=None)
    assert "DicomModalities: pacs" in complaint(pacs="archive")
    models = shutil.copytree(toy_models, tmp_path / "models")
    write_model(models, "locus", tumor_free_class=None)
    with serve(tmp_path / "types-only", models) as service:
        assert "no tumour-free class" in complaint(service_url=service.url)


def test_a_ticket_from_the_first_release_still_opens():
    ticket = Ticket.model_validate_json(
        '{"opened_at":"2027-01-04T06:00:00Z","answered":"ab","revision":"20270104T060000/3",'
        '"prediction_id":"1","reports":[{"series_uid":"2.25.1","instance_uid":"2.25.2",'
        '"analysed":true}],"parcels":[{"kind":"report","instance_uid":"2.25.2",'
        '"prediction_id":"1","orthanc_id":null}],"unlogged":[],"done_at":null,"failure":null,'
        '"problem":null,"attempts":0,"attempted_revision":null,"retry_at":null,"outages":0,'
        '"errors":0}'
    )
    assert (ticket.answered, ticket.parcels[0].kind) == ("ab", "report")
