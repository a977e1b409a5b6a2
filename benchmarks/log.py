"""A log of a million records beside one of a thousand. Both are made here, and removed.

python -m benchmarks.log [--postgresql URL_OF_A_SCRATCH_SERVER]
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta

import psycopg
from sqlalchemy import make_url

from app.audit import search
from app.audit.database import Database
from app.audit.log import Log
from tests.audit.filling import START, fill, made_up

SMALL = 1000
TURNS = 200
PADDING = 1000  # a single image's record is about this long

# getrusage would report the parent's peak too.
_MEASURED_COMMAND = """
import atexit, sys, time
def report():
    peak_kb = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
    print(f"{int(peak_kb) / 1024:.0f} MB, {time.process_time():.1f} s", file=sys.stderr)
atexit.register(report)
from app.cli import main
main()
"""


@contextmanager
def scratch_url(server: str | None) -> Iterator[str]:
    if server is None:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/log.db"
        return
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def operations(database: Database, count: int) -> dict[str, Callable[[int], object]]:
    """Each takes the number of its turn, and visits another part of the log."""
    log, numbers = Log(database), itertools.count(count)

    def place(turn: int) -> int:
        return count // 2 + turn * count // (2 * TURNS)

    def page(turn: int, wanted: search.Filter) -> object:
        return search.page(database, wanted, 50, made_up(place(turn)).id)

    def minute(turn: int) -> search.Filter:
        until = START + timedelta(seconds=place(turn) // 2)
        return search.Filter(since=until - timedelta(minutes=1), until=until)

    return {
        "look-up by id": lambda turn: search.find(database, made_up(place(turn)).id),
        "page": lambda turn: page(turn, search.Filter()),
        "page by model and label": lambda turn: page(
            turn, search.Filter(model="mcnn2", label="glioma")
        ),
        "page by time": lambda turn: search.page(database, minute(turn), 50),
        "page by study": lambda turn: search.page(
            database, search.Filter(study_uid=made_up(place(turn)).study_uid), 50
        ),
        "durable append": lambda _: log.append(made_up(next(numbers), PADDING)),
    }


def median_ms(rivals: list[Callable[[int], object]]) -> list[str]:
    """They take turns, so that whatever else the machine does slows them alike."""
    times: list[list[float]] = [[] for _ in rivals]
    for turn in range(TURNS):
        for rival, spent in zip(rivals, times, strict=True):
            started = time.perf_counter()
            rival(turn)
            spent.append(time.perf_counter() - started)
    return [f"{1000 * statistics.median(spent):.2f} ms" for spent in times]


def peak_and_cpu_time(url: str, command: str) -> str:
    return subprocess.run(
        [sys.executable, "-c", _MEASURED_COMMAND, *command.split()],
        env=os.environ | {"BRAINSLICE_DATABASE_URL": url},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    ).stderr.strip()


def show(name: str, cells: list[str]) -> None:
    print(f"{name:24}", *(f"{cell:>16}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", help="By default, SQLite is measured.")
    parser.add_argument("--records", type=int, default=1_000_000)
    arguments = parser.parse_args()
    counts = SMALL, arguments.records
    with ExitStack() as stack:
        urls = [stack.enter_context(scratch_url(arguments.postgresql)) for _ in counts]
        measured = []
        for url, count in zip(urls, counts, strict=True):
            database = stack.enter_context(closing(Database(url)))
            fill(database, count, padding=PADDING)
            measured.append(operations(database, count))
        show("Records", [f"{count:,}" for count in counts])
        for command in ("log verify", "log export", "log export --json"):
            show(command, [peak_and_cpu_time(url, command) for url in urls])
        for name in measured[0]:
            rivals = [each[name] for each in measured]
            show(name, median_ms(rivals))
            show("  again, from the cache", median_ms(rivals))


if __name__ == "__main__":
    main()
