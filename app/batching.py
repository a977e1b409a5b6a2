"""Lets threads share one costly call, such as a commit or a pass on a GPU."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Batcher(Generic[Item, Answer]):
    """Items that arrive during one call gather, and share the next. A lone item never waits."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Answer]]) -> None:
        self._work = work
        self._items: list[Item] = []
        self._answers: Future[Sequence[Answer]] = Future()
        self._joining, self._working = threading.Lock(), threading.Lock()

    def __call__(self, item: Item) -> Answer:
        with self._joining:
            items, answers, place = self._items, self._answers, len(self._items)
            items.append(item)
        if place == 0:  # the first to join does the work for all
            with self._working:
                with self._joining:
                    self._items, self._answers = [], Future()
                try:
                    answers.set_result(self._work(items))
                except BaseException as error:
                    answers.set_exception(error)
        return answers.result()[place]
