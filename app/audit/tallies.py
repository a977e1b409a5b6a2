"""Counts over the log. Each reads an index, or a bounded sample of rows, to stay quick."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import BigInteger, Connection, bindparam, func, literal, select

from app.audit.records import REFUSED, REVIEW
from app.audit.schema import records

Edges = Sequence[str]
"""The timestamps that bound consecutive periods."""

SAMPLE_SIZE = 4000
_FINDINGS = ("positive", "negative", "inconclusive", REFUSED, None)
_HEAD_CHARACTERS = 2500  # of a payload: all that comes before a long list of slices


class Scored(NamedTuple):
    period: int
    tumor_probability: float
    single_image: bool
    model_sha256: str | None


class Reviewed(NamedTuple):
    period: int
    model: str
    label: str
    readers_label: str


def models(connection: Connection) -> Iterator[str]:
    """Hops through the index, where DISTINCT would read all of it."""
    name = ""
    while name := connection.scalar(
        select(func.min(records.c.model)).where(records.c.model > name)
    ):
        yield name


def findings(connection: Connection, model: str, edges: Edges) -> list[Counter[object]]:
    """How many exams had each finding, in each period."""
    exams = select(func.count()).where(
        records.c.model == model,
        records.c.created_at >= bindparam("start"),
        records.c.created_at < bindparam("end"),
    )
    query = select(*(exams.where(records.c.finding == one).scalar_subquery() for one in _FINDINGS))
    rows = (connection.execute(query, {"start": a, "end": b}).one() for a, b in pairwise(edges))
    return [Counter(dict(zip(_FINDINGS, row, strict=True))) for row in rows]


def scores(connection: Connection, model: str, edges: Edges, results: int) -> list[Scored]:
    """All of a model's `results` in these periods, or an even sample of about SAMPLE_SIZE."""
    # Scattered by the golden ratio: every n-th record would fall in step with other records.
    scattered = records.c.seq * literal(2654435769, BigInteger) % 2**32
    sample = select(records.c.seq).where(
        records.c.model == model,
        records.c.created_at >= edges[0],
        records.c.created_at < edges[-1],
        scattered < 2**32 * SAMPLE_SIZE // max(results, SAMPLE_SIZE),
    )
    head = func.substr(records.c.payload, 1, _HEAD_CHARACTERS)
    query = select(records.c.created_at, records.c.tumor_probability, head).where(
        records.c.seq.in_(sample), records.c.tumor_probability.is_not(None)
    )
    found = []
    for created_at, probability, text in connection.execute(query):
        payload = from_json(text, allow_partial=True)
        single = [series.get("judged_as") for series in payload.get("series", ())] == ["image"]
        sha256 = payload.get("model", {}).get("sha256")
        found.append(Scored(bisect_right(edges, created_at) - 1, probability, single, sha256))
    return found


def reviewed(connection: Connection, edges: Edges) -> list[Reviewed]:
    """The results of these periods that have been reviewed, each with its latest review."""
    review, result = records.alias(), records.alias()
    query = (
        select(result.c.id, result.c.created_at, result.c.model, result.c.label, review.c.label)
        .select_from(review.outerjoin(result, result.c.id == review.c.subject))
        # No index has `kind`, but only a review has a label and no model.
        .where(review.c.model.is_(None), review.c.label > "", review.c.kind == REVIEW)
        .where(review.c.created_at >= edges[0])
        .order_by(review.c.seq)
    )
    latest = {
        id: Reviewed(bisect_right(edges, created_at) - 1, *rest)
        for id, created_at, *rest in connection.execute(query)
        if id and edges[0] <= created_at < edges[-1]
    }
    return list(latest.values())


def tumor_free_label(connection: Connection, model: str) -> str | None:
    """What a model called its latest negative."""
    query = select(records.c.label).where(records.c.model == model, records.c.finding == "negative")
    label: str | None = connection.scalar(query.order_by(records.c.created_at.desc()).limit(1))
    return label
