"""A graph in ONNX Runtime, on the device that was asked for."""

import hashlib
from collections.abc import Sequence
from typing import Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from app.batching import Batcher
from app.errors import ModelError
from app.imaging.model import Pixels

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

Outputs = list[NDArray[np.float32]]
"""One image's probabilities, and its heat map if the graph has one."""


class Session:
    """On a CPU each image runs alone, on its caller's thread: that beats splitting or batching.

    On a GPU, images from all requests share batches.
    """

    def __init__(self, graph: bytes, device: Device = "cpu") -> None:
        on_gpu = _on_gpu(graph, device)
        self._runtime, graph = on_gpu or (_open(graph, [CPU]), graph)
        self._batched = Batcher(self._run) if on_gpu else None
        self.provider = CUDA if on_gpu else CPU
        self.derived_sha256 = hashlib.sha256(graph).hexdigest() if on_gpu else None
        """Of the graph that a GPU runs."""
        offered = {output.name for output in self._runtime.get_outputs()}
        self._outputs = ["probabilities", *offered & {"heatmap"}]

    def run(self, image: Pixels) -> Outputs:
        return self._batched(image) if self._batched else self._run([image])[0]

    def _run(self, images: list[Pixels]) -> list[Outputs]:
        outputs = self._runtime.run(self._outputs, {"image": np.array(images)[:, None]})
        # Copies, so that a long series does not pin the runtime's arena.
        return [[row.copy() for row in rows] for rows in zip(*outputs, strict=True)]


def _on_gpu(graph: bytes, device: Device) -> tuple[onnxruntime.InferenceSession, bytes] | None:
    cause = "this build of ONNX Runtime has no CUDA provider"
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        from app.inference.float_graph import as_float  # onnx is slow to import

        onnxruntime.preload_dlls()
        # The default search times every algorithm again for each new size of batch.
        providers = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), CPU]
        runtime = _open(graph := as_float(graph), providers)
        if runtime.get_providers()[0] == CUDA:
            return runtime, graph
        cause = "its libraries or a GPU could not be loaded (see the lines above)"
    if device == "cuda":
        raise ModelError(
            f"BRAINSLICE_DEVICE is cuda, but {cause}. "
            "Run `make install-gpu`, or set BRAINSLICE_DEVICE=cpu."
        )
    return None


def _open(graph: bytes, providers: Sequence[object]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runtime = onnxruntime.InferenceSession(graph, options, providers)
    # Otherwise a GPU error moves the session to the CPU, and the log names the wrong provider.
    runtime.disable_fallback()
    runtime._model_bytes = None  # a second copy of the weights, kept only for that fallback
    return runtime
