"""The test that a model must pass before it is served: the same answers as at export."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from app.imaging.model import Pixels

_FLOOR = 1e-6


def phantoms() -> list[Pixels]:
    """Two drawn heads, the second with a lesion. Stored manifests depend on every value here."""
    y, x = (np.indices((256, 240)) - 124) / 100
    radius = np.hypot(x / 0.85, y)
    folds = 0.4 + 0.08 * np.sin(23 * x + 3 * np.sin(9 * y)) * np.sin(19 * y + 3 * np.sin(7 * x))
    head = np.select([radius < 0.86, radius < 0.93, radius < 1], [folds, 0.1, 0.8], 0)
    head[np.hypot((np.abs(x) - 0.1) / 0.06, y / 0.25) < 1] = 0.12
    lesion = np.where(np.hypot(x - 0.42, y + 0.3) < 0.17, 0.9, head)
    return [head.astype(np.float32), lesion.astype(np.float32)]


def answers(probabilities_of: Callable[[Pixels], NDArray[np.float32]]) -> NDArray[np.float64]:
    """Logarithms, because a changed model can still give probabilities near 0 and 1."""
    probabilities = np.array([probabilities_of(phantom) for phantom in phantoms()], np.float64)
    return np.log(np.maximum(probabilities, _FLOOR))
