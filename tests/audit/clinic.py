"""Fills a log with a made-up site's exams, refusals and reviews."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice

from app.audit import chain, records
from app.errors import NotBrainMR
from app.inference.ids import new_id
from app.inference.result import ModelIdentity, Result, SeriesResult, SliceResult, Verdict

LOCUS = ModelIdentity(name="locus", version="0.0.1", sha256="0" * 64)
_RECEIPT = records.Receipt(request_id=None, input_sha256="0" * 64, input_files=1, latency_ms=1)
_FINDINGS = {"no_tumor": "negative", "inconclusive": "inconclusive"}


def result(at, score, label=None, model=LOCUS, slices=1, **fields):
    label = label or ("no_tumor" if score < 0.2 else "inconclusive" if score < 0.8 else "glioma")
    verdict = Verdict(
        finding=_FINDINGS.get(label, "positive"),
        label=label,
        reason="uncertain" if label == "inconclusive" else None,
        tumor_probability=score,
        probabilities={"glioma": score, "meningioma": 0, "pituitary": 0, "no_tumor": 1 - score},
    )
    one = SliceResult(instance_uid="2.25." + "1" * 39, frame=1, tumor_probability=score)
    series = SeriesResult(
        **dict(verdict),
        uid="2.25.1",
        sequence="t1c",
        plane="axial",
        judged_as="image" if slices == 1 else "series",
        key_slice=0,
        slices=[one] * slices,
    )
    defaults = {
        "id": new_id(),
        "created_at": at,
        "model": model,
        "screen": model,
        "execution_provider": "CPUExecutionProvider",
        "software_version": "0",
        "study_uid": None,
        "key_series": 0,
        "series": [series],
        "skipped": [],
    }
    return records.prediction(Result(**dict(verdict) | defaults | fields), _RECEIPT, None)


def refusal(at, model=LOCUS):
    record = records.refusal(NotBrainMR("Not a brain."), model, None, _RECEIPT, None)
    return record._replace(created_at=records.timestamp(at))


def review(record, label):
    return records.review(record.id, label, None, None)


def drifting(exams, days, model=LOCUS, slices=20):
    """Evenly up to now. In the last fifth of the time, the model is unsure six times as often."""
    draw, now = random.Random(0), datetime.now(UTC)
    for number in range(exams):
        at = now - timedelta(days=days * (1 - number / exams))
        if draw.random() < 0.03:
            yield refusal(at, model)
            continue
        unsure = draw.random() < (0.3 if number > 0.8 * exams else 0.05)
        score = draw.uniform(0.1, 0.9) if unsure else draw.choice([0.01, 0.02, 0.05, 0.97])
        yield (record := result(at, score, model=model, slices=draw.choice([1, slices])))
        if draw.random() < 0.1:
            label = record.label if draw.random() < 0.9 else "meningioma"
            yield review(record, label)._replace(created_at=record.created_at)


def append(database, new):
    pending = iter(new)
    while batch := list(islice(pending, 5000)):
        with database.writing() as connection:
            chain.extend(connection, batch)
