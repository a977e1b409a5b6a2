from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from scipy import stats
from sqlalchemy import event

from app.audit import records, tallies
from app.audit.database import Database
from app.audit.monitoring import agrees, figures
from app.audit.shares import Share
from app.inference.catalog import read_manifest
from tests.audit.clinic import LOCUS, append, refusal, result, review

EDGES = [datetime(2026, 3, day, tzinfo=UTC) for day in (1, 2, 3)]
FIRST, SECOND, END = EDGES
INSTANT = timedelta(microseconds=1)


def counts(shares):
    return [(share.count, share.total) for share in shares]


@pytest.mark.parametrize("count, total", [(0, 1), (1, 1), (0, 5), (3, 10), (999, 1000), (7, 7)])
def test_intervals_are_wilsons(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    share = Share.of(count, total)
    assert (share.low, share.high) == pytest.approx(expected, abs=1e-6)


def test_no_exams_tell_nothing():
    assert Share.of(0, 0) == Share(count=0, total=0, low=0, high=1)


@pytest.mark.parametrize(
    "label, readers, expected",
    [
        ("glioma", "glioma", True),
        ("tumor", "glioma", True),
        ("glioma", "tumor", True),
        ("glioma", "meningioma", False),
        ("tumor", "no_tumor", False),
        ("no_tumor", "tumor", False),
    ],
)
def test_what_counts_as_agreement(label, readers, expected):
    assert agrees(label, readers, "no_tumor") is expected


def test_findings_are_counted_by_model_and_period(database):
    other, idle = (LOCUS.model_copy(update={"name": name}) for name in ("other", "idle"))
    inside = [result(FIRST, 0.9), result(SECOND - INSTANT, 0), result(SECOND, 0.5), refusal(SECOND)]
    outside = [result(FIRST - INSTANT, 0.9), result(END, 0.9), result(END, 0.9, model=idle)]
    events = [records.event("delivery", {}, subject=inside[0].id), review(inside[0], "glioma")]
    append(database, [*inside, *outside, *events, result(SECOND, 0.9, model=other)])

    locus, second = figures(database, EDGES, {})
    assert (locus.name, second.name) == ("locus", "other")
    assert counts(locus.positive.periods) == [(1, 2), (0, 2)]
    assert counts(locus.inconclusive.periods) == counts(locus.refused.periods) == [(0, 2), (1, 2)]
    assert counts([locus.positive.overall, second.positive.overall]) == [(1, 4), (1, 1)]


def test_the_latest_review_counts_in_the_period_of_its_exam(database):
    old, missed, found = result(FIRST - INSTANT, 0), result(FIRST, 0), result(SECOND, 0.9)
    unsure, unread = result(SECOND, 0.5), result(SECOND, 0)
    reviews = [
        review(old, "no_tumor"),
        review(missed, "no_tumor"),
        review(missed, "tumor"),
        review(found, "tumor"),
        review(unsure, "glioma"),
        review(unread, "inconclusive"),
    ]
    append(database, [old, missed, found, unsure, unread, *reviews])
    [locus] = figures(database, EDGES, {})
    assert counts(locus.agreement.periods) == [(0, 1), (1, 1)]


def test_scores_stand_beside_their_like_at_validation(database, toy_models):
    manifest = read_manifest(toy_models / "locus")
    by_exam = manifest.reports["val"].model_copy(update={"score_histogram": [2] * 10})
    manifest = manifest.model_copy(update={"reports": manifest.reports | {"val_by_exam": by_exam}})
    loaded = LOCUS.model_copy(update={"sha256": manifest.sha256})
    images = [result(FIRST, score, model=loaded) for score in (0, 0.15, 1)]
    long_series, other_version = result(SECOND, 0.55, model=loaded, slices=200), result(FIRST, 0.3)
    append(database, [*images, long_series, other_version])

    [locus] = figures(database, EDGES, {"locus": manifest})
    assert [one.count for one in locus.image_scores.here.bins] == [1, 1, 0, 0, 0, 0, 0, 0, 0, 1]
    assert [one.count for one in locus.series_scores.here.bins] == [0, 0, 0, 0, 0, 1, 0, 0, 0, 0]
    assert counts(locus.image_scores.middling) == [(1, 3), (0, 0)]
    baselines = [locus.image_scores.validation.middling, locus.series_scores.validation.middling]
    assert counts(baselines) == [(1, 10), (16, 20)]
    assert not locus.scores_sampled


def test_a_large_log_has_exact_findings_and_a_fair_sample_of_scores(database, monkeypatch):
    monkeypatch.setattr(tallies, "SAMPLE_SIZE", 100)
    append(database, [result(FIRST, 0.5 if number % 4 else 0) for number in range(800)])
    [locus] = figures(database, EDGES, {})
    assert counts([locus.inconclusive.overall]) == [(600, 800)]
    sample = locus.image_scores.here.middling
    assert locus.scores_sampled and 90 < sample.total < 110 and sample.low < 0.75 < sample.high


def test_no_query_reads_the_whole_log(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/log.db")) as database:
        append(database, [exam := result(FIRST, 0), review(exam, "tumor")])
        plans = []

        @event.listens_for(database.engine, "before_cursor_execute")
        def explain(_, cursor, statement, parameters, *__):
            plans.extend(
                row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
            )

        figures(database, EDGES, {})
    steps = [step for step in plans if " records" in step]
    assert steps and all(step.startswith("SEARCH") for step in steps), steps
