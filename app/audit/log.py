"""Appends to the log from many threads, committing in groups."""

import os
import threading
from dataclasses import dataclass, field

from app.audit import chain
from app.audit.database import Database
from app.audit.records import Record
from app.audit.schema import probe
from app.errors import LogUnavailable

_PROBE_BYTES = 2**17  # more than a record needs, so a nearly full disk counts as full


@dataclass
class _Group:
    records: list[Record] = field(default_factory=list)
    done: threading.Event = field(default_factory=threading.Event)
    error: BaseException | None = None


class Log:
    """Records that arrive during one commit gather in a group, and share the next."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._group = _Group()
        self._joining = threading.Lock()
        self._committing = threading.Lock()

    def append(self, record: Record) -> None:
        """Returns once the record is durable, or raises LogUnavailable."""
        with self._joining:
            group = self._group
            group.records.append(record)
            leads = len(group.records) == 1
        if leads:
            self._commit(group)
            return
        group.done.wait()
        if isinstance(group.error, LogUnavailable):
            raise LogUnavailable(*group.error.args) from group.error.__cause__
        if group.error:
            raise RuntimeError("The group's commit failed.") from group.error

    def check_writable(self) -> None:
        """Makes a real write outside the chain, or raises LogUnavailable."""
        with self._committing, self.database.writing() as connection:
            connection.execute(probe.update().values(filler=os.urandom(_PROBE_BYTES)))

    def _commit(self, group: _Group) -> None:
        try:
            with self._committing:
                with self._joining:
                    self._group = _Group()
                with self.database.writing() as connection:
                    chain.extend(connection, group.records)
        except BaseException as error:
            group.error = error
            raise
        finally:
            group.done.set()
