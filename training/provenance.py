"""Which code made a model."""

import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

import onnxruntime
import torch

from app import __version__

_ROOT = Path(__file__).parents[1]
_LIBRARIES = (
    *("torch", "torchvision", "timm", "accelerate", "scikit-learn", "onnx", "onnxscript"),
    *("numpy", "scipy", "numba", "pillow", "pydicom"),
)


def commit() -> str | None:
    """The checkout's commit, with `-dirty` if the code differs from it. None when installed."""
    if not (_ROOT / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=_ROOT, text=True).strip()

    changed = git("status", "--porcelain", "training", "app/imaging", "app/inference")
    return git("rev-parse", "HEAD") + ("-dirty" if changed else "")


def libraries() -> dict[str, str]:
    ours = {"brainslice": __version__, "python": platform.python_version()}
    return (
        ours
        | {name: version(name) for name in _LIBRARIES}
        | {"onnxruntime": onnxruntime.__version__}
    )


def device() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    return f"{platform.machine()} CPU, {torch.get_num_threads()} thread(s)"
