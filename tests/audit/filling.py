"""Fills a log with made-up predictions."""

import json
from datetime import UTC, datetime, timedelta
from itertools import islice

from app.audit import chain
from app.audit.database import Database
from app.audit.records import Record, timestamp

START = datetime(2026, 1, 1, tzinfo=UTC)
VERDICTS = [("negative", "no_tumor"), ("positive", "glioma"), ("inconclusive", "inconclusive")]


def made_up(number: int, padding: int = 0) -> Record:
    """Two records a second, so that some share a time. Only `locus` is ever inconclusive."""
    finding, label = VERDICTS[number % 3]
    return Record(
        id=f"00000000-0000-7000-8000-{number:012x}",
        created_at=timestamp(START + timedelta(seconds=number // 2)),
        kind="prediction",
        model="mcnn2" if number % 2 and finding != "inconclusive" else "locus",
        finding=finding,
        label=label,
        tumor_probability=number % 97 / 97,
        study_uid=f"1.2.{number // 4}",
        payload=json.dumps({"number": number, "padding": "x" * padding}),
    )


def fill(database: Database, count: int, start: int = 0, padding: int = 0) -> None:
    pending = (made_up(number, padding) for number in range(start, start + count))
    while batch := list(islice(pending, 5000)):
        with database.writing() as connection:
            chain.extend(connection, batch)
