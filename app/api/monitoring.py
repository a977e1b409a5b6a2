"""GET /v1/monitoring."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from app.api import problems
from app.api.calls import service_of
from app.audit.monitoring import ModelFigures, figures
from app.errors import InvalidRequest

router = APIRouter(tags=["monitoring"])

_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
_A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


class Monitoring(BaseModel):
    starts: list[datetime] = Field(description="Of each period. The last one is under way.")
    models: list[ModelFigures] = Field(description="Those that had an exam in these periods.")


@router.get(
    "/v1/monitoring",
    summary="Get the figures that show drift",
    responses=problems.documented(InvalidRequest),
)
def get_monitoring(
    request: Request,
    period: Annotated[Literal["hour", "day", "week"], Query(description="In UTC.")] = "day",
    periods: Annotated[int, Query(ge=1, le=120, description="How many, up to now.")] = 30,
) -> Monitoring:
    """Findings, scores and agreement with readers, by model and period, with 95% intervals."""
    service, length, now = service_of(request), _LENGTHS[period], datetime.now(UTC)
    current = now - (now - _A_MONDAY) % length
    edges = [current + n * length for n in range(1 - periods, 2)]
    loaded = {name: model.manifest for name, model in service.catalog.models.items()}
    return Monitoring(starts=edges[:-1], models=figures(service.log.database, edges, loaded))
