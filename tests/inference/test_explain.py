import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests import dicoms
from tests.toys import head


def marked_pixels(result):
    """Their rows and columns, as shares of the picture."""
    png = base64.b64decode(result.overlay.removeprefix("data:image/png;base64,"))
    colours = np.asarray(Image.open(io.BytesIO(png)), int)
    return np.argwhere(colours[..., 0] > colours[..., 2] + 50) / colours.shape[:2]


def test_the_mark_lies_on_the_tumour_whatever_the_margins(classify):
    pixels = np.pad(head(True, at=(0.3, -0.2)), ((10, 40), (120, 0)))
    centre = np.array([10 + 64 - 0.2 * 54, 120 + 64 + 0.3 * 54]) / pixels.shape
    marked = marked_pixels(classify([dicoms.dataset(pixels)], explain=True))
    assert marked.mean(axis=0) == pytest.approx(centre, abs=0.02)


def test_nothing_is_marked_without_a_finding_or_a_heat_map(classify, toys):
    assert not marked_pixels(classify([dicoms.dataset(head())], explain=True)).size
    result = classify([dicoms.dataset(head(True))], toys.get("mcnn2"), explain=True)
    assert result.finding == "positive"
    assert not marked_pixels(result).size
