import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.inference.workers import Workers


def test_answers_keep_the_order_of_the_items():
    assert Workers(3).map(lambda n: n * n, range(100)) == [n * n for n in range(100)]


def test_one_item_does_not_wait_for_a_long_series():
    workers, done, begun = Workers(2), [], threading.Event()

    def slow(item):
        begun.set()
        time.sleep(0.002)
        done.append(item)

    series = threading.Thread(target=workers.map, args=(slow, range(400)))
    series.start()
    begun.wait()
    assert workers.map(lambda _: len(done), [None])[0] < 200
    series.join()


def test_an_error_stops_the_work_and_is_raised_once_nothing_runs():
    running, started = set(), []

    def work(item):
        started.append(item)
        if item == 3:
            raise ValueError("bad slice")
        running.add(item)
        time.sleep(0.02)
        running.remove(item)

    with pytest.raises(ValueError, match="bad slice"):
        Workers(2).map(work, range(1000))
    assert not running
    assert len(started) < 100


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_threads_follow_the_cores_that_the_process_may_use():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert Workers().threads == 1
    finally:
        os.sched_setaffinity(0, cores)


def test_an_idle_worker_takes_a_share():
    workers, both = Workers(2), threading.Barrier(2, timeout=30)

    def work(item):
        both.wait()
        return item

    assert workers.map(lambda _: workers.share(work, "ab"), [0]) == [["a", "b"]]


def test_busy_workers_do_their_own_shares():
    workers = Workers(2)
    answers = workers.map(lambda n: workers.share(lambda m: n * m, range(5)), range(50))
    assert answers == [[n * m for m in range(5)] for n in range(50)]


def test_lone_items_run_on_their_callers_threads_a_few_at_once():
    workers, running, most = Workers(2), set(), []

    def work(caller):
        running.add(caller)
        most.append(len(running))
        time.sleep(0.05)
        running.remove(caller)
        return threading.get_ident() == caller

    with ThreadPoolExecutor(8) as callers:
        own = callers.map(lambda _: workers.map(work, [threading.get_ident()]), range(8))
    assert list(own) == [[True]] * 8
    assert max(most) == 3
