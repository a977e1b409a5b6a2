"""Appends to the log from many threads, committing in groups."""

import os
import threading

from app.audit import chain
from app.audit.database import Database
from app.audit.records import Record
from app.audit.schema import probe
from app.batching import Batcher

_PROBE_BYTES = 2**17  # more than a record needs, so a nearly full disk counts as full


class Log:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._in_a_group = Batcher(self._commit)
        self._writing = threading.Lock()  # the database's own lock is waited for by polling

    def append(self, record: Record) -> None:
        """Returns once the record is durable, or raises LogUnavailable."""
        self._in_a_group(record)

    def check_writable(self) -> None:
        """Makes a real write outside the chain, or raises LogUnavailable."""
        with self._writing, self.database.writing() as connection:
            connection.execute(probe.update().values(filler=os.urandom(_PROBE_BYTES)))

    def _commit(self, records: list[Record]) -> list[Record]:
        with self._writing, self.database.writing() as connection:
            chain.extend(connection, records)
        return records
