"""Fuzzy similarity-based non-local means (FSNLM), for the Rician noise of MR images.

docs/denoising.md gives the equations. The kernel works in units of sigma on a padded, flattened
image, where a neighbour is a fixed offset away and every inner loop is long enough to vectorise.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba import uintp as at  # an unsigned index has no test for wrap-around, so it vectorises
from numpy import float32 as f32
from numpy.typing import ArrayLike

from app.imaging.model import Pixels

# Membership is a trapezoid over the logarithm of a ratio: 1 on the middle PLATEAU of its base,
# and 0 where the two patches' means, or their deviations, differ by these factors.
MEAN_RATIO = 1.15
DEVIATION_RATIO = 3.0
PLATEAU = 0.2
MIN_MEMBERSHIP = 0.1
# Added first, in sigmas, so that a ratio of two values near zero is not all noise.
MEAN_OFFSET = 5.0
DEVIATION_OFFSET = 1.0

# Mean squared differences between two patches, in sigma², at which the weight is 1 and 0.
SAME_DISTANCE = 1.0
FAR_DISTANCE = 7.0
MIN_CENTRE_WEIGHT = 0.01

_PATCH, _SEARCH = 5, 11
_HALF, _REACH = _PATCH // 2, _SEARCH // 2
_PAD = _REACH + _HALF + 1  # one more, for the row that the flat loops run into
_BAND_PIXELS = 80_000  # denoised at a time, so that memory is small and stays in the cache
_RUN = 512  # pixels whose weights are held at once, in the L1 cache
_LINE = _RUN + 32
_TOP = 1 / (1 - PLATEAU)
_SLOPES = (_TOP / np.log([[MEAN_RATIO], [DEVIATION_RATIO]])).astype(f32)

_BLOCK = 8
_QUARTILE_OF_WHITE_NOISE = 6 * 0.877  # what _block_noise measures when sigma is 1
_ERR_HIGH = 1.04  # too low a sigma leaves the air blotchy, which costs more than too high a one

_P = ParamSpec("_P")
_R = TypeVar("_R")


def fsnlm(image: ArrayLike, sigma: float | None = None) -> Pixels:
    """Denoise a 2-D magnitude image of any scale. `sigma` is estimated when it is not given."""
    pixels = np.asarray(image, f32)
    if pixels.ndim != 2 or pixels.size == 0:
        raise ValueError(f"fsnlm takes one 2-D image, not an array of shape {pixels.shape}.")
    if sigma is not None and not 0 <= sigma < np.inf:
        raise ValueError("sigma must be zero or more, in the image's own units.")
    # A magnitude is never negative. An image that is has had an offset taken from it.
    floor, peak = min(float(pixels.min()), 0), float(pixels.max())
    if not np.isfinite(peak - floor):
        raise ValueError("The image holds NaN or infinity. Replace them, as np.nan_to_num does.")

    padded = np.pad(np.ascontiguousarray(pixels), _PAD, mode="reflect")
    padded -= f32(floor)
    if sigma is None:
        sigma = _estimate_sigma(padded)
    if sigma <= 1e-6 * (peak - floor) or peak == floor:
        return pixels.copy()
    padded /= f32(sigma)

    denoised = np.empty(pixels.shape, f32)
    rows = max(64, _BAND_PIXELS // padded.shape[1])
    for top in range(0, len(pixels), rows):
        band = padded[top : top + rows + 2 * _PAD]
        features = _patch_features(band)
        np.log(features, out=features)  # numpy's is vectorised, and numba's is not
        features *= _SLOPES
        _kernel(band, features, denoised[top : top + rows])
    denoised *= f32(sigma)
    denoised += f32(floor)
    return denoised


def _estimate_sigma(padded: Pixels) -> float:
    """The noise in the smoother blocks of tissue. A background may be masked, so it has no say."""
    brightness, energy = _block_noise(padded)
    tissue = np.sort(energy[brightness >= min(brightness.mean(), brightness.max())])
    return _ERR_HIGH * float(np.sqrt(tissue[tissue.size // 4])) / _QUARTILE_OF_WHITE_NOISE


def _compiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write a cache: each process compiles for itself
        compiled.enable_caching()
    return cast(Callable[_P, _R], compiled)


@_compiled
def _block_noise(padded: Pixels) -> np.ndarray:
    """Brightness, and mean squared second difference, of a few thousand blocks at most."""
    height, width = padded.shape[0] - 2 * _PAD, padded.shape[1] - 2 * _PAD
    step = _BLOCK * max(1, int(np.sqrt(height * width)) // 256)
    columns = max(1, width // step)
    blocks = np.empty((2, max(1, height // step) * columns))
    for block in range(blocks.shape[1]):
        top, left = _PAD + block // columns * step, _PAD + block % columns * step
        brightness = energy = 0.0
        for y in range(top, top + _BLOCK):
            for x in range(left, left + _BLOCK):
                # Differencing along both axes cancels ramps and upright edges, and leaves noise.
                residual = 0.0
                for dy in range(-1, 2):
                    row = at(y + dy)
                    curve = padded[row, at(x - 1)] + padded[row, at(x + 1)]
                    residual += (curve - 2.0 * padded[row, at(x)]) * (1.0 if dy else -2.0)
                brightness += padded[at(y), at(x)]
                energy += residual * residual
        blocks[0, block], blocks[1, block] = brightness, energy / _BLOCK**2
    return blocks


@_compiled
def _patch_features(band: Pixels) -> Pixels:
    """Each patch's mean and standard deviation, with their offsets, flattened."""
    image, width = band.ravel(), band.shape[1]
    features = np.ones((2, image.size), f32)
    margin = _HALF * width + _HALF
    for p in range(margin, image.size - margin):
        total = squares = f32(0)
        for dy in range(-_HALF, _HALF + 1):
            for dx in range(-_HALF, _HALF + 1):
                # Measured from the centre, or a bright patch's variance is lost to rounding.
                step = image[at(p + dy * width + dx)] - image[at(p)]
                total += step
                squares += step * step
        mean = total / f32(_PATCH**2)
        variance = max(squares / f32(_PATCH**2) - mean * mean, f32(0))
        features[0, at(p)] = image[at(p)] + mean + f32(MEAN_OFFSET)
        features[1, at(p)] = np.sqrt(variance) + f32(DEVIATION_OFFSET)
    return features


@_compiled
def _kernel(band: Pixels, features: Pixels, denoised: Pixels) -> None:
    """Weighs each pair of pixels once, from the earlier one, and credits both.

    The features are logarithms, scaled so that membership falls by 1 for each unit between two.
    """
    image, width = band.ravel(), band.shape[1]
    means, deviations = features[0], features[1]
    squares = np.empty(image.size, f32)
    for p in range(image.size):
        squares[p] = image[p] * image[p]
    sums = np.zeros((3, image.size), f32)
    totals, weight_sums, largest = sums[0], sums[1], sums[2]
    columns = np.zeros(_LINE, f32)
    weights = np.empty(_SEARCH * _LINE, f32)

    end = image.size - _PAD * width
    for start in range((_PAD - _REACH) * width, end, _RUN):
        count = min(_RUN, end - start)
        for dy in range(_REACH + 1):
            # Line k of the weights is for dx = k - _REACH, and begins _REACH before the run.
            for k in range(_SEARCH):
                offset = dy * width + k - _REACH
                if offset <= 0:
                    for i in range(_LINE):
                        weights[at(k * _LINE + i)] = 0
                    continue
                for i in range(count + 16):
                    column = f32(0)
                    for row in range(-_HALF, _HALF + 1):
                        p = start - _REACH - _HALF + i + row * width
                        step = image[at(p)] - image[at(p + offset)]
                        column += step * step
                    columns[at(i)] = column
                for i in range(count + 16):
                    p = start - _REACH + i
                    distance = f32(0)
                    for j in range(_PATCH):
                        distance += columns[at(i + j)]
                    near = f32(FAR_DISTANCE) - distance / f32(_PATCH**2)
                    near = min(max(near / f32(FAR_DISTANCE - SAME_DISTANCE), f32(0)), f32(1))
                    membership = f32(_TOP) - max(
                        abs(means[at(p)] - means[at(p + offset)]),
                        abs(deviations[at(p)] - deviations[at(p + offset)]),
                    )
                    weight = min(membership, f32(1)) * (near * near) * (near * near)
                    kept = membership >= f32(MIN_MEMBERSHIP)
                    weights[at(k * _LINE + i)] = weight if kept else f32(0)

            for i in range(count):  # the earlier pixel of each pair
                p = start + i
                total, weight_sum, top = totals[at(p)], weight_sums[at(p)], largest[at(p)]
                for k in range(_SEARCH):
                    weight = weights[at(k * _LINE + i + _REACH)]
                    total += weight * squares[at(p + dy * width + k - _REACH)]
                    weight_sum += weight
                    top = max(top, weight)
                totals[at(p)], weight_sums[at(p)], largest[at(p)] = total, weight_sum, top
            for i in range(count):  # the later one
                p = start + i + dy * width
                total, weight_sum, top = totals[at(p)], weight_sums[at(p)], largest[at(p)]
                for k in range(_SEARCH):
                    weight = weights[at(k * _LINE + i + 2 * _REACH - k)]
                    total += weight * squares[at(start + i + _REACH - k)]
                    weight_sum += weight
                    top = max(top, weight)
                totals[at(p)], weight_sums[at(p)], largest[at(p)] = total, weight_sum, top

    for y in range(denoised.shape[0]):
        for x in range(denoised.shape[1]):
            p = (y + _PAD) * width + _PAD + x
            own = max(largest[at(p)], f32(MIN_CENTRE_WEIGHT))
            mean_square = (totals[at(p)] + own * squares[at(p)]) / (weight_sums[at(p)] + own)
            denoised[y, x] = np.sqrt(max(mean_square - f32(2), f32(0)))  # less the Rician bias
