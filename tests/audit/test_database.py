import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.audit import chain, keys, schema
from app.audit.database import Database
from app.audit.log import Log
from app.errors import BrainsliceError
from tests.audit.filling import fill, made_up

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_migrations_build_the_schema(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_replicas_can_start_together_on_an_empty_database(database_url):
    script = (
        "import sys; from app.audit import database, log, records;"
        "log.Log(database.Database(sys.argv[1])).append(records.event('started', {}))"
    )
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(subprocess.check_call, [[sys.executable, "-c", script, database_url]] * 3))
    with closing(Database(database_url)) as database:
        assert chain.verify(database).seq == 3


def test_a_database_from_a_newer_release_is_left_alone(database, database_url):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BrainsliceError, match="newer release"):
        Database(database_url)


def test_sqlite_is_private_and_flushes_each_commit(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/new/log.db")) as database:
        fill(database, 1)
        modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
        with database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
    assert modes == {"new": 0o700, "log.db": 0o600, "log.db-wal": 0o600, "log.db-shm": 0o600}


def test_postgresql_flushes_each_commit_even_where_the_server_would_not(postgres):
    url = f"{postgres.new_database()}?options=-csynchronous_commit%3Doff"
    with closing(Database(url)) as database, database.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


@pytest.mark.parametrize("url", ["log.db", "sqlite://", "sqlite:///:memory:", "mysql://a:secret@b"])
def test_a_url_that_cannot_keep_a_log_is_refused(url):
    with pytest.raises(BrainsliceError, match="must be sqlite:///FILE") as caught:
        Database(url)
    assert "secret" not in str(caught.value)


def test_a_failure_to_open_names_the_cause_and_hides_the_password(postgres):
    with pytest.raises(BrainsliceError, match="does not exist") as caught:
        Database(postgres.url("absent").replace("tester@", "tester:secret@"))
    assert "secret" not in str(caught.value)


def test_a_postgresql_dump_restores_the_chain_and_the_keys(postgres):
    source, target = postgres.new_database(), postgres.new_database()
    with closing(Database(source)) as database:
        fill(database, 20)
        secret = keys.add(database, "viewer")
        head = chain.verify(database)
        postgres.run("pg_dump", "--format=custom", "--file=brainslice.dump", source)
    postgres.run("pg_restore", "--no-owner", f"--dbname={target}", "brainslice.dump")
    with closing(Database(target)) as restored:
        Log(restored).append(made_up(20))
        assert chain.verify(restored, head.hash).seq == head.seq + 1
        assert [key.sha256 for key in keys.read(restored)] == [keys.digest(secret)]


def test_the_documented_formula_checks_a_stored_log_without_our_code(tmp_path):
    path = shutil.copy(FIXTURES / "log-0.1.0.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection:
        rows = connection.execute("SELECT * FROM records ORDER BY seq").fetchall()
    head = "0" * 64
    for *columns, stored in rows:
        text = json.dumps([head, *columns], separators=(",", ":"))
        head = hashlib.sha256(text.encode()).hexdigest()
        assert head == stored
    assert head == json.loads((FIXTURES / "log-0.1.0.json").read_text())["head"]
