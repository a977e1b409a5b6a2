"""Debian's Chromium and one server. Every test fails if the page errs or calls another host."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import dicoms
from tests.servers import serve
from tests.web.reader import study

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    """Not for the session: while Playwright runs, no other test can start an event loop."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture(scope="module")
def server(tmp_path_factory, toy_models):
    with serve(tmp_path_factory.mktemp("server"), toy_models, max_upload_bytes=2**24) as running:
        yield running


@pytest.fixture
def tab(browser):
    """Empty, in a zone that is far from UTC."""
    context = browser.new_context(
        viewport={"width": 1280, "height": 900}, locale="en-GB", timezone_id="Asia/Tokyo"
    )
    page, faults = context.new_page(), []

    def on_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            faults.append(request.url)

    page.on("console", on_message)
    page.on("pageerror", faults.append)
    page.on("request", on_request)
    page.faults = faults
    yield page
    context.close()
    assert not faults


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    expect(tab.get_by_role("button", name="Try the sample")).to_be_visible()
    return tab


@pytest.fixture(scope="module")
def disc(tmp_path_factory):
    """A study in nested folders, one with over a hundred files, and a stray file."""
    folder = tmp_path_factory.mktemp("disc")
    for name, images in study().items():
        dicoms.write(images, folder / "DICOM" / name)
    (folder / "README.TXT").write_text("Insert the disc.")
    return folder
