"""One loaded model: a checked graph and its manifest."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.errors import ModelError
from app.imaging.head import Box, find_head
from app.imaging.model import Pixels
from app.imaging.preprocess import preprocess
from app.inference import known_answer
from app.inference.manifest import GRAPH_FILE, Manifest
from app.inference.result import ModelIdentity
from app.inference.session import Device, Session


@dataclass(frozen=True, slots=True)
class Score:
    """What a model made of one slice."""

    probabilities: NDArray[np.float32]
    heatmap: Pixels | None
    """The tumour probability of each cell of a grid that is stretched over `head`."""
    head: Box
    shape: tuple[int, ...]
    """Of the whole slice."""


class Model:
    def __init__(self, manifest: Manifest, graph: bytes, device: Device = "cpu") -> None:
        self.manifest = manifest
        self.identity = ModelIdentity(
            name=manifest.name, version=manifest.version, sha256=manifest.sha256
        )
        self.session = Session(graph, device)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest, device: Device = "cpu") -> Self:
        """Check the files' hashes and the known answers, which also warms the model."""
        contents = {name: _verified(folder / name, sha) for name, sha in manifest.files.items()}
        try:
            model = cls(manifest, contents[GRAPH_FILE], device)
            answers = model.known_answers()
        except ModelError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"The model in {folder} does not run: {error}") from error
        expected = np.array(manifest.known_answer.log_probabilities)
        if not (
            answers.shape == expected.shape == (len(answers), len(manifest.classes))
            and np.allclose(answers, expected, rtol=0, atol=manifest.known_answer.tolerance)
        ):
            raise ModelError(
                f"The model in {folder} fails its known-answer test on {model.session.provider}: "
                "it does not answer as it did at export. Restore its manifest, or export it again."
            )
        return model

    def score(self, pixels: Pixels, head: Box | None = None) -> Score:
        head = head or find_head(pixels)
        image = preprocess(pixels, self.manifest.preprocessing, head)
        probabilities, *heatmap = self.session.run(image)
        return Score(probabilities, heatmap[0] if heatmap else None, head, pixels.shape)

    def tumor_probability(self, score: Score) -> float:
        free = self.manifest.tumor_free_class
        return 1 - float(score.probabilities[self.manifest.classes.index(free)]) if free else 1

    def known_answers(self) -> NDArray[np.float64]:
        return known_answer.answers(lambda phantom: self.score(phantom).probabilities)


def _verified(path: Path, sha256: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Restore the file.") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ModelError(
            f"{path} does not match the hash in its manifest. Restore it, or export it again."
        )
    return content
