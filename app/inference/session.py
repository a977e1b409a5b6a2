"""ONNX Runtime sessions, on the device that was asked for."""

from typing import Literal

import onnxruntime

from app.errors import ModelError

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(graph: bytes, device: Device) -> onnxruntime.InferenceSession:
    """The session uses one thread: running slices side by side beats splitting each one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    providers = [CPU]
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        providers.insert(0, CUDA)
    session = onnxruntime.InferenceSession(graph, options, providers)
    # Otherwise a GPU error moves the session to the CPU, and the log names the wrong provider.
    session.disable_fallback()
    if device == "cuda" and session.get_providers()[0] != CUDA:
        cause = (
            "its libraries or a GPU could not be loaded (see the lines above)"
            if CUDA in providers
            else "this build of ONNX Runtime has no CUDA provider"
        )
        raise ModelError(
            f"BRAINSLICE_DEVICE is cuda, but {cause}. "
            "Run `make install-gpu`, or set BRAINSLICE_DEVICE=cpu."
        )
    return session
