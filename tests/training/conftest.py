import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.toys import head


def _person(seed, tumor=False, size=96):
    rng = np.random.default_rng(seed)
    folds = ndimage.gaussian_filter(rng.normal(0, 1, (size, size)), 2)
    pixels = head(tumor, size, at=rng.uniform(-0.35, 0.35, 2), seed=seed).astype(float)
    pixels[abs(pixels - 110) < 20] += (45 * np.sign(folds))[abs(pixels - 110) < 20]
    return pixels.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def person():
    """Draws a head whose folds are its own, so that no two are taken for duplicates."""
    return _person


@pytest.fixture
def folders(tmp_path):
    """Class folders with 20 pictures each."""
    for offset, label in ((0, "no_tumor"), (100, "glioma_tumor")):
        (tmp_path / "scans" / label).mkdir(parents=True)
        for seed in range(offset, offset + 20):
            picture = Image.fromarray(_person(seed, tumor=offset > 0))
            picture.save(tmp_path / "scans" / label / f"Doe_{seed}.png")
    return tmp_path / "scans"
