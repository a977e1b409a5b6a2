"""What a GPU would be given, run on the CPU."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from app.inference import catalog, session
from app.inference.model import Model
from tests.toys import detector_graph


@pytest.fixture
def batches(monkeypatch):
    """Makes the CPU pass for CUDA. Lists the size of each batch, and holds it while `gate` does."""

    class Batches(list):
        gate = threading.Lock()

    class Runtime(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers):
            super().__init__(graph, options, [session.CPU])

        def get_providers(self):
            return [session.CUDA]

        def run(self, names, feed):
            sizes.append(len(feed["image"]))
            with sizes.gate:
                return super().run(names, feed)

    sizes = Batches()
    monkeypatch.setattr(onnxruntime, "InferenceSession", Runtime)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [session.CUDA, session.CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    return sizes


def test_images_that_wait_for_the_gpu_share_a_batch_and_keep_their_own_answers(batches):
    gpu = session.Session(detector_graph(), "cuda")
    images = [np.full((64, 64), 0.75 + n / 100, np.float32) for n in range(8)]
    with ThreadPoolExecutor(8) as pool, batches.gate:
        running = [pool.submit(gpu.run, image) for image in images]
        while sum(batches) + len(gpu._batched._items) < 8:
            time.sleep(0.01)
        batches.gate.release()
        together = [each.result() for each in running]
        batches.gate.acquire()
    assert len(batches) <= 2
    for image, outputs in zip(images, together, strict=True):
        for alone, batched in zip(gpu.run(image), outputs, strict=True):
            np.testing.assert_allclose(batched, alone, atol=1e-6)


@pytest.mark.parametrize("name", ["locus", "screen", "mcnn2"])
def test_the_graph_for_a_gpu_gives_the_known_answers_whatever_shares_its_batch(batches, name):
    folder = catalog.BUNDLED / name
    model = Model.load(folder, catalog.read_manifest(folder), "cuda")
    assert model.session.derived_sha256
    size_px = model.manifest.preprocessing.size_px
    image, loud = np.random.default_rng(0).random((2, size_px, size_px), np.float32)
    beside = model.session._run([image, loud.round()])[0][0]
    np.testing.assert_allclose(np.log(beside), np.log(model.session.run(image)[0]), atol=1e-3)
