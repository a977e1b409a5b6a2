import pytest

from app import pipeline
from app.imaging.files import Limits
from app.imaging.read import read_exam
from app.inference.workers import Workers
from tests import dicoms


@pytest.fixture(scope="session")
def classify(toys):
    """Datasets or bytes through the whole pipeline, with a toy model."""
    workers = Workers(2)

    def run(items, model=None, **options):
        with read_exam(dicoms.files(items), Limits()) as exam:
            return pipeline.classify(
                exam, model or toys.get(), toys.screen, workers, **options
            ).result

    return run
