"""Finds predictions and refusals in the log, each with its reviews."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, Row, func, select, tuple_

from app.audit.database import Database
from app.audit.records import PREDICTION, REFUSAL, REVIEW, timestamp
from app.audit.schema import records
from app.errors import InvalidRequest, UnknownPrediction

Entry = dict[str, Any]
"""A record's payload and columns. It is shown as stored, whichever release wrote it."""

_EXAMS = select(records).where(records.c.kind.in_([PREDICTION, REFUSAL]))


@dataclass(frozen=True, slots=True)
class Filter:
    since: datetime | None = None
    until: datetime | None = None
    model: str | None = None
    finding: str | None = None
    label: str | None = None
    study_uid: str | None = None


def find(database: Database, prediction_id: str) -> Entry:
    printable = prediction_id if prediction_id.isprintable() else ""  # PostgreSQL refuses NUL
    with database.reading() as connection:
        rows = connection.execute(_EXAMS.where(records.c.id == printable)).all()
        if not rows:
            raise UnknownPrediction("The log has no prediction with that id. Use a result's `id`.")
        return _entries(connection, rows)[0]


def page(
    database: Database, wanted: Filter, limit: int, after: str | None = None
) -> tuple[list[Entry], str | None]:
    """Entries, newest first, and the `after` of the next page if there is one."""
    order = records.c.created_at, records.c.seq
    query = _EXAMS.where(*conditions(wanted)).order_by(*(column.desc() for column in order))
    with database.reading() as connection:
        if after is not None:
            last = connection.execute(select(*order).where(records.c.id == after)).first()
            if last is None:
                raise InvalidRequest("Unknown `cursor`. Use the `next_cursor` of the page before.")
            query = query.where(tuple_(*order) < tuple(last))
        rows = connection.execute(query.limit(limit + 1)).all()
        return _entries(connection, rows[:limit]), rows[limit - 1].id if rows[limit:] else None


def conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    found = []
    if wanted.study_uid is not None:
        found.append(records.c.study_uid == wanted.study_uid)

    def column(name: str) -> ColumnElement[Any]:
        # A study has few records. Wrapping the other columns keeps SQLite on the study's index.
        return records.c[name] if wanted.study_uid is None else func.coalesce(records.c[name], "")

    for name in ("model", "finding", "label"):
        if (value := getattr(wanted, name)) is not None:
            found.append(column(name) == value)
    if wanted.since:
        found.append(column("created_at") >= timestamp(wanted.since))
    if wanted.until:
        found.append(column("created_at") < timestamp(wanted.until))
    return found


def _entries(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[Entry]:
    reviews = defaultdict(list)
    about_them = records.c.subject.in_([row.id for row in rows]) & (records.c.kind == REVIEW)
    for row in sorted(connection.execute(select(records).where(about_them)), key=lambda r: r.seq):
        reviews[row.subject].append(
            {
                "id": row.id,
                "created_at": row.created_at,
                "prediction_id": row.subject,
                "key_name": row.key_name,
                **from_json(row.payload),
            }
        )
    return [
        {
            "id": row.id,
            "created_at": row.created_at,
            "kind": row.kind,
            "finding": row.finding,
            "label": row.label,
            "study_uid": row.study_uid,
            **from_json(row.payload),
            "key_name": row.key_name,
            "seq": row.seq,
            "hash": row.hash,
            "reviews": reviews[row.id],
        }
        for row in rows
    ]
