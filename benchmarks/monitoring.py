"""The time that the monitoring figures take on a large SQLite log of made-up exams.

python -m benchmarks.monitoring FILE [--exams N]

FILE is filled if it does not exist, at about 3 kB an exam.
"""

import argparse
import statistics
import timeit
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from app.audit.database import Database
from app.audit.monitoring import figures
from tests.audit import clinic

SPANS = {"30 days": (timedelta(days=1), 30), "52 weeks": (timedelta(weeks=1), 52)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--exams", type=int, default=200_000, help="Spread over one year.")
    options = parser.parse_args()
    new = not options.file.exists()
    database = Database(f"sqlite:///{options.file}")
    if new:
        clinic.append(database, clinic.drifting(options.exams, days=364))
    for name, (length, periods) in SPANS.items():
        edges = [datetime.now(UTC) - n * length for n in range(periods, -1, -1)]
        run = partial(figures, database, edges, {})
        exams = run()[0].positive.overall.total
        seconds = statistics.median(timeit.repeat(run, number=1, repeat=5))
        print(f"{name}: {exams:,} exams in {1000 * seconds:.0f} ms")


if __name__ == "__main__":
    main()
