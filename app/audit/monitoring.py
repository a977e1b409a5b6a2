"""The figures by which a site sees drift: findings, scores and agreement, over time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.audit import tallies
from app.audit.database import Database
from app.audit.records import REFUSED, timestamp
from app.audit.shares import Share
from app.inference.manifest import Manifest
from app.inference.result import UNTYPED

_BINS = 10


class Trend(BaseModel):
    overall: Share
    periods: list[Share]


class Histogram(BaseModel):
    bins: list[Share] = Field(description="Tumour probabilities in ten equal bins.")
    middling: Share = Field(description="Those from 0.1 to 0.9.")


class Scores(BaseModel):
    here: Histogram
    middling: list[Share] = Field(description="`here.middling`, for each period.")
    validation: Histogram | None = Field(description="Null where no like figure was measured.")


class ModelFigures(BaseModel):
    name: str
    positive: Trend = Field(description="Like the next two: of all exams, refused ones included.")
    inconclusive: Trend
    refused: Trend
    agreement: Trend = Field(description="Of reviewed results where both sides gave an answer.")
    image_scores: Scores = Field(description="Exams of one image.")
    series_scores: Scores = Field(description="All other exams.")
    scores_version: str | None = Field(description="If loaded, scores are this version's alone.")
    scores_sampled: bool


def figures(
    database: Database, edges: Sequence[datetime], loaded: Mapping[str, Manifest]
) -> list[ModelFigures]:
    """For each model that had an exam between the first edge and the last."""
    times = [timestamp(edge) for edge in edges]
    with database.reading() as connection:
        reviewed = tallies.reviewed(connection, times)
        found = (
            _of_model(connection, name, loaded.get(name), times, reviewed)
            for name in tallies.models(connection)
        )
        return [model for model in found if model]


def agrees(label: str, readers_label: str, tumor_free: str | None) -> bool:
    """`tumor` agrees with any type of tumour; two different types do not agree."""
    pair = {label, readers_label}
    return len(pair) == 1 or (UNTYPED in pair and tumor_free is not None and tumor_free not in pair)


def _of_model(
    connection: Connection,
    name: str,
    manifest: Manifest | None,
    edges: tallies.Edges,
    reviewed: Sequence[tallies.Reviewed],
) -> ModelFigures | None:
    findings = tallies.findings(connection, name, edges)
    exams = sum(period.total() for period in findings)
    if not exams:
        return None

    free = manifest.tumor_free_class if manifest else tallies.tumor_free_label(connection, name)
    agreement = [Counter[object]() for _ in findings]
    for one in reviewed:
        if one.model == name and "inconclusive" not in (one.label, one.readers_label):
            agreement[one.period][agrees(one.label, one.readers_label, free)] += 1

    results = exams - sum(period[REFUSED] for period in findings)
    scored = tallies.scores(connection, name, edges, results)
    if manifest:
        scored = [one for one in scored if one.model_sha256 == manifest.sha256]

    def scores(single_image: bool, validation_set: str) -> Scores:
        periods = [[0] * _BINS for _ in findings]
        for one in scored:
            if one.single_image == single_image:
                periods[one.period][min(int(one.tumor_probability * _BINS), _BINS - 1)] += 1
        report = manifest.reports.get(validation_set) if manifest else None
        validation = report.score_histogram if report else []
        return Scores(
            here=_histogram([sum(column) for column in zip(*periods, strict=True)]),
            middling=[_middling(bins) for bins in periods],
            validation=_histogram(validation) if any(validation) else None,
        )

    return ModelFigures(
        name=name,
        positive=_trend(findings, "positive"),
        inconclusive=_trend(findings, "inconclusive"),
        refused=_trend(findings, REFUSED),
        agreement=_trend(agreement, True),
        image_scores=scores(True, "val"),
        series_scores=scores(False, "val_by_exam"),
        scores_version=manifest.version if manifest else None,
        scores_sampled=results > tallies.SAMPLE_SIZE,
    )


def _trend(periods: Sequence[Counter[object]], key: object) -> Trend:
    overall = sum(periods, Counter())
    return Trend(
        overall=Share.of(overall[key], overall.total()),
        periods=[Share.of(period[key], period.total()) for period in periods],
    )


def _histogram(bins: Sequence[int]) -> Histogram:
    return Histogram(bins=[Share.of(count, sum(bins)) for count in bins], middling=_middling(bins))


def _middling(bins: Sequence[int]) -> Share:
    return Share.of(sum(bins[1:-1]), sum(bins))
