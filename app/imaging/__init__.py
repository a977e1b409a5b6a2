"""From bytes to series of slices, and from a slice to a network's input."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.imaging.denoise import fsnlm

__all__ = ["fsnlm"]


def __getattr__(name: str) -> object:
    if name == "fsnlm":
        from app.imaging.denoise import fsnlm  # numba takes a while to import

        return fsnlm
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
