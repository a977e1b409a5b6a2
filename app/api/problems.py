"""Turns every failure into a problem response that quotes nothing from the request."""

import logging
from collections import defaultdict
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from app.api.calls import call_of
from app.audit.database import cause
from app.errors import (
    Forbidden,
    InvalidRequest,
    LogUnavailable,
    Overloaded,
    Refusal,
    Unauthorized,
    UploadStalled,
)
from app.problem import Problem

MEDIA_TYPE = "application/problem+json"

logger = logging.getLogger(__name__)


class NotFound(Refusal):
    status, code = 404, "not_found"


class MethodNotAllowed(Refusal):
    status, code = 405, "method_not_allowed"


class InternalError(Refusal):
    status, code = 500, "internal_error"


_OF_THE_KEY_CHECK: tuple[type[Refusal], ...] = (Unauthorized, Forbidden, LogUnavailable)
_HEADERS: dict[type[Refusal], dict[str, str]] = {
    Unauthorized: {"WWW-Authenticate": "Bearer"},
    UploadStalled: {"Connection": "close"},
    Overloaded: {"Retry-After": "1"},
    LogUnavailable: {"Retry-After": "5"},
}


def respond(scope: Scope, error: Refusal) -> Response:
    call = call_of(scope)
    call.refusal = error.code
    if isinstance(error, LogUnavailable):
        logger.error("log unavailable", extra={"request_id": call.id, "cause": cause(error)})
    return Response(
        Problem.of(error).to_json(), error.status, _HEADERS.get(type(error)), MEDIA_TYPE
    )


def documented(*errors: type[Refusal], keyed: bool = True) -> dict[int | str, dict[str, Any]]:
    """A route's refusals for OpenAPI. Those of the key check are added unless it is public."""
    codes = defaultdict(list)
    for error in errors + (_OF_THE_KEY_CHECK if keyed else ()):
        codes[error.status].append(f"`{error.code}`")
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": ", ".join(codes[status]), "content": content}
        for status in sorted(codes)
    }


def install(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, error: Refusal) -> Response:
        return respond(request.scope, error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        causes = "; ".join(map(_describe, error.errors()))
        return respond(request.scope, InvalidRequest(f"{causes}. See /docs."))

    @app.exception_handler(HTTPException)
    async def failed(request: Request, error: HTTPException) -> Response:
        response = respond(request.scope, _translate(error))
        response.headers.update(error.headers or {})
        return response


def _describe(error: dict[str, Any]) -> str:
    # Pydantic's messages describe the rule. The input, and any key it brought, stay out.
    if error["type"] == "extra_forbidden":
        return "The body has a field that this route does not take"
    if error["type"] == "json_invalid" or len(error["loc"]) == 1:
        return "The body must be a JSON object, sent as application/json"
    return f"`{error['loc'][1]}`: {error['msg']}"


def _translate(error: HTTPException) -> Refusal:
    if isinstance(error.__cause__, Refusal):  # FastAPI wraps whatever stops it reading a body
        return error.__cause__
    if error.status_code == 404:
        return NotFound("There is no such route. See /docs.")
    if error.status_code == 405:
        return MethodNotAllowed("This route does not take that method. See /docs.")
    return InvalidRequest("The request cannot be parsed. See /docs.")
