import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw

from app.imaging.head import find_head
from app.imaging.preprocess import Preprocessing, preprocess
from tests.toys import head

HOW = Preprocessing(size_px=64)
BARE = head(True, size=256)


def difference(pixels):
    images = [preprocess(np.asarray(one, np.float32), HOW) for one in (pixels, BARE)]
    return np.abs(images[0] - images[1]).mean()


@pytest.mark.parametrize("paper", [0, 255], ids=["black", "white"])
def test_margins_and_a_caption_are_cropped_away(paper):
    page = Image.new("L", (900, 600), paper)
    page.paste(Image.fromarray(BARE), (420, 110))
    ImageDraw.Draw(page).text(
        (30, 500), "Figure 2. Axial T1 with contrast", 255 - paper, font_size=22
    )
    assert difference(page) < 0.04


def test_the_stored_range_does_not_matter():
    assert difference(BARE.astype(np.float32) * 0.25 + 30_000) < 0.002


def test_a_few_very_bright_pixels_do_not_darken_the_rest():
    pixels = BARE.astype(np.float32)
    pixels[100:103, 90:93] = pixels[3, 3] = 60_000
    assert difference(pixels) < 0.01


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=220),
        elements=st.integers(-999, 999),
    )
)
def test_any_pixels_give_a_box_inside_them_and_an_input_from_0_to_1(pixels):
    box = find_head(pixels)
    assert 0 <= box.top < box.bottom <= pixels.shape[0]
    assert 0 <= box.left < box.right <= pixels.shape[1]
    image = preprocess(pixels, HOW)
    assert (image.shape, image.dtype) == ((64, 64), np.float32)
    assert -1e-3 <= image.min() <= image.max() <= 1 + 1e-3
