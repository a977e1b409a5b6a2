import json

from playwright.sync_api import expect, sync_playwright

from app.api.application import describe_routes
from app.audit import keys
from tests.api.calling import database_of, picture
from tests.servers import ROOT, serve


def test_the_committed_description_is_current():
    committed = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert committed == describe_routes().openapi(), (
        "run: python -m app.api.openapi > openapi/openapi.json"
    )


def test_swagger_ui_classifies_a_picked_file_with_a_key_and_no_internet(
    tmp_path, toy_models, program
):
    (tmp_path / "scan.png").write_bytes(picture(tumor=True))
    with serve(tmp_path, toy_models) as server, sync_playwright() as playwright:
        with database_of(server) as database:
            secret = keys.add(database, "browser")
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        outside = []
        page.route(
            lambda url: not url.startswith(server.url),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(f"{server.url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(secret)
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".btn-done").click()
        page.get_by_text("Classify one exam").click()
        page.locator("input[type=file]").set_input_files(tmp_path / "scan.png")
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"positive"', timeout=60_000)
        assert outside == []
