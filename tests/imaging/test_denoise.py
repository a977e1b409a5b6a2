import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import app
from app.imaging import denoise, fsnlm
from benchmarks.fsnlm import SIGMA, add_noise, opencv, psnr, scikit_image


def slow_fsnlm(image, sigma):
    """The method as the docs state it, one pixel at a time."""

    def trapezoid(ratio, limit):
        return np.interp(abs(np.log(ratio)) / np.log(limit), [denoise.PLATEAU, 1], [1, 0])

    patches = sliding_window_view(np.pad(image.astype(float), 7, mode="reflect"), (5, 5))
    means = patches.mean(axis=(2, 3)) + denoise.MEAN_OFFSET * sigma
    deviations = patches.std(axis=(2, 3)) + denoise.DEVIATION_OFFSET * sigma
    result = np.empty(image.shape)
    for y, x in np.ndindex(image.shape):
        window, centre = np.s_[y : y + 11, x : x + 11], (y + 5, x + 5)
        membership = np.minimum(
            trapezoid(means[window] / means[centre], denoise.MEAN_RATIO),
            trapezoid(deviations[window] / deviations[centre], denoise.DEVIATION_RATIO),
        )
        membership[membership < denoise.MIN_MEMBERSHIP] = 0
        distance = ((patches[window] - patches[centre]) ** 2).mean(axis=(2, 3)) / sigma**2
        nearness = np.interp(distance, [denoise.SAME_DISTANCE, denoise.FAR_DISTANCE], [1, 0])
        weights = membership * nearness**4
        weights[5, 5] = 0
        weights[5, 5] = max(weights.max(), denoise.MIN_CENTRE_WEIGHT)
        mean_square = np.average(patches[window][..., 2, 2] ** 2, weights=weights)
        result[y, x] = np.sqrt(max(mean_square - 2 * sigma**2, 0))
    return result


def phantom(height=96, width=96):
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return ((x**2 + y**2 < 0.8) * (0.4 + 0.1 * x + 0.3 * (abs(x + y) < 0.3))).astype(np.float32)


@pytest.mark.parametrize("shape", [(40, 53), (1, 1), (1, 30), (30, 1), (2, 3), (3, 600)])
def test_the_kernel_agrees_with_the_slow_version(shape):
    noisy = add_noise(phantom(*shape))
    np.testing.assert_allclose(fsnlm(noisy, SIGMA), slow_fsnlm(noisy, SIGMA), atol=2e-4)


def test_bands_leave_no_seam(monkeypatch):
    noisy = add_noise(phantom(200, 40))
    whole = fsnlm(noisy)
    monkeypatch.setattr(denoise, "_BAND_PIXELS", 1)
    np.testing.assert_allclose(fsnlm(noisy), whole, atol=2e-4)


@pytest.mark.parametrize("sigma", [0.01, 0.05, 0.1])
@pytest.mark.parametrize("masked", [False, True])
def test_sigma_is_estimated_with_or_without_a_background(sigma, masked):
    clean = phantom(256, 256)
    noisy = add_noise(clean, sigma) * ((clean > 0) | (not masked))
    estimate = denoise._estimate_sigma(np.pad(noisy, denoise._PAD, mode="reflect"))
    assert estimate == pytest.approx(sigma * denoise._ERR_HIGH, rel=0.05)


@pytest.mark.parametrize("scale", [1e-20, 255, 65535, 1e20])
def test_the_scale_does_not_matter(scale):
    noisy = add_noise(phantom())
    np.testing.assert_allclose(fsnlm(noisy * scale) / scale, fsnlm(noisy), atol=1e-3)


def test_negative_values_keep_their_sign():
    clean = phantom()
    assert psnr(fsnlm(add_noise(clean + 1) - 2), clean - 1) > 32


def test_any_layout_is_taken_and_left_alone():
    noisy = add_noise(phantom())
    noisy.flags.writeable = False
    for view in (noisy, noisy.T, noisy[::2, ::-1], noisy.astype(">f8"), (noisy * 99).astype("u1")):
        result = fsnlm(view)
        assert result.dtype == np.float32
        np.testing.assert_array_equal(result, fsnlm(np.array(view, np.float32, order="C")))


@pytest.mark.parametrize("level", [0, 0.3, -5])
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (64, 64)])
def test_a_blank_image_comes_back_as_it_is(level, shape):
    blank = np.full(shape, level, np.float32)
    np.testing.assert_array_equal(fsnlm(blank), blank)


@pytest.mark.parametrize(
    ("image", "sigma", "cause"),
    [
        (np.zeros((4, 4, 3)), None, "2-D"),
        (np.zeros((0, 4)), None, "2-D"),
        (np.array([[1, np.nan]]), None, "NaN"),
        (np.array([[1, np.inf]]), None, "NaN"),
        (np.ones((4, 4)), -1, "sigma"),
    ],
)
def test_bad_input_names_its_cause(image, sigma, cause):
    with pytest.raises(ValueError, match=cause):
        fsnlm(image, sigma)


@pytest.mark.parametrize("name", ["figshare_1300.png", "meningioma_tumor_12.jpg"])
def test_real_slices(data, name):
    clean = np.asarray(Image.open(data / "uploads" / name).convert("L"), np.float32) / 255
    noisy = add_noise(clean)
    assert psnr(fsnlm(clean), clean) > 45
    assert psnr(fsnlm(noisy), clean) > max(psnr(f(noisy), clean) for f in (opencv, scikit_image))


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # Files stand where numba's folders would go, which stops root too.
    shutil.copytree(
        Path(app.__file__).parent, tmp_path / "app", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "app/imaging/__pycache__").touch()
    (tmp_path / "home").touch()
    script = """
import sys, app.imaging, numpy as np
assert "numba" not in sys.modules
print(app.imaging.__file__, app.imaging.fsnlm(np.eye(9), 0.1).shape)
"""
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.decode().strip() == f"{tmp_path}/app/imaging/__init__.py (9, 9)"
