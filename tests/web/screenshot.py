"""Takes docs/review-page.png again, with the installed models.

python -m tests.web.screenshot

The exam is a phantom: the sample image, shrunk towards both ends of a stack, with a drawn lesion.
"""

import shutil
import tempfile

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage

from tests import dicoms
from tests.servers import ROOT, serve
from tests.web.reader import choose

SLICES = 25
_STEP_MM = 5
_LESION_MM, _LESION_AT = 17, (14 * _STEP_MM, 64, 114)  # its radius; depth, row and column


def phantom():
    sample = np.asarray(Image.open(ROOT / "app/web/static/sample.png").convert("L"), float)
    rows, columns = np.indices(sample.shape)
    centre = np.array(ndimage.center_of_mass(sample))
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 60, sample.shape), 1.5)
    for number in range(SLICES):
        shrink = 1 / np.sqrt(1 - 0.6 * (2 * number / SLICES - 1) ** 2)
        pixels = ndimage.affine_transform(
            0.7 * sample, [shrink] * 2, centre * (1 - shrink), order=1
        )
        places = (number * _STEP_MM, rows, columns)
        distance = np.sqrt(sum((a - b) ** 2 for a, b in zip(places, _LESION_AT, strict=True)))
        lesion = np.clip((_LESION_MM - distance + texture / 12) / 2, 0, 1)
        yield (1 - lesion) * pixels + lesion * (215 + texture)


def take(page):
    series = dicoms.series(
        list(phantom()), plane="sagittal", step_mm=_STEP_MM, SeriesDescription="T1 post contrast"
    )
    page.set_viewport_size({"width": 1280, "height": 860})
    choose(page, dicoms.zipped(series), "Phantom with a drawn lesion.zip")
    expect(page.locator(".screen .slice")).to_be_visible(timeout=60_000)
    page.mouse.move(0, 0)
    return page.screenshot(full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serve(folder) as server, sync_playwright() as run:
        page = run.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            locale="en-GB"
        )
        page.goto(server.url)
        (ROOT / "docs/review-page.png").write_bytes(take(page))
