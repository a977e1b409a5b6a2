"""The hash chain: extending it, walking it and checking it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from app.audit.database import Database, cause
from app.audit.records import Record
from app.audit.schema import records
from app.errors import BrokenChain, LogUnavailable

COLUMNS = ("seq", *Record._fields, "hash")

_BATCH = 250
_SELECT_HEAD = "SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1"
_INSERT = records.insert()
_encode = json.JSONEncoder(separators=(",", ":"), default=repr).encode


class Head(NamedTuple):
    """The last record of a chain. Its hash vouches for every record up to it."""

    seq: int = 0
    hash: str = "0" * 64


def link(previous: Head, record: Sequence[object]) -> Head:
    """Stored logs are checked by this formula, so it can never change."""
    seq = previous.seq + 1
    return Head(seq, hashlib.sha256(_encode([previous.hash, seq, *record]).encode()).hexdigest())


def extend(connection: Connection, new: Sequence[Record]) -> None:
    """Appends records, inside `Database.writing`."""
    head = Head(*connection.exec_driver_sql(_SELECT_HEAD).first() or ())
    rows = []
    for record in new:
        if record.tumor_probability is not None:  # as it will be read back: a float, never -0.0
            record = record._replace(tumor_probability=record.tumor_probability + 0.0)
        head = link(head, record)
        rows.append(dict(zip(COLUMNS, (head.seq, *record, head.hash), strict=True)))
    connection.execute(_INSERT, rows)


def walk(database: Database) -> Iterator[Row[*tuple[Any, ...]]]:
    """Every row in order, in constant memory, with no transaction held between batches."""
    first = query = select(*(records.c[name] for name in COLUMNS)).order_by("seq").limit(_BATCH)
    while True:
        with database.reading() as connection:
            rows = connection.execute(query).all()
        yield from rows
        if len(rows) < _BATCH:
            return
        query = first.where(records.c.seq > rows[-1].seq)


def verify(database: Database, earlier_head: str | None = None) -> Head:
    """Returns the head, or raises BrokenChain naming the first bad record."""
    head = Head()
    found = earlier_head in (None, head.hash)
    try:
        for row in walk(database):
            head = link(head, row[1:-1])
            if row[0] > head.seq:
                raise BrokenChain(f"Record {head.seq} is missing; the next is {row[0]}.")
            if Head(row[0], row[-1]) != head:
                raise BrokenChain(f"Record {row[0]} (id {row[1]!r}) was changed or moved.")
            found = found or head.hash == earlier_head
    except LogUnavailable as error:
        raise BrokenChain(
            f"The log is unreadable past record {head.seq}: {cause(error)}"
        ) from error
    if not found:
        raise BrokenChain(
            f"The earlier head is not among these {head.seq} records: the log was cut short or "
            "rewritten, or that head is another log's."
        )
    return head
