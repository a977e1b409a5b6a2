"""Shares the cores among the exams in progress."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Workers:
    """One thread for each core, each running single-threaded kernels that release the GIL."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads: int = threads or cpu_count()  # follows affinity and container quotas
        self._pool = ThreadPoolExecutor(self.threads, "worker")
        # One more than the cores, since at any moment one of them waits for the GIL.
        self._lone_places = threading.Semaphore(self.threads + 1)
        self._lone: set[int] = set()

    def share(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """For a thread with a few items: it does them itself, but for those that idle ones take."""
        if len(self._lone) >= self.threads:  # the workers may be idle, but no core is
            return [work(item) for item in items]
        offers = [self._pool.submit(work, item) for item in items[1:]]
        try:
            answers = [work(item) for item in items[:1]]
            own = {
                o: work(i) for o, i in zip(offers[::-1], items[::-1], strict=False) if o.cancel()
            }
            return answers + [own[offer] if offer in own else offer.result() for offer in offers]
        finally:
            wait([offer for offer in offers if not offer.cancel()])

    def map(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Do the work, and wait for it.

        A lane goes to the back of the queue after each item, so a long series takes turns with
        everything else, and holds only one slice for each thread in memory.
        """
        if len(items) == 1:
            return [self._alone(work, items[0])]
        waiting = list(enumerate(items))[::-1]
        answers: dict[int, Answer] = {}

        def advance(lane: Future[None]) -> None:
            try:
                place, item = waiting.pop()
            except IndexError:
                return lane.set_result(None)
            try:
                answers[place] = work(item)
                if waiting:
                    self._pool.submit(advance, lane)
                else:
                    lane.set_result(None)
            except BaseException as error:
                waiting.clear()
                lane.set_exception(error)

        lanes: list[Future[None]] = [Future() for _ in range(min(self.threads, len(items)))]
        for lane in lanes:
            self._pool.submit(advance, lane)
        # Every lane must stop before an error is raised, since the caller then closes the files.
        for error in [lane.exception() for lane in lanes]:
            if error:
                raise error
        return [answers[place] for place in range(len(items))]

    def _alone(self, work: Callable[[Item], Answer], item: Item) -> Answer:
        """On the caller's thread, which saves waking a worker and being woken by it."""
        with self._lone_places:
            self._lone.add(caller := threading.get_ident())
            try:
                return work(item)
            finally:
                self._lone.remove(caller)
