"""The best peer: LitServe, OpenCV's non-local means, and ONNX Runtime on brainslice's graphs.

python -m benchmarks.peers.best PORT WORKERS BATCH THREADS
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import cv2
import litserve
import numpy as np
import onnxruntime
import pydicom
from fastapi import Request
from joblib import cpu_count

from app.imaging.model import Pixels
from benchmarks.peers import work

_CHUNK = 4  # slices of a series in one call, on one of the worker's threads


def denoise(image: Pixels) -> Pixels:
    grey = np.rint(image * 255).astype(np.uint8)
    smooth = cv2.fastNlMeansDenoising(grey, None, 1.2 * work.SIGMA * 255, 5, 11)
    return np.divide(smooth, 255, dtype=np.float32)


def run(session: onnxruntime.InferenceSession, images: list[Pixels]) -> list[Pixels]:
    if not images:
        return []
    return list(session.run(["probabilities"], {"image": np.stack(images)[:, None]})[0])


class Classifier(litserve.LitAPI):
    def __init__(self, batch: int, threads: int) -> None:
        timeout = 0.002 if batch > 1 else 0
        super().__init__(max_batch_size=batch, batch_timeout=timeout, api_path="/v1/classify")
        self.threads = threads

    def setup(self, device: str) -> None:
        cv2.setNumThreads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        self.model, self.screen = (
            onnxruntime.InferenceSession(work.INSTALLED[name][0] / "model.onnx", options)
            for name in (work.MODEL, "screen")
        )
        self.pool = ThreadPoolExecutor(cpu_count() // self.threads)

    def decode_request(self, request: Request) -> Any:
        form: Any = request  # LitServe has parsed it
        return work.datasets(part.file.read() for part in form.getlist("file"))

    def batch(self, inputs: list[Any]) -> list[Any]:
        return inputs

    def predict(self, x: Any) -> Any:
        exams = x if self.max_batch_size > 1 else [x]
        screened = {id(dataset) for exam in exams for dataset in work.central(exam)}

        def score(chunk: list[pydicom.Dataset]) -> tuple[list[Pixels], list[Pixels]]:
            ready = [work.prepare(dataset, id(dataset) in screened, denoise) for dataset in chunk]
            small = [one.for_screen for one in ready if one.for_screen is not None]
            return run(self.screen, small), run(self.model, [one.image for one in ready])

        if all(len(exam) == 1 for exam in exams):
            rows = zip(*score([exam[0] for exam in exams]), strict=True)
            answers = [work.answer([screen], [scored]) for screen, scored in rows]
        else:
            answers = []
            for exam in exams:
                chunks = [exam[start : start + _CHUNK] for start in range(0, len(exam), _CHUNK)]
                screens, scores = zip(*self.pool.map(score, chunks), strict=True)
                answers.append(work.answer(chain(*screens), chain(*scores)))
        return answers if self.max_batch_size > 1 else answers[0]


if __name__ == "__main__":
    port, workers, batch, threads = map(int, sys.argv[1:])
    litserve.LitServer(
        Classifier(batch, threads),
        accelerator="cpu",
        workers_per_device=workers,
        fast_queue=True,
        timeout=False,
    ).run("127.0.0.1", port, num_api_servers=1, log_level="warning", generate_client_file=False)
