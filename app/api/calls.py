"""What the layers of the API know about the request in hand."""

import secrets
from dataclasses import dataclass, field

from fastapi import Request
from starlette.types import Scope

from app.service import Service


@dataclass(slots=True)
class Call:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    """Always made here: an ID from the caller could hold a patient's."""
    key_name: str | None = None
    refusal: str | None = None
    prediction_id: str | None = None


def call_of(scope: Scope) -> Call:
    call: Call = scope["brainslice.call"]
    return call


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
