from contextlib import closing
from datetime import timedelta
from itertools import combinations

import pytest
from sqlalchemy import event

from app.audit import records, search
from app.audit.database import Database
from app.audit.search import Filter
from app.errors import InvalidRequest, UnknownPrediction
from tests.audit.filling import START, fill, made_up

CONDITIONS = {
    "since": START + timedelta(seconds=3),
    "until": START + timedelta(seconds=20),
    "model": "mcnn2",
    "finding": "positive",
    "label": "glioma",
    "study_uid": "1.2.4",
}
FILTERS = [dict(chosen) for count in range(7) for chosen in combinations(CONDITIONS.items(), count)]


def matches(record, wanted):
    tests = {
        "since": lambda moment: record.created_at >= records.timestamp(moment),
        "until": lambda moment: record.created_at < records.timestamp(moment),
    }
    return all(
        tests[name](value) if name in tests else getattr(record, name) == value
        for name, value in wanted.items()
    )


def test_pages_hold_each_match_once_newest_first(database, log):
    fill(database, 50)
    log.append(records.review(made_up(1).id, "glioma", None, None))
    for wanted in FILTERS:
        found, cursor = search.page(database, Filter(**wanted), 7)
        while cursor:
            more, cursor = search.page(database, Filter(**wanted), 7, cursor)
            assert more
            found += more
        expected = [number for number in range(50) if matches(made_up(number), wanted)]
        assert [entry["number"] for entry in found] == expected[::-1], wanted


def test_reviews_come_with_their_prediction(database, log):
    fill(database, 2)
    reviewed = made_up(1).id
    log.append(records.review(reviewed, "glioma", "first\0", "ann"))
    log.append(records.event("delivery", {}, subject=reviewed))
    log.append(records.review(reviewed, "tumor", None, "ben"))
    reviews = search.find(database, reviewed)["reviews"]
    assert [(each["label"], each["note"], each["key_name"]) for each in reviews] == [
        ("glioma", "first\0", "ann"),
        ("tumor", None, "ben"),
    ]
    assert [entry["reviews"] for entry in search.page(database, Filter(), 5)[0]] == [reviews, []]


def test_unknown_ids_are_refused(database, log):
    other = records.event("delivery", {})
    log.append(other)
    for unknown in (other.id, "nothing", "\0", "' OR 1=1 --"):
        with pytest.raises(UnknownPrediction):
            search.find(database, unknown)
    with pytest.raises(InvalidRequest):
        search.page(database, Filter(), 5, made_up(0).id)


def test_the_work_of_a_search_does_not_grow_with_the_log(tmp_path):
    """Counts SQLite's own instructions, which a busy machine cannot blur."""
    database = Database(f"sqlite:///{tmp_path}/log.db")
    never = [{"model": "mcnn2", "finding": "inconclusive"}, {"model": "mcnn2", "label": "tumor"}]
    steps = []

    @event.listens_for(database.engine, "checkout")
    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 50)

    def cost(ask, *arguments):
        steps.clear()
        ask(database, *arguments)
        return len(steps)

    def costs():
        return [cost(search.find, made_up(9).id)] + [
            cost(search.page, Filter(**wanted), 5, after)
            for wanted in FILTERS + never
            for after in (None, made_up(30).id)
        ]

    with closing(database):
        fill(database, 200)
        small = costs()
        fill(database, 5000, start=200)
        assert all(after <= 2 * before + 5 for before, after in zip(small, costs(), strict=True))
