"""The page in a real browser. One file, so that one browser and one server do for it all."""

import io
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

from app.audit import chain, keys
from app.audit.database import Database
from app.audit.scopes import Scope
from app.inference.catalog import read_manifest
from app.inference.result import Verdict
from app.pacs import wording
from tests import dicoms
from tests.audit import clinic
from tests.servers import serve, wait_for
from tests.toys import head
from tests.web import screenshot
from tests.web.reader import (
    button,
    choose,
    contrast_series,
    drop,
    on_screen,
    png,
    read_series,
    tab_to,
    verdict,
)

MARKUP = "<img src=x onerror=alert(1)> & <b>é</b>"


@pytest.fixture
def database(server):
    with closing(Database(server.database_url)) as opened:
        yield opened


def latest(server):
    return server.client.get("/v1/predictions", params={"limit": 1}).json()["items"][0]


def expect_slice(page, number):
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", str(number))


# Taking an exam in


def test_the_sample_is_one_click_away(page, server):
    button(page, "Try the sample").click()
    expect(page.locator(".record")).to_contain_text("Record")
    expect(page.locator(".record")).to_contain_text(latest(server)["id"])
    expect(page.locator(".screen .slice")).to_be_visible()
    expect(page.get_by_text("For research use only")).to_be_visible()


def test_a_dropped_folder_shows_each_series_and_what_was_skipped(page, server, disc):
    drop(page, disc)
    expect(verdict(page)).to_have_text("Suspected meningioma.")
    assert latest(server)["input_files"] == 3 + 110 + 24 + 1
    expect(page.locator(".probabilities li").first).to_have_text("Meningioma94%")
    expect(page.locator(".series button")).to_have_text(
        ["1. Axial FLAIR, 110 slicesNo tumour", "2. Axial T1 with contrast, 24 slicesMeningioma"]
    )
    expect(page.locator(".skipped li")).to_contain_text(["not DICOM", "Localizer3 files"])
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuemax", "24")
    page.locator(".series button").first.click()
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuemax", "110")


def test_a_folder_can_be_chosen(page, disc):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose a folder").click()
    chooser.value.set_files(disc / "DICOM" / "3")
    expect(page.get_by_role("alert")).to_contain_text("24 filesSuspected meningioma.")


def test_a_zip_or_loose_files_can_be_dropped_on_any_view(page, tmp_path):
    (tmp_path / "exam.zip").write_bytes(dicoms.zipped(contrast_series()))
    page.get_by_role("link", name="History").click()
    drop(page, tmp_path / "exam.zip")
    expect(page.get_by_role("alert")).to_contain_text("exam.zipSuspected meningioma.")
    drop(page, *dicoms.write(contrast_series()[:6], tmp_path))
    expect(page.get_by_role("alert")).to_contain_text("6 filesInconclusive: the images do not")
    expect(page.locator(".series")).to_contain_text("The images do not cover the whole head")


def test_a_negative_says_what_was_not_looked_at(page):
    choose(page, png(head()))
    expect(verdict(page)).to_have_text("No glioma, meningioma or pituitary tumour detected.")
    expect(page.get_by_role("alert")).to_contain_text("the rest of the head was not analysed")
    expect(page.get_by_role("alert")).to_contain_text(wording.LIMITS)
    expect(page.get_by_text("Download the DICOM report")).to_have_count(0)
    expect(page.locator(".sides span")).to_have_count(0)


def test_verdicts_read_as_in_the_dicom_report(page, toy_models):
    manifest = read_manifest(toy_models / "locus")
    cases = [
        *(("positive", label, None) for label in ("glioma", "pituitary", "tumor")),
        *(("inconclusive", "inconclusive", reason) for reason in wording._REASONS),
        ("negative", "no_tumor", None),
        (None, "glioma", None),
    ]
    for finding, label, reason in cases:
        even = dict.fromkeys(manifest.classes, 0.25)
        one = Verdict(
            finding=finding, label=label, reason=reason, tumor_probability=0.75, probabilities=even
        )
        script = "async one => (await import('./static/words.js')).verdict(one)"
        assert page.evaluate(script, one.model_dump()) == wording._verdict(one, manifest)


def test_a_type_that_is_withheld_is_not_named_by_the_bars(page):
    choose(page, dicoms.zipped(contrast_series(SeriesDescription="FLAIR")))
    expect(verdict(page)).to_have_text("Suspected tumour, type not determined.")
    expect(page.get_by_text("The split between types cannot be relied on")).to_be_visible()


def test_a_papers_model_carries_its_caution(page):
    page.get_by_label("Model").select_option("mcnn2")
    choose(page, png(head(tumor=True)))
    expect(verdict(page)).to_have_text("Suspected glioma.")
    expect(page.locator(".verdict")).to_contain_text("fails on outside scans")
    expect(page.get_by_text("This model has no heat map.")).to_be_visible()


def test_a_refusal_shows_its_cause_and_remedy(page, tmp_path):
    choose(page, dicoms.dicom(head(), Modality="CT"))
    expect(verdict(page)).to_have_text("Not analysed. Not a brain MRI.")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Send .* not ruled out"))
    choose(page, b"words")
    expect(page.get_by_role("alert")).to_contain_text("or TIFF. Send one of those")
    with (tmp_path / "large").open("wb") as large:
        large.truncate(2**27)
    drop(page, tmp_path / "large")
    expect(page.get_by_role("alert")).to_contain_text("BRAINSLICE_MAX_UPLOAD_BYTES")
    (tmp_path / "empty").mkdir()
    drop(page, tmp_path / "empty")
    expect(page.get_by_role("alert")).to_contain_text("There are no files")


def test_an_earlier_verdict_never_stands_beside_a_new_exam(page):
    choose(page, png(head()))
    expect(verdict(page)).to_contain_text("No glioma")
    held = []
    page.route("**/v1/classify?*", lambda route: held.append(route))
    choose(page, png(head(tumor=True)), "second.png")
    expect(page.get_by_role("status")).to_contain_text("second.png…")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("No glioma")).to_have_count(0)
    with page.expect_event("requestfailed"):
        button(page, "Cancel").click()
    expect(page.locator(".progress, .result, .notice")).to_have_count(0)


def test_a_lost_connection_is_no_result(page):
    page.context.set_offline(True)
    choose(page, png(head()))
    expect(verdict(page)).to_have_text("Not analysed. No answer.")
    page.context.set_offline(False)
    choose(page, png(head()))
    expect(verdict(page)).to_contain_text("No glioma")


# The viewer


def test_the_viewer_opens_on_the_key_slice_and_moves(page, server):
    read_series(page)
    key = latest(server)["series"][0]["key_slice"] + 1
    assert key in (16, 17, 18)
    expect_slice(page, key)
    moves = {"ArrowRight": key + 1, "PageUp": key - 9, "Home": 1, "ArrowUp": 1, "End": 24, "k": key}
    for press, number in moves.items():
        page.keyboard.press(press)
        expect_slice(page, number)
    page.locator(".screen").hover()
    page.mouse.wheel(0, -120)
    expect_slice(page, key - 1)
    strip = page.locator(".strip")
    strip.click(position={"x": strip.bounding_box()["width"] * 4.5 / 24, "y": 10})
    expect(page.locator(".position")).to_have_text("Slice 5 of 24 · Score <1%")
    wait_for(lambda: not on_screen(page)[0].any())
    tall = """bars => [...Array(24).keys()].filter(
        n => bars.isPointInFill(new DOMPoint(n + 0.5, 0.5)))"""
    assert page.locator(".scores").evaluate(tall) == [15, 16, 17]


def test_the_heat_map_lies_on_the_tumour_and_on_the_patients_side(page):
    """Stored mirrored and off centre, with the tumour on the patient's left."""
    pixels = np.pad(head(tumor=True, at=(0.4, -0.3)), ((10, 40), (60, 0)))[:, ::-1]
    choose(page, dicoms.dicom(pixels, ImageOrientationPatient=[-1, 0, 0, 0, 1, 0]))
    expect(page.locator(".sides span")).to_have_text(["R", "L"])
    wait_for(lambda: on_screen(page)[0].any())
    tinted, _ = on_screen(page)
    centre = np.argwhere(tinted).mean(axis=0) / tinted.shape * pixels.shape
    assert centre == pytest.approx([10 + 64 - 0.3 * 53.8, 60 + 64 + 0.4 * 53.8], abs=2)
    page.keyboard.press("h")
    expect(page.get_by_label("Heat map")).not_to_be_checked()
    wait_for(lambda: not on_screen(page)[0].any())
    assert on_screen(page)[1][tinted].mean() > 0.9


def test_the_report_is_a_download(page, server):
    read_series(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the DICOM report").click()
    assert download.value.suggested_filename == f"{latest(server)['id']}.dcm"
    report = pydicom.dcmread(download.value.path())
    assert (report.Modality, report.StudyInstanceUID) == ("SR", dicoms.STUDY_UID)


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    read_series(page)
    for view, part in (("Read", ".viewer"), ("History", "tbody a"), ("Monitoring", ".chart")):
        page.get_by_role("link", name=view).click()
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


# Reviews and the log


def test_reviews_join_the_chain(page, server, database):
    read_series(page)
    button(page, "Agree").dblclick()
    expect(page.locator(".reviews strong")).to_have_text(["Agreed"])
    page.get_by_label("Correct it to").select_option("glioma")
    expect(button(page, "Agree")).to_be_disabled()
    page.get_by_label("Note").fill("Intra-axial.")
    button(page, "Correct").click()
    expect(page.locator(".reviews strong")).to_have_text(["Agreed", "Corrected: Glioma"])
    expect(button(page, "Agree")).to_be_enabled()
    reviews = [(one["label"], one["note"]) for one in latest(server)["reviews"]]
    assert reviews == [("meningioma", None), ("glioma", "Intra-axial.")]
    assert chain.verify(database).seq == latest(server)["seq"] + 2


def test_a_review_that_was_not_saved_says_so_and_keeps_its_note(page):
    choose(page, png(head()))
    page.get_by_label("Note").fill("Motion.")
    page.context.set_offline(True)
    button(page, "Agree").click()
    expect(page.locator(".review .error")).to_contain_text("Not saved.")
    expect(page.get_by_label("Note")).to_have_value("Motion.")


def test_the_keyboard_is_enough(page, server):
    def press(target, key="Enter"):
        expect(target).to_be_visible()
        tab_to(page, target)
        page.keyboard.press(key)

    with page.expect_file_chooser() as chooser:
        press(button(page, "Choose files"))
    exam = dicoms.zipped(contrast_series())
    chooser.value.set_files({"name": "exam", "mimeType": "", "buffer": exam})
    expect(page.get_by_role("slider")).to_be_focused()
    page.keyboard.press("Home")
    press(page.get_by_label("Note"), "k")  # a letter here, and no shortcut
    press(page.get_by_label("Correct it to"), "ArrowDown")
    press(button(page, "Correct"))
    expect(page.locator(".reviews li")).to_contain_text("Corrected: Glioma")
    expect_slice(page, 1)
    assert latest(server)["reviews"][0]["note"] == "k"

    press(page.get_by_role("link", name="History"))
    press(page.locator("tbody a").first)
    expect(page.get_by_text("The log keeps no pixels")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("tbody a").first).to_be_focused()
    press(page.get_by_role("link", name="Monitoring"))
    press(page.get_by_text("Numbers").first)
    expect(page.locator(".chart table").first).to_be_visible()


def test_text_stays_text(page, server, database):
    choose(page, png(head()), MARKUP)
    expect(page.locator(".source")).to_have_text(MARKUP)
    page.get_by_label("Note").fill(MARKUP)
    button(page, "Agree").click()
    expect(page.locator(".note")).to_have_text(MARKUP)
    page.get_by_role("link", name=latest(server)["id"]).click()
    expect(page.locator(".source")).to_contain_text("From the log")
    expect(page.locator(".note")).to_have_text(MARKUP)

    clinic.append(database, [clinic.result(datetime.now(UTC), 0.9, study_uid=MARKUP)])
    page.get_by_role("link", name="History", exact=True).click()
    expect(page.locator(".uid").first).to_have_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)


def test_file_names_stay_in_the_browser(page):
    page.evaluate("""() => {
        const send = XMLHttpRequest.prototype.send;
        XMLHttpRequest.prototype.send = function (body) {
            window.sent = new Response(body).text();
            send.call(this, body);
        };
    }""")
    choose(page, png(head()), "Doe^Jane.png")
    expect(page.locator(".source")).to_have_text("Doe^Jane.png")
    sent = page.evaluate("window.sent")
    assert "PNG" in sent and "Doe^Jane" not in sent


def test_the_policy_allows_no_markup_from_strings_and_no_inline_code(page, server):
    policy = server.client.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>x</b>'")
    with page.expect_console_message(lambda message: "style-src" in message.text):
        page.evaluate("document.body.setAttribute('style', 'display: none')")
    expect(page.locator("body")).to_be_visible()
    page.faults.clear()


def test_history_filters_and_pages(page, database):
    evening = datetime(2020, 5, 1, 20, tzinfo=UTC)  # the 2nd of May in the reader's zone
    retired = clinic.LOCUS.model_copy(update={"name": "retired"})
    exams = [clinic.result(evening + timedelta(minutes=n), 0, model=retired) for n in range(55)]
    found = clinic.result(evening, 0.9, study_uid="2.25.77")
    outside = [clinic.result(evening + timedelta(hours=hours), 0) for hours in (-6, 20)]
    review = clinic.review(found, "meningioma")
    clinic.append(database, [*exams, found, review, clinic.refusal(evening), *outside])

    page.get_by_role("link", name="History").click()
    rows = page.locator("tbody tr")
    page.get_by_label("From").fill("2020-05-02")
    page.get_by_label("To", exact=True).fill("2020-05-02")
    expect(rows.first).to_contain_text("2 May 2020, 05:54")
    button(page, "Show older").click()
    expect(rows).to_have_count(57)
    page.get_by_label("Finding").select_option("refused")
    expect(rows).to_have_text([re.compile("RefusedNot a brain MRI")])
    page.get_by_label("Model").select_option("retired")
    expect(page.get_by_role("status")).to_have_text("No exam matches.")
    for name in ("Finding", "Model"):
        page.get_by_label(name).select_option("")
    page.get_by_label("Study UID").fill(" 2.25.77 ")
    page.keyboard.press("Enter")
    expect(rows).to_have_text([re.compile("PositiveGlioma90%.*Corrected: Meningioma")])
    rows.get_by_role("link").click()
    expect(verdict(page)).to_have_text("Suspected glioma.")


def test_monitoring_shows_a_drift(page, database):
    site, now = clinic.LOCUS.model_copy(update={"name": "site"}), datetime.now(UTC)
    before = [clinic.result(now - timedelta(days=9), 0, model=site) for _ in range(40)]
    after = [clinic.result(now, 0.5 * (n % 2), model=site) for n in range(40)]
    reviews = [clinic.review(one, "no_tumor") for one in before[:9]]
    clinic.append(database, [*before, *after, *reviews, clinic.review(before[9], "tumor")])
    choose(page, png(head()))
    expect(verdict(page)).to_be_visible()

    page.get_by_role("link", name="Monitoring").click()
    charts = page.get_by_role("region", name="site")
    unsure = charts.get_by_role("figure", name="Inconclusive")
    expect(unsure).to_contain_text("25% (16.8% to 35.5%) of 80 exams")
    early, late = (one.bounding_box() for one in unsure.locator(".point path").all())
    assert early["x"] < late["x"] and late["y"] + late["height"] < early["y"]
    expect(charts.get_by_role("figure", name="Agreement")).to_contain_text("90% (59.6% to 98.2%)")
    scores = page.get_by_role("region", name="locus").get_by_label("Scores of single images").first
    expect(scores).to_contain_text("10 scores at validation")
    page.get_by_label("The last").select_option("48 hours")
    expect(unsure).to_contain_text("50% (35.2% to 64.8%) of 40 exams")


def test_it_works_with_keys(tab, tmp_path, toy_models):
    def sign_in(secret):
        tab.get_by_label("API key").fill(secret)
        tab.keyboard.press("Enter")

    with serve(tmp_path, toy_models) as keyed, closing(Database(keyed.database_url)) as database:
        narrow = keys.add(database, "scanner", [Scope.CLASSIFY])
        full = keys.add(database, "reader")
        tab.goto(keyed.url)
        expect(tab.get_by_label("API key")).to_be_focused()
        tab.keyboard.press("Escape")
        sign_in("wrong")
        expect(tab.get_by_role("dialog")).to_contain_text("wrong or revoked")
        sign_in(f" {narrow} ")
        choose(tab, png(head()))
        button(tab, "Agree").click()
        expect(tab.locator(".review .error")).to_contain_text("lacks the")

        keys.revoke(database, "scanner")
        button(tab, "Agree").click()
        sign_in(full)
        expect(tab.locator(".reviews li")).to_contain_text("Agreedreader")
        tab.reload()
        tab.get_by_role("link", name="Monitoring").click()
        expect(tab.locator(".chart").first).to_be_visible()
        button(tab, "Forget key").click()
        expect(tab.get_by_role("dialog")).to_be_visible()
        assert tab.evaluate("sessionStorage.length + localStorage.length") == 0


def test_the_screenshot_can_be_taken_again(page):
    assert Image.open(io.BytesIO(screenshot.take(page))).width == 1280
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuemax", str(screenshot.SLICES))
