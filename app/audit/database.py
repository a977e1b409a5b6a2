"""Opens SQLite or PostgreSQL, brings it up to date, and takes turns writing to it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from app.audit.schema import REVISION
from app.errors import BrainsliceError, LogUnavailable

_PATIENCE_S = 5

# Whoever holds this lock may extend the chain, whichever process or machine it is in.
_TAKE_WRITE_LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": f"""
        SET LOCAL lock_timeout = '{_PATIENCE_S}s';
        SET LOCAL idle_in_transaction_session_timeout = '{2 * _PATIENCE_S}s';
        SELECT set_config('synchronous_commit', 'on', true)
            WHERE current_setting('synchronous_commit') = 'off';
        SELECT pg_advisory_xact_lock(hashtext('brainslice'))
    """,
}


class Database:
    """Raises LogUnavailable for any failure; the driver's own error is its cause."""

    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.location = self.engine.url.set(query={}).render_as_string(hide_password=True)
        self._in_wal_mode = False
        try:
            if self._revision() != REVISION:
                self._migrate()
        except LogUnavailable as error:
            raise BrainsliceError(
                f"The log at {self.location} cannot be opened: {cause(error)}. "
                "Check BRAINSLICE_DATABASE_URL."
            ) from error

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise LogUnavailable(
                "The log's database is unreachable, busy or full, and nothing is answered without "
                "it. Try again shortly; if this lasts, check the database and its disk."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The only write transaction on the database. It is durable when the block ends."""
        with self.reading() as connection:
            dialect = connection.dialect.name
            if dialect == "sqlite" and not self._in_wal_mode:
                _enter_wal_mode(connection)
                self._in_wal_mode = True
            connection.exec_driver_sql(_TAKE_WRITE_LOCK[dialect])
            yield connection
            connection.commit()

    def back_up(self, path: Path) -> None:
        """Writes a consistent copy of a SQLite database, which may be in use, to a new file."""
        if self.engine.dialect.name != "sqlite":
            raise BrainsliceError("This command copies SQLite only. For PostgreSQL, use pg_dump.")
        _create_private(path)
        try:
            with self.reading() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(path.absolute()),))
            with path.open("rb") as copy:
                os.fsync(copy.fileno())
        except BaseException:
            path.unlink()
            raise

    def _revision(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        from alembic import command, config, util  # slow to import, and seldom needed

        with self.writing() as connection:
            options = config.Config(attributes={"connection": connection})
            options.set_main_option("script_location", "app.audit:migrations")
            try:
                command.upgrade(options, "head")
            except util.CommandError as error:
                raise BrainsliceError(
                    f"The database at {self.location} was written by a newer release or by another "
                    "program. Upgrade brainslice, or change BRAINSLICE_DATABASE_URL."
                ) from error


def cause(error: LogUnavailable) -> str:
    """The first line of the driver's message, for operators. Later lines may quote a row."""
    original = getattr(error.__cause__, "orig", error.__cause__)
    return str(original).partition("\n")[0]


def _engine(text: str) -> Engine:
    with suppress(ArgumentError, ValueError):
        url = make_url(text)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return _postgresql_engine(url)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return _sqlite_engine(Path(str(url.database)).expanduser().absolute())
    raise BrainsliceError(
        "BRAINSLICE_DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME."
    )


def _postgresql_engine(url: URL) -> Engine:
    time_outs = {
        "connect_timeout": str(_PATIENCE_S),
        "keepalives_idle": str(_PATIENCE_S),
        "keepalives_interval": "1",
        "tcp_user_timeout": str(2000 * _PATIENCE_S),
    }
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={**time_outs, **url.query}),
        # A writer must see what was committed while it waited for the lock.
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        pool_timeout=_PATIENCE_S,
        hide_parameters=True,
    )


def _sqlite_engine(path: Path) -> Engine:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            _create_private(path)
    except OSError as error:
        raise BrainsliceError(
            f"The log cannot be created at {path}: {error.strerror}. "
            "Set BRAINSLICE_DATABASE_URL to sqlite:///FILE in a folder that can be written."
        ) from error
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _PATIENCE_S},
        pool_timeout=_PATIENCE_S,
        pool_use_lifo=True,  # the connection used last has the newest pages in its cache
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # So that a damaged record can be read, and named by the check of the chain.
        connection.text_factory = lambda data: data.decode(errors="surrogateescape")
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")

    return engine


def _create_private(path: Path) -> None:
    """SQLite gives a database's journal files the same permissions."""
    path.touch(mode=0o600, exist_ok=False)


def _enter_wal_mode(connection: Connection) -> None:
    # When two processes open a new file together, SQLite fails one here instead of making it wait.
    for _ in range(20):
        with suppress(SQLAlchemyError):
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return
        time.sleep(0.05)
    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
