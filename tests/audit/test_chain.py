import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event

from app.audit import chain, export, records
from app.audit.database import Database
from app.audit.log import Log
from app.errors import BrokenChain, LogUnavailable
from tests.audit.filling import fill, made_up


def tamper(database, *statements):
    with database.writing() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_a_change_to_any_column_is_found(database):
    fill(database, 5)
    original = list(chain.walk(database))[2]
    for column in chain.COLUMNS[1:]:
        tamper(database, f"UPDATE records SET {column} = '0.5' WHERE seq = 3")
        with pytest.raises(BrokenChain, match="Record 3 "):
            chain.verify(database)
        value = getattr(original, column)
        literal = "NULL" if value is None else f"'{value}'"
        tamper(database, f"UPDATE records SET {column} = {literal} WHERE seq = 3")
        assert chain.verify(database).seq == 5


def test_removed_reordered_and_inserted_records_are_found(database):
    fill(database, 600)
    move = "UPDATE records SET seq = {1} WHERE seq = {0}".format
    for statements, message in [
        (["DELETE FROM records WHERE seq = 501"], "Record 501 is missing"),
        (["DELETE FROM records WHERE seq = 400", move(401, 400)], "Record 400 .* changed or moved"),
        ([move(7, 999), move(8, 7), move(999, 8)], "Record 7 .* changed or moved"),
        (["DELETE FROM records WHERE seq = 1"], "Record 1 is missing"),
        ([move(600, 0)], "Record 0 "),
    ]:
        tamper(database, *statements)
        with pytest.raises(BrokenChain, match=message):
            chain.verify(database)


def test_an_earlier_head_finds_a_cut_tail_even_after_the_log_has_grown_again(database):
    fill(database, 5)
    earlier = chain.verify(database).hash
    fill(database, 2, start=5)
    assert chain.verify(database, earlier).seq == 7

    tamper(database, "DELETE FROM records WHERE seq > 4")
    fill(database, 9, start=100)
    assert chain.verify(database).seq == 13
    with pytest.raises(BrokenChain, match="cut short"):
        chain.verify(database, earlier)


@pytest.mark.parametrize("value", ["x'00ff'", "CAST(x'ff' AS TEXT)"])
def test_bytes_in_place_of_text_are_reported(tmp_path, value):
    with closing(Database(f"sqlite:///{tmp_path}/log.db")) as database:
        fill(database, 3)
        tamper(database, f"UPDATE records SET payload = {value} WHERE seq = 2")
        with pytest.raises(BrokenChain, match="Record 2 "):
            chain.verify(database)


def test_probabilities_hash_alike_after_storage(database, log):
    for number, probability in enumerate([0.0, -0.0, 1.0, 1, 5e-324, 0.1 + 0.2, 1 - 2**-53]):
        log.append(made_up(number)._replace(tumor_probability=probability))
    assert chain.verify(database).seq == 7


def test_verify_and_export_run_in_constant_memory(database):
    def peak(walk, *arguments):
        tracemalloc.start()
        walk(database, *arguments)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    def peaks():
        with Path(os.devnull).open("w") as out:
            exports = [peak(write, out) for write in (export.write_csv, export.write_json_lines)]
        return [peak(chain.verify), *exports]

    fill(database, 600, padding=1000)
    small = peaks()
    fill(database, 1400, start=600, padding=1000)
    assert all(after < 1.5 * before for before, after in zip(small, peaks(), strict=True))


def test_writers_with_their_own_connections_share_one_chain(database, database_url):
    def write(start):
        with closing(Database(database_url)) as own:
            log = Log(own)
            for number in range(start, start + 25):
                log.append(made_up(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(0, 100, 25)))
    assert chain.verify(database).seq == 100


def append_behind_a_commit(log, waiting):
    """Appends these records while another's commit is held up. Returns their futures."""
    held, release = threading.Event(), threading.Event()
    commits = []

    @event.listens_for(log.database.engine, "commit")
    def hold(_):
        commits.append(1)
        held.set()
        release.wait(60)

    with ThreadPoolExecutor(len(waiting) + 1) as pool:
        first = pool.submit(log.append, records.event("first", {}))
        held.wait(60)
        futures = [pool.submit(log.append, record) for record in waiting]
        while len(log._in_a_group._items) < len(waiting):
            release.wait(0.01)
        assert not any(future.done() for future in [first, *futures])
        release.set()
    return futures, commits


def test_records_that_wait_together_share_one_commit(database, log):
    futures, commits = append_behind_a_commit(log, [made_up(number) for number in range(10)])
    assert [future.exception() for future in futures] == [None] * 10
    assert len(commits) == 2
    assert chain.verify(database).seq == 11


def test_a_failed_commit_fails_its_whole_group_and_no_later_one(database, log):
    futures, _ = append_behind_a_commit(log, [made_up(1), made_up(2), made_up(2)])
    assert all(isinstance(future.exception(), LogUnavailable) for future in futures)
    log.append(made_up(3))
    assert chain.verify(database).seq == 2


def test_the_write_probe_leaves_the_chain_alone(database, log):
    log.check_writable()
    assert chain.verify(database) == chain.Head()
