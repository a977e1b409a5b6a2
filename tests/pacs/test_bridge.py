"""What the bridge files, and what it leaves alone."""

import csv
from copy import deepcopy
from datetime import timedelta

import httpx
import numpy as np
import pytest
from pydantic import HttpUrl
from pydicom import dcmread

from app.pacs import worklist
from app.pacs.orthanc import Orthanc
from app.pacs.ticket import now
from tests import dicoms
from tests.pacs.peers import storescu
from tests.pacs.reading import as_html, codes, conclusion, replaced, texts, validator_errors
from tests.pacs.studies import NEGATIVE, POSITIVE, brain, same_study
from tests.servers import serve, wait_for
from tests.toys import head


def test_studies_come_back_once_each_with_the_bridge_killed_in_between(site, program, command):
    planted = {"PatientName": "Zyxwv", "PatientID": "QQ-7731", "IssuerOfPatientID": "Clinic"}
    tumour, healthy = brain(tumor=True, **planted), brain()
    with site.bridge() as bridge:
        assert storescu(program, site.orthanc.dicom_port, tumour)
        wait_for(lambda: site.pacs.received(tumour))
        bridge.kill()
        assert storescu(program, site.orthanc.dicom_port, healthy)
        bridge.start()
        wait_for(lambda: site.pacs.received(healthy, "OT"))
        wait_for(
            lambda: all(each.finished for each in Orthanc(HttpUrl(site.orthanc.url)).studies())
        )

    assert command("status") == "2 done, 0 outstanding.\n"
    for images, expected in ((tumour, POSITIVE), (healthy, NEGATIVE)):
        (report,) = site.pacs.received(images)
        (key_image,) = site.pacs.received(images, "OT")
        assert conclusion(report) == expected
        assert expected in as_html(program, report.filename)
        for each in (report, key_image):
            assert each.PatientID == images[0].PatientID
            assert validator_errors(program, each.filename) == []
        assert len(site.orthanc.stored(images)) == len(site.records(images, "prediction")) == 1
        forwarded = {
            each["instance_uid"]
            for each in site.records(images, "delivery")
            if each["status"] == "forwarded"
        }
        assert forwarded == {report.SOPInstanceUID, key_image.SOPInstanceUID}

    assert site.pacs.received(tumour)[0].IssuerOfPatientID == "Clinic"
    written = bridge.output.read_text() + site.service.run("log", "export", "--json").stdout
    assert tumour[0].StudyInstanceUID in bridge.output.read_text()
    assert "Zyxwv" not in written and "QQ-7731" not in written


def test_real_scans_get_the_right_reports_from_the_bundled_models(site, program, data):
    rows = csv.DictReader((data / "stacks.csv").read_text().splitlines())
    wanted = {"split": "val", "label": "glioma", "sequence": "flair"}
    tumour = dicoms.stack(data, next(row for row in rows if row.items() >= wanted.items()))
    healthy = [dcmread(data / "dicom/healthy/siemens_xa30_enhanced_t1_sag.dcm")]
    for images in (tumour, healthy):
        assert storescu(program, site.orthanc.dicom_port, images, "--required")
    site.orthanc.settle()
    with serve(site.folder / "bundled", models="locus") as service:
        site.sweep(service_url=service.url)

    for images, expected in (tumour, "Suspected tumour, type not determined."), (healthy, NEGATIVE):
        (report,) = site.pacs.received(images)
        assert conclusion(report) == expected
        assert len(site.pacs.received(images, "OT")) == 1


def test_with_only_two_urls_it_stores_results_and_sends_and_deletes_nothing(site):
    images = brain()
    theirs = site.orthanc.upload([dicoms.dataset(head())])
    site.orthanc.client.put(f"/patients/{theirs['ParentPatient']}/protected", content="1")
    ours = site.process(images, pacs=None)
    site.orthanc.settle()
    site.sweep(pacs=None)
    site.sweep(pacs=None)

    assert [conclusion(each) for each in site.orthanc.stored(images)] == [NEGATIVE]
    assert len(site.orthanc.stored(images, "OT")) == 1
    assert len(site.orthanc.stored(images, "MR")) == len(images)
    assert site.pacs.received(images) == []
    assert (site.orthanc.protected(ours), site.orthanc.protected(theirs)) == (False, True)


def test_an_archive_of_old_studies_is_left_alone(site, monkeypatch, command):
    images = brain()
    monkeypatch.setattr(worklist, "now", lambda: now() + timedelta(days=2))
    site.process(images)
    assert site.orthanc.stored(images) == []
    assert "1 older than BRAINSLICE_LOOK_BACK_DAYS" in command("status")
    site.sweep(look_back_days=3)
    assert len(site.orthanc.stored(images)) == 1


def test_late_images_get_a_report_that_names_the_one_it_replaces(site):
    images = brain(tumor=True)
    site.process(images[:12])
    site.process(images[12:])
    # Neither the same images again, nor our own results, nor a reader's annotation is news.
    site.process(images + brain(Modality="PR", **same_study(images))[:1])

    first, second = site.pacs.received(images)
    assert conclusion(first).startswith("Inconclusive")
    assert conclusion(second) == POSITIVE
    assert (replaced(first), replaced(second)) == ([], [first.SOPInstanceUID])
    earlier, later = site.records(images, "prediction")
    assert later["replaces"] == earlier["id"]


def test_a_study_waits_until_it_is_stable(site, command):
    site.orthanc.restart(StableAge=600)
    images = brain()
    uploaded = site.orthanc.upload(images)
    site.sweep()
    assert site.records(images, "prediction") == []
    assert command("status").startswith("receiving")
    assert site.orthanc.protected(uploaded)

    # A restart loses the study's StableStudy event for good.
    site.orthanc.restart()
    site.sweep()
    assert "StableStudy" not in site.orthanc.client.get("/changes").text
    assert len(site.pacs.received(images)) == 1


def test_a_lone_image_is_never_filed_as_negative(site):
    clear, tumour = brain()[15:16], brain(tumor=True)[15:16]
    site.process(clear + tumour)
    assert site.records(clear, "prediction")[0]["finding"] == "negative"
    (report,) = site.pacs.received(clear)
    assert conclusion(report).startswith("Inconclusive")
    assert codes(report, "Neoplasm") == ["373068000"]
    assert "detected" not in " ".join(texts(report, "Analysed"))
    assert site.pacs.received(clear, "OT")[0].ImageComments.startswith("Inconclusive")
    assert conclusion(site.pacs.received(tumour)[0]).startswith(POSITIVE)


def test_unsuitable_series_stay_in_orthanc_and_are_listed(site, data):
    images = brain()
    diffusion = dcmread(data / "dicom/unsuitable_brain_mr/siemens_dwi_mosaic.dcm")
    diffusion.update(same_study(images))
    site.process([*images, diffusion])

    assert site.records(images, "prediction")[0]["input_files"] == len(images)
    (report,) = site.pacs.received(images)
    assert conclusion(report) == NEGATIVE
    (left_out,) = texts(report, "Left out")
    assert "diffusion" in left_out.lower() and diffusion.SeriesInstanceUID in left_out


def test_a_study_with_no_result_gets_a_report_that_says_why(site, data, program, command):
    ct = [dcmread(data / "dicom/not_brain_mr/ct_head_j2k.dcm")]
    diffusion = [dcmread(data / "dicom/unsuitable_brain_mr/siemens_dwi_mosaic.dcm")]
    blank, truncated = brain()[:1], brain()[:1]
    blank[0].PixelData = np.zeros((128, 128), np.uint16).tobytes()
    truncated[0].PixelData = truncated[0].PixelData[:1000]
    site.process(ct + diffusion + blank + truncated)

    causes = ("not_brain_mr", "unsuitable_series", "not_brain_mr", "unreadable")
    for images, cause in zip((ct, diffusion, blank, truncated), causes, strict=True):
        (report,) = site.pacs.received(images)
        assert conclusion(report).startswith("Not analysed")
        assert validator_errors(program, report.filename) == []
        assert site.records(images, "delivery")[0]["detail"] == cause
    assert site.records(blank, "refusal")[0]["detail"] in conclusion(site.pacs.received(blank)[0])
    assert command("status") == "4 done, 0 outstanding.\n"


def test_only_mr_leaves_other_studies_unanswered(site):
    ct, mr = brain(Modality="CT")[:1], brain()[:1]
    site.process(ct + mr, only_mr=True)
    assert [len(site.orthanc.stored(each)) for each in (ct, mr)] == [0, 1]


def test_two_patient_ids_under_one_study_are_held_until_one_is_deleted(site, command):
    wrong = brain(tumor=True)
    corrected = deepcopy(wrong)
    for image in corrected:
        image.PatientID = "corrected"
    mistake = site.orthanc.upload(wrong)
    site.process(corrected, retention_days=0)

    assert site.orthanc.stored(wrong) == site.records(wrong, "prediction") == []
    status = command("status")
    assert status.count("held") == status.count("several_patients") == 2
    assert "corrected" not in status

    site.orthanc.client.delete(f"/studies/{mistake['ParentStudy']}")
    command("retry")
    site.sweep()
    assert [each.PatientID for each in site.pacs.received(wrong)] == ["corrected"]


def test_silent_mode_scores_and_logs_and_files_nothing(site):
    images, refused = brain(tumor=True), brain(Modality="CT")[:1]
    site.process(images + refused, silent=True)
    site.sweep()  # Nor is anything filed late, once the mode ends.

    assert [each["label"] for each in site.records(images, "prediction")] == ["meningioma"]
    for study in (images, refused):
        assert [each["status"] for each in site.records(study, "delivery")] == ["silent"]
        assert site.orthanc.stored(study) == site.pacs.received(study) == []


def test_a_pacs_that_refuses_the_key_image_still_gets_the_report(site, command):
    site.pacs.accept_only_reports()
    images = brain()
    uploaded = site.process(images, retention_days=0)
    assert command("status").startswith("retrying")
    assert "did not take the key image" in command("status")

    site.orthanc.settle()
    site.sweep(retention_days=0)
    site.sweep(retention_days=0)
    assert site.orthanc.protected(uploaded)

    command("retry")
    site.sweep(key_images=False)
    assert command("status") == "1 done, 0 outstanding.\n"
    assert (len(site.pacs.received(images)), site.pacs.received(images, "OT")) == (1, [])


def test_at_its_cap_orthanc_keeps_a_study_until_it_is_delivered(site):
    site.orthanc.restart(MaximumPatientCount=1)
    first, second = brain(), brain()[:1]
    site.pacs.kill()
    site.process(first)
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        site.orthanc.upload(second)
    assert "full" in refusal.value.response.text

    site.pacs.start()
    site.orthanc.settle()
    site.sweep()
    site.sweep()
    assert len(site.pacs.received(first)) == 1
    assert site.orthanc.upload(second)["Status"] == "Success"


def test_a_study_is_deleted_after_its_retention_time_and_known_when_it_returns(site):
    images = brain()
    site.process(images)
    site.orthanc.settle()
    site.sweep(retention_days=1)
    site.sweep(retention_days=1)
    assert len(site.orthanc.stored(images, "MR")) == len(images)
    site.sweep(retention_days=0)
    assert site.orthanc.client.get("/studies").json() == []

    (first,) = site.pacs.received(images)
    site.process([*images, first])
    assert len(site.pacs.received(images)) == 1
    site.process(brain(tumor=True, **same_study(images)))
    assert replaced(site.pacs.received(images)[1]) == [first.SOPInstanceUID]
