"""Routes for supervisors and monitoring."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from app.api import problems
from app.api.calls import service_of
from app.errors import Forbidden, LogUnavailable

router = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz", summary="Alive", responses=problems.documented(Forbidden, keyed=False))
async def healthz() -> Health:
    return Health()


@router.get(
    "/readyz",
    summary="Ready",
    responses=problems.documented(Forbidden, LogUnavailable, keyed=False),
)
async def readyz(request: Request) -> Health:
    """The models passed their checks and are warm, and the log has just taken a write."""
    # Callers share one probe: they need no key, and must not be able to crowd out the log.
    state = request.app.state
    if state.probe is None or state.probe.done():
        state.probe = asyncio.create_task(asyncio.to_thread(service_of(request).log.check_writable))
    await asyncio.shield(state.probe)
    return Health()


@router.get(
    "/metrics",
    summary="Prometheus metrics",
    response_class=PlainTextResponse,
    responses=problems.documented(),
)
def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
