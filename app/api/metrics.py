"""Prometheus metrics. No label ever takes its value from a request."""

from collections.abc import Mapping

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from app.inference.catalog import Catalog
from app.inference.result import Result

disable_created_metrics()  # type: ignore[no-untyped-call]

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180)

REQUESTS = Counter("brainslice_requests", "Requests answered.", ["route", "status"])
REQUEST_SECONDS = Histogram(
    "brainslice_request_seconds", "Time to answer, upload included.", ["route"], buckets=_BUCKETS
)
STAGE_SECONDS = Histogram(
    "brainslice_stage_seconds", "Time that an exam spent in a stage.", ["stage"], buckets=_BUCKETS
)
FINDINGS = Counter("brainslice_findings", "Results returned.", ["model", "finding", "label"])
REFUSALS = Counter("brainslice_refusals", "Problem responses.", ["code"])
QUEUE_DEPTH = Gauge("brainslice_queue_depth", "Exams waiting or being scored.")
UPLOADS = Gauge("brainslice_uploads", "Exams still arriving.")
MODELS = Gauge("brainslice_model", "The loaded models.", ["name", "version", "sha256", "provider"])
RELOADS = Counter("brainslice_model_reloads", "Swaps asked for by SIGHUP.", ["outcome"])


def count_request(route: str, status: int | None, refusal: str | None, seconds: float) -> None:
    REQUESTS.labels(route, status).inc()
    if refusal:
        REFUSALS.labels(refusal).inc()
    else:  # quick refusals would hide slow answers
        REQUEST_SECONDS.labels(route).observe(seconds)


def count_result(result: Result, seconds: Mapping[str, float]) -> None:
    FINDINGS.labels(result.model.name, result.finding or "none", result.label).inc()
    for stage, spent in seconds.items():
        STAGE_SECONDS.labels(stage).observe(spent)


def show_models(catalog: Catalog) -> None:
    MODELS.clear()
    for model in (*catalog.models.values(), catalog.screen):
        identity, provider = model.identity, model.session.provider
        MODELS.labels(identity.name, identity.version, identity.sha256, provider).set(1)
