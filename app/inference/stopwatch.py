"""The seconds that each stage of an exam took, summed over the threads."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self._laps: list[tuple[str, float]] = []

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._laps.append((stage, time.perf_counter() - start))

    def totals(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for stage, seconds in self._laps:
            totals[stage] += seconds
        return totals
