"""The plain peer: FastAPI, pydicom, scikit-image's non-local means and torch."""

import sys

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from skimage.restoration import denoise_nl_means

from app.imaging.model import Pixels
from benchmarks.peers import work
from training.architectures.registry import find
from training.initial import Initial, initial_network
from training.network import Network

app = FastAPI()


def load(name: str) -> Network:
    return initial_network(find(name), work.INSTALLED[name][1].classes, Initial(name))[0].eval()


MODEL, SCREEN = load(work.MODEL), load("screen")


def denoise(image: Pixels) -> Pixels:
    return np.asarray(denoise_nl_means(image, 5, 5, h=0.75 * work.SIGMA, sigma=work.SIGMA))


@torch.inference_mode()
def run(network: Network, images: list[Pixels]) -> Pixels:
    batches = torch.from_numpy(np.stack(images))[:, None].split(16)
    return np.concatenate([network.outputs(batch)["probabilities"] for batch in batches])


@app.post("/v1/classify")
def classify(file: list[UploadFile]) -> dict[str, object]:
    exam = work.datasets(part.file.read() for part in file)
    screened = set(map(id, work.central(exam)))
    ready = [work.prepare(dataset, id(dataset) in screened, denoise) for dataset in exam]
    return work.answer(
        run(SCREEN, [one.for_screen for one in ready if one.for_screen is not None]),
        run(MODEL, [one.image for one in ready]),
    )


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
