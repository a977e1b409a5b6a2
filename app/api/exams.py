"""Bounds the exams in progress, and runs them off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from app.api import metrics
from app.errors import Overloaded

Answer = TypeVar("Answer")

_UPLOADS_PER_PLACE = 4  # slow senders need no core, so they do not count against the queue


class ExamQueue:
    """Used from the event loop only."""

    def __init__(self, places: int, cores: int) -> None:
        self._places = places
        self._admitted = 0
        self._queued = 0
        # These threads mostly wait, for a core or for a commit. Large exams have their own,
        # so that however many there are, a single image never waits for one to end.
        self._small = ThreadPoolExecutor(2 * cores + 4, "exam")
        self._large = ThreadPoolExecutor(cores + 1, "large-exam")
        metrics.QUEUE_DEPTH.set_function(lambda: self._queued)
        metrics.UPLOADS.set_function(lambda: self._admitted - self._queued)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Admits a request before its body is read."""
        if self._queued >= self._places or self._admitted >= _UPLOADS_PER_PLACE * self._places:
            raise _overloaded()
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def run(self, work: Callable[[], Answer], large: bool) -> Answer:
        if self._queued >= self._places and not large:  # a long upload is not thrown away
            raise _overloaded()
        self._queued += 1
        try:
            threads = self._large if large else self._small
            return await asyncio.get_running_loop().run_in_executor(threads, work)
        finally:
            self._queued -= 1


def _overloaded() -> Overloaded:
    return Overloaded("Too many exams are waiting. Try again after the time in Retry-After.")
