import os
import shutil
from pathlib import Path

import pytest

from app.inference import catalog
from app.settings import Settings
from tests.toys import write_toys

ROOT = Path(__file__).parents[1]


def _missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("BRAINSLICE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        _missing("real scans: point BRAINSLICE_TEST_DATA at them")
    return folder.resolve()


@pytest.fixture(scope="session")
def program():
    """Finds an executable by name."""

    def find(name):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        return shutil.which(name, path=path) or _missing(f"the program {name}")

    return find


@pytest.fixture(scope="session")
def toy_models(tmp_path_factory):
    """A folder for BRAINSLICE_MODELS_DIR whose toys stand in for the bundled models."""
    return write_toys(tmp_path_factory.mktemp("toys"))


@pytest.fixture(scope="session")
def toys(toy_models):
    return catalog.load(Settings(models_dir=toy_models))
