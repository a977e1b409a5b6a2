"""Keeps a process that has loaded its models small, and its pauses short."""

import ctypes
import gc
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_arenas(count: int) -> None:
    """glibc gives each thread an arena, which keeps the largest exam that the thread has seen."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, count)


def return_freed() -> None:
    """Loading a graph frees several copies of its weights, and glibc would keep the pages."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def begin() -> None:
    """Until `settle`, nearly every object is made to stay, so collecting would waste time."""
    gc.disable()


def settle() -> None:
    """Ends start-up. Otherwise each full collection, and the exit, walks the libraries' objects."""
    gc.freeze()
    gc.enable()
