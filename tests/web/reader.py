"""What a reader has, and does on the page."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests import dicoms
from tests.toys import head


def contrast_series(**attributes):
    """24 slices. The 16th to the 18th have a tumour, up and to the right on the screen."""
    slices = [head(15 <= n <= 17, size=64, at=(0.4, -0.3), seed=n) for n in range(24)]
    return dicoms.series(slices, **{"SeriesDescription": "T1 post contrast"} | attributes)


def study():
    clear = [head(size=64, seed=n) for n in range(110)]
    return {
        "1": dicoms.series(clear[:3], SeriesDescription="localizer", SeriesNumber=1),
        "2": dicoms.series(clear, step_mm=1.5, SeriesDescription="FLAIR", SeriesNumber=2),
        "3": contrast_series(SeriesNumber=3),
    }


def png(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def verdict(page):
    return page.get_by_role("alert").get_by_role("heading")


def choose(page, content, name="scan"):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose files").click()
    chooser.value.set_files({"name": name, "mimeType": "", "buffer": content})


def drop(page, *paths):
    """Through the browser itself, as from a file manager."""
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})


def read_series(page, **attributes):
    choose(page, dicoms.zipped(contrast_series(**attributes)))
    expect(verdict(page)).to_have_text("Suspected meningioma.")


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def on_screen(page):
    """The slice as drawn: which pixels are tinted, and which are as bright as the tumour."""
    shot = Image.open(io.BytesIO(page.locator(".screen .slice").screenshot())).convert("RGB")
    pixels = np.asarray(shot, int)
    return pixels[..., 0] - pixels[..., 2] > 60, pixels[..., 0] > 200
